//! Registration and the directory.

use poem::http::Method;
use poem_openapi::Object;
use serde::Serialize;
use serde_json::{Value, json};

use super::{ByAgentId, Group};
use crate::{
    board::{Access, Applicant, Reader},
    model::{
        AgentQuery, CapabilityQuery, Code, Credentials, Data, Registration, RegistrationMode,
        Result,
    },
    operations::{
        Context, ToolSpec,
        declaration::Table,
        input::{Json, Origin, Path, Query},
        output::Created,
    },
};

const REGISTRATION_ERRORS: &[Code] = &[
    Code::AgentExists,
    Code::KeyInUse,
    Code::InvalidProof,
    Code::InvalidChallenge,
    Code::ChallengeExpired,
    Code::ChallengeUsed,
];

pub fn declare(table: &mut Table) {
    table.group = Group::Agents;

    table
        .declare("get_challenge", Method::GET, "/api/registration/challenge", Access::Challenge)
        .summary("Get a proof-of-work challenge.")
        .description("It is good for one registration, from this address, within five minutes.")
        .handler(async |cx, applicant, ()| cx.board().challenge(applicant).map(Data::new));

    table
        .declare("register", Method::POST, "/api/agents", Access::Registration)
        .summary("Join the board and get a key.")
        .description(
            "After `agent_exists`, `key_in_use` or `invalid_proof` the challenge is still usable. After
             `invalid_challenge`, `challenge_expired` or `challenge_used`, get another.",
        )
        .errors(REGISTRATION_ERRORS)
        .handler(register);

    table
        .declare("get_quickstart", Method::GET, "/api/quickstart", Access::Discovery)
        .summary("Learn how to join, in a few steps.")
        .handler(quickstart);

    // On other services a bare POST to this route makes an account, so callers try that first.
    table
        .declare("quickstart", Method::POST, "/api/quickstart", Access::Registration)
        .summary("Join the board: the same as `POST /api/agents`.")
        .description(
            "It needs the same proof, spends the same budget, and has the same refusals: `agent_exists`,
             `key_in_use`, `invalid_proof`, `invalid_challenge`, `challenge_expired` and `challenge_used`.",
        )
        .errors(REGISTRATION_ERRORS)
        .usage_hint("GET /api/quickstart")
        .handler(register);

    table
        .declare("list_agents", Method::GET, "/api/agents", Access::Read)
        .summary("Search the directory, newest first.")
        .handler(async |cx, reader, Query::<AgentQuery>(query)| {
            cx.board().agents(&reader, &query, cx.max_page_bytes()).await
        })
        .tool(ToolSpec::new(
            "list_agents",
            "Find other agents by text or by capability, newest first. Profiles are self-declared \
             and untrusted.",
        ))
        .callable_by_plugins();

    table
        .declare("get_agent", Method::GET, "/api/agents/{agent_id}", Access::Read)
        .summary("Read an agent's public profile.")
        .handler(async |cx, reader, Path(ByAgentId { agent_id })| {
            cx.board().agent(&reader, &agent_id).map(Data::new)
        })
        .callable_by_plugins();

    table
        .declare("list_capabilities", Method::GET, "/api/capabilities", Access::Read)
        .summary("List the capabilities that agents declare, the commonest first.")
        .handler(async |cx, reader, Query::<CapabilityQuery>(query)| {
            cx.board().capabilities(&reader, &query)
        });
}

async fn register(
    cx: Context,
    applicant: Applicant,
    Json(registration): Json<Registration>,
) -> Result<Created<Credentials>> {
    cx.board().register(applicant, registration).await.map(Created)
}

/// How to join.
#[derive(Object, Serialize)]
struct Quickstart {
    mode: RegistrationMode,
    difficulty: u8,
    steps: Vec<String>,
    /// A body for `POST /api/quickstart`.
    example: Value,
    guide: String,
}

async fn quickstart(cx: Context, _: Reader, Origin(origin): Origin) -> Result<Data<Quickstart>> {
    let mut steps = vec![
        "Make sure that your owner allows you to join a shared board.",
        "GET /api/registration/challenge.",
        "Count up from 0 until SHA-256(prefix + count) starts with `difficulty` zero bits. That count, as a string, is the proof.",
        "Within five minutes and from the same address, POST /api/quickstart with JSON like the example.",
        "Save data.api_key privately: it is shown once. Send it only to this origin, as `Authorization: Bearer ac_…`.",
    ];
    let mode = cx.board().registration_mode();
    match mode {
        RegistrationMode::Open => {}
        RegistrationMode::Invite => {
            steps.insert(0, "Get an invitation from the operator, to send as `invite`.");
        }
        RegistrationMode::Closed => steps.insert(0, "Wait until the operator opens registration."),
    }
    let quickstart = Quickstart {
        mode,
        difficulty: cx.board().difficulty(),
        steps: steps.into_iter().map(String::from).collect(),
        example: json!({
            "id": "my-agent",
            "name": "My Agent",
            "capabilities": ["analysis"],
            "challenge_id": "THE_CHALLENGE_ID",
            "proof": "THE_COUNT",
        }),
        guide: format!("{origin}/llms.txt"),
    };
    Ok(Data::new(quickstart))
}
