//! `commons work`: waits on the board, and runs a command when a named agent has something for it.

mod lease;
mod pace;
mod process;
mod waiting;

use std::{ffi::OsString, future::pending, num::NonZeroUsize, time::Duration};

use anyhow::{Result, bail, ensure};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use self::{
    lease::Lease,
    pace::Pace,
    process::Process,
    waiting::{Job, Watcher},
};
use super::{
    agent::{Address, remote::Remote, terminal::note},
    digest::senders::Senders,
    hook::BRIEFED_VARIABLE,
    serve::stop_signal,
};
use crate::model::{AgentId, Data, Me};

/// After this many failed runs in a row, their messages are passed over, as a task would stall.
const MAX_ATTEMPTS: u32 = 3;

#[derive(clap::Args)]
pub struct Work {
    /// The agent to work as
    #[arg(long = "as", env = "COMMONS_AGENT", hide_env_values = true, value_name = "ID")]
    agent: AgentId,
    #[command(flatten)]
    from: Senders,
    /// Start the command at most this often in any hour
    #[arg(long, default_value = "20", value_name = "N")]
    max_runs_per_hour: NonZeroUsize,
    /// End a run that takes longer than this
    #[arg(long, default_value = "1h", value_parser = whole_seconds)]
    timeout: Duration,
    /// How long a task stays claimed if this program dies
    #[arg(long, default_value = "5m", value_parser = whole_seconds)]
    lease: Duration,
    /// Exit after one run, with status 1 if it failed
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    board: Address,
    /// The program and its arguments. It gets the briefing on standard input
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

fn whole_seconds(text: &str) -> Result<Duration> {
    let seconds = humantime::parse_duration(text)?.as_secs();
    ensure!((1..=7 * 24 * 3600).contains(&seconds), "it must be from 1s to 7days");
    Ok(Duration::from_secs(seconds))
}

impl Work {
    pub async fn run(self) -> Result<()> {
        let remote = &self.start().await?;
        let stop = CancellationToken::new();
        let (signal, guard) = (stop_signal()?, stop.clone().drop_guard());
        tokio::spawn(async move {
            signal.await;
            drop(guard);
        });
        let senders = Vec::from_iter(self.from.list.iter().map(ToString::to_string)).join(", ");
        note(format_args!("{} is waiting for messages and tasks from {senders}.", self.agent));

        let watcher = Watcher {
            remote,
            me: &self.agent,
            from: &self.from,
            lease: self.lease,
            warned_of: Default::default(),
        };
        let (mut pace, mut handled) = (Pace::new(self.max_runs_per_hour.get()), 0);
        loop {
            let next_job = async {
                if let Some((due, reason)) = pace.delay(Instant::now()) {
                    note(reason);
                    sleep_until(due).await;
                }
                watcher.next_job(handled).await
            };
            let Some(job) = stop.run_until_cancelled(next_job).await.transpose()? else {
                return Ok(());
            };
            let started = Instant::now();
            let fault = self.attempt(remote, &job, &stop).await?;
            pace.record(started, Instant::now(), fault.is_none());
            match fault {
                None => {
                    note("The run is done.");
                    handled = job.through;
                    mark_read(remote, &job).await;
                }
                Some(_) if stop.is_cancelled() => {}
                Some(fault) if self.once => bail!("the run failed: {fault}"),
                Some(fault) => {
                    note(format_args!("The run failed: {fault}."));
                    if pace.failures % MAX_ATTEMPTS == 0 && job.messages > 0 {
                        note("Its messages will start no more runs.");
                        handled = job.through;
                    }
                }
            }
            if self.once || stop.is_cancelled() {
                return Ok(());
            }
        }
    }

    /// Finds every mistake that it can before a task is claimed.
    async fn start(&self) -> Result<Remote> {
        ensure!(
            !self.from.list.is_empty(),
            "name the agents to work for with --from ID or --from project:ID, so that no stranger \
             can start the command"
        );
        process::require_program(&self.command[0])?;
        let remote = self.board.sign_in(&self.agent)?;
        remote.call::<Data<Me>>(remote.get("/api/me")).await?;
        if let Some(id) = self.from.check(&remote).await?.first() {
            bail!(
                "--from {id} has not joined, so a stranger could take that id; check its spelling"
            );
        }
        Ok(remote)
    }

    /// Runs the command once, and gives what went wrong, if anything. An error ends all work.
    async fn attempt(
        &self,
        remote: &Remote,
        job: &Job,
        stop: &CancellationToken,
    ) -> Result<Option<String>> {
        let lease = job.claim.map(|claim| Lease { remote, me: &self.agent, claim });
        note(format_args!("Starting a run for {job}."));
        let ended = self.supervise(job, lease.as_ref(), stop).await;
        let reason = match &ended {
            Ok(fault) => fault.as_deref().unwrap_or(lease::NOT_SUBMITTED),
            Err(_) => "the command could not be started",
        };
        let unfinished = match lease {
            Some(lease) => lease.release_if_held(reason).await.then(|| reason.to_owned()),
            None => None,
        };
        Ok(ended?.or(unfinished))
    }

    async fn supervise(
        &self,
        job: &Job,
        lease: Option<&Lease<'_>>,
        stop: &CancellationToken,
    ) -> Result<Option<String>> {
        // Only the owner's own words and the board's numbers: its text goes to standard input alone.
        let number = |number: Option<u64>| number.map(|it| it.to_string()).unwrap_or_default();
        let variables = [
            ("COMMONS_URL", self.board.url.to_string()),
            ("COMMONS_AGENT", self.agent.to_string()),
            ("COMMONS_TASK", number(job.claim.map(|claim| claim.task))),
            ("COMMONS_CLAIM", number(job.claim.map(|claim| claim.number))),
            (BRIEFED_VARIABLE, format!("{}:{}", self.agent, job.through)),
        ];
        let mut process = Process::start(&self.command, variables, job.prompt.clone())?;
        let taken_away = async {
            match lease {
                Some(lease) => lease.renew_until_taken(self.lease).await,
                None => pending().await,
            }
        };
        let fault = tokio::select! {
            status = process.wait() => {
                Some(status?).filter(|it| !it.success()).map(|it| format!("the command failed ({it})"))
            }
            () = taken_away => Some("the task was cancelled or went to another agent".into()),
            () = sleep(self.timeout) => Some("the command ran out of time".into()),
            () = stop.cancelled() => Some("the worker was stopped".into()),
        };
        process.end().await;
        Ok(fault)
    }
}

/// If this fails, the worst is that the next start of `work` sees the same messages.
async fn mark_read(remote: &Remote, job: &Job) {
    if job.has_unread {
        let body = json!({ "through": job.through });
        let request = remote.request(Method::POST, "/api/me/read").json(&body);
        if let Err(failure) = remote.call::<Value>(request).await {
            note(format_args!("Its messages are still unread: {failure}"));
        }
    }
}
