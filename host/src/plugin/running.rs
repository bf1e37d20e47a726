//! A plugin that is on, and the two ways to run it: over a snapshot, or in its turn to write.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use regex::RegexSet;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::{
    PluginLimits,
    bindings::{
        PluginPre,
        types::{Failure, Response},
    },
    call::{Call, Crash, Export, one_line},
    commit::{Barrier, Effects, Proposal, STALE},
    credentials::CredentialMatcher,
    events::Progress,
    figures::PluginFigures,
    home::{Home, Snapshot},
    manifest::{Effect, Grant, Manifest, Name},
    scope::{Origin, Scope},
    storage::Storage,
    transaction::Transaction,
};
use crate::{
    board::{Board, Intent},
    model::{Code, Error, Millis, Ready, Result},
};

/// Calls of one plugin that may run at once, so that a slow one cannot use up the engine's pool.
pub(super) const PARALLEL_CALLS: usize = 16;
/// Past this wait for a turn, a 503 serves the caller better.
const PATIENCE: Duration = Duration::from_secs(5);
/// How often a write is run again while other hosts keep changing what it read.
const ATTEMPTS: u32 = 200;

/// The code of a refusal that only means "a reload changed the collections; use the new plugin".
pub(super) const REPLACED: &str = "replaced";

/// The codes that any plugin may use.
const SHARED_CODES: [(&str, u16); 11] = [
    ("invalid_request", 400),
    ("unknown_reference", 400),
    ("secret_detected", 400),
    ("unauthorized", 401),
    ("forbidden", 403),
    ("not_found", 404),
    ("conflict", 409),
    ("feature_off", 409),
    ("too_large", 413),
    ("rate_limited", 429),
    ("storage_full", 429),
];

pub struct Plugin {
    pub manifest: Manifest,
    pub(super) code: PluginPre<Call>,
    pub(super) grants: BTreeSet<Grant>,
    /// As JSON.
    pub(super) settings: String,
    pub(super) limits: PluginLimits,
    pub(super) hook_filter: Option<RegexSet>,
    pub(super) credentials: Option<CredentialMatcher>,
    /// Which declarations its storage must be indexed for.
    pub(super) layout: u64,
    pub(super) home: Arc<Home>,
    pub(super) progress: Progress,
    pub(super) read_turns: Semaphore,
    /// Apart from the reads', because a forwarded post runs hooks while it holds one of those.
    pub(super) hook_turns: Semaphore,
    pub(super) figures: PluginFigures,
}

/// What a writing call does in its turn. It may be asked to do it again.
pub(super) trait Work: Sync {
    fn perform(
        &self,
        transaction: Transaction,
        now: Millis,
    ) -> impl Future<Output = Result<(Ready<Value>, Transaction)>> + Send;
}

impl Plugin {
    pub fn name(&self) -> &Name {
        &self.manifest.name
    }

    /// Zero for a blob that it no longer holds.
    pub fn blob_size(&self, sha256: &str) -> u64 {
        self.home.committed().storage.blob_size(sha256).unwrap_or(0)
    }

    /// The committed documents, indexed as this version declares.
    pub(super) fn snapshot(&self) -> Result<Transaction> {
        self.begin(self.home.committed().storage)
    }

    fn begin(&self, storage: Storage) -> Result<Transaction> {
        if storage.layout() != self.layout {
            return Err(Error::custom(503, REPLACED, ""));
        }
        Ok(Transaction::new(storage))
    }

    /// Runs one export in a fresh instance. Boxed, because a call can lead to another.
    pub(super) fn invoke<'a>(
        self: &'a Arc<Self>,
        origin: Origin,
        effect: Effect,
        transaction: Transaction,
        export: Export<'a>,
    ) -> BoxFuture<'a, Result<(Response, Transaction)>> {
        let scope = Scope::new(self.clone(), origin, effect, transaction);
        let call = Call::new(self.name().clone(), self.limits, Some(scope));
        async move {
            let start = Instant::now();
            let outcome = call.run(&self.code, export).await;
            self.figures.seconds.observe(start.elapsed().as_secs_f64());
            match outcome {
                Ok((Ok(response), Some(scope))) => Ok((response, scope.transaction)),
                Ok((Err(failure), Some(scope))) => Err(self.refusal(failure, &scope.relayed)),
                Err(Crash::Refused(error)) => Err(error),
                Err(Crash::Fault(fault)) => Err(self.failed(&fault)),
                Ok((_, None)) | Err(Crash::NoRoom) => Err(self.busy()),
            }
        }
        .boxed()
    }

    pub(super) async fn write(
        &self,
        board: &Board,
        intent: Option<&Intent>,
        asked_at: Millis,
        work: &impl Work,
    ) -> Result<Ready<Value>> {
        let home = &self.home;
        let mut upsets = None;
        for _ in 0..ATTEMPTS {
            let mut turn = self.wait_for(home.lane.lock()).await?;
            // With no change from outside, the last try rested on a pending write that failed.
            if upsets.replace(home.upsets()) == Some(home.upsets()) {
                self.settle(board).await?;
            }
            // Time does not run backwards between turns, unless the system's clock was set back.
            *turn = asked_at.max(*turn).min(board.now());
            let base = home.latest();
            let mut performed = work.perform(self.begin(base.storage.clone())?, *turn).await;
            let reads = performed.as_mut().ok().and_then(|(_, done)| done.reads.take());
            let (outcome, effects) = match performed {
                Ok((answer, transaction)) if transaction.is_empty() => (Ok(answer), None),
                Ok((answer, transaction)) => {
                    let actor = intent.map(|intent| &intent.caller.id);
                    let (effects, storage) = Effects::of(self, actor, &base.storage, transaction);
                    home.propose(base.version, Snapshot { version: effects.version, storage });
                    (Ok(answer), Some(effects))
                }
                Err(refusal) => (Err(refusal), None),
            };
            let version = effects.as_ref().map(|effects| effects.version);
            let proposal = Proposal::new(self, base.version, outcome, effects, reads);
            let decision = match intent {
                Some(intent) => board.enqueue(intent.clone().authorize(proposal)).left_future(),
                None => board.enqueue(proposal).right_future(),
            };
            drop((turn, base));

            let decision = decision.await;
            if !decision.as_ref().is_ok_and(|answer| !answer.replayed) {
                version.into_iter().for_each(|version| home.abandon(version));
            }
            if !decision.as_ref().is_err_and(|error| error.code == STALE && error.status == 503) {
                return decision;
            }
        }
        Err(self.busy())
    }

    /// Waits until no write is on its way. The caller must hold the lane.
    pub(super) async fn settle(&self, board: &Board) -> Result<()> {
        if self.home.has_pending() {
            board.submit(Barrier).await?;
            self.home.abandon_all();
        }
        Ok(())
    }

    pub(super) async fn wait_for<T>(&self, turn: impl Future<Output = T>) -> Result<T> {
        // An operator who allows long calls means those behind them to wait.
        let patience = PATIENCE.max(self.limits.time.0 * 2);
        tokio::time::timeout(patience, turn).await.map_err(|_| self.busy())
    }

    pub(super) fn failed(&self, fault: &str) -> Error {
        let Manifest { name, version, .. } = &self.manifest;
        self.figures.failures.inc();
        let error = Code::PluginFailed.because(format!(
            "The plugin {name} {version} failed: {}. Tell the operator if it goes on.",
            one_line(fault)
        ));
        tracing::warn!(plugin = %name, "{}", error.message);
        error
    }

    pub(super) fn busy(&self) -> Error {
        Code::Unavailable.because(format!("The plugin {} is busy. Try again shortly.", self.name()))
    }

    fn refusal(&self, Failure { code, message, retry_after }: Failure, relayed: &[Error]) -> Error {
        let own = self.manifest.errors.get(code.as_str()).copied();
        let shared =
            || SHARED_CODES.iter().find(|(name, _)| *name == code).map(|(_, status)| *status);
        let passed_on =
            || relayed.iter().find(|error| error.code == code).map(|error| error.status);
        let Some(status) = own.or_else(shared).or_else(passed_on) else {
            return self.failed(&format!("it refused with the undeclared code {code:?}"));
        };
        let error = Error::custom(status, &code, one_line(&message));
        Error { retry_after: retry_after.map(u64::from).or(error.retry_after), ..error }
    }
}
