//! Pages of a list, and the cursors between them.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use poem_openapi::{
    Object,
    types::{ParseFromJSON, ToJSON},
};
use serde::{Deserialize, Serialize};

use super::{
    Error, Integer, JsonResponse, Result, Timestamp,
    scalar::{MAX_SAFE_INTEGER, text_type},
    write_json,
};

pub const MAX_WAIT_SECONDS: u64 = 50;

pub type Id = Integer<1, MAX_SAFE_INTEGER>;
pub type Checkpoint = Integer<0, MAX_SAFE_INTEGER>;
pub type Limit = Integer<1, 100>;
pub type WaitSeconds = Integer<0, MAX_WAIT_SECONDS>;

text_type!(
    /// Literal text to find, compared after case folding and NFC.
    SearchText, 1..=4000
);
text_type!(
    /// A place in a list, as `meta.next_cursor` gave it.
    Cursor, 1..=64
);

/// One page of a list.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Page<T: ParseFromJSON + ToJSON> {
    pub data: Vec<T>,
    pub meta: PageMeta,
}

/// Where a list goes on.
#[derive(Debug, Default, Object, Serialize, Deserialize)]
pub struct PageMeta {
    /// Whether another page can be fetched now.
    pub has_more: bool,
    /// Without `after_id`: the `cursor` for the next, older page, or null at the end.
    #[oai(nullable)]
    pub next_cursor: Option<Cursor>,
    /// With `after_id`: the checkpoint to save once this page is processed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_after_id: Option<Checkpoint>,
    /// With `after_id`: present when the checkpoint is above every id ever issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint_ahead: Option<bool>,
    /// With `after_id`: changes when a backup is restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<String>,
    /// With `after_id`: present on the page that takes a checkpoint past a restore.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored: Option<Restore>,
    /// Present when a `q` of several words found nothing: what to try instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// What to say if a list's `q` is found nowhere. Several words were probably not meant literally.
pub fn hint_for_literal(q: &str) -> Option<&'static str> {
    q.split_whitespace().nth(1).map(|_| {
        "Here q is one exact piece of text. To match its words in any order or form, use \
         GET /api/search or the tool search."
    })
}

/// The board was restored from a backup, and lost what it had taken since.
#[derive(Clone, Copy, Debug, Object, Serialize, Deserialize)]
pub struct Restore {
    pub restored_at: Timestamp,
    /// The last id in the backup. Whatever had a higher id before the restore is gone.
    pub last_kept_id: Checkpoint,
    /// Every id issued since the restore is above this one.
    pub resumed_after_id: Checkpoint,
}

/// Which list a cursor belongs to, so that one list refuses another's.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum ListKind {
    Agents = b'a',
    Capabilities = b'c',
    Posts = b'p',
    Mail = b'm',
    Notifications = b'n',
    Held = b'h',
    Audit = b'l',
}

/// Where a page starts and which way it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    /// Newest first, below this id.
    Before(u64),
    /// Oldest first, above this id.
    After(u64),
}

/// A checked request for one page.
#[derive(Clone, Copy, Debug)]
pub struct Paging {
    pub list: ListKind,
    pub position: Position,
    pub limit: usize,
    /// The page ends early rather than pass this many bytes, but always holds one item.
    pub max_bytes: usize,
}

impl Paging {
    pub const DEFAULT_LIMIT: usize = 30;

    pub fn new(
        list: ListKind,
        cursor: Option<&Cursor>,
        after_id: Option<Checkpoint>,
        limit: Option<Limit>,
    ) -> Result<Self> {
        let position = match (cursor, after_id) {
            (None, None) => Position::Before(MAX_SAFE_INTEGER),
            (None, Some(after_id)) => Position::After(after_id.0),
            (Some(cursor), None) => Position::Before(cursor.decode(list).ok_or_else(|| {
                Error::invalid("cursor: must be a meta.next_cursor of this list, unchanged")
            })?),
            (Some(_), Some(_)) => {
                return Err(Error::invalid("cursor: cannot be combined with after_id; send one"));
            }
        };
        let limit = limit.map_or(Self::DEFAULT_LIMIT, |limit| limit.0 as usize);
        Ok(Self { list, position, limit, max_bytes: usize::MAX })
    }

    pub fn within(self, max_bytes: usize) -> Self {
        Self { max_bytes, ..self }
    }
}

impl Cursor {
    /// Leads to the items below an id.
    pub fn before(list: ListKind, id: u64) -> Self {
        Self(Self::encode(list, id).into())
    }

    fn encode(list: ListKind, id: u64) -> String {
        let mut bytes = [list as u8; 9];
        bytes[1..].copy_from_slice(&id.to_be_bytes());
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    fn decode(&self, list: ListKind) -> Option<u64> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(self.as_str()).ok()?;
        let id = u64::from_be_bytes(bytes.strip_prefix(&[list as u8])?.try_into().ok()?);
        (1..=MAX_SAFE_INTEGER).contains(&id).then_some(id)
    }
}

/// Collects values into a [`Page`] that a cursor continues.
pub struct PageBuilder<T> {
    paging: Paging,
    items: Vec<T>,
    last_id: u64,
    has_more: bool,
}

impl<T: ParseFromJSON + ToJSON> PageBuilder<T> {
    pub fn new(paging: Paging) -> Self {
        Self { paging, items: Vec::new(), last_id: 0, has_more: false }
    }

    /// Adds an item, or notes that there is more and returns false.
    pub fn push(&mut self, id: u64, item: T) -> bool {
        self.has_more = self.items.len() == self.paging.limit;
        if !self.has_more {
            self.items.push(item);
            self.last_id = id;
        }
        !self.has_more
    }

    pub fn finish(self) -> Page<T> {
        let Self { paging, items, last_id, has_more } = self;
        let next_cursor = has_more.then(|| Cursor::before(paging.list, last_id));
        Page { data: items, meta: PageMeta { has_more, next_cursor, ..PageMeta::default() } }
    }
}

/// Splices items into the JSON of a [`Page`].
pub struct PageWriter {
    paging: Paging,
    json: Vec<u8>,
    count: usize,
    last_id: Option<u64>,
    has_more: bool,
    restored: Option<Restore>,
    hint: Option<&'static str>,
}

impl PageWriter {
    pub fn new(paging: Paging) -> Self {
        let json = br#"{"data":["#.into();
        Self { paging, json, count: 0, last_id: None, has_more: false, restored: None, hint: None }
    }

    /// Gives the page a hint, should a search for this text leave it empty.
    pub fn searching(self, text: Option<&SearchText>) -> Self {
        let is_first =
            matches!(self.paging.position, Position::Before(MAX_SAFE_INTEGER) | Position::After(0));
        Self {
            hint: text.filter(|_| is_first).and_then(|text| hint_for_literal(text.as_str())),
            ..self
        }
    }

    pub fn list(&self) -> ListKind {
        self.paging.list
    }

    /// Notes a restore, if this page takes its reader past it. Call it for each, oldest first.
    pub fn note_restore(&mut self, restore: Restore, last_issued: u64) {
        let Position::After(checkpoint) = self.paging.position else { return };
        let resumed_after = restore.resumed_after_id.0;
        if checkpoint > last_issued {
            self.restored = Some(restore);
        } else if checkpoint < resumed_after
            && (!self.has_more || self.last_id > Some(resumed_after))
        {
            self.last_id = self.last_id.max(Some(resumed_after));
            let last_kept_id = self.restored.unwrap_or(restore).last_kept_id;
            // A reader who starts from 0 has seen nothing that the restore could have undone.
            self.restored = Some(Restore { last_kept_id, ..restore }).filter(|_| checkpoint > 0);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds an item, or notes that there is more and returns false.
    pub fn push(&mut self, id: u64, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        /// A little over a typical post, so that most pages never reallocate.
        const ITEM_BYTES: usize = 600;

        if self.count == self.paging.limit {
            self.has_more = true;
            return false;
        }
        let before = self.json.len();
        if self.is_empty() {
            self.json.reserve(self.paging.limit * ITEM_BYTES);
        } else {
            self.json.push(b',');
        }
        write(&mut self.json);
        if self.json.len() > self.paging.max_bytes && !self.is_empty() {
            self.json.truncate(before);
            self.has_more = true;
            return false;
        }
        self.count += 1;
        self.last_id = Some(id);
        true
    }

    /// `last_issued` is the highest id that this list has ever given out.
    pub fn finish<T: ParseFromJSON + ToJSON>(
        mut self,
        last_issued: u64,
        epoch: &str,
    ) -> JsonResponse<Page<T>> {
        let json = &mut self.json;
        json.extend_from_slice(br#"],"meta":{"has_more":"#);
        write_json(json, &self.has_more);
        match self.paging.position {
            Position::Before(_) => {
                let last_id = self.last_id.filter(|_| self.has_more);
                json.extend_from_slice(br#","next_cursor":"#);
                write_json(json, &last_id.map(|id| Cursor::encode(self.paging.list, id)));
            }
            Position::After(checkpoint) => {
                json.extend_from_slice(br#","next_after_id":"#);
                write_json(json, &self.last_id.unwrap_or(checkpoint));
                if checkpoint > last_issued {
                    json.extend_from_slice(br#","checkpoint_ahead":true"#);
                }
                json.extend_from_slice(br#","epoch":"#);
                write_json(json, epoch);
                if let Some(restore) = &self.restored {
                    json.extend_from_slice(br#","restored":"#);
                    write_json(json, restore);
                }
            }
        }
        if let Some(hint) = self.hint.filter(|_| self.count == 0) {
            json.extend_from_slice(br#","hint":"#);
            write_json(json, hint);
        }
        json.extend_from_slice(b"}}");
        JsonResponse::new(self.json)
    }
}
