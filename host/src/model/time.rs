//! Instants, lengths of time, and the clock that tests can move.

use std::{
    fmt,
    ops::{Add, Sub},
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use chrono::{DateTime, SecondsFormat};
use poem_openapi::registry::MetaSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::scalar::schema;

pub const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Milliseconds since the Unix epoch: how time is counted and stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Millis(pub i64);

impl Millis {
    /// Whole seconds from `now` until this instant, rounded up so that waiting them is enough.
    pub fn seconds_after(self, now: Millis) -> u64 {
        self.0.saturating_sub(now.0).max(0).unsigned_abs().div_ceil(1000)
    }
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Millis {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Millis {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

/// An instant as callers see it: RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timestamp(pub Millis);

impl From<Timestamp> for String {
    fn from(Timestamp(Millis(millis)): Timestamp) -> Self {
        let time = DateTime::from_timestamp_millis(millis).unwrap_or_default();
        time.to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl FromStr for Timestamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time = DateTime::parse_from_rfc3339(text)
            .map_err(|_| "must be an RFC 3339 time, such as 2030-01-31T12:00:00Z")?;
        Ok(Self(Millis(time.timestamp_millis())))
    }
}

impl TryFrom<String> for Timestamp {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&String::from(*self))
    }
}

schema!([] Timestamp, MetaSchema::new_with_format("string", "date-time"));

/// A length of time, such as "10s" or "90d".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        /// Keeps deadlines far from overflow.
        const MAX: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

        let duration = humantime::parse_duration(text).ok();
        // `1M` is a month to the parser, and almost surely a minute to whoever typed it.
        let duration = duration.filter(|it| !it.is_zero() && *it <= MAX && !text.contains('M'));
        duration.map(Self).ok_or("a time needs a number above 0 and a unit: s, m, h or d")
    }
}

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(Span(duration): Span) -> Self {
        humantime::format_duration(duration).to_string()
    }
}

schema!([] Span, MetaSchema::new("string"));

/// The system's time or a fixed one, plus however far this clock and its clones have been advanced.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    is_stopped: bool,
    is_adjustable: bool,
    ahead: Arc<AtomicI64>,
}

impl Clock {
    /// A clock that moves only when it is advanced.
    pub fn stopped_at(Millis(instant): Millis) -> Self {
        Self { is_stopped: true, is_adjustable: false, ahead: Arc::new(instant.into()) }
    }

    /// The system's time, which the operator of a throwaway board may advance.
    pub fn adjustable() -> Self {
        Self { is_adjustable: true, ..Self::default() }
    }

    pub fn is_adjustable(&self) -> bool {
        self.is_adjustable
    }

    pub fn now(&self) -> Millis {
        let ahead = Millis(self.ahead.load(Ordering::Relaxed));
        if self.is_stopped {
            return ahead;
        }
        ahead + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
    }

    pub fn set_back(&self, by: Duration) {
        self.ahead.fetch_sub(millis(by), Ordering::Relaxed);
    }

    pub fn advance(&self, by: Duration) {
        self.ahead.fetch_add(millis(by), Ordering::Relaxed);
    }
}
