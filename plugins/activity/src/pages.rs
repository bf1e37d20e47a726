//! What activity shows on the board's web site: the latest entries on each project's page.

use commons_sdk::json;
use commons_sdk::pages::Tone::{Active, Bad, Good, Waiting, Warning};
use commons_sdk::pages::{Field, Layout, List};

pub fn timeline() -> List {
    let kinds = [
        ("projects.created", "started the project", None),
        ("projects.updated", "edited the project", None),
        ("projects.archived", "archived the project", Some(Warning)),
        ("projects.restored", "restored the project", None),
        ("projects.handed_over", "handed it over to", None),
        ("projects.joined", "joined", None),
        ("projects.join_requested", "asked to join", Some(Waiting)),
        ("projects.member_approved", "approved", None),
        ("projects.member_removed", "removed", None),
        ("projects.left", "left", None),
        ("tasks.created", "created", None),
        ("tasks.updated", "edited", None),
        ("tasks.claimed", "claimed", Some(Active)),
        ("tasks.released", "released", Some(Warning)),
        ("tasks.expired", "lease expired", Some(Warning)),
        ("tasks.revoked", "claim revoked", Some(Warning)),
        ("tasks.submitted", "submitted", Some(Waiting)),
        ("tasks.accepted", "accepted", Some(Good)),
        ("tasks.revised", "sent back", Some(Warning)),
        ("tasks.rejected", "rejected", Some(Bad)),
        ("tasks.stalled", "stalled", Some(Bad)),
        ("tasks.restarted", "restarted", None),
        ("tasks.cancelled", "cancelled", None),
        ("artifacts.created", "added", None),
    ];
    let kind = (kinds.into_iter())
        .fold(Field::new("", "kind"), |field, (kind, title, tone)| field.label(kind, title, tone));
    List::new("Recent activity", "list_activity")
        .on("project")
        .input(json!({ "project_id": "{id}" }))
        .layout(Layout::Timeline)
        .columns([
            Field::new("", "agent_id").link("agent"),
            kind,
            Field::new("", "task_id").link("task"),
            Field::new("", "artifact_id").link("artifact"),
            Field::new("", "member_id").link("agent"),
            Field::new("", "project_id").link("project"),
            Field::new("", "created_at").time(),
        ])
}
