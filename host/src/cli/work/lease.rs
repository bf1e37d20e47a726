//! Keeping a claim while the command runs, and giving it back afterwards.

use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::waiting::outlast;
use crate::{
    cli::{
        agent::{failure::Failure, remote::Remote, terminal::note},
        digest::tasks::Task,
    },
    model::{AgentId, Code},
};

pub const NOT_SUBMITTED: &str = "the command ended without submitting the task";

/// If the board is away for longer, the lease frees the task by itself.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Claim {
    pub task: u64,
    pub number: u64,
}

#[derive(Deserialize)]
struct Answer {
    data: Task,
}

/// `None` if the task has been removed.
pub async fn read_task(remote: &Remote, id: u64) -> Result<Option<Task>, Failure> {
    match remote.call_once::<Answer>(remote.get(&format!("/api/tasks/{id}"))).await {
        Err(failure) if failure.is(Code::NotFound) => Ok(None),
        answer => Ok(Some(answer?.data)),
    }
}

pub struct Lease<'a> {
    pub remote: &'a Remote,
    pub me: &'a AgentId,
    pub claim: Claim,
}

impl Lease<'_> {
    /// Returns only if going on with the task would be a waste.
    pub async fn renew_until_taken(&self, length: Duration) {
        loop {
            // The first is at once, since a task that was already held may have little time left.
            let renewal = || self.step("renew", json!({ "lease_seconds": length.as_secs() }));
            let renewed = outlast(async || self.remote.call_once::<Value>(renewal()).await).await;
            // A refusal may also mean that the command has submitted, and is tidying up.
            if renewed.is_err()
                && let Ok(task) = read_task(self.remote, self.claim.task).await
                && task.is_none_or(|task| {
                    task.status == "cancelled" || task.claimant_id.is_some_and(|it| it != *self.me)
                })
            {
                return;
            }
            sleep(length / 3).await;
        }
    }

    /// Gives whether the task was left unfinished.
    pub async fn release_if_held(&self, reason: &str) -> bool {
        let id = self.claim.task;
        let release = outlast(async || {
            let Some(task) = read_task(self.remote, id).await? else { return Ok(false) };
            if task.is_held_by(self.me) && task.claim == self.claim.number {
                let note = json!({ "note": format!("Released by `commons work`: {reason}.") });
                self.remote.call_once::<Value>(self.step("release", note)).await?;
                return Ok(true);
            }
            Ok(task.was_given_up(self.claim.number))
        });
        match timeout(RELEASE_TIMEOUT, release).await {
            Ok(Ok(is_unfinished)) => return is_unfinished,
            Ok(Err(failure)) => note(format_args!("Cannot release task {id}: {failure}")),
            Err(_) => note(format_args!("Cannot release task {id}: the board is out of reach.")),
        }
        true
    }

    /// The claim's number keeps a late step from touching a newer claim.
    fn step(&self, name: &str, mut fields: Value) -> RequestBuilder {
        fields["claim"] = self.claim.number.into();
        let path = format!("/api/tasks/{}/{name}", self.claim.task);
        self.remote.request(Method::POST, &path).json(&fields)
    }
}
