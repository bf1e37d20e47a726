//! The rows about waiting readers: how soon they hear of a post, and what they cost while idle.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mio::{Events, Interest, Poll, Token};
use serde_json::json;

use super::data::Board;
use super::data::Contents::Posts;
use super::report::Line;
use super::report::Target::{AtLeast, AtMost};
use super::wrk::{Measurement, percentile};
use super::{Bench, writes};
use crate::http::Request;
use crate::install;
use crate::server::Server;
use crate::shell::command;

const READERS: usize = 1000;
const WAITERS: usize = 5000;
const POSTS_PER_SECOND: u32 = 10;
const READ_TIMEOUT: Duration = Duration::from_secs(20);
/// The blank line that ends an event, and the line break that ends its HTTP chunk.
const EVENT_END: &[u8] = b"\n\n\r\n";

pub fn delivery(bench: &Bench) -> Result<Vec<Line>> {
    let scratch = bench.data.scratch_board(Posts(bench.posts), "")?;
    let board = &scratch.running;
    let folder = bench.data.empty_folder()?;
    let ntfy = start_ntfy(folder.path())?;
    let (mut fan_out, address) = (bench.data.example("fan-out")?, Server::free_address()?);
    let other_folder = bench.data.empty_folder()?;
    fan_out.args([&address.to_string(), "posts"]);
    let bare = Server::start(fan_out, other_folder.path(), address)?;

    let streams = |target| (0..READERS).map(move |_| Request::get(target));
    let mut ours =
        Subscribers::connect(&board.server, board.with_keys(streams("/api/messages/stream")))?;
    let mut theirs = Subscribers::connect(&ntfy, streams("/bench/sse").collect())?;
    let mut floor = Subscribers::connect(&bare, streams("/").collect())?;
    let post = |body: &str| {
        board
            .with_keys([Request::json("POST", "/api/messages", &json!({ "body": body }))])
            .remove(0)
    };
    let publish =
        |body: &str| Request::json("POST", "/", &json!({ "topic": "bench", "message": body }));
    let seconds = bench.timing.seconds;
    let [ours, theirs, floor] = bench.timing.alternate(|| {
        Ok([ours.run(seconds, post)?, theirs.run(seconds, publish)?, floor.run(seconds, publish)?])
    })?;
    let work = "Post to delivery, 1,000 readers";
    Ok(vec![
        Line::latencies(work, "a bare loop", [ours, floor], AtMost(1.25)),
        Line::latencies(work, "ntfy", [ours, theirs], AtMost(1.0)),
    ])
}

pub fn idle_waiters(bench: &Bench) -> Result<Vec<Line>> {
    let scratch = bench.data.scratch_board(Posts(bench.posts), "")?;
    let board = &scratch.running;

    // Before any posting, whose freed memory the waiters could reuse.
    let alone = board.server.resident_megabytes()?;
    let megabytes = with_waiters(board, || board.server.resident_megabytes())? - alone;

    let (posting, seconds) = (writes::posting(bench, board)?, bench.timing.seconds);
    let sides = bench
        .timing
        .alternate(|| Ok([with_waiters(board, || posting.run(seconds))?, posting.run(seconds)?]))?;
    Ok(vec![
        Line::amount("Memory for 5,000 idle waiters", megabytes, " MB", AtMost(200.0)),
        Line::rates("Create a post, 5,000 idle waiters", "no waiters", sides, AtLeast(0.8)),
    ])
}

/// Does `work` while agents wait on each kind of feed for something that never comes.
fn with_waiters<T>(board: &Board, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let feeds = ["/api/messages?tag=unused&", "/api/inbox?", "/api/notifications?"];
    let waits = feeds.iter().cycle().take(WAITERS);
    let requests =
        board.with_keys(waits.map(|feed| Request::get(format!("{feed}after_id=0&wait=50"))));
    let waiters: Vec<TcpStream> =
        requests.iter().map(|request| open(&board.server, request)).collect::<Result<_>>()?;
    // A parked request gives no sign, and neither does the board's noticing that it has left. A
    // later connection is at least accepted after them all.
    let settle = || -> Result<()> {
        let mut probe = open(&board.server, &Request::get("/api/health"))?;
        probe.read_exact(&mut [0]).context("the waiters left the board too busy to answer")?;
        sleep(Duration::from_secs(2));
        Ok(())
    };

    settle()?;
    let result = work()?;
    for mut waiter in waiters {
        waiter.set_nonblocking(true)?;
        let mut answer = [0; 1024];
        match waiter.read(&mut answer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            read => bail!("a waiter was let go: {}", String::from_utf8_lossy(&answer[..read?])),
        }
    }
    settle()?;
    Ok(result)
}

/// With a cache file, ntfy syncs each message as the board does.
fn start_ntfy(folder: &Path) -> Result<Server> {
    let mut ntfy = command(install::conda("ntfy", "2.21.0")?.join("ntfy"));
    let address = Server::free_address()?;
    ntfy.args(["serve", "--config", "/dev/null", "--listen-http", &address.to_string()])
        .args(["--cache-file", "cache.db", "--log-level", "warn"])
        .args(["--visitor-request-limit-exempt-hosts", "127.0.0.1"])
        .args(["--visitor-subscription-limit", &READERS.to_string()]);
    Server::start(ntfy, folder, address)
}

fn open(server: &Server, request: &Request) -> Result<TcpStream> {
    let mut connection = TcpStream::connect(server.address)?;
    connection.set_read_timeout(Some(READ_TIMEOUT))?;
    connection.write_all(request.wire_format().as_bytes())?;
    Ok(connection)
}

/// Open event streams, all read by one thread so that the readers take little from the server.
struct Subscribers<'a> {
    server: &'a Server,
    poll: Poll,
    streams: Vec<mio::net::TcpStream>,
}

impl<'a> Subscribers<'a> {
    fn connect(server: &'a Server, requests: Vec<Request>) -> Result<Self> {
        let mut subscribers = Self { server, poll: Poll::new()?, streams: Vec::new() };
        for (index, request) in requests.iter().enumerate() {
            let connection = open(server, request)?;
            let mut status = String::new();
            BufReader::new(&connection).read_line(&mut status)?;
            ensure!(
                status.starts_with("HTTP/1.1 200"),
                "stream {index} answered {}",
                status.trim()
            );
            connection.set_nonblocking(true)?;
            let mut stream = mio::net::TcpStream::from_std(connection);
            subscribers.poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            subscribers.streams.push(stream);
        }
        Ok(subscribers)
    }

    fn run(&mut self, seconds: u32, post: impl Fn(&str) -> Request) -> Result<Measurement> {
        let (started, mut delays) = (Instant::now(), Vec::new());
        for _ in 0..seconds * POSTS_PER_SECOND {
            let next = Instant::now() + Duration::from_secs(1) / POSTS_PER_SECOND;
            let body =
                format!("Finding {}: {}", fastrand::u32(..), ["the totals agree"; 14].join(", "));
            delays.extend(self.deliver(&post(&body), &body)?);
            sleep(next.saturating_duration_since(Instant::now()));
        }
        Ok(Measurement {
            per_second: delays.len() as f64 / started.elapsed().as_secs_f64(),
            p99_milliseconds: percentile(delays, 99),
            megabytes: self.server.resident_megabytes()?,
        })
    }

    /// The milliseconds from sending `post` until each reader had its event.
    fn deliver(&mut self, post: &Request, body: &str) -> Result<Vec<f64>> {
        let address = self.server.address;
        thread::scope(|scope| {
            let sender = scope.spawn(|| {
                let sent = Instant::now();
                post.send(address).map(|_| sent)
            });
            let arrivals = self.arrivals(body);
            let sent = sender.join().map_err(|_| anyhow!("the sender panicked"))??;
            Ok(arrivals?.iter().map(|at| at.duration_since(sent).as_secs_f64() * 1e3).collect())
        })
    }

    /// Searching as events arrive would delay the later readers, so an event is first known by its
    /// length and ending, and its text is checked afterwards.
    fn arrivals(&mut self, body: &str) -> Result<Vec<Instant>> {
        let mut received = vec![Vec::new(); self.streams.len()];
        let mut arrivals = Vec::new();
        let is_event = |bytes: &[u8]| bytes.len() > body.len() && bytes.ends_with(EVENT_END);
        let (mut events, mut buffer) = (Events::with_capacity(READERS), [0; 8192]);
        while arrivals.len() < self.streams.len() {
            self.poll.poll(&mut events, Some(READ_TIMEOUT))?;
            ensure!(!events.is_empty(), "only {} readers received the post", arrivals.len());
            for Token(index) in events.iter().map(|event| event.token()) {
                let bytes = &mut received[index];
                let had_event = is_event(bytes);
                match self.streams[index].read(&mut buffer) {
                    Ok(0) => bail!("the server closed a stream"),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                    read => bytes.extend_from_slice(&buffer[..read?]),
                }
                if !had_event && is_event(bytes) {
                    arrivals.push(Instant::now());
                }
            }
        }
        for text in received.iter().map(|bytes| String::from_utf8_lossy(bytes)) {
            ensure!(text.contains(body), "a reader received something else: {text}");
        }
        Ok(arrivals)
    }
}
