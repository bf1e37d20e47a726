//! What every request passes through, before and after its route.

mod compression;
mod freshness;
pub(super) mod headers;

use std::{future::ready, net::IpAddr, sync::Arc, time::Instant};

use futures_util::{FutureExt, future::BoxFuture};
use poem::{
    IntoResponse, Request, Response,
    http::{Method, Uri},
};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    histogram::{Histogram, exponential_buckets},
};

use super::{
    HyperResponse, MemoryBudget, memory::Reservation, request::Clients, response::OperationName,
};
use crate::{
    board::{Board, RequestContext},
    model::Result,
};

pub type ResponseFuture<'a> = BoxFuture<'a, Response>;

pub fn boxed<'a>(answer: impl Future<Output = Result<Response>> + Send + 'a) -> ResponseFuture<'a> {
    Box::pin(answer.map(|answer| answer.unwrap_or_else(IntoResponse::into_response)))
}

/// Finds the handler for a request, and runs it.
pub trait Router: Send + Sync {
    fn route(&self, request: Request, context: Arc<RequestContext>) -> ResponseFuture<'_>;
}

pub struct Pipeline {
    pub(super) board: Arc<Board>,
    router: Arc<dyn Router>,
    response_memory: Arc<MemoryBudget>,
    clients: Clients,
    requests: Family<RequestLabels, Counter>,
    seconds: Histogram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    operation: OperationName,
    status: u16,
}

impl Pipeline {
    pub fn new(
        board: Arc<Board>,
        router: Arc<dyn Router>,
        response_memory: Arc<MemoryBudget>,
    ) -> Self {
        let metrics = board.metrics();
        Self {
            clients: Clients::new(&board.settings().server),
            requests: metrics.add("requests", "Requests answered", Family::default()),
            seconds: metrics.add(
                "request_seconds",
                "Time to answer",
                Histogram::new(exponential_buckets(0.000_1, 4.0, 10)),
            ),
            response_memory,
            router,
            board,
        }
    }

    /// The request is handed on before the future is made. A future that held it would be several
    /// times as large, and is moved several times.
    pub(super) fn handle(
        &self,
        mut request: Request,
        peer: IpAddr,
    ) -> impl Future<Output = HyperResponse> {
        let start = Instant::now();
        drop_closing_slash(&mut request);
        let options = headers::ResponseOptions::of(&request, peer, self.board.settings());
        let is_read = request.method() == Method::GET;
        let context = Arc::new(self.clients.context_of(&request, peer));
        let response = match self.board.store().is_shared() {
            true => boxed(self.dispatch_fresh(request, context.clone())),
            false => self.dispatch(request, context.clone()),
        };
        async move {
            let response = response.await;
            let operation = OperationName::of(&response);
            let (mut response, reservation) = self.reserve_memory(response, is_read, &context);
            let status = response.status().as_u16();
            let (limits, now) = (context.take_rate_limits(), self.board.now());
            let id = headers::add_headers(&mut response, &options, &limits, now);
            if let (401, Some(token)) = (status, context.key) {
                headers::refuse_token(&mut response, token);
            }
            if compression::offer(&mut response) && options.gzip {
                response = Box::pin(compression::compress(response)).await;
            }
            if let Some(reservation) = reservation {
                response = reservation.hold_for(response);
            }

            // The path and the query are left out: they are the caller's text, and may hold a key.
            tracing::debug!(%id, operation = operation.as_str(), status, client = %context.address, elapsed = ?start.elapsed(), "request");
            self.requests.get_or_create(&RequestLabels { operation, status }).inc();
            self.seconds.observe(start.elapsed().as_secs_f64());
            response
        }
    }

    fn dispatch(&self, request: Request, context: Arc<RequestContext>) -> ResponseFuture<'_> {
        if let Err(refusal) = self.clients.check_host_and_url(&request) {
            return boxed(ready(Err(refusal)));
        }
        if let Some(preflight) = headers::preflight(&request, self.board.settings()) {
            return boxed(ready(Ok(preflight)));
        }
        self.router.route(request, context)
    }

    /// Only a read is refused for lack of memory, since a write's answer must be true.
    fn reserve_memory(
        &self,
        response: Response,
        is_read: bool,
        context: &RequestContext,
    ) -> (HyperResponse, Option<Reservation>) {
        let reserved = response.data::<Reservation>().cloned();
        let mut response = HyperResponse::from(response);
        response.extensions_mut().clear();
        if reserved.is_some() || !is_read {
            return (response, reserved);
        }
        match self.response_memory.reserve_now(&response, context) {
            Ok(reservation) => (response, reservation),
            Err(error) => (error.into_response().into(), None),
        }
    }
}

/// Some clients end every path with a slash, and few follow a redirect with their body and key.
fn drop_closing_slash(request: &mut Request) {
    let uri = request.uri();
    let Some(path) = uri.path().strip_suffix('/').filter(|path| !path.is_empty()) else { return };
    let target = uri.query().map_or(path.to_owned(), |query| format!("{path}?{query}"));
    if let Ok(uri) = Uri::builder().path_and_query(target).build() {
        *request.uri_mut() = uri;
    }
}
