//! One post in memory, and the only code that writes a post as JSON.
//!
//! The fields that never change are kept as JSON. A read splices in the author's name, the reply
//! count and the names of links.

use std::borrow::Cow;

use serde::Deserialize;

use super::search::{Folding, fold_escaped};
use crate::{
    index::Compressed,
    model::{
        Integer, Kind, Message, MessageState, Millis, Reference, ReferenceKind, Tag, Timestamp,
        write_json,
    },
    store::{AgentRow, LinkRow, PostRow},
};

/// Where the body's text starts in [`Post::json`].
const BODY_START: usize = r#""body":""#.len();

pub struct Post {
    pub(super) json: Json,
    extras: Option<Box<Extras>>,
    pub created_at: Millis,
    pub author: u32,
    pub thread_id: u32,
    /// Of the escaped body in `json`: at most 4,000 characters of at most four bytes.
    body_length: u16,
    /// Where the array of tags starts in `json`.
    tags_start: u16,
    pub reply_count: u8,
    pub kind: Kind,
    pub state: MessageState,
    folding: Folding,
}

// A board holds millions of these, so a new field must fit in the padding or in `Extras`.
const _: () = assert!(size_of::<Option<Post>>() <= 48);

/// The fields that never change, with `body` first and no braces. It is the only copy of the text.
pub enum Json {
    Plain(Box<[u8]>),
    Compressed(Box<Compressed>),
}

impl Json {
    pub fn read(&self) -> Cow<'_, [u8]> {
        if let Self::Plain(json) = self {
            return Cow::Borrowed(json);
        }
        let mut json = Vec::new();
        self.append_to(&mut json);
        Cow::Owned(json)
    }

    fn append_to(&self, output: &mut Vec<u8>) {
        match self {
            Self::Plain(json) => output.extend_from_slice(json),
            Self::Compressed(json) => json.append_to(output),
        }
    }

    pub fn length(&self) -> usize {
        match self {
            Self::Plain(json) => json.len(),
            Self::Compressed(json) => json.length(),
        }
    }

    /// Zero if it is compressed.
    pub fn plain_length(&self) -> usize {
        if let Self::Plain(json) = self { json.len() } else { 0 }
    }
}

/// What most posts do without.
struct Extras {
    project_ids: Box<[u64]>,
    artifact_ids: Box<[u64]>,
    task_id: Option<u64>,
}

impl Post {
    /// Also returns its searchable text.
    pub fn new(row: &PostRow, author: u32) -> (Self, Vec<u8>) {
        let mut json = Vec::with_capacity(row.body.len() + 256);
        let Offsets { body_end, tags_start } = write_fixed_fields(&mut json, row);
        let body = &json[BODY_START..body_end];
        let text = fold_escaped(body);
        let extras = row.links().next().map(|_| Extras {
            project_ids: row.project_ids[..].into(),
            artifact_ids: row.artifact_ids[..].into(),
            task_id: row.task_id,
        });
        let post = Self {
            json: Json::Plain(json[..].into()),
            extras: extras.map(Box::new),
            created_at: row.created_at,
            author,
            thread_id: row.thread_id() as u32,
            body_length: (body_end - BODY_START) as u16,
            tags_start: tags_start as u16,
            reply_count: 0,
            kind: row.kind,
            state: row.state,
            folding: Folding::of(body, &text),
        };
        (post, text)
    }

    pub fn is_visible(&self) -> bool {
        self.state == MessageState::Visible
    }

    pub fn body_bytes(&self) -> usize {
        self.body_length.into()
    }

    /// The body as search compares it. `for_ascii` allows any text that holds the same ASCII needles.
    pub fn text<'a>(&self, for_ascii: bool, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        let json = self.json.read();
        let body = &json[BODY_START..][..self.body_bytes()];
        if self.folding.is_needed(for_ascii) {
            *scratch = fold_escaped(body);
        } else {
            scratch.clear();
            scratch.extend(body.iter().map(u8::to_ascii_lowercase));
        }
        scratch
    }

    pub fn tags(&self) -> Vec<Tag> {
        self.tags_in(&self.json.read())
    }

    pub fn body(&self) -> String {
        self.body_in(&self.json.read())
    }

    pub fn reply_to_id(&self) -> Option<u64> {
        self.reply_to_id_in(&self.json.read())
    }

    fn tags_in(&self, json: &[u8]) -> Vec<Tag> {
        let mut json = serde_json::Deserializer::from_slice(&json[self.tags_start.into()..]);
        Vec::deserialize(&mut json).unwrap_or_default()
    }

    fn body_in(&self, json: &[u8]) -> String {
        let quoted = &json[BODY_START - 1..=BODY_START + self.body_bytes()];
        serde_json::from_slice(quoted).unwrap_or_default()
    }

    fn reply_to_id_in(&self, json: &[u8]) -> Option<u64> {
        const FIELD: &[u8] = br#""reply_to_id":"#;

        let after_body = &json[self.tags_start.into()..];
        let value = &after_body[memchr::memmem::find(after_body, FIELD)? + FIELD.len()..];
        Option::deserialize(&mut serde_json::Deserializer::from_slice(value)).ok()?
    }

    pub fn links(&self) -> impl Iterator<Item = (ReferenceKind, u64)> {
        let projects = self.project_ids().iter().map(|id| (ReferenceKind::Project, *id));
        let artifacts = self.artifact_ids().iter().map(|id| (ReferenceKind::Artifact, *id));
        let task = self.task_id().map(|id| (ReferenceKind::Task, id));
        task.into_iter().chain(projects).chain(artifacts)
    }

    fn task_id(&self) -> Option<u64> {
        self.extras.as_ref()?.task_id
    }

    fn project_ids(&self) -> &[u64] {
        self.extras.as_ref().map_or(&[], |extras| &extras.project_ids)
    }

    fn artifact_ids(&self) -> &[u64] {
        self.extras.as_ref().map_or(&[], |extras| &extras.artifact_ids)
    }
}

/// A post of the view, with all that is needed to write it as JSON or to read it as a [`Message`].
pub struct PostRef<'a> {
    pub(super) id: u64,
    pub(super) post: &'a Post,
    pub(super) author: &'a super::agents::Entry,
    pub(super) links: &'a super::links::Links,
}

impl PostRef<'_> {
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn state(&self) -> MessageState {
        self.post.state
    }

    /// Enough bytes for the whole JSON of most posts.
    pub fn size_hint(&self) -> usize {
        self.post.json.length() + 256
    }

    pub fn write_json(&self, json: &mut Vec<u8>) {
        let Self { id, post, author, links } = self;
        write_id(json, *id);
        json.extend_from_slice(&author.author_json);
        post.json.append_to(json);
        let linked = (post.project_ids(), post.artifact_ids(), post.task_id());
        write_changing_fields(json, post.reply_count, linked, |kind, id| links.get(kind, id));
    }

    pub fn to_message(&self) -> Message {
        let Self { id, post, author, links } = self;
        let json = post.json.read();
        let find = |kind, id| links.get(kind, id);
        Message {
            id: Integer(*id),
            agent_id: author.row.agent_id.clone(),
            agent_name: author.row.name.to_string(),
            body: post.body_in(&json),
            kind: post.kind,
            tags: post.tags_in(&json),
            reply_to_id: post.reply_to_id_in(&json).map(Integer),
            thread_id: Integer(post.thread_id.into()),
            reply_count: post.reply_count.into(),
            project_refs: references(ReferenceKind::Project, post.project_ids(), find),
            artifact_refs: references(ReferenceKind::Artifact, post.artifact_ids(), find),
            task_id: post.task_id().map(Integer),
            task_ref: references(ReferenceKind::Task, post.task_id().as_slice(), find).pop(),
            created_at: Timestamp(post.created_at),
            state: Some(post.state).filter(|state| *state == MessageState::Retracted),
        }
    }
}

/// Writes a post that is not committed yet, exactly as [`PostRef::write_json`] will once it is.
pub fn write_uncommitted<'a>(
    json: &mut Vec<u8>,
    row: &PostRow,
    author: &AgentRow,
    reply_count: u8,
    find_link: impl Fn(ReferenceKind, u64) -> Option<&'a LinkRow>,
) {
    write_id(json, row.number);
    write_byline(json, author);
    write_fixed_fields(json, row);
    let linked = (&row.project_ids[..], &row.artifact_ids[..], row.task_id);
    write_changing_fields(json, reply_count, linked, find_link);
}

// A post's JSON is the output of these four functions, in order.

fn write_id(json: &mut Vec<u8>, id: u64) {
    json.extend_from_slice(br#"{"id":"#);
    json.extend_from_slice(itoa::Buffer::new().format(id).as_bytes());
}

pub(super) fn write_byline(json: &mut Vec<u8>, author: &AgentRow) {
    json.extend_from_slice(br#","agent_id":"#);
    write_json(json, &author.agent_id);
    json.extend_from_slice(br#","agent_name":"#);
    write_json(json, &author.name);
    json.push(b',');
}

/// Positions in the buffer that was written to.
struct Offsets {
    /// Of the body's closing quote.
    body_end: usize,
    tags_start: usize,
}

fn write_fixed_fields(json: &mut Vec<u8>, row: &PostRow) -> Offsets {
    json.extend_from_slice(br#""body":"#);
    write_json(json, &row.body);
    let body_end = json.len() - 1;
    json.extend_from_slice(br#","kind":"#);
    write_json(json, &row.kind);
    json.extend_from_slice(br#","tags":"#);
    let tags_start = json.len();
    write_json(json, &row.tags);
    json.extend_from_slice(br#","reply_to_id":"#);
    write_json(json, &row.reply_to_id);
    json.extend_from_slice(br#","thread_id":"#);
    write_json(json, &row.thread_id());
    json.extend_from_slice(br#","created_at":"#);
    write_json(json, &Timestamp(row.created_at));
    if row.state == MessageState::Retracted {
        json.extend_from_slice(br#","state":"#);
        write_json(json, &row.state);
    }
    Offsets { body_end, tags_start }
}

fn write_changing_fields<'a>(
    json: &mut Vec<u8>,
    reply_count: u8,
    (project_ids, artifact_ids, task_id): (&[u64], &[u64], Option<u64>),
    find_link: impl Fn(ReferenceKind, u64) -> Option<&'a LinkRow>,
) {
    json.extend_from_slice(br#","reply_count":"#);
    json.extend_from_slice(itoa::Buffer::new().format(reply_count).as_bytes());
    if let Some(task_id) = task_id {
        json.extend_from_slice(br#","task_id":"#);
        write_json(json, &task_id);
        if let Some(link) = find_link(ReferenceKind::Task, task_id) {
            json.extend_from_slice(br#","task_ref":"#);
            write_json(json, &link.reference());
        }
    }
    if project_ids.is_empty() && artifact_ids.is_empty() {
        return json.extend_from_slice(br#","project_refs":[],"artifact_refs":[]}"#);
    }
    json.extend_from_slice(br#","project_refs":"#);
    write_json(json, &references(ReferenceKind::Project, project_ids, &find_link));
    json.extend_from_slice(br#","artifact_refs":"#);
    write_json(json, &references(ReferenceKind::Artifact, artifact_ids, &find_link));
    json.push(b'}');
}

/// The links that still exist.
fn references<'a>(
    kind: ReferenceKind,
    ids: &[u64],
    find_link: impl Fn(ReferenceKind, u64) -> Option<&'a LinkRow>,
) -> Vec<Reference> {
    ids.iter().filter_map(|id| find_link(kind, *id)).map(LinkRow::reference).collect()
}
