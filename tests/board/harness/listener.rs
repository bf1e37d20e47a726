//! A server on loopback that keeps the requests that it gets, and answers as it is told.

use std::{collections::VecDeque, sync::Arc};

use parking_lot::Mutex;
use poem::{
    Request, Response, Server,
    endpoint::make,
    http::{HeaderMap, StatusCode},
    listener::TcpAcceptor,
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::eventually;

pub struct Listener {
    pub origin: String,
    received: Arc<Mutex<Vec<Received>>>,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Clone, Debug)]
pub struct Received {
    /// Such as `POST /hook`.
    pub line: String,
    pub headers: HeaderMap,
    pub body: String,
}

pub enum Reply {
    Status(u16),
    WithHeader(u16, &'static str, String),
    Body(String),
    Never,
}

impl Listener {
    /// It gives these replies in turn, and then 200 to everything.
    pub async fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", socket.local_addr().unwrap());
        let replies = Arc::new(Mutex::new(VecDeque::from_iter(replies)));
        let received = Arc::<Mutex<Vec<Received>>>::default();
        let kept = received.clone();
        let endpoint = make(move |mut request: Request| {
            let (replies, kept) = (replies.clone(), kept.clone());
            async move {
                let body = request.take_body().into_string().await.unwrap();
                let line = format!("{} {}", request.method(), request.uri());
                let reply = replies.lock().pop_front().unwrap_or(Reply::Status(200));
                kept.lock().push(Received { line, headers: request.headers().clone(), body });
                let with =
                    |status| Response::builder().status(StatusCode::from_u16(status).unwrap());
                match reply {
                    Reply::Status(status) => with(status).finish(),
                    Reply::WithHeader(status, name, value) => {
                        with(status).header(name, value).finish()
                    }
                    Reply::Body(body) => with(200).body(body),
                    Reply::Never => std::future::pending().await,
                }
            }
        });
        let server = Server::new_with_acceptor(TcpAcceptor::from_tokio(socket).unwrap());
        let _task = AbortOnDropHandle::new(tokio::spawn(server.run(endpoint)));
        Self { origin, received, _task }
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().clone()
    }

    /// Waits until it has had at least this many.
    pub async fn await_requests(&self, count: usize) -> Vec<Received> {
        eventually(async || self.received.lock().len() >= count).await;
        self.received()
    }
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}
