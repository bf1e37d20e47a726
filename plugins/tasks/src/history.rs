//! A task's history. Each step is stored, published as an event and told to the agents concerned.

use std::ops::Not;

use commons_sdk::Record;
use commons_sdk::prelude::*;

use crate::task::{Mention, Status, Task};

/// How far back to look for a step, past any edits.
const STEPS_SEARCHED: usize = 10;

/// Under the key `TASK/STEP`.
pub const STEPS: Collection<Step> = Collection::new("steps")
    .index(&["task_id", "agent_id", "kind"])
    .owner_field("agent_id")
    .record(Record::new("note").withdrawable().fields(&["note", "summary"]));

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    task_id: u64,
    /// Counts from 1 in each task.
    step: u64,
    pub kind: Kind,
    /// Who acted or, for `expired`, `revoked` and `stalled`, whose claim ended.
    pub agent_id: String,
    /// The task's claim number at that moment.
    claim: u64,
    pub at: Time,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub artifact_ids: Option<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message_ids: Option<Vec<u64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The fields that an `updated` step changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// True if its note or summary was withdrawn or is hidden.
    #[serde(default, skip_serializing_if = "Not::not")]
    removed: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Created,
    Updated,
    Claimed,
    Released,
    Expired,
    Revoked,
    Submitted,
    Accepted,
    Revised,
    Rejected,
    Stalled,
    Restarted,
    Cancelled,
}

impl Step {
    /// The step that follows the task's last one.
    pub fn next(task: &Task, kind: Kind, agent_id: &str, at: Time) -> Self {
        Self {
            task_id: task.id,
            step: task.steps + 1,
            kind,
            agent_id: agent_id.into(),
            claim: task.claim,
            at,
            summary: None,
            artifact_ids: None,
            message_ids: None,
            note: None,
            changed: Vec::new(),
            removed: false,
        }
    }

    /// Moves the task on by this step, and tells its creator, its claimant and `also`.
    pub fn take(self, task: &mut Task, status: Status, also: &[Option<String>]) -> Result<()> {
        // A banned claimant reads no notice, and a purge must not be followed by its name.
        let claimant = task.claimant_id.clone().filter(|_| self.kind != Kind::Revoked);
        if matches!(status, Status::Open | Status::Stalled | Status::Cancelled) {
            task.claimant_id = None;
        }
        task.submission_step = match self.kind {
            Kind::Submitted => Some(self.step),
            _ => task.submitted_in().or(task.submission_step),
        };
        if matches!(self.kind, Kind::Accepted | Kind::Revised | Kind::Rejected) {
            task.review_step = Some(self.step);
        }
        (task.status, task.steps, task.updated_at) = (status, self.step, self.at);
        task.save()?;
        let is_automatic = matches!(self.kind, Kind::Expired | Kind::Revoked | Kind::Stalled);
        match STEPS.put(key(task.id, self.step), &self) {
            // The claim must end even where its history has no room.
            Err(failure) if failure.is(STORAGE_FULL) && is_automatic => {}
            stored => stored?,
        }

        let kind = json!(self.kind);
        let kind = kind.as_str().unwrap_or_default();
        let mention = Mention { claimant_id: claimant.as_deref(), ..task.mention() };
        emit(kind, &mention);
        let actor = (!is_automatic).then_some(self.agent_id.as_str());
        let mut audience = vec![Some(task.creator_id.as_str()), claimant.as_deref()];
        audience.extend(also.iter().map(Option::as_deref));
        for (position, &agent) in audience.iter().enumerate() {
            if let Some(agent_id) = agent
                && agent != actor
                && !audience[..position].contains(&agent)
            {
                notify(agent_id, kind, &mention);
            }
        }
        Ok(())
    }
}

fn key(task_id: u64, step: u64) -> String {
    format!("{task_id}/{step}")
}

/// A step, unless its agent was purged. The first is derived, which saves each new task a write.
pub fn step(task: &Task, number: u64) -> Option<Step> {
    if number > 1 {
        return STEPS.get(key(task.id, number));
    }
    let created = Step::next(task, Kind::Created, &task.creator_id, task.created_at);
    Some(Step { step: 1, claim: 0, ..created })
}

/// The steps from this one back, without the edits. It looks at only a few.
pub fn back_from(task: &Task, number: u64) -> impl Iterator<Item = Step> {
    let numbers = (2..=number).rev().take(STEPS_SEARCHED);
    numbers.filter_map(|number| step(task, number)).filter(|step| step.kind != Kind::Updated)
}

/// How many steps of this kind the agent took.
pub fn count(task: &Task, agent_id: &str, kind: Kind) -> u64 {
    STEPS.query().eq("task_id", task.id).eq("agent_id", agent_id).eq("kind", kind).count()
}

pub fn ever_claimed(task: &Task, agent_id: &str) -> bool {
    count(task, agent_id, Kind::Claimed) > 0
}
