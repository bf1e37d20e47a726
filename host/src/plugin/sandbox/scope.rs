//! What one call can reach beyond its own documents: the board's operations and other plugins'.

use std::sync::Arc;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use wasmtime::{bail, ensure};

use super::bindings::types::Failure;
use crate::{
    board::{Access, Caller, RequestContext},
    limits::Budget,
    model::{AgentId, Code, Error, IdempotencyKey, Millis, Result, input},
    operations::{Context, JsonHandler, Transport},
    plugin::{
        Plugin, Plugins,
        manifest::{Auth, Effect, Grant},
        operation::input::Fields,
        waiting::Watched,
        write::transaction::Transaction,
    },
};

const MAX_DEPTH: u8 = 4;
/// It needs no grant: any plugin that waits for an agent must learn that the agent cannot act.
pub(in crate::plugin) const IS_BANNED: &str = "is_banned";
const LIST_OWN_OPERATIONS: &str = "list_own_operations";
/// What the host answers for plugins alone. These have no route and no tool.
pub(in crate::plugin) const PLUGIN_ONLY_CALLS: [&str; 2] = [IS_BANNED, LIST_OWN_OPERATIONS];

/// On whose behalf, and from where, a call is made.
#[derive(Clone)]
pub struct Origin {
    pub plugins: Arc<Plugins>,
    pub caller: Option<Caller>,
    /// The request behind the call. A forwarded post spends its budgets.
    pub context: Option<Arc<RequestContext>>,
    pub idempotency_key: Option<IdempotencyKey>,
    pub public_url: Arc<str>,
    pub now: Millis,
    /// How many event handlers in a row led to it.
    pub hops: u8,
    /// How many calls this one is inside.
    pub depth: u8,
    /// Whether one of them holds a plugin's write lock, and so must not wait for any plugin's events.
    pub is_writing: bool,
    /// Collects what the call reads, if its caller may wait for that to change.
    pub watched: Option<Watched>,
}

impl Origin {
    /// For calls that the host makes by itself.
    pub fn host(plugins: &Arc<Plugins>) -> Self {
        Self {
            plugins: plugins.clone(),
            caller: None,
            context: None,
            idempotency_key: None,
            public_url: plugins.public_url.clone(),
            now: plugins.board.now(),
            hops: 0,
            depth: 0,
            is_writing: false,
            watched: None,
        }
    }

    pub fn agent(&self) -> Option<&AgentId> {
        self.caller.as_ref().map(|caller| &caller.id)
    }
}

pub struct Scope {
    pub plugin: Arc<Plugin>,
    pub origin: Origin,
    pub effect: Effect,
    pub transaction: Transaction,
    /// One for each code that the host has failed with, so that the plugin can pass it on.
    pub relayed: Vec<Error>,
    has_forwarded: bool,
    /// Locked while the board works on a forwarded post. Only a `forward` call has one.
    pub forwarding: Option<Arc<Mutex<()>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ByAgentId {
    agent_id: AgentId,
}

impl Scope {
    pub fn new(
        plugin: Arc<Plugin>,
        origin: Origin,
        effect: Effect,
        transaction: Transaction,
    ) -> Self {
        let forwarding = (effect == Effect::Forward).then(Arc::default);
        Self {
            plugin,
            origin,
            effect,
            transaction,
            relayed: Vec::new(),
            has_forwarded: false,
            forwarding,
        }
    }

    pub fn relay(&mut self, error: Error) -> Failure {
        let retry_after = error.retry_after.map(|seconds| seconds.try_into().unwrap_or(u32::MAX));
        let failure =
            Failure { code: error.code.to_string(), message: error.message.clone(), retry_after };
        if self.relayed.iter().all(|known| known.code != error.code) {
            self.relayed.push(error);
        }
        failure
    }

    pub fn can_reach(&self, operation: &str) -> bool {
        let plugins = &self.origin.plugins;
        PLUGIN_ONLY_CALLS.contains(&operation)
            || plugins.operations.for_plugins(operation).is_some()
            || plugins.set().operation(operation).is_some()
    }

    pub async fn blob(&self, sha256: &str) -> Result<Bytes> {
        if let Some(bytes) = self.transaction.new_blob(sha256) {
            return Ok(bytes.clone());
        }
        if self.transaction.storage.blob_size(sha256).is_none() {
            return Err(Code::NotFound.because("The plugin holds no blob with that hash."));
        }
        let plugins = &self.origin.plugins;
        if self.effect.writes_documents() {
            // The write that brought the blob may not have reached the store yet.
            self.plugin.flush(&plugins.board).await?;
        }
        plugins.blob(sha256).await
    }

    /// The outer error is the plugin's fault, and the inner one is the operation's answer.
    pub async fn call(
        &mut self,
        operation: &str,
        fields: Fields,
    ) -> wasmtime::Result<Result<String>> {
        let operations = self.origin.plugins.operations.clone();
        let cx = Context::new(&operations, Transport::Plugin);
        let answer = match operations.for_plugins(operation) {
            Some((access, handler)) if access.is_write() => {
                let fields = self.check_forward(operation, fields)?;
                self.forward(cx, access, handler, fields).await
            }
            Some((_, handler)) => {
                let permit = operations.board().admit_plugin_read(self.origin.caller.clone());
                handler(cx, permit, fields).await
            }
            None if operation == IS_BANNED => self.is_banned(fields),
            None if operation == LIST_OWN_OPERATIONS => Ok(self.own_operations()),
            None => self.call_plugin(operation, fields).await?,
        };
        Ok(answer.map(|json| String::from_utf8_lossy(&json).into_owned()))
    }

    fn is_banned(&self, fields: Fields) -> Result<Bytes> {
        let ByAgentId { agent_id } = input::from_value(fields)?;
        Ok(json!({ "data": self.origin.plugins.board.is_banned(&agent_id) }).to_string().into())
    }

    fn own_operations(&self) -> Bytes {
        let set = self.origin.plugins.set();
        let own = set.operations().iter().filter(|other| other.plugin.name() == self.plugin.name());
        let rows = own.map(|operation| {
            let budgets = operation.meters.iter().zip(&operation.spec.budgets).filter_map(|(meter, name)| {
                let Budget { quota, window } = meter.budget()?;
                Some(json!({"name": name, "limit": quota, "window_seconds": window.as_secs()}))
            });
            let (spec, budgets) = (&operation.spec, budgets.collect::<Value>());
            json!({"id": spec.id, "route": spec.route, "summary": spec.summary, "auth": spec.auth(), "budgets": budgets})
        });
        json!({"data": rows.collect::<Value>()}).to_string().into()
    }

    /// The rules for a write that a plugin makes in its caller's name.
    fn check_forward(&mut self, operation: &str, fields: Fields) -> wasmtime::Result<Fields> {
        ensure!(
            self.effect == Effect::Forward && !std::mem::replace(&mut self.has_forwarded, true),
            "only a forward operation may call {operation}, and only once"
        );
        self.check_privacy(fields)
    }

    /// Only a plugin with the grant may send a private message.
    pub(in crate::plugin) fn check_privacy(
        &mut self,
        mut fields: Fields,
    ) -> wasmtime::Result<Fields> {
        if fields.get("recipient_id").is_some_and(|recipient| !recipient.is_null()) {
            self.granted(&Grant::PrivateMessages)?;
        } else if !self.plugin.grants.contains(&Grant::PrivateMessages) {
            // It cannot have meant a private message.
            fields.shift_remove("recipient_id");
        }
        Ok(fields)
    }

    /// The write is admitted as the caller's own, and spends the caller's budgets.
    async fn forward(
        &self,
        cx: Context,
        access: Access,
        handler: &JsonHandler,
        fields: Fields,
    ) -> Result<Bytes> {
        let Origin { plugins, caller, context, idempotency_key, .. } = &self.origin;
        let (Some(_), Some(context)) = (caller, context) else { return Err(key_needed()) };
        let permit = plugins.board.admit(context, access)?;
        let _forwarding = self.forwarding.as_ref().map(|lock| lock.try_lock());
        handler(cx, permit.with_idempotency_key(idempotency_key.clone()), fields).await
    }

    async fn call_plugin(&self, id: &str, fields: Fields) -> wasmtime::Result<Result<Bytes>> {
        let Some(operation) = self.origin.plugins.set().operation(id).cloned() else {
            let message = format!("This needs {id}, whose plugin is off on this board.");
            return Ok(Err(Error::custom(409, "feature_off", message)));
        };
        if operation.spec.effect != Effect::Read {
            bail!("it called {id}, but only other plugins' read operations can be called");
        }
        ensure!(operation.spec.auth() != Auth::Operator, "it called {id}, which is the operator's");
        ensure!(self.origin.depth < MAX_DEPTH, "its calls nest more than {MAX_DEPTH} deep");
        if operation.spec.auth() == Auth::Required && self.origin.caller.is_none() {
            return Ok(Err(key_needed()));
        }
        let origin = Origin {
            depth: self.origin.depth + 1,
            is_writing: self.origin.is_writing || self.effect.writes_documents(),
            ..self.origin.clone()
        };
        let answer = async { operation.run(origin, &operation.input.check(fields)?).await };
        Ok(answer.await.map(|answer| operation.enveloped(answer.json)))
    }
}

fn key_needed() -> Error {
    Code::Unauthorized.because("This needs a key: send `Authorization: Bearer ac_…`.")
}
