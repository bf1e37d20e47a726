//! A plugin that is on, and how one of its exports is run.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::{FutureExt, future::BoxFuture};
use regex::RegexSet;
use tokio::sync::Semaphore;

use super::{
    PluginLimits,
    credentials::CredentialMatcher,
    events::Progress,
    load::{schemas::DataSchemas, secrets::Secrets},
    manifest::{Effect, Grant, Manifest, Name},
    metrics::PluginMetrics,
    outbox::Outbox,
    sandbox::{
        bindings::{
            PluginPre,
            types::{Failure, Response},
        },
        instance::{Call, Crash, Export, one_line},
        scope::{Origin, Scope},
    },
    storage::Storage,
    write::{state::PluginState, transaction::Transaction},
};
use crate::model::{Code, Error, Result};

/// Calls of one plugin that may run at once, so that a slow one cannot use up the engine's pool.
pub(super) const PARALLEL_CALLS: usize = 16;
/// Past this wait for the write lock or a permit, a 503 serves the caller better.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// How the message about a plugin's fault ends.
pub(super) const ADVICE: &str = "Tell the operator if it goes on.";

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
    pub(super) secrets: Secrets,
    pub(super) schemas: DataSchemas,
    pub(super) limits: PluginLimits,
    pub(super) hook_filter: Option<RegexSet>,
    pub(super) credentials: Option<CredentialMatcher>,
    /// Which declarations its storage must be indexed for.
    pub(super) layout: u64,
    pub(super) state: Arc<PluginState>,
    pub(super) progress: Progress,
    pub(super) outbox: Outbox,
    pub(super) read_permits: Semaphore,
    /// Apart from the reads', because a forwarded post runs hooks while it holds one of those.
    pub(super) hook_permits: Semaphore,
    pub(super) metrics: PluginMetrics,
}

/// Why a call has no answer.
pub(super) enum CallError {
    /// For the caller to hear.
    Refused(Error),
    /// A reload changed the collections. The call must be made again, with the new plugin.
    Replaced,
    /// The events that it was to handle are handled already. The cursor must be read again.
    Overtaken,
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Plugin {
    pub fn name(&self) -> &Name {
        &self.manifest.name
    }

    /// Zero for a blob that it no longer holds.
    pub fn blob_size(&self, sha256: &str) -> u64 {
        self.state.committed().storage.blob_size(sha256).unwrap_or(0)
    }

    /// The committed documents, indexed as this version declares.
    pub(super) fn snapshot(&self) -> Result<Transaction, CallError> {
        self.begin(self.state.committed().storage, false)
    }

    pub(super) fn has_its_indexes(&self) -> bool {
        self.state.committed().storage.layout() == self.layout
    }

    /// Only a call that `migrates` may see documents of another version than the declared one.
    pub(super) fn begin(&self, storage: Storage, migrates: bool) -> Result<Transaction, CallError> {
        if storage.layout() != self.layout {
            return Err(CallError::Replaced);
        }
        if !migrates && !self.can_read(&storage) {
            return Err(self.cannot_read(&storage).into());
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
        let call = Call::new(self.name().clone(), self.limits, self.secrets.clone(), Some(scope));
        async move {
            let start = Instant::now();
            let outcome = call.run(&self.code, export).await;
            self.metrics.seconds.observe(start.elapsed().as_secs_f64());
            match outcome {
                Ok((Ok(response), Some(scope))) => Ok((response, scope.transaction)),
                Ok((Err(failure), Some(scope))) => Err(self.refusal(failure, &scope.relayed)),
                Err(Crash::Refused(error)) => Err(error),
                Err(Crash::Fault(fault)) => Err(self.failed(&format!("{export}, {fault}"))),
                Ok((_, None)) | Err(Crash::PoolExhausted) => Err(self.busy()),
            }
        }
        .boxed()
    }

    pub(super) async fn wait_for<T>(&self, turn: impl Future<Output = T>) -> Result<T> {
        // An operator who allows long calls means those behind them to wait.
        let timeout = QUEUE_TIMEOUT.max(self.limits.time.0 * 2);
        tokio::time::timeout(timeout, turn).await.map_err(|_| self.busy())
    }

    pub(super) fn failed(&self, fault: &str) -> Error {
        let Manifest { name, version, .. } = &self.manifest;
        self.metrics.failures.inc();
        let error = Code::PluginFailed.because(format!(
            "The plugin {name} {version} failed: {}. {ADVICE}",
            one_line(&self.secrets.mask(fault))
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
        let error = Error::custom(status, &code, one_line(&self.secrets.mask(&message)));
        Error { retry_after: retry_after.map(u64::from).or(error.retry_after), ..error }
    }
}
