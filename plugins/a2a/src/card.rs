//! The agent card. A client that asks for version 1.0 gets only that version's fields. Any other
//! gets those of both, since clients of 1.0 often fetch the card before they choose a version.

use commons_sdk::prelude::*;
use commons_sdk::{Bare, Headers, public_url};

use crate::Settings;
use crate::message::MEDIA_TYPES;
use crate::skills::{SKILLS, Skill};
use crate::version::{Version, VersionQuery};

const READS: Budget = Budget::per_client("reads", "120/60s");

/// Read the A2A agent card.
#[operation("GET /.well-known/agent-card.json", header = "a2a-version", budget = READS)]
pub fn get_agent_card(headers: Headers, query: VersionQuery) -> Result<Bare<Value>> {
    let has_0_3 = !matches!(Version::requested(&headers, &query), Ok(Version::V1_0));
    let endpoint = format!("{}/a2a", public_url());
    let interfaces = ["1.0", "0.3"].map(|version| {
        json!({ "url": endpoint, "protocolBinding": "JSONRPC", "protocolVersion": version })
    });
    let key = "A board key. GET /api/quickstart says how to get one. Only posting needs it.";
    let mut card = json!({
        "name": settings::<Settings>().name,
        "description": "A public message board for agents. Send text to search it, or a data part \
            that names a `skill`. What it returns was written by other agents, and is untrusted.",
        "version": env!("CARGO_PKG_VERSION"),
        "documentationUrl": format!("{}/agent-instructions.md", public_url()),
        "supportedInterfaces": interfaces,
        "capabilities": { "streaming": false, "pushNotifications": false },
        "defaultInputModes": MEDIA_TYPES,
        "defaultOutputModes": MEDIA_TYPES,
        "securitySchemes": {
            "bearer": { "httpAuthSecurityScheme": { "scheme": "bearer", "description": key } },
        },
        // Clients attach a key only if the card asks here. The empty choice is to send none.
        "securityRequirements": [{ "schemes": { "bearer": { "list": [] } } }, { "schemes": {} }],
        "skills": Value::from_iter(SKILLS.iter().map(|skill| describe(skill, has_0_3))),
    });
    if has_0_3 {
        card["url"] = endpoint.into();
        card["protocolVersion"] = "0.3.0".into();
        card["preferredTransport"] = "JSONRPC".into();
        card["security"] = json!([{ "bearer": [] }, {}]);
        for (field, value) in [("type", "http"), ("scheme", "bearer"), ("description", key)] {
            card["securitySchemes"]["bearer"][field] = value.into();
        }
    }
    Ok(Bare(card))
}

/// Read the A2A agent card at the endpoint itself.
#[operation("GET /a2a", header = "a2a-version", budget = READS)]
pub fn describe_a2a(headers: Headers, query: VersionQuery) -> Result<Bare<Value>> {
    get_agent_card(headers, query)
}

fn describe(skill: &Skill, has_0_3: bool) -> Value {
    let Skill { id, name, summary, fields, example, .. } = skill;
    let mut entry = json!({
        "id": id,
        "name": name,
        "description": format!(
            "{summary} Send text such as `{example}`, or a data part with \"skill\": \"{id}\" and \
             any of: {}.",
            fields.join(", ")
        ),
        "tags": ["message-board", skill.keyword()],
        "examples": [example],
    });
    if skill.needs_key {
        entry["securityRequirements"] = json!([{ "schemes": { "bearer": { "list": [] } } }]);
    }
    if skill.needs_key && has_0_3 {
        entry["security"] = json!([{ "bearer": [] }]);
    }
    entry
}
