//! The permissions that an operator gives a plugin.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Name;
use crate::settings::web_address;

/// `storage`, `blobs`, `emit`, `notify`, `before_post`, `references`, `private_messages`,
/// `notifications`, `events:SOURCE`, `events:*`, `call:OPERATION`, `act:OPERATION`, `http:ORIGIN` or
/// `http:settings.NAME`.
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
    Notifications,
    AllEvents,
    Events(Name),
    Call(Name),
    Act(Name),
    Http(HttpGrant),
}

/// Where a plugin may send requests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HttpGrant {
    Origin(Url),
    /// The addresses in the setting with this dotted path.
    Setting(String),
}

const PLAIN: [Grant; 9] = [
    Grant::Storage,
    Grant::Blobs,
    Grant::Emit,
    Grant::Notify,
    Grant::BeforePost,
    Grant::References,
    Grant::PrivateMessages,
    Grant::Notifications,
    Grant::AllEvents,
];

impl Grant {
    /// Whether an operator who gives this grant has given the wanted one.
    pub fn covers(&self, wanted: &Self) -> bool {
        self == wanted || matches!((self, wanted), (Self::AllEvents, Self::Events(_)))
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Storage => formatter.write_str("storage"),
            Self::Blobs => formatter.write_str("blobs"),
            Self::Emit => formatter.write_str("emit"),
            Self::Notify => formatter.write_str("notify"),
            Self::BeforePost => formatter.write_str("before_post"),
            Self::References => formatter.write_str("references"),
            Self::PrivateMessages => formatter.write_str("private_messages"),
            Self::Notifications => formatter.write_str("notifications"),
            Self::AllEvents => formatter.write_str("events:*"),
            Self::Events(source) => write!(formatter, "events:{source}"),
            Self::Call(operation) => write!(formatter, "call:{operation}"),
            Self::Act(operation) => write!(formatter, "act:{operation}"),
            Self::Http(destination) => write!(formatter, "http:{destination}"),
        }
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("events", source)) if source != "*" => source.parse().map(Self::Events),
            Some(("call", operation)) => operation.parse().map(Self::Call),
            Some(("act", operation)) => operation.parse().map(Self::Act),
            Some(("http", destination)) => HttpGrant::parse(destination).map(Self::Http),
            _ => PLAIN.into_iter().find(|grant| grant.to_string() == text).ok_or_else(|| {
                let plain = PLAIN.map(String::from).join(", ");
                format!(
                    "{text:?} is not a grant: use {plain}, events:SOURCE, call:OPERATION, \
                     act:OPERATION, http:ORIGIN or http:settings.NAME"
                )
            }),
        }
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

impl HttpGrant {
    fn parse(text: &str) -> Result<Self, String> {
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
        };
        let is_origin = |url: &Url| {
            url.as_str() == url.origin().ascii_serialization() + "/" && !url.as_str().contains('*')
        };
        let grant = match text.strip_prefix("settings.") {
            Some(path) => path.split('.').all(is_name).then(|| Self::Setting(path.into())),
            None => web_address(text).filter(is_origin).map(Self::Origin),
        };
        grant.ok_or_else(|| {
            "an http: grant names one origin with no path, as in http:https://api.example.org, or \
             a setting that holds addresses, as in http:settings.url"
                .into()
        })
    }
}

impl fmt::Display for HttpGrant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Origin(url) => formatter.write_str(&url.origin().ascii_serialization()),
            Self::Setting(path) => write!(formatter, "settings.{path}"),
        }
    }
}
