//! A declared operation, as every transport calls it: admit the request, check the input, run.

pub(super) mod input;
pub(super) mod output;
pub(super) mod schema;

use std::sync::Arc;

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
    write::{
        Work,
        transaction::{Reads, Transaction},
    },
};
use crate::{
    board::{Access, Caller, Visit, Writer},
    limits::ScopedMeter,
    model::{IdempotencyKey, Millis, Ready, Result, to_json},
};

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

impl Plugins {
    /// Spends the operation's own budgets, once the board has admitted its [`Operation::access`].
    pub fn admit(
        self: &Arc<Self>,
        operation: &Arc<Operation>,
        visit: &Arc<Visit>,
        caller: Option<Caller>,
    ) -> Result<Admitted> {
        if let Some(caller) = caller.as_ref().filter(|_| operation.spec.effect.writes_documents()) {
            caller.require_unquarantined("change a plugin's data")?;
        }
        let meters = operation.meters.iter().map(Arc::as_ref);
        self.board.charge_all(visit, caller.as_ref(), meters)?;
        let origin = Origin { caller, visit: Some(visit.clone()), ..Origin::host(self) };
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
    ) -> Result<Ready<Value>> {
        let now = self.origin.plugins.board.now();
        self.operation.run(Origin { idempotency_key, now, ..self.origin.clone() }, input).await
    }
}

impl Operation {
    pub fn method(&self) -> Option<&Method> {
        self.spec.route.as_ref().map(|route| &route.method)
    }

    pub fn access(&self) -> Access {
        match (self.spec.effect, self.spec.auth()) {
            (Effect::Write, _) => Access::Write,
            (Effect::Upkeep, _) => Access::Upkeep,
            (_, Auth::Required) => Access::PrivateRead,
            _ => Access::Read,
        }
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
    ) -> Result<Ready<Value>> {
        if self.spec.auth() == Auth::None {
            origin.caller = None;
        }
        let request = Request {
            operation: self.spec.id.to_string(),
            caller: origin.agent().map(ToString::to_string),
            input: serde_json::to_string(&input.fields).unwrap_or_default(),
            headers: input.headers.clone(),
        };
        let mut operation = self.clone();
        loop {
            let handling =
                Handling { operation: &operation, origin: &origin, input, request: &request };
            match handling.run().await {
                Ok(answer) => return Ok(answer),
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
}

impl Handling<'_> {
    async fn run(&self) -> Result<Ready<Value>, CallError> {
        let (Operation { plugin, spec, .. }, origin) = (self.operation, self.origin);
        let board = &origin.plugins.board;
        if !origin.is_writing {
            plugin.await_events(board, origin.now).await?;
        }
        match origin.caller.clone().filter(|_| spec.effect.writes_documents()) {
            Some(caller) => {
                let writer = Writer { caller, idempotency_key: origin.idempotency_key.clone() };
                let intent = writer.intent(&spec.id, &self.input.sorted());
                let answer = match board.replay(&intent).await? {
                    Some(answer) => answer,
                    None => {
                        self.input.check_credentials(board).await?;
                        plugin.write(board, Some(&intent), origin.now, self).await?
                    }
                };
                if let Some(id) = self.input.fields.get("id").and_then(Value::as_u64) {
                    for &kind in plugin.manifest.references.keys() {
                        board.refresh_link(kind, id).await;
                    }
                }
                Ok(answer)
            }
            None => {
                // A nested call uses its caller's permit. Waiting for another could deadlock.
                let _permit = match origin.depth {
                    0 => Some(plugin.wait_for(plugin.read_permits.acquire()).await?),
                    _ => None,
                };
                Ok(self.perform(plugin.snapshot()?, origin.now).await?.0)
            }
        }
    }
}

impl Work for Handling<'_> {
    async fn perform(
        &self,
        mut transaction: Transaction,
        now: Millis,
    ) -> Result<(Ready<Value>, Transaction), CallError> {
        let Operation { plugin, spec, output, .. } = self.operation;
        transaction.blobs.extend(self.input.upload.clone());
        if spec.effect.writes_documents() && self.origin.idempotency_key.is_some() {
            transaction.reads = Some(Reads::new(output.constants.clone()));
        }
        let origin = Origin { now, ..self.origin.clone() };
        let export = Export::Handle(self.request);
        let (response, transaction) =
            plugin.invoke(origin, spec.effect, transaction, export).await?;
        let answer = output.finish(response, &transaction.storage, &self.origin.plugins.board);
        Ok((Ready::new(spec.status, answer.map_err(|fault| plugin.failed(&fault))?), transaction))
    }
}
