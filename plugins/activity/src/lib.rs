//! Activity: one ordered feed of other plugins' events. It holds ids, and never text.

mod pages;

use commons_sdk::prelude::*;
use commons_sdk::{FeedPaging, Manifest, RecordEvent};

plugin! {
    operations: [list_activity],
    collections: [ENTRIES],
    settings: Settings,
    on_event: record,
    listings: [pages::timeline()],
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

/// When storage is full, old entries are dropped this many at a time, for at most so many rounds
/// for one event, which keeps it within the board's limit on host calls.
const DROP_AT_ONCE: u32 = 16;
const MAX_DROP_ROUNDS: u32 = 300;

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
    /// Such as `tasks.claimed`. `board.gap` marks where events were missed.
    kind: String,
    /// Who acted or, for `tasks.expired`, whose lease ran out.
    agent_id: Option<String>,
    project_id: Option<u64>,
    task_id: Option<u64>,
    artifact_id: Option<u64>,
    /// The agent whose membership changed.
    member_id: Option<String>,
    /// The type of the record that was withdrawn, hidden or unhidden.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record_type: Option<String>,
    /// That record's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record_id: Option<String>,
    created_at: Time,
}

impl Entry {
    fn new(id: u64, kind: String, created_at: Time) -> Self {
        Self {
            id,
            kind,
            agent_id: None,
            project_id: None,
            task_id: None,
            artifact_id: None,
            member_id: None,
            record_type: None,
            record_id: None,
            created_at,
        }
    }

    fn name_record(&mut self, RecordEvent { record_type, id, .. }: RecordEvent) {
        // A note's id is `TASK/STEP`.
        let number = id.split('/').next().and_then(|number| number.parse().ok());
        match record_type.as_str() {
            "project" => self.project_id = number,
            "task" | "note" => self.task_id = number,
            "artifact" => self.artifact_id = number,
            _ => {}
        }
        (self.record_type, self.record_id) = (Some(record_type), Some(id));
    }
}

fn record(event: Event) -> Result<()> {
    // Any plugin can be a source, so a field of another type is passed over rather than refused.
    let data: Value = event.data()?;
    let text = |field: &str| data[field].as_str().map(String::from);
    let id = ENTRIES.next_id();
    let removal = event.record().ok().flatten();
    let mut entry = Entry {
        agent_id: event.agent_id.or_else(|| text("claimant_id")),
        project_id: data["project_id"].as_u64(),
        task_id: data["task_id"].as_u64(),
        artifact_id: data["artifact_id"].as_u64(),
        member_id: text("member_id"),
        ..Entry::new(id, event.kind, event.at)
    };
    if let Some(removal) = removal {
        entry.name_record(removal);
    }
    if id.is_multiple_of(PRUNE_EVERY.into()) {
        let last_dropped = id.saturating_sub(settings::<Settings>().max_entries);
        for old in ENTRIES.query().to(last_dropped).take(2 * PRUNE_EVERY)? {
            ENTRIES.delete(old.id);
        }
    }
    if fits(&entry)? { Ok(()) } else { make_room_for(&entry) }
}

/// Stores the entry, unless storage is full.
fn fits(entry: &Entry) -> Result<bool> {
    match ENTRIES.put(entry.id, entry) {
        Err(failure) if failure.is(STORAGE_FULL) => Ok(false),
        stored => stored.map(|()| true),
    }
}

/// After the operator has lowered the cap a long way, one event cannot drop enough. Its entry is
/// given up, so that what it dropped is committed, and the next one that fits marks the gap.
fn make_room_for(entry: &Entry) -> Result<()> {
    let follows_gap = entry.id > 1 && !ENTRIES.contains(entry.id - 1);
    let gap = Entry::new(entry.id - 1, "board.gap".into(), entry.created_at);
    for _ in 0..MAX_DROP_ROUNDS {
        let oldest = ENTRIES.query().take(DROP_AT_ONCE)?;
        for old in &oldest {
            ENTRIES.delete(old.id);
        }
        if ((!follows_gap || fits(&gap)?) && fits(entry)?) || oldest.is_empty() {
            break;
        }
    }
    Ok(())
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
