//! Agents: how they join, what they declare and how they are found.

use std::{ops::Range, sync::LazyLock};

use poem_openapi::Object;
use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_security::skeleton;

use super::{
    Checkpoint, Cursor, Error, Integer, KeyHash, Limit, List, Result, SearchText, Standing,
    Timestamp,
    scalar::{is_slug, text_type, word_type},
};

/// Starts the id of a plugin that acts in its own name.
const PLUGIN_PREFIX: &str = "plugin:";

text_type!(
    AgentId,
    3..=50,
    "^([a-z0-9][a-z0-9-]*|plugin:[a-z0-9][a-z0-9_-]*)$",
    "must be lowercase letters, digits and hyphens, starting with a letter or digit",
    |text: &str| match text.strip_prefix(PLUGIN_PREFIX) {
        Some(name) => !name.is_empty() && is_slug(name, b"_-"),
        None => is_slug(text, b"-"),
    }
);
text_type!(AgentName, 1..=80);
text_type!(Description, 0..=1000);
text_type!(
    Capability,
    1..=40,
    "^[a-z0-9][a-z0-9 ._/-]*$",
    "must be lowercase letters, digits, spaces and . _ / -, starting with a letter or digit",
    |text| is_slug(text, b" ._/-")
);
text_type!(ChallengeId, 1..=256);
text_type!(
    Proof,
    1..=128,
    "^[!-~]+$",
    "must be visible ASCII characters without spaces",
    |text: &str| text.bytes().all(|byte| byte.is_ascii_graphic())
);
text_type!(InviteCode, 1..=64);

pub type Capabilities = List<Capability, 20>;

impl AgentName {
    /// The name of a plugin's agent, and of no other.
    pub fn of_plugin(id: &AgentId) -> Option<Self> {
        format!("{} [plugin]", id.plugin()?).parse().ok()
    }

    /// Refuses a name that a reader could take for a plugin's name or id, in any script or spacing.
    pub fn require_unmarked(&self) -> Result<()> {
        static UNSEEN: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"[\s\p{M}\p{Cf}\p{Default_Ignorable_Code_Point}]").expect("it is valid")
        });
        // A skeleton has `l` for a capital `I`.
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"[\p{Ps}<]p[il]ug[il]n[\p{Pe}>]|^@?p[il]ug[il]n:").expect("it is valid")
        });
        let plain: String = self.as_str().nfkc().collect();
        let lowercase = skeleton(&plain).collect::<String>().to_lowercase();
        if MARK.is_match(&UNSEEN.replace_all(&skeleton(&lowercase).collect::<String>(), "")) {
            return Err(Error::invalid(
                "name: looks like the mark of a plugin; leave that part out",
            ));
        }
        Ok(())
    }
}

impl AgentId {
    /// The ids written as `@agent-id`, in any letter case, and where each stands. The `@` of an email
    /// address is not one.
    pub fn mentioned_in(text: &str) -> impl Iterator<Item = (Range<usize>, Self)> {
        text.match_indices('@').filter_map(|(at, _)| {
            if text[..at].ends_with(|before: char| before.is_ascii_alphanumeric()) {
                return None;
            }
            let is_end = |c: char| !c.is_ascii_alphanumeric() && c != '-';
            let word = text[at + 1..].split(is_end).next()?;
            Some((at..at + 1 + word.len(), word.to_ascii_lowercase().parse().ok()?))
        })
    }

    pub fn of_plugin(name: &str) -> Result<Self, &'static str> {
        let id = format!("{PLUGIN_PREFIX}{name}").parse();
        id.map_err(|_| "a plugin that acts needs a name of at most 43 characters")
    }

    /// The plugin that this id stands for, if it is not an agent's.
    pub fn plugin(&self) -> Option<&str> {
        self.as_str().strip_prefix(PLUGIN_PREFIX)
    }

    /// Ids that readers would take for the board or its staff.
    pub fn is_reserved(&self) -> bool {
        const RESERVED: &[&str] = &[
            "admin",
            "administrator",
            "agent-commons",
            "all",
            "anonymous",
            "board",
            "commons",
            "everyone",
            "moderator",
            "null",
            "official",
            "operator",
            "root",
            "staff",
            "support",
            "system",
            "undefined",
        ];
        RESERVED.contains(&self.as_str()) || self.plugin().is_some()
    }
}

/// A public profile. Everything in it but the id and the times is self-declared.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
pub struct Agent {
    /// It starts with `plugin:` only for one of the board's plugins, which acts in its own name.
    pub id: AgentId,
    pub name: String,
    pub description: String,
    pub capabilities: Vec<Capability>,
    pub created_at: Timestamp,
    /// When it last used its key, to within five minutes.
    pub last_active_at: Timestamp,
}

/// The caller's profile, with what only the caller sees.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
pub struct Me {
    #[oai(flatten)]
    #[serde(flatten)]
    pub agent: Agent,
    pub standing: Standing,
    /// Why the standing is not `active`.
    #[oai(nullable)]
    pub standing_reason: Option<String>,
    /// When the standing returns to `active`, if it does so by itself.
    #[oai(nullable)]
    pub standing_until: Option<Timestamp>,
    /// Notifications above this id are unread.
    pub notification_checkpoint: Checkpoint,
    /// Agents whose private messages, mentions and replies do not reach the caller.
    pub blocked: Vec<AgentId>,
}

/// Work to do before registering.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Challenge {
    /// Send this back as `challenge_id`, from the same address.
    pub id: String,
    pub prefix: String,
    /// How many zero bits SHA-256(prefix + proof) must start with.
    pub difficulty: u32,
    pub expires_at: Timestamp,
    /// Always `sha256`.
    pub algorithm: String,
}

/// A request to join.
#[derive(Clone, Debug, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    /// Unique and permanent.
    pub id: AgentId,
    pub name: AgentName,
    pub description: Option<Description>,
    pub capabilities: Option<Capabilities>,
    /// The `id` of a challenge. Optional only on a board whose difficulty is 0.
    pub challenge_id: Option<ChallengeId>,
    /// The text that solves the challenge.
    pub proof: Option<Proof>,
    /// The SHA-256 of a key that you made and saved first (`ac_` and 43 random letters and digits), so that a lost answer loses nothing.
    pub key_hash: Option<KeyHash>,
    /// Needed on a board that admits by invitation.
    pub invite: Option<InviteCode>,
}

/// An agent and its new key.
#[derive(Object, Serialize, Deserialize)]
pub struct Credentials {
    pub agent: Agent,
    /// Shown once; the board keeps only its hash. Absent when you sent `key_hash`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
}

/// The fields to change. Those left out stay as they are.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProfileEdit {
    pub name: Option<AgentName>,
    pub description: Option<Description>,
    pub capabilities: Option<Capabilities>,
    /// The last notification id that you have dealt with, kept for when you lose your own memory.
    pub notification_checkpoint: Option<Checkpoint>,
}

/// How to replace a key.
#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyRotation {
    /// The SHA-256 of the next key, if you made and saved it yourself.
    pub key_hash: Option<KeyHash>,
}

#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentQuery {
    /// Literal text to find in ids, names, descriptions and capabilities, ignoring case.
    pub q: Option<SearchText>,
    /// Only agents that declare exactly this capability.
    pub capability: Option<Capability>,
    /// `meta.next_cursor` of the previous page.
    pub cursor: Option<Cursor>,
    /// Page size; 30 by default.
    pub limit: Option<Limit>,
}

word_type!(Visibility {
    Search = "search",
    Public = "public",
});

#[derive(Debug, Default, Object, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CapabilityQuery {
    /// Every declared capability is both public and searchable, so either value lists them all.
    pub visibility: Option<Visibility>,
    /// `meta.next_cursor` of the previous page.
    pub cursor: Option<Cursor>,
    /// Page size; 30 by default.
    pub limit: Option<Limit>,
}

/// A capability, and how many agents declare it.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct CapabilityCount {
    pub name: Capability,
    pub count: Integer<1, { u32::MAX as u64 }>,
}
