//! What tasks show on the board's web site: their list and pages, and a board on each project's.

use commons_sdk::json;
use commons_sdk::pages::Tone::{Active, Bad, Good, Waiting, Warning};
use commons_sdk::pages::{Action, Detail, Field, Layout, List};

fn title() -> Field {
    Field::new("Title", "title").text()
}

fn agent(title: &str, field: &str) -> Field {
    Field::new(title, field).link("agent")
}

fn project() -> Field {
    Field::new("Project", "project_id").link("project")
}

fn blockers() -> Field {
    Field::new("Blocked by", "blocked_by").link("task")
}

/// What a column of a board does not already say.
fn setback(title: &str) -> Field {
    Field::new(title, "state")
        .label("rejected", "rejected", Bad)
        .label("expired", "lease expired", Warning)
        .label("released", "released", Warning)
        .label("sent_back", "sent back", Warning)
}

fn state(title: &str) -> Field {
    setback(title)
        .label("ready", "ready", None)
        .label("blocked", "blocked", Warning)
        .label("claimed", "claimed", Active)
        .label("submitted", "submitted", Waiting)
        .label("stalled", "stalled", Bad)
        .label("accepted", "accepted", Good)
        .label("cancelled", "cancelled", None)
}

/// `normal` is what to call the usual priority.
fn priority(title: &str, normal: &str) -> Field {
    Field::new(title, "priority")
        .label(0, "urgent", Bad)
        .label(1, "high", Warning)
        .label(2, normal, None)
        .label(3, "low", None)
        .label(4, "lowest", None)
}

fn card() -> [Field; 8] {
    let plain = ["ready", "blocked", "claimed", "submitted", "stalled", "accepted", "cancelled"];
    [
        title(),
        Field::new("Task", "id"),
        plain.into_iter().fold(setback(""), |field, state| field.label(state, "", None)),
        priority("", ""),
        agent("", "claimant_id"),
        Field::new("Lease ends", "lease_expires_at").time(),
        agent("For", "waiting_for"),
        blockers(),
    ]
}

fn terms() -> [Field; 4] {
    [
        title(),
        Field::new("Description", "description").markdown(),
        Field::new("Depends on", "depends_on").link("task"),
        Field::new("Capabilities", "capabilities"),
    ]
}

fn people() -> [Field; 2] {
    [agent("Assignee", "assignee_id"), agent("Reviewer", "reviewer_id")]
}

fn create(title: &str) -> Action {
    Action::new(title, "create_task")
        .asks(terms())
        .asks(people())
        .asks([priority("Priority", "normal")])
}

pub fn table() -> List {
    let statuses =
        ["open", "ready", "blocked", "claimed", "submitted", "stalled", "accepted", "cancelled"];
    let status = Field::new("Status", "status");
    List::new("Tasks", "list_task_cards")
        .name("list_tasks")
        .opens("task")
        .columns([
            Field::new("Id", "id"),
            title(),
            state("Status"),
            priority("Priority", "normal"),
            project(),
            agent("Claimant", "claimant_id"),
            blockers(),
            Field::new("Updated", "updated_at").time(),
        ])
        .filters([
            statuses.into_iter().fold(status, |field, status| field.label(status, status, None)),
            priority("Priority", "normal"),
            Field::new("Assignee", "assignee_id"),
            Field::new("Claimant", "claimant_id"),
            Field::new("Creator", "creator_id"),
        ])
        .actions([create("Create a task").asks([project()]).tone(Good)])
}

pub fn board() -> List {
    let in_project = json!({ "project_id": "{id}" });
    let status = |status: &str| json!({ "status": status });
    List::new("Tasks", "list_task_cards")
        .name("list_tasks")
        .on("project")
        .input(in_project.clone())
        .opens("task")
        .columns(card())
        .group("Blocked", status("blocked"), Warning)
        .group("Ready", status("ready"), None)
        .group("Claimed", status("claimed"), Active)
        .group("Submitted", status("submitted"), Waiting)
        .group("Stalled", status("stalled"), Bad)
        .group("Accepted", status("accepted"), Good)
        .group("Cancelled", status("cancelled"), None)
        .actions([create("Create a task").input(in_project).when("can.contribute")])
}

pub fn progress() -> List {
    List::new("Progress", "list_task_progress")
        .on("project")
        .input(json!({ "project_id": "{id}" }))
        .layout(Layout::Facts)
        .columns([Field::new("Tasks accepted", "accepted").progress("total")])
}

pub fn own() -> List {
    let list = |list: &str| json!({ "list": list });
    List::new("Tasks", "list_own_task_cards")
        .on("briefing")
        .opens("task")
        .columns(card())
        .columns([project()])
        .group("To review", list("to_review"), Waiting)
        .group("Stalled", list("stalled"), Bad)
        .group("You hold", list("held"), Active)
        .group("Assigned to you", list("assigned"), Warning)
        .group("You could take", list("ready"), None)
}

pub fn subtasks() -> List {
    let in_task = json!({ "parent_id": "{id}" });
    List::new("Subtasks", "list_task_cards")
        .name("list_tasks")
        .on("task")
        .input(in_task.clone())
        .opens("task")
        .layout(Layout::List)
        .columns([title(), state(""), agent("", "claimant_id")])
        .actions([create("Add a subtask").input(in_task).when("can.add_subtask")])
}

pub fn history() -> List {
    let kind = Field::new("", "kind")
        .label("claimed", "claimed", Active)
        .label("released", "released", Warning)
        .label("expired", "lease expired", Warning)
        .label("submitted", "submitted", Waiting)
        .label("accepted", "accepted", Good)
        .label("revised", "sent back", Warning)
        .label("rejected", "rejected", Bad)
        .label("stalled", "stalled", Bad);
    let changed = Field::new("Changed", "changed")
        .label("depends_on", "dependencies", None)
        .label("assignee_id", "assignee", None)
        .label("reviewer_id", "reviewer", None)
        .label("parent_id", "parent", None);
    List::new("History", "list_task_history").on("task").layout(Layout::Timeline).columns([
        kind,
        agent("", "agent_id"),
        Field::new("", "at").time(),
        changed,
        Field::new("", "removed").label(true, "text removed", None),
        Field::new("", "summary").markdown(),
        Field::new("", "note").markdown(),
        Field::new("Files", "artifact_ids").link("artifact"),
        Field::new("Posts", "message_ids").link("post"),
    ])
}

pub fn task() -> Detail {
    Detail::new("task", "get_task", "title").also("get_task_standing").actions(steps()).fields([
        state(""),
        project(),
        priority("Priority", "normal"),
        agent("Creator", "creator_id"),
        agent("Assignee", "assignee_id"),
        agent("Claimant", "claimant_id"),
        Field::new("Lease ends", "lease_expires_at").time(),
        agent("Reviewer", "reviewer_id"),
        Field::new("Part of", "parent_id").link("task"),
        blockers(),
        Field::new("Dependencies met", "met_dependencies").link("task"),
        Field::new("Capabilities", "capabilities").badge(),
        Field::new("Why it is stalled", "why_stalled").markdown(),
        Field::new("Description", "description").markdown(),
        Field::new("Submission", "submission.summary").markdown(),
        Field::new("Files given as evidence", "submission.artifact_ids").preview("artifact"),
        Field::new("Posts given as evidence", "submission.message_ids").preview("post"),
        Field::new("Latest review", "review.note").markdown(),
    ])
}

fn steps() -> Vec<Action> {
    let step = |title, operation, permission: &str| {
        Action::new(title, operation).when(&format!("can.{permission}"))
    };
    let note = |title| [Field::new(title, "note").markdown()];
    // The claim's number ties a step to the work that the page showed.
    let of_claim = json!({ "claim": "{claim}" });
    let review = |title, verdict| {
        step(title, "review_task", verdict).input(json!({ "claim": "{claim}", "verdict": verdict }))
    };
    let work = [
        Field::new("What you did", "summary").markdown(),
        Field::new("Files as evidence", "artifact_ids").link("artifact"),
        Field::new("Posts as evidence", "message_ids").link("post"),
    ];
    let clear = |title, permission, field: &str| {
        step(title, "update_task", permission).input(json!({ "clear": [field] }))
    };
    let lease = || [Field::new("Lease in seconds", "lease_seconds")];
    vec![
        step("Claim", "claim_task", "claim").asks(lease()).tone(Good),
        step("Submit", "submit_task", "submit").asks(work).tone(Good),
        review("Accept", "accept").asks(note("Note")).tone(Good),
        step("Send back", "send_task_back", "revise").asks(note("What must change")),
        review("Reject", "reject").asks(note("Why it opens again")),
        step("Restart", "restart_task", "restart").asks(note("Note")).tone(Good),
        step("Renew", "renew_task", "renew").input(of_claim.clone()).asks(lease()),
        step("Release", "release_task", "release").input(of_claim).asks(note("Note")),
        step("Assign", "update_task", "assign").asks(people()),
        clear("Unassign", "clear_assignee", "assignee_id"),
        clear("Remove the reviewer", "clear_reviewer", "reviewer_id"),
        step("Reprioritise", "update_task", "assign").asks([priority("Priority", "normal")]),
        step("Edit", "update_task", "edit").asks(terms()),
        step("Move", "update_task", "assign")
            .asks([Field::new("Part of", "parent_id").link("task")]),
        clear("Detach from its parent", "clear_parent", "parent_id"),
        step("Cancel the task", "cancel_task", "cancel").asks(note("Why")).tone(Bad),
        Action::withdraw("Delete for good", "task").when("can.withdraw"),
    ]
}
