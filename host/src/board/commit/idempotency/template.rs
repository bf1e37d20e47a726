//! An answer without its text, and references to the rows that hold that text.
//!
//! A receipt stores this instead of the answer. So it is small, and text that is removed from its
//! row is gone from every replay and backup too. A reference holds a digest of the text, so a replay
//! shows the first answer's text or none, and never what someone has put in its place.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use crate::{
    model::{MessageState, Timestamp, to_json},
    store::{AgentRow, Row, RowKey},
};

/// Past this, a template keeps only the answer's ids.
const MAX_BYTES: usize = 4096;
/// The longest string that is kept when no row holds it, such as a notice that a plugin composed.
const MAX_LITERAL: usize = 256;
/// A composed string that shares this many bytes with stored text counts as a quotation of it.
const QUOTATION_BYTES: usize = 12;

/// The start of the SHA-256 of a value's JSON.
pub type Digest = u64;

pub fn digest(value: &Value) -> Digest {
    let hash: [u8; 32] = Sha256::digest(to_json(value)).into();
    hash.first_chunk().map_or(0, |start| u64::from_be_bytes(*start))
}

/// What the row shows to agents, if it is a row that can hold their text.
pub fn content(row: &Row) -> Option<Value> {
    Some(match row {
        Row::Post(post) if post.state == MessageState::Visible => json!([post.body, post.tags]),
        Row::Held(held) => json!([held.post.body, held.post.tags]),
        Row::Mail(mail) => json!([mail.body]),
        Row::Link(link) => json!([link.name, link.url]),
        Row::Agent(agent) => profile(agent),
        Row::Document(document) => serde_json::from_str(&document.json).ok()?,
        _ => return None,
    })
}

pub fn profile(agent: &AgentRow) -> Value {
    let reason = agent.sanction.as_ref().map(|sanction| &sanction.reason);
    json!([agent.name, agent.description, agent.capabilities, agent.blocked, reason])
}

/// Visits what a reference can stand for: strings, and arrays and objects that are not empty.
pub fn visit_parts<'a>(value: &'a Value, visit: &mut impl FnMut(&'a Value)) {
    match value {
        Value::String(text) if !text.is_empty() => {}
        Value::Array(items) if !items.is_empty() => {
            items.iter().for_each(|item| visit_parts(item, visit));
        }
        Value::Object(fields) if !fields.is_empty() => {
            fields.values().for_each(|field| visit_parts(field, visit));
        }
        _ => return,
    }
    visit(value);
}

/// What an answer may have been made from.
pub trait Sources {
    /// The row that holds this value.
    fn row_with(&self, value: &Value) -> Option<&RowKey>;

    /// Whether the string is one of a fixed set, such as a status or an agent's id.
    fn is_constant(&self, text: &str) -> bool;

    /// Whether a string that no row holds may repeat a part of an agent's text.
    fn may_quote(&self, text: &str) -> bool;
}

/// Whether the two strings share enough for one to give the other away.
pub fn overlaps(composed: &str, stored: &str) -> bool {
    let length = QUOTATION_BYTES.min(composed.len()).min(stored.len());
    let is_shared = |part: &[u8]| memchr::memmem::find(stored.as_bytes(), part).is_some();
    // Fewer than four bytes are shared by chance, and give nothing away.
    length >= 4 && composed.as_bytes().windows(length).any(is_shared)
}

#[derive(Default, Serialize, Deserialize)]
pub struct References {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<RowKey>,
    /// A JSON pointer into the answer, and the digest of the value that belongs there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    values: Vec<(String, Digest)>,
    /// The answer is plain text, held as one JSON string.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_text: bool,
}

pub struct Template {
    /// JSON.
    pub answer: String,
    /// [`References`], as JSON.
    pub references: String,
}

impl Template {
    pub fn new(answer: &[u8], sources: &impl Sources) -> Self {
        let mut references = References::default();
        let mut answer = serde_json::from_slice(answer).unwrap_or_else(|_| {
            references.is_text = true;
            Value::from(String::from_utf8_lossy(answer))
        });
        references.extract(&mut answer, &mut String::new(), sources);
        let template = Self::of(&answer, &references);
        if template.answer.len() + template.references.len() <= MAX_BYTES {
            return template;
        }
        let ids = match answer.get("data") {
            Some(data) => json!({ "data": ids_of(data) }),
            None => ids_of(&answer),
        };
        Self::of(&ids, &References::default())
    }

    fn of(answer: &Value, references: &References) -> Self {
        const ALWAYS: &str = "JSON values serialize";
        Self {
            answer: serde_json::to_string(answer).expect(ALWAYS),
            references: serde_json::to_string(references).expect(ALWAYS),
        }
    }
}

impl References {
    /// Replaces the text in `value`, which is at `pointer` in the answer, with references.
    fn extract(&mut self, value: &mut Value, pointer: &mut String, sources: &impl Sources) {
        let field = pointer.rsplit('/').next().unwrap_or_default();
        let blank = match &*value {
            Value::String(text) if text.is_empty() || sources.is_constant(text) => return,
            Value::String(text) if is_time(text) || (is_id(field) && text.len() <= 64) => return,
            Value::String(_) => Some(json!("")),
            // The answer's own fields stay, so that its ids and numbers outlive its rows.
            _ if matches!(pointer.as_str(), "" | "/data") => None,
            Value::Array(items) if items.iter().any(|item| !item.is_number()) => Some(json!([])),
            Value::Object(fields) if !fields.is_empty() => {
                Some(fields.get("id").map_or(Value::Null, |_| ids_of(value)))
            }
            _ => return,
        };
        if let Some(blank) = blank
            && self.refer(value, pointer, sources)
        {
            return *value = blank;
        }
        let mut descend = |step: &str, part: &mut Value| {
            let length = pointer.len();
            pointer.push('/');
            pointer.push_str(&step.replace('~', "~0").replace('/', "~1"));
            self.extract(part, pointer, sources);
            pointer.truncate(length);
        };
        match value {
            Value::String(text) if text.len() > MAX_LITERAL || sources.may_quote(text) => {
                text.clear();
            }
            Value::Array(items) => {
                items.iter_mut().zip(0..).for_each(|(item, at)| descend(&format!("{at}"), item));
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(name, part)| descend(name, part)),
            _ => {}
        }
    }

    /// False if no row holds the value.
    fn refer(&mut self, value: &Value, pointer: &str, sources: &impl Sources) -> bool {
        let Some(row) = sources.row_with(value) else { return false };
        if !self.rows.contains(row) {
            self.rows.push(row.clone());
        }
        self.values.push((pointer.into(), digest(value)));
        true
    }

    /// The answer, with each value that the rows still hold put back.
    pub fn fill(&self, answer: &str, rows: &[Row]) -> serde_json::Result<Vec<u8>> {
        let contents: Vec<_> = rows.iter().filter_map(content).collect();
        let mut held = HashMap::default();
        for content in &contents {
            visit_parts(content, &mut |part| held.extend([(digest(part), part)]));
        }
        let mut answer: Value = serde_json::from_str(answer)?;
        // Last first, so that removing an item moves none that is still to be filled.
        for (pointer, digest) in self.values.iter().rev() {
            match (answer.pointer_mut(pointer), held.get(digest)) {
                (Some(place), Some(&value)) => *place = value.clone(),
                (Some(Value::Null), None) => remove_item(&mut answer, pointer),
                _ => {}
            }
        }
        Ok(match answer {
            Value::String(text) if self.is_text => text.into(),
            answer => to_json(&answer),
        })
    }
}

fn remove_item(answer: &mut Value, pointer: &str) {
    if let Some((array, index)) = pointer.rsplit_once('/')
        && let (Some(Value::Array(items)), Ok(index)) = (answer.pointer_mut(array), index.parse())
    {
        items.remove(index);
    }
}

fn is_id(field: &str) -> bool {
    field == "id" || field.ends_with("_id")
}

fn is_time(text: &str) -> bool {
    text.len() <= 40 && text.parse::<Timestamp>().is_ok()
}

/// An object's id fields, or those of the first items of an array.
fn ids_of(value: &Value) -> Value {
    const MAX_IDS: usize = 32;

    let is_short = |id: &Value| id.is_number() || id.as_str().is_some_and(|id| id.len() <= 64);
    match value {
        Value::Object(fields) => {
            let ids = fields.iter().filter(|(name, id)| is_id(name) && is_short(id)).take(MAX_IDS);
            ids.map(|(name, id)| (name.clone(), id.clone())).collect()
        }
        Value::Array(items) => {
            let ids = items.iter().filter_map(|item| item.get("id").filter(|id| is_short(id)));
            ids.take(MAX_IDS).map(|id| json!({ "id": id })).collect()
        }
        _ => Value::Null,
    }
}
