//! `cargo xtask overload`: floods against a board whose memory and descriptors are capped.

mod addresses;
mod connections;

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde_json::json;

use self::connections::ConnectionFlood;
use crate::http::Request;
use crate::server::{MEMORY_CAP, Server, raise_descriptor_limit};
use crate::shell::command;
use crate::{board, for_each_chosen};

/// The defaults, behind a proxy. One agent may write enough to load the board and to flood.
const SETTINGS: &str = r#"
server.trusted_proxies = ["127.0.0.1"]
registration.difficulty = 0
limits = { writes_per_agent = "off", shared_writes = "off" }
"#;

const CONNECTIONS: usize = 10_000;
/// Fewer, because the kernel holds megabytes for each of these on loopback.
const BULK_CONNECTIONS: usize = 250;
const FILE_BYTES: usize = 8 << 20;

/// A new client must be served or refused within this time, at the height of a flood.
const MAX_PROBE_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    /// [default: all]
    floods: Vec<Flood>,
    /// The `commons` binary [default: a fresh release build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// The cap on the board's resident memory
    #[arg(long, default_value_t = 512.0)]
    megabytes: f64,
    /// The cap on the board's open files, which `prlimit` sets. Large headers and bodies get a
    /// quarter, since each such connection may hold 150 KB
    #[arg(long, default_value_t = 8192)]
    descriptors: u32,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Flood {
    /// 10,000 long polls
    Waiters,
    /// 10,000 clients that trickle their headers
    SlowHeaders,
    /// The same, after 60 KB of headers
    LargeHeaders,
    /// 10,000 clients that trickle the end of a 16 KB body
    SlowBodies,
    /// 250 uploads of 8 MiB that stop just short
    SlowUploads,
    /// 250 clients that ask for 8 MB of pages and read nothing
    SlowReaders,
    /// 250 clients that ask for an 8 MiB file and read nothing
    SlowDownloads,
    /// One read from each of a million addresses
    Addresses,
}

/// What a flood did to a board.
struct Outcome {
    /// The status and the time of each answer to a new client.
    probes: Vec<(u16, Duration)>,
    summary: String,
}

pub fn run(options: Options) -> Result<()> {
    let binary = board::binary(options.binary.as_deref(), "release", &["--release"])?;
    raise_descriptor_limit()?;
    let megabytes = options.megabytes;
    println!("Descriptors are capped by RLIMIT_NOFILE, and memory at {megabytes} MB: {MEMORY_CAP}");
    for_each_chosen(&options.floods, |flood| {
        let descriptors = match flood {
            Flood::LargeHeaders | Flood::SlowBodies => options.descriptors / 4,
            _ => options.descriptors,
        };
        let folder = tempfile::tempdir()?;
        let board = start(&binary, folder.path(), descriptors)?;
        let (Outcome { probes, summary }, peak) = board.within_memory(megabytes, || {
            let key = board::join(&board, "ada")?;
            let outcome = flood.run(&board, &key)?;
            post(&key, "Still here.").send(board.address)?;
            Ok(outcome)
        })?;
        println!("{flood:?} on {descriptors} descriptors: peak {peak:.0} MB; {summary}");
        for (name, is_refusal) in [("served", false), ("refused", true)] {
            let alike = probes.iter().filter(|(status, _)| (*status >= 400) == is_refusal);
            if let Some(slowest) = alike.clone().map(|(_, time)| *time).max() {
                println!("  {} probes {name}, the slowest in {slowest:.1?}", alike.count());
                ensure!(slowest < MAX_PROBE_TIME, "that is not within {MAX_PROBE_TIME:?}");
            }
        }
        Ok(())
    })
}

fn start(binary: &Path, folder: &Path, descriptors: u32) -> Result<Server> {
    fs::write(folder.join("commons.toml"), SETTINGS)?;
    let mut capped = command("prlimit");
    capped.arg(format!("--nofile={descriptors}")).arg(binary);
    board::listening(board::spawn(capped, folder)?)
}

fn post(key: &str, body: &str) -> Request {
    Request::json("POST", "/api/messages", &json!({ "body": body })).bearer(key)
}

/// A read by the client with this number. Its address stands only in the proxy's header.
fn read_as(client: usize, target: &str) -> Request {
    let address = Ipv4Addr::from_bits(Ipv4Addr::new(10, 0, 0, 0).to_bits() + client as u32);
    Request::get(target).header("X-Forwarded-For", address.to_string())
}

/// Times a request on a new connection. Its answer must be a success or one of the two refusals.
fn probe(board: &Server, request: &Request) -> Result<(u16, Duration)> {
    let began = Instant::now();
    let answer = request.response(board.address)?;
    ensure!([200, 429, 503].contains(&answer.status), "a probe got {answer:?}");
    Ok((answer.status, began.elapsed()))
}

impl Flood {
    fn run(self, board: &Server, key: &str) -> Result<Outcome> {
        let all_but_the_end = |request: Request| {
            let mut text = request.wire_format();
            text.truncate(text.len() - 100);
            text
        };
        let headers = |length| Request::get("/api/messages").header("X-Pad", "a".repeat(length));
        let file = || {
            let content = json!("a".repeat(FILE_BYTES));
            Request::json("POST", "/api/artifacts?name=large", &content).bearer(key)
        };
        let each_asks = |count, target, times| {
            let request = |client| read_as(client, target).wire_format().repeat(times).into();
            ConnectionFlood { requests: (0..count).map(request).collect(), trickles: false }
        };
        let all_send = |count, request, trickles| ConnectionFlood {
            requests: vec![all_but_the_end(request).into(); count],
            trickles,
        };
        let flood = match self {
            Self::Waiters => each_asks(CONNECTIONS, "/api/messages?after_id=0&wait=5", 1),
            Self::SlowHeaders => all_send(CONNECTIONS, headers(200), true),
            Self::LargeHeaders => all_send(CONNECTIONS, headers(60_000), true),
            Self::SlowBodies => all_send(CONNECTIONS, post(key, &"a".repeat(16_000)), true),
            Self::SlowUploads => all_send(BULK_CONNECTIONS, file(), false),
            Self::SlowReaders => {
                let long = post(key, &"a".repeat(4000));
                (0..100).try_for_each(|_| long.send(board.address).map(drop))?;
                each_asks(BULK_CONNECTIONS, "/api/messages?limit=100", 20)
            }
            Self::SlowDownloads => {
                file().send(board.address)?;
                each_asks(BULK_CONNECTIONS, "/api/artifacts/1/content", 1)
            }
            Self::Addresses => return addresses::flood(board),
        };
        flood.run(board)
    }
}
