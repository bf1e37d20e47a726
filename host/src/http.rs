//! The HTTP door: the listener, what every request passes through, the routes and their contract.

mod api;
mod body;
mod catalog;
mod client;
mod compression;
mod contract;
mod extract;
mod freshness;
mod guide;
mod listener;
mod mcp;
pub mod negotiation;
mod openapi;
mod plugin;
mod respond;
mod room;
mod routes;
mod stamp;
mod workers;

use std::{future::ready, net::IpAddr, sync::Arc, time::Instant};

use arc_swap::ArcSwap;
pub use body::read_body;
pub use catalog::{Authentication, CatalogEntry};
pub use contract::Contract;
use futures_util::{FutureExt, future::BoxFuture};
pub use guide::{TRUST, join_script};
pub use listener::{bind, serve};
use poem::{IntoResponse, Request, Response, http::Method};
use prometheus_client::metrics::{
    counter::Counter,
    family::Family,
    histogram::{Histogram, exponential_buckets},
};
pub use respond::{Markdown, OperationName, json};
pub use routes::wrong_method;
pub use workers::Workers;

use self::{
    client::Clients,
    room::{Reservation, Room},
    routes::Routes,
};
use crate::{
    board::{Board, Visit},
    mcp::Mcp,
    model::Result,
    plugin::{Engine, Plugins},
    settings::PluginTables,
    web,
};

type HyperResponse =
    hyper::Response<http_body_util::combinators::BoxBody<bytes::Bytes, std::io::Error>>;

/// As poem's endpoints return it, so that theirs need no second box.
type Dispatched<'a> = BoxFuture<'a, poem::Result<Response>>;

fn boxed<'a>(answer: impl Future<Output = Result<Response>> + Send + 'a) -> Dispatched<'a> {
    Box::pin(answer.map(|answer| Ok(answer.unwrap_or_else(IntoResponse::into_response))))
}

pub struct App {
    pub board: Arc<Board>,
    /// Replaced as a whole whenever the set of operations changes.
    pub contract: Arc<ArcSwap<Contract>>,
    pub plugins: Arc<Plugins>,
    incoming: Room,
    outgoing: Room,
    routes: Routes,
    mcp: Mcp,
    clients: Clients,
    requests: Family<RequestLabels, Counter>,
    seconds: Histogram,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, prometheus_client::encoding::EncodeLabelSet)]
struct RequestLabels {
    operation: OperationName,
    status: u16,
}

impl App {
    /// Loads the plugins that the board's settings turn on.
    pub async fn start(board: Arc<Board>, engine: Engine, url: &str) -> anyhow::Result<Arc<Self>> {
        let plugins = Plugins::start(board.clone(), engine, url, plugin::reserved()).await?;
        let contract = Arc::new(ArcSwap::from_pointee(describe(&board, &plugins)));
        let metrics = board.metrics();
        Ok(Arc::new(Self {
            routes: Routes::new(api::all(&board, &contract)),
            mcp: Mcp::new(board.clone(), &plugins),
            incoming: Room::new(board.clone(), "uploads"),
            outgoing: Room::new(board.clone(), "large answers"),
            clients: Clients::new(&board.settings().server),
            requests: metrics.add("requests", "Requests answered", Family::default()),
            seconds: metrics.add(
                "request_seconds",
                "Time to answer",
                Histogram::new(exponential_buckets(0.000_1, 4.0, 10)),
            ),
            contract,
            plugins,
            board,
        }))
    }

    /// Replaces the plugins, with their routes, tools and descriptions. On an error nothing changes.
    pub async fn reload(&self, tables: &PluginTables) -> anyhow::Result<()> {
        self.plugins.load(tables).await?;
        self.contract.store(Arc::new(describe(&self.board, &self.plugins)));
        self.mcp.offer(&self.plugins);
        Ok(())
    }

    /// The request is handed on before the future is made. A future that held it would be several
    /// times as large, and is moved several times.
    fn answer(&self, request: Request, peer: IpAddr) -> impl Future<Output = HyperResponse> {
        let start = Instant::now();
        let wants = stamp::Wants::of(&request, self.board.settings());
        let is_read = request.method() == Method::GET;
        let visit = Arc::new(self.clients.visit(&request, peer));
        let response = match self.board.store().is_shared() {
            true => boxed(self.dispatch_fresh(request, visit.clone())),
            false => self.dispatch(request, visit.clone()),
        };
        async move {
            let response = response.await.unwrap_or_else(poem::Error::into_response);
            let operation = OperationName::of(&response);
            let (mut response, reservation) = self.find_room(response, is_read, &visit);
            let status = response.status().as_u16();
            let id = stamp::stamp(&mut response, &wants, &visit.take_readings(), self.board.now());
            if compression::offer(&mut response) && wants.gzip {
                response = Box::pin(compression::compress(response)).await;
            }
            if let Some(reservation) = reservation {
                response = reservation.hold_for(response);
            }

            // The path and the query are left out: they are the caller's text, and may hold a key.
            tracing::debug!(%id, operation = operation.as_str(), status, client = %visit.address, elapsed = ?start.elapsed(), "request");
            self.requests.get_or_create(&RequestLabels { operation, status }).inc();
            self.seconds.observe(start.elapsed().as_secs_f64());
            response
        }
    }

    /// Only a read is refused for want of room, since a write's answer must be true.
    fn find_room(
        &self,
        response: Response,
        is_read: bool,
        visit: &Visit,
    ) -> (HyperResponse, Option<Reservation>) {
        let reserved = response.data::<Reservation>().cloned();
        let mut response = HyperResponse::from(response);
        response.extensions_mut().clear();
        if reserved.is_some() || !is_read {
            return (response, reserved);
        }
        match self.outgoing.reserve_now(&response, visit) {
            Ok(reservation) => (response, reservation),
            Err(error) => (error.into_response().into(), None),
        }
    }

    fn dispatch(&self, request: Request, visit: Arc<Visit>) -> Dispatched<'_> {
        if let Err(refusal) = self.clients.screen(&request) {
            return boxed(ready(Err(refusal)));
        }
        if let Some(preflight) = stamp::preflight(&request, self.board.settings()) {
            return boxed(ready(Ok(preflight)));
        }
        if let Some(found) = self.routes.find(request.uri().path()) {
            return found.call(request, &self.board, visit);
        }
        if let Some(door) = mcp::Door::at(request.uri().path()) {
            return boxed(async move { mcp::answer(self, door, request, &visit).await });
        }
        if web::serves(request.uri().path()) {
            return boxed(async move { web::answer(self, request, &visit).await });
        }
        boxed(async move { plugin::answer(self, request, &visit).await })
    }

    /// Where the caller reaches this board, such as `https://board.example.org`.
    pub fn origin(board: &Board, request: &Request) -> String {
        match &board.settings().server.public_url {
            Some(url) => url.origin.clone(),
            None => format!(
                "http://{}",
                client::authority(request).map_or("localhost".into(), |host| host.to_string())
            ),
        }
    }
}

fn describe(board: &Board, plugins: &Plugins) -> Contract {
    let mut document = openapi::core();
    plugin::openapi::merge(&mut document, &plugins.set());
    Contract::new(document, board.settings())
}
