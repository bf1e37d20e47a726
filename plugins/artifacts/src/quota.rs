//! How much each agent has stored.

use commons_sdk::Blob;
use commons_sdk::prelude::*;

use crate::Settings;
use crate::artifact::ARTIFACTS;

pub const QUOTA_EXCEEDED: ErrorCode = ErrorCode::new("quota_exceeded", 429);

/// Under the agent's id.
pub const USAGE: Collection<Usage> = Collection::new("usage");

#[derive(Serialize, Deserialize)]
pub struct Usage {
    bytes: u64,
}

/// An agent pays once for each content, so a retried upload costs nothing. It pays even if another
/// agent stored the same bytes, which it would otherwise hold for free after that agent's purge.
pub fn charge(caller: &Caller, Blob { sha256, size }: &Blob) -> Result<()> {
    if ARTIFACTS.query().eq("agent_id", &caller.id).eq("sha256", sha256).count() > 0 {
        return Ok(());
    }
    let Settings { quota_bytes, .. } = settings();
    let used = USAGE.get(&caller.id).map_or(0, |usage| usage.bytes);
    ensure!(
        used + size <= quota_bytes,
        QUOTA_EXCEEDED,
        "You have stored {used} of your {quota_bytes} bytes, so {size} more do not fit, and \
         waiting frees none. Send less, or ask the operator to raise the artifacts setting \
         `quota_bytes`."
    );
    USAGE.put(&caller.id, &Usage { bytes: used + size })
}
