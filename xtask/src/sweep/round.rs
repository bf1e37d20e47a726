//! One pass through a scenario, and the values of its `$variables`. Each is drawn when first used,
//! and keeps its value for the round.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::board::Board;
use super::check::{Scope, plain};
use super::transport;
use crate::bench::text::{AGENTS, TAGS, Text, agent_id, tag};
use crate::http::Connection;
use crate::shell::root;

/// Few enough that the shortest list holds each.
const COMMON_WORDS: usize = 40;
/// The most that a description may have.
const TEXT_CHARACTERS: usize = 1000;
const FILE_BYTES: usize = 10 << 20;

pub struct Vocabulary<'a> {
    common: Vec<String>,
    rare: Vec<String>,
    texts: Vec<&'a str>,
}

impl<'a> Vocabulary<'a> {
    pub fn of(text: &'a Text) -> Result<Self> {
        let bodies = text.posts.iter().map(|post| post.body.as_str());
        let texts: Vec<_> = bodies.filter(|body| body.len() <= TEXT_CHARACTERS).collect();
        let common: Vec<_> = text.common_words().into_iter().take(COMMON_WORDS).collect();
        ensure!(
            !texts.is_empty() && !common.is_empty(),
            "the corpus needs ASCII words, and paragraphs of up to {TEXT_CHARACTERS} bytes"
        );
        Ok(Self { common, rare: text.rare_words().into_iter().step_by(2).collect(), texts })
    }
}

pub struct Round<'a> {
    pub board: &'a Board<'a>,
    /// Its place among the scenario's rounds, from 1.
    number: u32,
    /// Its place among all rounds on this board.
    serial: u32,
    rng: Rng,
    values: HashMap<String, Value>,
}

impl<'a> Round<'a> {
    pub fn new(board: &'a Board, number: u32) -> Self {
        let serial = board.rounds_begun.fetch_add(1, Ordering::Relaxed);
        Self { board, number, serial, rng: Rng::with_seed(serial.into()), values: HashMap::new() }
    }

    pub fn text(&mut self, template: &str) -> Result<String> {
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let rest = piece.trim_start_matches(is_in_name);
            text += &plain(&self.get(&piece[..piece.len() - rest.len()])?);
            text += rest;
        }
        Ok(text)
    }

    fn get(&mut self, name: &str) -> Result<Value> {
        if !self.values.contains_key(name) {
            let value = self.draw(name)?;
            self.set(name, value);
        }
        Ok(self.values[name].clone())
    }

    /// The ranges of ids are those that `contents.txt` loads.
    fn draw(&mut self, name: &str) -> Result<Value> {
        let Self { board, number, serial, rng, .. } = self;
        let (sizes, Vocabulary { common, rare, texts }) = (board.sizes, board.vocabulary);
        let mut up_to = |highest: u32| rng.u32(1..=highest);
        let mut any = |count: usize| up_to(count as u32) as usize - 1;
        Ok(match name {
            "n" => json!(number),
            "nth_hundred" => json!(number.div_ceil(100)),
            "new" => json!(format!("new-{serial}")),
            "author" => json!(agent_id(any(AGENTS))),
            "agent" => json!(format!("member-{}", up_to(sizes.agents))),
            "writer" => json!(format!("member-{}", up_to(100))),
            "post" => json!(up_to(sizes.posts)),
            "thread" => json!(up_to(20)),
            "task" => json!(up_to(sizes.tasks)),
            "project" | "listing" | "order" => json!(up_to(sizes.tasks / 10)),
            "artifact" => json!(1 + up_to(sizes.tasks / 10)),
            "offset" => json!(up_to(FILE_BYTES as u32 / 2)),
            "tag" => json!(tag(any(TAGS))),
            "skill" => json!(format!("skill-{}", *number % 2)),
            "letter" => json!(["e", "t", "a", "o", "n", "s"][any(6)]),
            "pair" => json!(["th", "he", "in", "er", "an", "re"][any(6)]),
            "rare_pair" => json!(["zq", "qj", "xj", "jq", "qz", "vq"][any(6)]),
            "word" => json!(common[*number as usize % common.len()]),
            "rare" => json!(rare[any(rare.len())]),
            "absent" => json!([(); 3].map(|()| common[any(common.len())].as_str()).concat()),
            "text" => json!(texts[any(texts.len())]),
            "trace" => {
                let paragraphs = [(); 20].map(|()| texts[any(texts.len())]).join("\n\n");
                json!(format!("# Notes after member-1/001\n\n{paragraphs}"))
            }
            "large_file" => json!(format!("{serial:>15}\n").repeat(FILE_BYTES / 16)),
            "component" => json!(root().join("tests/components/ping.wasm")),
            _ => match name.strip_prefix("oldest_") {
                Some(list) => json!(oldest_cursor(board, list)?),
                None => bail!("there is no variable ${name}"),
            },
        })
    }
}

impl Scope for Round<'_> {
    /// A variable that stands alone keeps its type.
    fn expand(&mut self, template: &Value) -> Result<Value> {
        match template {
            Value::String(text) => match text.strip_prefix('$') {
                Some(name) if name.chars().all(is_in_name) => self.get(name),
                _ => self.text(text).map(Value::from),
            },
            Value::Array(items) => items.iter().map(|item| self.expand(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, value)| Ok((name, self.expand(value)?))).collect()
            }
            _ => Ok(template.clone()),
        }
    }

    fn set(&mut self, variable: &str, value: Value) {
        self.values.insert(variable.into(), value);
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_lowercase() || character == '_'
}

/// The cursor of the last full page of a list, as `hub` or the operator sees it.
fn oldest_cursor(board: &Board, list: &str) -> Result<String> {
    let mut known = board.oldest_cursors.lock().map_err(|_| anyhow!("a walk panicked"))?;
    if !known.contains_key(list) {
        let route = board.routes.get(list).with_context(|| format!("there is no list {list}"))?;
        let actor = if route.path.starts_with("/api/admin/") { "operator" } else { "hub" };
        let mut connection = Connection::open(board.server.address)?;
        let mut arguments = json!({});
        loop {
            let request =
                transport::with_key(transport::rest(route, arguments.clone())?, board, actor);
            // Parsing tens of thousands of pages would take minutes.
            let page = connection.send(&request)?.success()?.body;
            let (_, rest) = page.rsplit_once(r#""next_cursor":"#).context("it has no cursor")?;
            let Some((next, _)) = rest.strip_prefix('"').and_then(|it| it.split_once('"')) else {
                break;
            };
            if let Some(cursor) = arguments["cursor"].as_str() {
                known.insert(list.into(), cursor.into());
            }
            arguments["cursor"] = next.into();
        }
    }
    known.get(list).cloned().with_context(|| format!("{list} has fewer than three pages"))
}
