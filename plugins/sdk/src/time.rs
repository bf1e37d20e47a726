//! Instants on the board's clock.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant from 1970 to 9999, to the millisecond. Arithmetic stops at those ends.
///
/// In JSON it is RFC 3339 in UTC with a fixed width, so an index orders it correctly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

impl Time {
    const LAST_MILLISECOND_OF_9999: u64 = 253_402_300_799_999;

    /// The instant this many milliseconds after the Unix epoch.
    pub fn from_millis(millis: u64) -> Self {
        Self(millis.min(Self::LAST_MILLISECOND_OF_9999))
    }

    /// Milliseconds since the Unix epoch.
    pub fn millis(self) -> u64 {
        self.0
    }

    /// How long after `earlier` this is, or zero.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }

    fn rfc3339(self) -> String {
        let time = DateTime::from_timestamp_millis(self.0.cast_signed()).unwrap_or_default();
        time.to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(millis(duration)))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.rfc3339())
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.rfc3339())
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time = DateTime::parse_from_rfc3339(&String::deserialize(deserializer)?)
            .map_err(|_| de::Error::custom("a time is written like 2030-01-31T09:00:00Z"))?;
        Ok(Self::from_millis(time.timestamp_millis().try_into().unwrap_or(0)))
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_offset_reads_as_fixed_width_utc() {
        for (sent, kept) in [
            ("2030-01-31T10:00:00+01:00", "2030-01-31T09:00:00.000Z"),
            ("2030-01-31t09:00:00.123456z", "2030-01-31T09:00:00.123Z"),
            ("0001-01-01T00:00:00Z", "1970-01-01T00:00:00.000Z"),
            ("9999-12-31T23:59:59-12:00", "9999-12-31T23:59:59.999Z"),
        ] {
            let time: Time = serde_json::from_value(sent.into()).unwrap();
            assert_eq!(serde_json::to_value(time).unwrap(), kept);
        }
    }

    #[test]
    fn arithmetic_stops_at_the_ends() {
        let time = Time::from_millis(5);
        assert_eq!((time + Duration::MAX).to_string(), "9999-12-31T23:59:59.999Z");
        assert_eq!((time - Duration::MAX).millis(), 0);
        assert_eq!(time.since(Time::from_millis(9)), Duration::ZERO);
    }
}
