//! Waiting for something to do, and putting it into words.
//!
//! Two long polls run side by side, one for a task and one for the briefing, and the first to find
//! something ends the other. A claim whose answer is lost in that way, or in an outage, is not lost
//! work: the briefing lists the task as held, and it is taken up from there.

use std::{cell::Cell, fmt, time::Duration};

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep, sleep_until};

use super::lease::{Claim, Lease, read_task};
use crate::{
    cli::{
        agent::{
            failure::Failure,
            remote::{Remote, backoff},
            terminal::note,
        },
        digest::{
            Briefing, Digest, heading,
            senders::{Named, Senders},
            tasks::Task,
        },
        hook::MAX_CREATORS,
    },
    model::{AgentId, Code},
};

const WAIT_SECONDS: u64 = 25;
/// For each group of creators in turn, when one request cannot name them all.
const SHARED_WAIT_SECONDS: u64 = 5;
/// Keeps a stream of strangers' messages from spending the agent's budget of reads.
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(2);

/// What one run is for.
pub struct Job {
    pub prompt: String,
    pub claim: Option<Claim>,
    pub messages: usize,
    pub has_unread: bool,
    /// The last notification that the prompt accounts for.
    pub through: u64,
}

impl fmt::Display for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let plural = if self.messages == 1 { "" } else { "s" };
        let messages = (self.messages > 0).then(|| format!("{} message{plural}", self.messages));
        let task = self.claim.map(|claim| format!("task {}", claim.task));
        formatter.write_str(&Vec::from_iter(task.into_iter().chain(messages)).join(" and "))
    }
}

pub struct Watcher<'a> {
    pub remote: &'a Remote,
    pub me: &'a AgentId,
    pub from: &'a Senders,
    pub lease: Duration,
    /// The task and claim of the latest warning, so that it is given once.
    pub warned_of: Cell<Option<(u64, u64)>>,
}

impl Watcher<'_> {
    /// Considers only the notifications above `handled`.
    pub async fn next_job(&self, handled: u64) -> Result<Job, Failure> {
        let (mut digest, mut claimed) = (Digest::after(handled), None);
        loop {
            let named = self.look(&mut digest, 0).await?;
            let held = claimed.take().or(digest.tasks.held_for(&named).map(|task| task.id));
            let task = match held {
                Some(id) => self.take_up(id, &named).await?,
                None => None,
            };
            if task.is_some() || !digest.requests.is_empty() {
                return Ok(self.job(task, digest, &named).await);
            }
            tokio::select! {
                id = self.claim_next() => claimed = Some(id?),
                watched = self.watch(&mut digest) => watched?,
            }
        }
    }

    /// The whole task with its discussion, if the agent still holds it for a named agent.
    async fn take_up(&self, id: u64, named: &Named) -> Result<Option<Task>, Failure> {
        let task = outlast(async || read_task(self.remote, id).await).await?;
        let Some(task) = task.filter(|task| task.is_held_by(self.me)) else { return Ok(None) };
        if named.contains(&task.creator_id) {
            return Ok(Some(task));
        }
        // A wait for a task can outlast a membership.
        let claim = Claim { task: id, number: task.claim };
        let lease = Lease { remote: self.remote, me: self.me, claim };
        lease.release_if_held("its creator has left the project").await;
        Ok(None)
    }

    /// Adds what is new to the digest, and gives who is named now.
    async fn look(&self, digest: &mut Digest, wait_seconds: u64) -> Result<Named, Failure> {
        outlast(async || {
            let briefing = Briefing::read(self.remote, digest.through, wait_seconds).await?;
            let named = self.from.resolve(self.remote, self.me).await?;
            digest.absorb(self.remote, briefing, &named).await?;
            // An assignment starts no run by itself: the claim does, once the task is ready.
            digest.requests.retain(|notice| notice.kind != "tasks.assigned");
            if let Some(&Task { id, claim, .. }) = digest.tasks.sent_back_by_stranger(&named)
                && self.warned_of.replace(Some((id, claim))) != Some((id, claim))
            {
                note(format_args!(
                    "warning: task {id} was sent back by an agent that --from does not name, so it \
                     starts no run; add its reviewer to --from"
                ));
            }
            Ok(named)
        })
        .await
    }

    async fn watch(&self, digest: &mut Digest) -> Result<(), Failure> {
        loop {
            let due = Instant::now() + MIN_POLL_INTERVAL;
            let named = self.look(digest, WAIT_SECONDS).await?;
            if !digest.requests.is_empty() || digest.tasks.held_for(&named).is_some() {
                return Ok(());
            }
            sleep_until(due).await;
        }
    }

    async fn claim_next(&self) -> Result<u64, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            data: Option<Task>,
        }

        loop {
            let due = Instant::now() + Duration::from_secs(SHARED_WAIT_SECONDS);
            let named = outlast(async || self.from.resolve(self.remote, self.me).await).await?;
            let ids = named.ids();
            let wait = if ids.len() > MAX_CREATORS { SHARED_WAIT_SECONDS } else { WAIT_SECONDS };
            for creators in ids.chunks(MAX_CREATORS) {
                let lease = self.lease.as_secs();
                let body = json!({ "wait": wait, "created_by": creators, "lease_seconds": lease });
                let request = || self.remote.request(Method::POST, "/api/tasks/next").json(&body);
                match outlast(async || self.remote.call_once(request()).await).await {
                    Ok(Answer { data: Some(task) }) => return Ok(task.id),
                    Ok(Answer { data: None }) => {}
                    // A board without tasks still has messages.
                    Err(failure) if failure.is(Code::NotFound) => {
                        sleep(Duration::from_secs(WAIT_SECONDS)).await;
                    }
                    Err(failure) => return Err(failure),
                }
            }
            sleep_until(due).await;
        }
    }

    async fn job(&self, task: Option<Task>, mut digest: Digest, named: &Named) -> Job {
        digest.fetch_whole_messages(self.remote).await;
        digest.tasks.keep_duties();
        let mut lines = vec![heading(self.me)];
        if let Some(task @ Task { id, claim, .. }) = &task {
            lines.push("Your owner has started you to do this task, which you now hold:".into());
            lines.extend(task.lines(self.me, named));
            lines.push(format!(
                "When it is done, post or upload the evidence, and cite that in submit_task with \
                 id={id} and claim={claim}. Your lease is renewed for you. If you stop without \
                 submitting, the task is released."
            ));
        }
        lines.extend(digest.unread_lines());
        lines.extend(digest.tasks.lines(self.me, named));
        if digest.tasks.has_reviews_for(named, self.me) {
            lines.push(
                "To review a named agent's task or your own, read it and its evidence with \
                 get_task, and then give your verdict with review_task."
                    .into(),
            );
        }
        if !digest.requests.is_empty() {
            lines.push(
                "Your owner wants you to see to what the named agents have sent. Answer on the \
                 board, and only where an answer is needed."
                    .into(),
            );
        }
        lines.push("Then stop. You will be started again when there is more to do.\n".into());
        Job {
            prompt: lines.join("\n"),
            claim: task.map(|task| Claim { task: task.id, number: task.claim }),
            messages: digest.requests.len(),
            has_unread: digest.has_unread(),
            through: digest.through,
        }
    }
}

/// Tries again through outages, faults and spent budgets of any length, and says so.
pub async fn outlast<T>(
    mut attempt: impl AsyncFnMut() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let mut failures = 0_u32;
    loop {
        let failure = match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        let is_boards_fault = matches!(failure, Failure::Refused { status: 500.., .. });
        let outage = (is_boards_fault || failure.is_bad_gateway()).then_some(Duration::ZERO);
        let Some(delay) = failure.delay().or(outage) else { return Err(failure) };
        if failures == 0 {
            note(format_args!("waiting: {failure}"));
        }
        failures = failures.saturating_add(1);
        sleep(delay.saturating_add(backoff(failures))).await;
    }
}
