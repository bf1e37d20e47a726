//! A declared operation, as every transport calls it: admit the request, check the input, run.

pub(super) mod input;
pub(super) mod output;
pub(super) mod schema;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use bytes::Bytes;
use serde_json::Value;

use self::{
    input::{Input, InputShape},
    output::OutputShape,
};
use super::{
    Plugin, Plugins,
    manifest::{Auth, Effect, Method, OperationSpec, ResponseBody},
    running::CallError,
    sandbox::{bindings::types::Request, instance::Export, scope::Origin},
    waiting,
    write::{
        Work,
        transaction::{AuditNote, Reads, Transaction},
    },
};
use crate::{
    board::{Access, Caller, Intent, RequestContext},
    limits::ScopedMeter,
    model::{
        Error, IdempotencyKey, JsonResponse, Millis, Outcome, Result, hint_for_literal, to_json,
    },
};

/// The null of an operation that waits travels as a refusal with this status, which no plugin can
/// declare. So it stores no write and no receipt, and the committer checks what it rests on.
const NOTHING_YET: u16 = 204;

pub struct Operation {
    pub plugin: Arc<Plugin>,
    pub spec: OperationSpec,
    pub input: InputShape,
    pub(super) output: OutputShape,
    pub meters: Vec<Arc<ScopedMeter>>,
}

/// Permission to call one operation.
pub struct Admitted {
    operation: Arc<Operation>,
    origin: Origin,
}

/// The plugins' own budgets that one request has spent.
#[derive(Default)]
pub struct PaidBudgets(Vec<Arc<ScopedMeter>>);

impl Plugins {
    /// Spends the operation's own budgets, once the board has admitted its [`Operation::access`].
    pub fn admit(
        self: &Arc<Self>,
        operation: &Arc<Operation>,
        context: &Arc<RequestContext>,
        caller: Option<Caller>,
    ) -> Result<Admitted> {
        self.admit_unless_paid(operation, context, caller, &[])
    }

    /// For a request that makes several calls, and spends each budget once.
    pub fn admit_another(
        self: &Arc<Self>,
        operation: &Arc<Operation>,
        context: &Arc<RequestContext>,
        caller: Option<Caller>,
        paid: &mut PaidBudgets,
    ) -> Result<Admitted> {
        let admitted = self.admit_unless_paid(operation, context, caller, &paid.0)?;
        paid.0.extend(operation.meters.iter().cloned());
        Ok(admitted)
    }

    fn admit_unless_paid(
        self: &Arc<Self>,
        operation: &Arc<Operation>,
        context: &Arc<RequestContext>,
        caller: Option<Caller>,
        paid: &[Arc<ScopedMeter>],
    ) -> Result<Admitted> {
        caller.iter().try_for_each(|caller| operation.require_standing(caller))?;
        let is_unpaid = |meter: &&Arc<_>| !paid.iter().any(|paid| Arc::ptr_eq(paid, meter));
        let meters = operation.meters.iter().filter(is_unpaid).map(Arc::as_ref);
        self.board.charge_all(context, caller.as_ref(), meters)?;
        let hops = caller.as_ref().map_or(0, Caller::hops);
        let origin = Origin { caller, context: Some(context.clone()), hops, ..Origin::host(self) };
        Ok(Admitted { operation: operation.clone(), origin })
    }
}

impl Admitted {
    /// Tells the plugin where this caller reaches the board.
    pub fn through(mut self, public_url: &str) -> Self {
        self.origin.public_url = public_url.into();
        self
    }

    /// The answer's bytes are what the operation's `response` says.
    pub async fn call(
        &self,
        input: &Input,
        idempotency_key: Option<IdempotencyKey>,
    ) -> Result<JsonResponse<Value>> {
        let now = self.origin.plugins.board.now();
        let origin = Origin { idempotency_key, now, ..self.origin.clone() };
        if input.wait.is_zero() {
            return self.operation.run(origin, input).await;
        }
        Box::pin(self.operation.run_until_answered(origin, input)).await
    }
}

impl Operation {
    pub fn method(&self) -> Option<&Method> {
        self.spec.route.as_ref().map(|route| &route.method)
    }

    pub fn access(&self) -> Access {
        match (self.spec.effect, self.spec.auth()) {
            (_, Auth::Operator) => Access::Operator,
            // It spends the shared budget only once it has an answer.
            (Effect::Write, _) if self.spec.waits => Access::Upkeep,
            (Effect::Write, _) => Access::Write,
            (Effect::Upkeep, _) => Access::Upkeep,
            (_, Auth::Required) => Access::PrivateRead,
            _ => Access::Read,
        }
    }

    pub(super) fn require_standing(&self, caller: &Caller) -> Result<()> {
        if self.spec.effect.writes_documents() {
            caller.require_unquarantined("change a plugin's data")?;
        }
        Ok(())
    }

    /// Where a post's link to the record with this id points, if this operation resolves links.
    pub(super) fn link_url(&self, id: u64) -> String {
        let path = self.spec.route.as_ref().map_or("", |route| &route.path);
        path.replace("{id}", &id.to_string())
    }

    /// An answer as `{"data": …}`, for a transport that has no bare documents.
    pub fn enveloped(&self, answer: Bytes) -> Bytes {
        let data = match self.spec.response {
            ResponseBody::Data | ResponseBody::List => return answer,
            ResponseBody::Json | ResponseBody::Blob => answer,
            ResponseBody::Text => to_json(&String::from_utf8_lossy(&answer)).into(),
        };
        [br#"{"data":"#, &*data, b"}"].concat().into()
    }

    pub(super) async fn run(
        self: &Arc<Self>,
        mut origin: Origin,
        input: &Input,
    ) -> Result<JsonResponse<Value>> {
        if self.spec.auth() == Auth::None {
            origin.caller = None;
        }
        let request = Request {
            operation: self.spec.id.to_string(),
            caller: origin.agent().map(ToString::to_string),
            input: serde_json::to_string(&input.fields).unwrap_or_default(),
            headers: input.headers.clone(),
        };
        let (mut operation, is_charged) = (self.clone(), AtomicBool::new(false));
        loop {
            let handling = Handling {
                operation: &operation,
                origin: &origin,
                input,
                request: &request,
                is_charged: &is_charged,
            };
            match handling.run().await {
                Ok(answer) => return Ok(answer),
                Err(CallError::Refused(error)) if error.status == NOTHING_YET => {
                    return Ok(waiting::null_answer());
                }
                Err(CallError::Refused(error)) => return Err(error),
                Err(CallError::Replaced | CallError::Overtaken) => {
                    let successor =
                        origin.plugins.set_after_reload().await.operation(&self.spec.id).cloned();
                    let successor =
                        successor.filter(|successor| successor.access() == self.access());
                    operation = successor.ok_or_else(|| self.plugin.busy())?;
                }
            }
        }
    }
}

struct Handling<'a> {
    operation: &'a Operation,
    origin: &'a Origin,
    input: &'a Input,
    request: &'a Request,
    /// Whether a write that waits has spent its unit of the shared budget.
    is_charged: &'a AtomicBool,
}

impl Handling<'_> {
    /// For a list whose `q` is probably literal, where ranked search covers the same plugin.
    fn search_hint(&self) -> Option<&'static str> {
        let text = self.input.fields.get("q")?.as_str()?;
        self.operation.plugin.manifest.searchable_types().next().and(hint_for_literal(text))
    }

    async fn run(&self) -> Result<JsonResponse<Value>, CallError> {
        let (Operation { plugin, spec, .. }, origin) = (self.operation, self.origin);
        let board = &origin.plugins.board;
        if !origin.is_writing {
            plugin.await_events(board, origin.now).await?;
        }
        if !spec.effect.writes_documents() {
            // A nested call uses its caller's permit. Waiting for another could deadlock.
            let _permit = match origin.depth {
                0 => Some(plugin.wait_for(plugin.read_permits.acquire()).await?),
                _ => None,
            };
            return Ok(self.perform(plugin.snapshot()?, origin.now).await?.0);
        }
        // Only the operator's writes have no caller.
        let intent = origin.caller.clone().map(|caller| {
            Intent::new(caller, origin.idempotency_key.as_ref(), &spec.id, &self.input.sorted())
        });
        let replay = match &intent {
            Some(intent) => board.replay(intent).await?,
            None => None,
        };
        let answer = match replay {
            Some(answer) => answer,
            None => {
                self.input.check_credentials(board).await?;
                plugin.write(board, intent.as_ref(), origin.now, self).await?
            }
        };
        if let Some(id) = self.input.fields.get("id").and_then(Value::as_u64) {
            for &kind in plugin.manifest.references.keys() {
                board.refresh_link(kind, id).await;
            }
        }
        Ok(answer)
    }
}

impl Work for Handling<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(JsonResponse<Value>, Transaction), CallError> {
        let Operation { plugin, spec, output, .. } = self.operation;
        transaction.blobs.extend(self.input.upload.clone());
        transaction.reads = Some(Reads::new(output.constants.clone()));
        let origin = Origin { now, ..self.origin.clone() };
        let export = Export::Handle(self.request);
        let (response, mut transaction) =
            plugin.invoke(origin, spec.effect, transaction, export).await?;
        let Origin { plugins, context, caller, .. } = self.origin;
        let is_empty = spec.waits && response.body.trim() == "null";
        let answer = output.finish(response, &transaction, &plugins.board, self.search_hint());
        let mut answer = answer.map_err(|fault| plugin.failed(&format!("{export}, {fault}")))?;
        if self.origin.idempotency_key.is_none() {
            transaction.reads = None;
        }
        if spec.auth() == Auth::Operator {
            answer = plugin.secrets.mask_answer(answer);
            let target = spec.id.to_string();
            transaction.audit =
                Some(AuditNote { action: "plugin_operation", target, reason: None });
        }
        let answer = JsonResponse::new(answer);
        if is_empty {
            return Err(Error::custom(NOTHING_YET, "", "").into());
        }
        if spec.waits
            && spec.effect == Effect::Write
            && let (Some(context), Some(caller)) = (context, caller)
            && !self.is_charged.swap(true, Ordering::Relaxed)
        {
            plugins.board.admit_addition(context, caller)?;
        }
        Ok((answer.with_outcome(Outcome::from_code(spec.status)), transaction))
    }
}
