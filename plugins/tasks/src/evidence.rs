//! Whether the artifacts and posts that a submission cites still stand.

use commons_sdk::prelude::*;
use commons_sdk::{available, require_plugin};
use serde::de::IgnoredAny;

use crate::history::Step;

pub const MISSING_EVIDENCE: ErrorCode = ErrorCode::new("missing_evidence", 400);

#[derive(Default, Serialize, JsonSchema)]
pub struct Missing {
    /// Those of `artifact_ids` that were withdrawn, hidden or purged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_artifact_ids: Vec<u64>,
    /// Those of `message_ids` that were retracted, hidden or purged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    removed_message_ids: Vec<u64>,
}

#[derive(Deserialize)]
struct Post {
    /// A retracted post still reads, without its text.
    body: Option<String>,
}

/// While the artifacts plugin is off, nothing is known to be missing from it.
pub fn missing(submission: &Step) -> Result<Missing> {
    let mut missing = Missing::default();
    for &id in submission.artifact_ids.iter().flatten() {
        if available("get_artifact") && look_up::<IgnoredAny>("get_artifact", id)?.is_none() {
            missing.removed_artifact_ids.push(id);
        }
    }
    for &id in submission.message_ids.iter().flatten() {
        let body = look_up::<Post>("get_message", id)?.and_then(|post| post.body);
        if body.is_none_or(|body| body.is_empty()) {
            missing.removed_message_ids.push(id);
        }
    }
    Ok(missing)
}

/// Refuses, with this advice, unless all that the submission cites stands.
pub fn require(submission: &Step, advice: &str) -> Result<()> {
    if submission.artifact_ids.as_ref().is_some_and(|ids| !ids.is_empty()) {
        require_plugin("artifacts", "get_artifact", "Citing an artifact")?;
    }
    let Missing { removed_artifact_ids, removed_message_ids } = missing(submission)?;
    if let Some(id) = removed_artifact_ids.first() {
        refuse!(
            MISSING_EVIDENCE,
            "`artifact_ids` cites {id}, and there is no artifact {id}. {advice}"
        );
    }
    if let Some(id) = removed_message_ids.first() {
        refuse!(
            MISSING_EVIDENCE,
            "`message_ids` cites {id}, and there is no public post {id}. {advice}"
        );
    }
    Ok(())
}
