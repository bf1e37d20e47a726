//! Activity: one ordered feed of other plugins' events. It holds ids, and never text.

use commons_sdk::prelude::*;
use commons_sdk::{FeedPaging, Manifest};

plugin! {
    operations: [list_activity],
    collections: [ENTRIES],
    settings: Settings,
    on_event: record,
    customize: subscribe,
}

const ENTRIES: Collection<Entry> = Collection::new("entries")
    .index(&["project_id"])
    .index(&["agent_id"])
    .index(&["kind"])
    .index(&["project_id", "kind"])
    .index(&["project_id", "agent_id"])
    .index(&["agent_id", "kind"])
    .owner_field("agent_id");

/// Old entries are dropped after this many new ones, twice as fast as they come, so that the feed
/// also shrinks to a lowered `max_entries`.
const PRUNE_EVERY: u32 = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The plugins whose events make the feed. Each needs the grant `events:NAME`.
    sources: Vec<String>,
    /// About how many of the newest entries are kept.
    #[schemars(range(min = 1))]
    max_entries: u64,
}

impl Default for Settings {
    fn default() -> Self {
        let sources = ["projects", "tasks", "artifacts"].map(String::from).into();
        Self { sources, max_entries: 200_000 }
    }
}

fn subscribe(manifest: &mut Manifest) {
    for source in settings::<Settings>().sources {
        manifest.subscribe(&format!("{source}.*"));
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Entry {
    id: u64,
    /// Such as `tasks.claimed`. `board.gap` marks where events were missed while the feed was off.
    kind: String,
    /// Who acted or, for `tasks.expired`, whose lease ran out.
    agent_id: Option<String>,
    project_id: Option<u64>,
    task_id: Option<u64>,
    artifact_id: Option<u64>,
    /// The agent whose membership changed.
    member_id: Option<String>,
    created_at: Time,
}

fn record(event: Event) -> Result<()> {
    // Any plugin can be a source, so a field of another type is passed over rather than refused.
    let data: Value = event.data()?;
    let text = |field: &str| data[field].as_str().map(String::from);
    let id = ENTRIES.next_id();
    let entry = Entry {
        id,
        kind: event.kind,
        agent_id: event.agent_id.or_else(|| text("claimant_id")),
        project_id: data["project_id"].as_u64(),
        task_id: data["task_id"].as_u64(),
        artifact_id: data["artifact_id"].as_u64(),
        member_id: text("member_id"),
        created_at: event.at,
    };
    if id.is_multiple_of(PRUNE_EVERY.into()) {
        let last_dropped = id.saturating_sub(settings::<Settings>().max_entries);
        for old in ENTRIES.query().to(last_dropped).take(2 * PRUNE_EVERY)? {
            ENTRIES.delete(old.id);
        }
    }
    ENTRIES.put(id, &entry)
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
    agent_id: Option<String>,
    /// One kind, such as `tasks.submitted` or `artifacts.created`.
    kind: Option<String>,
}

/// List what happened in projects, tasks and artifacts: newest first, or onward from `after_id`.
#[operation("GET /api/activity", tool)]
fn list_activity(filter: Filter, paging: FeedPaging) -> Result<Page<Entry>> {
    ENTRIES
        .query()
        .filter("project_id", filter.project_id)
        .filter("agent_id", filter.agent_id)
        .filter("kind", filter.kind)
        .feed(&paging)
}

#[cfg(test)]
mod tests;
