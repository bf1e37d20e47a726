//! Taking a step through REST, MCP, a page or the command line, and checking its answer.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::board::{Board, Route};
use super::check::{Scope, plain};
use super::round::Round;
use super::script::{Action, Step};
use crate::http::{Connection, Request, Response};
use crate::shell::{command, target_dir};

/// A plugin's tool has its operation's id. The board's own have other names.
const TOOL_NAMES: [(&str, &str); 7] = [
    ("list_messages", "list_public_messages"),
    ("get_message", "get_public_message"),
    ("create_message", "post_message"),
    ("list_inbox", "read_inbox"),
    ("list_notifications", "read_notifications"),
    ("get_me", "whoami"),
    ("edit_me", "edit_profile"),
];

/// The rest of a download or an export is only counted.
const MAX_BODY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Rest,
    Mcp,
    Page,
    Cli,
}

/// Takes steps one at a time.
pub struct Client {
    connection: Connection,
    /// The transport for an operation that has both a route and a tool.
    preferred: Transport,
    /// Where commands run. Each round has its own.
    home: Option<TempDir>,
}

impl Client {
    pub fn new(board: &Board, preferred: Transport) -> Result<Self> {
        let connection = Connection::open(board.server.address)?.keeping_at_most(MAX_BODY_BYTES);
        Ok(Self { connection, preferred, home: None })
    }

    pub fn play(&mut self, steps: &[Step], mut round: Round) -> Result<Vec<(Transport, Response)>> {
        self.home = None;
        let answers = steps.iter().map(|step| {
            let (transport, answer) = self.take(step, &mut round).context(step.line.clone())?;
            check(step, transport, &answer.body, &mut round).with_context(|| {
                format!("wrong answer to `{}`: {:.400}", step.line, answer.body)
            })?;
            Ok((transport, answer))
        });
        answers.collect()
    }

    fn take(&mut self, step: &Step, round: &mut Round) -> Result<(Transport, Response)> {
        let (board, actor) = (round.board, round.text(&step.actor)?);
        let (transport, request) = match &step.action {
            Action::Command(words) => return Ok((Transport::Cli, self.run(&actor, words, round)?)),
            Action::Page(target) => (Transport::Page, Request::get(round.text(target)?)),
            Action::Operation { id, arguments } => {
                let (tool, arguments) = (tool_name(id, arguments), round.expand(arguments)?);
                let wants_tool = self.preferred == Transport::Mcp && board.tools.contains(tool);
                match board.routes.get(id).filter(|_| !wants_tool) {
                    Some(route) => (Transport::Rest, rest(route, arguments)?),
                    None => (Transport::Mcp, mcp(&actor, tool, arguments)),
                }
            }
        };
        Ok((transport, self.connection.send(&with_key(request, board, &actor))?.success()?))
    }

    /// Runs the binary where it finds the board's address and the actor's key.
    fn run(&mut self, actor: &str, words: &[String], round: &mut Round) -> Result<Response> {
        let (board, address) = (round.board, round.board.server.address);
        let home = self.home.take().map_or_else(|| board.data.empty_folder(), Ok)?;
        let home = self.home.insert(home).path();
        let mut commons = command(&board.data.binary);
        commons.current_dir(home).env("XDG_CONFIG_HOME", home).env_remove("COMMONS_AGENT");
        commons.env("COMMONS_URL", format!("http://{address}"));
        commons.env("COMMONS_SERVER__LISTEN", address.to_string());
        commons.env("COMMONS_STORAGE__COMPILED_DIR", target_dir().join("compiled-plugins"));
        for word in words {
            commons.arg(round.text(word)?);
        }
        if let Some(key) = key(board, actor) {
            let keyring = format!("agent-commons/keys/http_{}_{}", address.ip(), address.port());
            let folder = home.join(if actor == "operator" { "commons-data" } else { &keyring });
            fs::create_dir_all(&folder)?;
            fs::write(folder.join(format!("{actor}.key")), key)?;
        }

        let started = Instant::now();
        let output = commons.output()?;
        let time = started.elapsed();
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        ensure!(output.status.success(), "{}: {text:.400}", output.status);
        Ok(Response { bytes: text.len() as u64, body: text, time, ..Response::default() })
    }
}

fn check(step: &Step, transport: Transport, text: &str, round: &mut Round) -> Result<()> {
    let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let mut answer = parse(text);
    if transport == Transport::Mcp {
        let result = answer["result"].take();
        ensure!(result.is_object() && result["isError"] != true, "the call was refused");
        answer = result["content"][0]["text"].as_str().map(parse).unwrap_or(result);
    }
    step.checks.iter().try_for_each(|check| check.apply(&answer, round))
}

/// The name that the tool for an operation has, if there is one.
pub fn tool_name<'a>(id: &'a str, arguments: &Value) -> &'a str {
    if arguments.get("recipient_id").is_some() {
        return "send_private_message";
    }
    TOOL_NAMES.iter().find(|(operation, _)| *operation == id).map_or(id, |(_, tool)| tool)
}

/// A name with a slash, such as `tools/list`, is one of the protocol's own methods.
fn mcp(actor: &str, tool: &str, mut arguments: Value) -> Request {
    let route = if actor == "anyone" { "/mcp" } else { "/api/mcp" };
    if tool.contains('/') {
        return Request::mcp(route, tool, &arguments);
    }
    let names_a_post = tool.ends_with("_message") || tool == "read_thread";
    if let Some(id) = names_a_post.then(|| remove(&mut arguments, "id")).flatten() {
        arguments["message_id"] = id;
    }
    Request::mcp(route, "tools/call", &json!({ "name": tool, "arguments": arguments }))
}

/// Arguments fill the path first. The rest are the query of a read or an upload, or else the body.
pub fn rest(route: &Route, mut arguments: Value) -> Result<Request> {
    let segments = route.path.split('/').map(|segment| match segment.strip_prefix('{') {
        Some(name) => remove(&mut arguments, name.trim_end_matches('}'))
            .map(|value| plain(&value))
            .with_context(|| format!("{} needs {segment}", route.path)),
        None => Ok(segment.to_owned()),
    });
    let path = segments.collect::<Result<Vec<_>>>()?.join("/");
    let method =
        ["GET", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|it| *it == route.method);
    let method = method.with_context(|| format!("{} is an unknown method", route.method))?;

    let upload = remove(&mut arguments, "upload");
    if method != "GET" && upload.is_none() {
        if let ("/api/agents" | "/api/quickstart", Some(id)) = (&*path, arguments["id"].as_str()) {
            arguments["key_hash"] = format!("{:x}", Sha256::digest(agent_key(id))).into();
        }
        return Ok(Request::json(method, &path, &arguments));
    }
    let fields = arguments.as_object().into_iter().flatten();
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields.map(|(name, value)| (name, plain(value))))
        .finish();
    let target = if query.is_empty() { path } else { format!("{path}?{query}") };
    Ok(match upload {
        Some(content) => Request::with_body(method, &target, "text/plain", plain(&content)),
        None => Request::get(target),
    })
}

pub fn with_key(request: Request, board: &Board, actor: &str) -> Request {
    match key(board, actor) {
        Some(key) => request.bearer(&key),
        None => request,
    }
}

fn key(board: &Board, actor: &str) -> Option<String> {
    match actor {
        "anyone" => None,
        "operator" => Some(board.operator_key.clone()),
        agent => Some(agent_key(agent)),
    }
}

/// Made from the id, so that a kept board needs no file of 100,000 keys.
fn agent_key(id: &str) -> String {
    format!("ac_{:.43x}", Sha256::digest(id))
}

fn remove(arguments: &mut Value, name: &str) -> Option<Value> {
    arguments.as_object_mut()?.remove(name)
}
