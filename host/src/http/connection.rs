//! Accepting connections. Poem's own server has no timeouts and no cap, so hyper is driven directly.

mod workers;

use std::{
    convert::Infallible,
    io,
    net::{self, SocketAddr},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use hyper::{body::Body, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use poem::{
    Request,
    http::uri::Scheme,
    web::{LocalAddr, RemoteAddr},
};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpListener, TcpSocket, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_io_timeout::TimeoutStream;

pub use workers::Workers;

use self::workers::yield_to_other_connections;
use super::{Pipeline, memory, pipeline::headers::RequestId};
use crate::model::Code;

const BACKLOG: u32 = 4096;
/// Enough for the longest search, percent-encoded.
const MAX_HEADER_BYTES: usize = 64 << 10;
/// Descriptors left for the store, plugins and logs.
const RESERVED_FILES: u64 = 256;
/// How long requests may take to finish at shutdown.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// Closing a socket with unread input resets it, which can destroy the refusal on its way to a
/// client that is still sending. So the input is read for a moment first.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until the board starts closing, and then until its requests are done.
pub async fn serve(listener: TcpListener, workers: Arc<Workers>, pipeline: Arc<Pipeline>) {
    let max_connections =
        connection_cap(pipeline.board.settings().server.max_connections.get().into());
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = pipeline.board.closing().cancelled() => break,
            Some(_) = connections.join_next() => {}
            accepted = accept(&listener) => match accepted {
                Ok((stream, _)) if connections.len() as u64 >= max_connections => refuse_connection(stream),
                Ok((stream, peer)) => {
                    workers.assign(&mut connections, serve_connection(stream, peer, pipeline.clone()));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            },
        }
    }
    drop(listener);
    if timeout(SHUTDOWN_TIMEOUT, async { while connections.join_next().await.is_some() {} })
        .await
        .is_err()
    {
        tracing::warn!(connections = connections.len(), "cutting off requests that did not finish");
    }
    connections.shutdown().await;
}

/// The socket is bound to no runtime, so that a worker can poll it.
async fn accept(listener: &TcpListener) -> io::Result<(net::TcpStream, SocketAddr)> {
    let (stream, peer) = listener.accept().await?;
    Ok((stream.into_std()?, peer))
}

fn connection_cap(wanted: u64) -> u64 {
    let files = rlimit::increase_nofile_limit(wanted + RESERVED_FILES).unwrap_or(u64::MAX);
    let cap = wanted.min(files - RESERVED_FILES.min(files / 2));
    if cap < wanted {
        tracing::info!(connections = cap, "the limit on open files lowers server.max_connections");
    }
    cap
}

fn refuse_connection(mut stream: net::TcpStream) {
    use std::io::{Read, Write};

    let body = Code::Unavailable
        .because("The board has too many connections. Try again shortly.")
        .to_json();
    let head = format!(
        "HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json; charset=utf-8\r\n\
         retry-after: 1\r\ncache-control: no-store\r\nx-request-id: {}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n",
        RequestId::new(),
        body.len()
    );
    // The socket does not block, and a new one can always buffer this much.
    stream.read(&mut [0; 4096]).unwrap_or_default();
    stream.write_all(&[head.as_bytes(), &body].concat()).ok();
}

async fn serve_connection(stream: net::TcpStream, peer: SocketAddr, pipeline: Arc<Pipeline>) {
    let Ok(mut stream) = TcpStream::from_std(stream) else { return };
    let stall = pipeline.board.settings().server.stall_timeout.0;
    // A token of its own spares every connection from contending for the board's.
    let closing = pipeline.board.closing().child_token();
    stream.set_nodelay(true).ok();
    let service = service_fn(|request| async {
        yield_to_other_connections().await;
        let remote = RemoteAddr(peer.into());
        let request = Request::from((request, LocalAddr::default(), remote, Scheme::HTTP));
        let response = pipeline.handle(request, peer.ip()).await;
        // A large answer is written at once, or a burst of them would exhaust the memory budget.
        if response.size_hint().exact().is_some_and(|size| size <= memory::SMALL_BODY_BYTES) {
            yield_to_other_connections().await;
        }
        Ok::<_, Infallible>(response)
    });
    let outcome = {
        let mut io = pin!(TimeoutStream::new(&mut stream));
        io.as_mut().set_write_timeout_pinned(Some(stall));
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(stall).max_buf_size(MAX_HEADER_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        match closing.run_until_cancelled(connection.as_mut()).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    if !outcome.is_err_and(|error| error.is_timeout()) {
        stream.shutdown().await.ok();
        let mut sink = tokio::io::sink();
        closing
            .run_until_cancelled(timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut sink)))
            .await;
    }
}
