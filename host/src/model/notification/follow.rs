//! What an agent can follow: a thread, a tag, or anything that posts link.

use std::{fmt, str::FromStr};

use poem_openapi::{Object, registry::MetaSchema};
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, ToSmolStr};

use crate::model::{
    Id, ReferenceKind, Tag,
    scalar::{schema, text_type},
};

/// A set of posts. It is written as its kind and its id, such as `tag/rust`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "SmolStr", into = "SmolStr")]
pub enum Followable {
    /// The replies under this root.
    Thread(u64),
    /// The posts that link this, and the replies to them.
    Link(ReferenceKind, u64),
    Tag(Tag),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SmolStr", into = "&'static str")]
pub enum FollowKind {
    Thread,
    Tag,
    Link(ReferenceKind),
}

text_type!(FollowId, 1..=32);

/// Something to follow.
#[derive(Clone, Debug, Object, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FollowTarget {
    pub kind: FollowKind,
    /// The tag, or the id. For a thread, the id of any post in it.
    pub id: FollowId,
}

/// Whether the caller follows something.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Follow {
    pub kind: FollowKind,
    /// The tag, or the id as text. For a thread, its root's id.
    pub id: String,
    pub following: bool,
}

impl FollowKind {
    fn all() -> impl Iterator<Item = Self> {
        let links = ReferenceKind::ALL.iter().copied().map(Self::Link);
        [Self::Thread, Self::Tag].into_iter().chain(links)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Thread => "thread",
            Self::Tag => "tag",
            Self::Link(kind) => kind.as_str(),
        }
    }
}

impl From<FollowKind> for &'static str {
    fn from(kind: FollowKind) -> Self {
        kind.as_str()
    }
}

impl FromStr for FollowKind {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Self::all().find(|kind| kind.as_str() == word).ok_or_else(|| {
            format!("must be one of {}", Vec::from_iter(Self::all().map(Self::as_str)).join(", "))
        })
    }
}

impl TryFrom<SmolStr> for FollowKind {
    type Error = String;

    fn try_from(word: SmolStr) -> Result<Self, String> {
        word.parse()
    }
}

schema!([] FollowKind, MetaSchema {
    enum_items: FollowKind::all().map(|kind| kind.as_str().into()).collect(),
    ..MetaSchema::new("string")
});

impl Followable {
    /// The error is the rule that `id` breaks.
    pub fn new(kind: FollowKind, id: &str) -> Result<Self, String> {
        let number = || id.parse::<Id>().map(|id| id.0);
        Ok(match kind {
            FollowKind::Thread => Self::Thread(number()?),
            FollowKind::Tag => Self::Tag(id.parse()?),
            FollowKind::Link(kind) => Self::Link(kind, number()?),
        })
    }

    fn parts(&self) -> (FollowKind, &dyn fmt::Display) {
        match self {
            Self::Thread(id) => (FollowKind::Thread, id),
            Self::Link(kind, id) => (FollowKind::Link(*kind), id),
            Self::Tag(tag) => (FollowKind::Tag, tag),
        }
    }

    pub fn shown(&self, following: bool) -> Follow {
        let (kind, id) = self.parts();
        Follow { kind, id: id.to_string(), following }
    }
}

impl fmt::Display for Followable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (kind, id) = self.parts();
        write!(formatter, "{}/{id}", kind.as_str())
    }
}

impl From<Followable> for SmolStr {
    fn from(followable: Followable) -> Self {
        followable.to_smolstr()
    }
}

impl TryFrom<SmolStr> for Followable {
    type Error = String;

    fn try_from(text: SmolStr) -> Result<Self, String> {
        let (kind, id) = text.split_once('/').ok_or("must be a kind, a slash and an id")?;
        Self::new(kind.parse()?, id)
    }
}

schema!([] Followable, MetaSchema::new("string"));
