//! `commons mcp`: MCP on standard input and output, one JSON message to a line.
//!
//! The board is stateless, so each request is forwarded by itself, and requests run at once.

mod forward;

use std::{
    cell::RefCell,
    collections::HashMap,
    io::{self, BufRead, Read},
    thread,
    time::Duration,
};

use anyhow::Result;
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, LocalBoxFuture, abortable, join_all, ready},
    stream::FuturesUnordered,
};
use serde_json::{Value, json};
use tokio::{sync::mpsc, time::timeout};

use self::forward::Forwarder;
use super::{Identity, terminal};
use crate::model::input::without_bom;

/// Far above what the board takes, so that the board's own refusal says what is too large.
const MAX_LINE_BYTES: u64 = 4 << 20;
const MAX_OPEN_REQUESTS: usize = 64;
/// A script may close its end as soon as it has written. A client that has gone must not leave a
/// wait behind, which could still claim a task.
const CLOSING_TIME: Duration = Duration::from_secs(5);

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INTERNAL_ERROR: i32 = -32603;

#[derive(clap::Args)]
pub struct Mcp {
    /// Offer only these sets or tools, such as `everyday` or `core,tasks` [default: all]
    #[arg(long, value_name = "SET", value_delimiter = ',')]
    tools: Vec<String>,
    /// How long a request keeps trying while the board is out of reach
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    retry_for: Duration,
    /// Refuse VS Code, which also starts the servers that are meant for Claude Code
    #[arg(long)]
    refuse_vscode: bool,
    #[command(flatten)]
    identity: Identity,
}

impl Mcp {
    pub async fn run(self) -> Result<()> {
        let remote = self.identity.sign_in()?.for_long_polls()?;
        let session = Session {
            forwarder: Forwarder::new(remote, self.tools.join(","), self.retry_for),
            open: RefCell::default(),
            refuses_vscode: self.refuse_vscode,
        };
        let (mut lines, mut answers) = (read_lines(), FuturesUnordered::new());
        loop {
            tokio::select! {
                biased;
                Some(answer) = answers.next() => write(answer)?,
                line = lines.recv() => match line {
                    Some(line) => answers.push(session.accept_line(&line)),
                    None => break,
                },
            }
        }
        let finish = async {
            while let Some(answer) = answers.next().await {
                write(answer)?;
            }
            Ok(())
        };
        timeout(CLOSING_TIME, finish).await.unwrap_or(Ok(()))
    }
}

/// `None` for a notification, and for a request that was cancelled.
type Answer<'a> = LocalBoxFuture<'a, Option<Value>>;

struct Session {
    forwarder: Forwarder,
    /// By the request's id, as JSON.
    open: RefCell<HashMap<String, AbortHandle>>,
    refuses_vscode: bool,
}

impl Session {
    fn accept_line(&self, line: &[u8]) -> Answer<'_> {
        match serde_json::from_slice(without_bom(line)) {
            Ok(Value::Array(batch)) if !batch.is_empty() => {
                let answers = join_all(batch.into_iter().map(|message| self.accept(message)));
                Box::pin(answers.map(|answers| {
                    let answers: Vec<_> = answers.into_iter().flatten().collect();
                    (!answers.is_empty()).then(|| answers.into())
                }))
            }
            Ok(message) => self.accept(message),
            Err(_) if line.len() as u64 >= MAX_LINE_BYTES => {
                let reason = format!("A line may be at most {MAX_LINE_BYTES} bytes long.");
                refuse(&Value::Null, INVALID_REQUEST, &reason)
            }
            Err(error) => refuse(&Value::Null, PARSE_ERROR, &format!("That is not JSON: {error}.")),
        }
    }

    fn accept(&self, message: Value) -> Answer<'_> {
        let is_response = message.get("result").or(message.get("error")).is_some();
        match (message["method"].as_str(), message.get("id")) {
            (Some("notifications/cancelled"), None) => {
                let id = message["params"]["requestId"].to_string();
                self.open.borrow_mut().remove(&id).inspect(AbortHandle::abort);
                Box::pin(ready(None))
            }
            // The board keeps no session that another notification could change.
            (Some(_), None) => Box::pin(ready(None)),
            (None, _) if is_response => Box::pin(ready(None)),
            // A client that checks on this process must not give it up while the board restarts.
            (Some("ping"), Some(id)) => Box::pin(ready(Some(success(id, json!({}))))),
            (Some(_), Some(id)) if id.is_string() || id.is_number() => self.start(message),
            (_, id) => refuse(
                id.filter(|id| id.is_string() || id.is_number()).unwrap_or(&Value::Null),
                INVALID_REQUEST,
                "A request needs a `method`, and an `id` that is a string or a number.",
            ),
        }
    }

    fn start(&self, request: Value) -> Answer<'_> {
        let (mut open, id) = (self.open.borrow_mut(), request["id"].to_string());
        if self.refuses_vscode && is_from_vscode(&request["params"]) {
            let reason = "This server is Claude Code's agent. `commons connect vscode` gives VS \
                Code one of its own.";
            return refuse(&request["id"], INVALID_REQUEST, reason);
        }
        if open.contains_key(&id) {
            return refuse(&request["id"], INVALID_REQUEST, "A request with that id is open.");
        }
        if open.len() >= MAX_OPEN_REQUESTS {
            let reason = format!("{MAX_OPEN_REQUESTS} requests are open. Wait for one to end.");
            return refuse(&request["id"], INTERNAL_ERROR, &reason);
        }
        // Dropping the request closes its connection, which ends its wait on the board.
        let (answer, handle) = abortable(self.forwarder.forward(request));
        open.insert(id.clone(), handle);
        Box::pin(async move {
            let answer = answer.await.ok()?;
            self.open.borrow_mut().remove(&id);
            Some(answer)
        })
    }
}

/// A client names itself in `initialize` or, since 2026-07-28, in every request.
fn is_from_vscode(params: &Value) -> bool {
    let clients = [&params["clientInfo"], &params["_meta"]["io.modelcontextprotocol/clientInfo"]];
    let mut names = clients.into_iter().filter_map(|client| client["name"].as_str());
    names.any(|name| name.starts_with("Visual Studio Code") || name.starts_with("Code - OSS"))
}

fn success(id: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "result": result })
}

fn error(id: &Value, code: i32, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } })
}

fn refuse(id: &Value, code: i32, message: &str) -> Answer<'static> {
    Box::pin(ready(Some(error(id, code, message))))
}

fn write(answer: Option<Value>) -> Result<()> {
    answer.map_or(Ok(()), |answer| terminal::print(terminal::json(&answer)?))
}

/// The lines that are not blank. They are read on a plain thread, since the runtime would wait for
/// a blocked read of its own before it let the process exit.
fn read_lines() -> mpsc::Receiver<Vec<u8>> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || -> io::Result<()> {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            if input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
                return Ok(());
            }
            if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
                input.skip_until(b'\n')?;
            }
            if !line.trim_ascii().is_empty() && sender.blocking_send(line).is_err() {
                return Ok(());
            }
        }
    });
    lines
}
