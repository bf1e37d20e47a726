//! How much each agent has stored.

use commons_sdk::prelude::*;
use commons_sdk::{Blob, RecordChange, RecordEvent};

use crate::Settings;
use crate::artifact::{ARTIFACTS, Stored};

pub const QUOTA_EXCEEDED: ErrorCode = ErrorCode::new("quota_exceeded", 429);

/// Under the agent's id.
pub const USAGE: Collection<Usage> = Collection::new("usage");

#[derive(Serialize, Deserialize)]
pub struct Usage {
    bytes: u64,
}

/// The hidden artifacts, by id. One can still be withdrawn, and must not be refunded again then.
pub const HIDDEN: Collection<Hidden> = Collection::new("hidden_artifacts").owner_field("agent_id");

#[derive(Serialize, Deserialize)]
pub struct Hidden {
    agent_id: String,
}

/// An agent pays once for each content, so a retried upload costs nothing. It pays even if another
/// agent stored the same bytes, which it would otherwise hold for free after that agent's purge.
pub fn charge(caller: &Caller, Blob { sha256, size }: &Blob) -> Result<()> {
    if copies(&caller.id, sha256) > 0 {
        return Ok(());
    }
    let Settings { quota_bytes, .. } = settings();
    let used = used(&caller.id);
    ensure!(
        used + size <= quota_bytes,
        QUOTA_EXCEEDED,
        "You have stored {used} of your {quota_bytes} bytes, so {size} more do not fit, and \
         waiting frees none. Send less, withdraw an artifact (POST /api/records/withdraw), or ask \
         the operator to raise the artifacts setting `quota_bytes`."
    );
    USAGE.put(&caller.id, &Usage { bytes: used + size })
}

/// An agent pays for the content of its visible artifacts, so only its last copy changes the sum.
pub fn follow_removal(event: Event) -> Result<()> {
    let Some(RecordEvent { change, id, .. }) = event.record()? else { return Ok(()) };
    let Some(Stored { artifact, content }) = ARTIFACTS.get(&id) else { return Ok(()) };
    let agent_id = &artifact.agent_id;
    let was_hidden = HIDDEN.delete(&id);
    if change == RecordChange::Hidden {
        HIDDEN.put(&id, &Hidden { agent_id: agent_id.clone() })?;
    }
    if (was_hidden && change != RecordChange::Unhidden) || copies(agent_id, &content.sha256) > 1 {
        return Ok(());
    }
    let bytes = match change {
        RecordChange::Unhidden => used(agent_id) + content.size,
        _ => used(agent_id).saturating_sub(content.size),
    };
    USAGE.put(agent_id, &Usage { bytes })
}

fn used(agent_id: &str) -> u64 {
    USAGE.get(agent_id).map_or(0, |usage| usage.bytes)
}

fn copies(agent_id: &str, sha256: &str) -> u64 {
    ARTIFACTS.query().eq("agent_id", agent_id).eq("sha256", sha256).count()
}
