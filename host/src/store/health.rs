//! Whether the store can take writes, and if not, why.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::time::timeout;

use super::{
    CommitError, Store,
    embedded::{disk::STALE_PER_COMMIT, folder},
};

/// How long the outcome of one write stands for that of the next. Anyone may ask for the board's
/// health, so this also bounds the writes that asking causes.
const OUTCOME_LIFETIME: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Finding the damaged file reads every table.
const DAMAGE_REPORT_INTERVAL: Duration = Duration::from_secs(60 * 60);

/// The texts are shown to anyone, so they hold no paths. The log has those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unwritable {
    #[error("The board cannot reach its database.")]
    Unreachable,
    #[error("The board's data folder was deleted, moved or replaced.")]
    FolderGone,
    #[error("The board cannot write in its data folder; the log says why.")]
    FolderUnusable,
    #[error("The board's disk is full.")]
    DiskFull,
    #[error("The board's store is damaged; the log names the file and the remedy.")]
    Damaged,
    #[error("The board's database stopped after an error and needs a restart; the log says why.")]
    Stopped,
    #[error("The board's database does not finish writes in time.")]
    Stalled,
    #[error("The board's database fails to confirm writes; the log says why.")]
    Failing,
}

impl Unwritable {
    fn of(error: &str) -> Self {
        if folder::is_damage(error) {
            Self::Damaged
        } else if error.contains("Database stopped") {
            Self::Stopped
        } else if error.contains("No space left") {
            Self::DiskFull
        } else {
            Self::Failing
        }
    }
}

#[derive(Default)]
pub(super) struct Health {
    state: Mutex<State>,
    /// Held while a probe runs.
    pub probe_lock: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    last_write: Option<(Instant, Result<(), Unwritable>)>,
    /// What the last check of the folder found wrong.
    folder_problem: Option<String>,
    unreported_damage: Option<String>,
    damage_reported_at: Option<Instant>,
}

impl Health {
    pub fn note_write(&self, outcome: &Result<(), CommitError>) {
        let outcome = match outcome {
            Ok(()) | Err(CommitError::Moved) => Ok(()),
            Err(CommitError::Unsent(_)) => return,
            Err(CommitError::Unknown(error)) => {
                self.note_error(error);
                Err(Unwritable::of(error.message()))
            }
        };
        self.state.lock().last_write = Some((Instant::now(), outcome));
    }

    pub fn note_error(&self, error: &surrealdb::Error) {
        if folder::is_damage(error.message()) {
            self.state.lock().unreported_damage = Some(error.message().into());
        }
    }

    fn recent_outcome(&self) -> Option<Result<(), Unwritable>> {
        let (at, outcome) = self.state.lock().last_write?;
        (at.elapsed() < OUTCOME_LIFETIME).then_some(outcome)
    }
}

impl Store {
    /// What is known, without trying, to stand in the way of a write.
    pub(super) fn require_writable(&self) -> Result<(), Unwritable> {
        match self.disk() {
            None if !self.is_reachable() => Err(Unwritable::Unreachable),
            Some(disk) if !disk.is_in_place() => Err(Unwritable::FolderGone),
            Some(_) if self.health.state.lock().folder_problem.is_some() => {
                Err(Unwritable::FolderUnusable)
            }
            _ => Ok(()),
        }
    }

    /// Whether a write would succeed. The engine shows an error of its background work only by
    /// refusing writes, so this makes one unless there has just been one.
    pub async fn health(&self) -> Result<(), Unwritable> {
        self.require_writable()?;
        if let Some(outcome) = self.health.recent_outcome() {
            return outcome;
        }
        let probe = async {
            let running = self.health.probe_lock.clone().lock_owned().await;
            if self.health.recent_outcome().is_none() {
                let store = self.clone();
                // A task of its own, since the engine does not survive a commit that is dropped.
                let probe = tokio::spawn(async move {
                    let _running = running;
                    store.probe().await;
                });
                probe.await.ok();
            }
            self.health.state.lock().last_write.map_or(Ok(()), |(_, outcome)| outcome)
        };
        timeout(PROBE_TIMEOUT, probe).await.unwrap_or(Err(Unwritable::Stalled))
    }

    async fn probe(&self) {
        let write = async {
            self.query("UPSERT probe:this SET at = time::now() RETURN NONE", []).await?;
            Ok(())
        };
        let outcome = self.faults.apply(write).await;
        if let Err(CommitError::Unknown(error)) = &outcome {
            tracing::error!(%error, "the store did not confirm a test write");
        }
        self.health.note_write(&outcome);
        if let Some(disk) = self.disk() {
            disk.state().stale_bytes += STALE_PER_COMMIT;
        }
    }

    /// Whether the data folder was deleted, moved or replaced. Nothing may be written there then.
    pub fn is_folder_gone(&self) -> bool {
        self.disk().is_some_and(|disk| !disk.is_in_place())
    }

    /// Syncs the record of the last commit, and refuses writes while the folder is unusable. The
    /// engine would take them until its next flush failed, and then stop for good.
    pub async fn check_folder(&self) {
        let Some(disk) = self.disk().cloned() else { return };
        let Ok(checked) = tokio::task::spawn_blocking(move || disk.check()).await else { return };
        let problem = checked.err().map(|error| format!("{error:#}"));
        let earlier =
            std::mem::replace(&mut self.health.state.lock().folder_problem, problem.clone());
        match problem {
            _ if problem == earlier => {}
            Some(problem) => tracing::error!("refusing writes: {problem}"),
            None => tracing::info!("the data folder is usable again; taking writes"),
        }
    }

    /// Logs the file and the remedy, if a read, a write or a compaction has met damage.
    pub async fn report_damage(&self) {
        let Some(disk) = self.disk() else { return };
        let cause = {
            let mut state = self.health.state.lock();
            if state.damage_reported_at.is_some_and(|at| at.elapsed() < DAMAGE_REPORT_INTERVAL) {
                return;
            }
            let Some(cause) = state.unreported_damage.take() else { return };
            state.damage_reported_at = Some(Instant::now());
            cause
        };
        let report = folder::explain(&disk.database, anyhow::Error::msg(cause)).await;
        tracing::error!("the store is damaged: {report:#}");
    }

    /// Names the file and the remedy in an error that damage caused.
    pub async fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match self.disk() {
            Some(disk) if folder::is_damage(&format!("{error:#}")) => {
                folder::explain(&disk.database, error).await
            }
            _ => error,
        }
    }
}
