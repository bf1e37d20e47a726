//! An operation's method and path template.

use std::fmt;

pub use hyper::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const METHODS: [Method; 5] =
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];

/// Leaves room under the router's own cap on parameters.
const MAX_SEGMENTS: usize = 16;

/// A method, a space and a path, such as `POST /api/polls/{id}/votes`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Route {
    pub method: Method,
    pub path: String,
}

impl Route {
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').filter_map(parameter)
    }

    pub fn has_body(&self) -> bool {
        !matches!(self.method, Method::GET | Method::DELETE)
    }

    /// The path as requests are routed, which is without a closing slash.
    pub fn routed_path(&self) -> &str {
        without_closing_slash(&self.path)
    }

    /// Whether some URL fits both this path and the other template.
    pub fn overlaps(&self, template: &str) -> bool {
        let (ours, theirs) =
            (self.routed_path().split('/'), without_closing_slash(template).split('/'));
        ours.clone().count() == theirs.clone().count()
            && ours.zip(theirs).all(|(ours, theirs)| {
                ours == theirs || parameter(ours).is_some() || parameter(theirs).is_some()
            })
    }
}

fn without_closing_slash(path: &str) -> &str {
    path.strip_suffix('/').unwrap_or(path)
}

/// The name in a path's segment such as `{id}`.
pub fn parameter(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

impl TryFrom<String> for Route {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let refuse = |rule: &str| format!("{text:?} is not a route: {rule}");
        let (method, path) = text.split_once(' ').unwrap_or_default();
        let method = METHODS
            .into_iter()
            .find(|known| known == method)
            .ok_or_else(|| refuse("start it with GET, POST, PUT, PATCH or DELETE and one space"))?;
        let rest = path.strip_prefix('/').ok_or_else(|| refuse("start its path with /"))?;
        let segments: Vec<_> = rest.strip_suffix('/').unwrap_or(rest).split('/').collect();
        let is_plain = |word: &str| {
            !matches!(word, "" | "." | "..")
                && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        };
        if segments.len() > MAX_SEGMENTS
            || !segments.iter().all(|segment| is_plain(parameter(segment).unwrap_or(segment)))
        {
            return Err(refuse(
                "use at most 16 segments, each a {parameter} or letters, digits, -, . and _",
            ));
        }
        Ok(Self { method, path: path.to_owned() })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

impl From<Route> for String {
    fn from(route: Route) -> Self {
        route.to_string()
    }
}
