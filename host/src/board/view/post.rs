//! One post in memory, and the only code that writes a post as JSON.
//!
//! The fields that never change are kept as JSON. A read splices in the author's name, the reply
//! count and the names of links.

use serde::Deserialize;

use super::search::searchable;
use crate::{
    model::{
        Id, Integer, Kind, Message, MessageState, Millis, Reference, ReferenceKind, Tag, Timestamp,
        text::fold, write_json,
    },
    store::{AgentRow, LinkRow, PostRow},
};

/// Where the body's text starts in [`Post::json`].
const BODY_START: usize = r#"{"body":""#.len();

pub struct Post {
    /// An object of the fields that never change, with `body` first.
    json: Box<[u8]>,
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
}

// A board holds millions of these, so a new field must fit in the padding or in `Extras`.
const _: () = assert!(size_of::<Option<Post>>() <= 48);

/// What most posts do without.
struct Extras {
    /// The searchable text, where lowering the body's ASCII letters does not give it.
    text: Option<Box<[u8]>>,
    project_ids: Box<[u64]>,
    artifact_ids: Box<[u64]>,
    task_id: Option<u64>,
}

impl Post {
    pub fn new(row: &PostRow, author: u32) -> Self {
        let mut json = Vec::with_capacity(row.body.len() + 256);
        json.push(b'{');
        let Offsets { body_end, tags_start } = write_fixed_fields(&mut json, row);
        json.push(b'}');

        let is_unusual = !row.body.is_ascii() && !fold(&row.body).eq_ignore_ascii_case(&row.body);
        let text = is_unusual.then(|| searchable(&row.body));
        let has_extras = text.is_some() || row.links().next().is_some();
        let extras = has_extras.then(|| Extras {
            text: text.map(Vec::into),
            project_ids: row.project_ids[..].into(),
            artifact_ids: row.artifact_ids[..].into(),
            task_id: row.task_id,
        });
        Self {
            json: json[..].into(),
            extras: extras.map(Box::new),
            created_at: row.created_at,
            author,
            thread_id: row.thread_id() as u32,
            body_length: (body_end - BODY_START) as u16,
            tags_start: tags_start as u16,
            reply_count: 0,
            kind: row.kind,
            state: row.state,
        }
    }

    /// The body as search compares it. Most posts keep no copy of that, which halves their memory.
    pub fn text<'a>(&'a self, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if let Some(text) = self.extras.as_ref().and_then(|extras| extras.text.as_ref()) {
            return text;
        }
        let body = &self.json[BODY_START..][..self.body_length.into()];
        scratch.clear();
        scratch.extend(body.iter().map(u8::to_ascii_lowercase));
        scratch
    }

    pub fn tags(&self) -> Vec<Tag> {
        let mut json = serde_json::Deserializer::from_slice(&self.json[self.tags_start.into()..]);
        Vec::deserialize(&mut json).unwrap_or_default()
    }

    pub fn body(&self) -> String {
        let quoted = &self.json[BODY_START - 1..=BODY_START + usize::from(self.body_length)];
        serde_json::from_slice(quoted).unwrap_or_default()
    }

    pub fn reply_to_id(&self) -> Option<u64> {
        const FIELD: &[u8] = br#""reply_to_id":"#;

        let after_body = &self.json[self.tags_start.into()..];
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
        self.post.json.len() + 256
    }

    pub fn write_json(&self, json: &mut Vec<u8>) {
        let Self { id, post, author, links } = self;
        write_id(json, *id);
        json.extend_from_slice(&author.author_json);
        json.extend_from_slice(&post.json[1..post.json.len() - 1]);
        let linked = (post.project_ids(), post.artifact_ids(), post.task_id());
        write_changing_fields(json, post.reply_count, linked, |kind, id| links.get(kind, id));
    }

    pub fn to_message(&self) -> Message {
        /// The fields that a post keeps only in its JSON.
        #[derive(Default, Deserialize)]
        struct Encoded {
            body: String,
            reply_to_id: Option<Id>,
        }

        let Self { id, post, author, links } = self;
        let Encoded { body, reply_to_id } = serde_json::from_slice(&post.json).unwrap_or_default();
        let find = |kind, id| links.get(kind, id);
        Message {
            id: Integer(*id),
            agent_id: author.row.agent_id.clone(),
            agent_name: author.row.name.to_string(),
            body,
            kind: post.kind,
            tags: post.tags(),
            reply_to_id,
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
