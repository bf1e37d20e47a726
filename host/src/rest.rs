//! The REST transport: it routes a request to one of the core's operations or one of a plugin's.

mod oauth;
mod plugin;

use std::{collections::BTreeMap, future::ready, sync::Arc};

pub use plugin::openapi::describe_plugins;
use poem::{Request, Response};

use crate::{
    board::{Permit, RequestContext},
    http::{
        MemoryBudget, ResponseFuture, boxed,
        request::{header, routed_method},
        response::{OperationName, wrong_method},
    },
    model::Result,
    operations::{Context, Operation, Operations, PathParameters, RestRequest, Transport},
    plugin::Plugins,
};

pub struct Rest {
    operations: Arc<Operations>,
    /// The core's operations at each path, one for each method.
    routes: matchit::Router<Vec<Arc<Operation>>>,
    plugins: Arc<Plugins>,
    request_memory: MemoryBudget,
    response_memory: Arc<MemoryBudget>,
}

impl Rest {
    pub fn new(
        operations: Arc<Operations>,
        plugins: Arc<Plugins>,
        response_memory: Arc<MemoryBudget>,
    ) -> Self {
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for operation in operations.all() {
            by_path.entry(operation.spec.path).or_default().push(operation.clone());
        }
        let mut routes = matchit::Router::new();
        for (path, operations) in by_path {
            routes.insert(path, operations).expect("core routes do not overlap");
        }
        let request_memory = MemoryBudget::new(operations.board().clone(), "uploads");
        Self { operations, routes, plugins, request_memory, response_memory }
    }

    pub fn handle(&self, request: Request, context: Arc<RequestContext>) -> ResponseFuture<'_> {
        let Ok(route) = self.routes.at(request.uri().path()) else {
            return boxed(async move { plugin::handle(self, request, &context).await });
        };
        let method = routed_method(&request);
        let Some(operation) = route.value.iter().find(|it| it.spec.method == method) else {
            return respond(wrong_method(route.value.iter().map(|it| it.spec.method.as_str())));
        };
        match self.admit(operation, &request, &context) {
            Ok(permit) => {
                let path = PathParameters::new(route.params.iter());
                let cx = Context::new(&self.operations, Transport::Rest);
                (operation.rest_handler)(cx, permit, RestRequest { request, path })
            }
            Err(refusal) => {
                respond(OperationName::new(operation.spec.id).respond(Err::<(), _>(refusal)))
            }
        }
    }

    /// Budgets are spent before anything is parsed, so a malformed request is not free.
    fn admit(
        &self,
        operation: &Operation,
        request: &Request,
        context: &Arc<RequestContext>,
    ) -> Result<Permit> {
        let permit = self.operations.board().admit(context, operation.spec.access)?;
        if !operation.spec.access.is_write() {
            return Ok(permit);
        }
        Ok(permit.with_idempotency_key(header(request, "Idempotency-Key")?))
    }
}

fn respond(response: Response) -> ResponseFuture<'static> {
    Box::pin(ready(response))
}
