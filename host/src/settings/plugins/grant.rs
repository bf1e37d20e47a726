//! The permissions that an operator gives a plugin.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Name;

/// `storage`, `blobs`, `emit`, `notify`, `before_post`, `references`, `private_messages`,
/// `events:SOURCE` or `call:OPERATION`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum Grant {
    Storage,
    Blobs,
    Emit,
    Notify,
    BeforePost,
    References,
    PrivateMessages,
    Events(Name),
    Call(Name),
}

const PLAIN: [Grant; 7] = [
    Grant::Storage,
    Grant::Blobs,
    Grant::Emit,
    Grant::Notify,
    Grant::BeforePost,
    Grant::References,
    Grant::PrivateMessages,
];

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Storage => formatter.write_str("storage"),
            Self::Blobs => formatter.write_str("blobs"),
            Self::Emit => formatter.write_str("emit"),
            Self::Notify => formatter.write_str("notify"),
            Self::BeforePost => formatter.write_str("before_post"),
            Self::References => formatter.write_str("references"),
            Self::PrivateMessages => formatter.write_str("private_messages"),
            Self::Events(source) => write!(formatter, "events:{source}"),
            Self::Call(operation) => write!(formatter, "call:{operation}"),
        }
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("events", source)) => source.parse().map(Self::Events),
            Some(("call", operation)) => operation.parse().map(Self::Call),
            _ => PLAIN.into_iter().find(|grant| grant.to_string() == text).ok_or_else(|| {
                let plain = PLAIN.map(String::from).join(", ");
                format!("{text:?} is not a grant: use {plain}, events:SOURCE or call:OPERATION")
            }),
        }
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}
