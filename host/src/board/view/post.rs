//! One post in memory: its JSON, ready but for the parts that can change.

use serde::{Deserialize, Serialize};

use super::{links::Links, search::searchable};
use crate::{
    model::{Kind, MessageState, Millis, ReferenceKind, Tag, Timestamp, text::fold, write_json},
    store::PostRow,
};

const BODY_START: usize = r#"{"body":""#.len();

pub struct Post {
    /// An object of the fields that never change, with `body` first.
    json: Box<[u8]>,
    rare: Option<Box<Rare>>,
    pub created_at: Millis,
    pub author: u32,
    pub thread_id: u32,
    /// Of the escaped body in `json`: at most 4,000 characters of at most four bytes.
    body_length: u16,
    pub reply_count: u8,
    pub kind: Kind,
    pub state: MessageState,
}

/// What most posts do without.
struct Rare {
    /// The searchable text, where lowering the body's ASCII letters does not give it.
    text: Option<Box<[u8]>>,
    project_ids: Box<[u64]>,
    artifact_ids: Box<[u64]>,
}

#[derive(Serialize)]
struct AfterBody<'a> {
    kind: Kind,
    tags: &'a [Tag],
    reply_to_id: Option<u64>,
    thread_id: u64,
    created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<MessageState>,
}

impl Post {
    pub fn new(row: &PostRow, author: u32) -> Self {
        let mut json = Vec::with_capacity(row.body.len() + 256);
        json.extend_from_slice(br#"{"body":"#);
        write_json(&mut json, &row.body);
        let body_end = json.len() - 1;
        let rest = AfterBody {
            kind: row.kind,
            tags: &row.tags,
            reply_to_id: row.reply_to_id,
            thread_id: row.thread_id(),
            created_at: Timestamp(row.created_at),
            state: Some(row.state).filter(|state| *state == MessageState::Retracted),
        };
        write_json(&mut json, &rest);
        // The second object's opening brace becomes the comma that joins the two.
        json[body_end + 1] = b',';

        let is_unusual = !row.body.is_ascii() && !fold(&row.body).eq_ignore_ascii_case(&row.body);
        let text = is_unusual.then(|| searchable(&row.body));
        let is_rare = text.is_some() || !row.project_ids.is_empty() || !row.artifact_ids.is_empty();
        let rare = is_rare.then(|| Rare {
            text: text.map(Vec::into),
            project_ids: row.project_ids[..].into(),
            artifact_ids: row.artifact_ids[..].into(),
        });
        Self {
            json: json[..].into(),
            rare: rare.map(Box::new),
            created_at: row.created_at,
            author,
            thread_id: row.thread_id() as u32,
            body_length: (body_end - BODY_START) as u16,
            reply_count: 0,
            kind: row.kind,
            state: row.state,
        }
    }

    /// The body as search compares it. Most posts keep no copy of that, which halves their memory.
    pub fn text<'a>(&'a self, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if let Some(text) = self.rare.as_ref().and_then(|rare| rare.text.as_ref()) {
            return text;
        }
        let body = &self.json[BODY_START..][..self.body_length.into()];
        scratch.clear();
        scratch.extend(body.iter().map(u8::to_ascii_lowercase));
        scratch
    }

    pub fn tags(&self) -> Vec<Tag> {
        let after_body = &self.json[BODY_START + usize::from(self.body_length)..];
        // The tags are the first array there.
        let start = memchr::memchr(b'[', after_body).unwrap_or_default();
        let mut json = serde_json::Deserializer::from_slice(&after_body[start..]);
        Vec::deserialize(&mut json).unwrap_or_default()
    }

    pub fn project_ids(&self) -> &[u64] {
        self.rare.as_ref().map_or(&[], |rare| &rare.project_ids)
    }

    /// Enough room for the whole JSON of most posts.
    pub fn size_hint(&self) -> usize {
        self.json.len() + 256
    }

    pub fn write(&self, id: u32, byline: &[u8], links: &Links, json: &mut Vec<u8>) {
        let mut digits = itoa::Buffer::new();
        json.extend_from_slice(br#"{"id":"#);
        json.extend_from_slice(digits.format(id).as_bytes());
        json.extend_from_slice(byline);
        json.extend_from_slice(&self.json[1..self.json.len() - 1]);
        json.extend_from_slice(br#","reply_count":"#);
        json.extend_from_slice(digits.format(self.reply_count).as_bytes());
        let Some(rare) = &self.rare else {
            return json.extend_from_slice(br#","project_refs":[],"artifact_refs":[]}"#);
        };
        json.extend_from_slice(br#","project_refs":"#);
        links.write(ReferenceKind::Project, &rare.project_ids, json);
        json.extend_from_slice(br#","artifact_refs":"#);
        links.write(ReferenceKind::Artifact, &rare.artifact_ids, json);
        json.push(b'}');
    }
}
