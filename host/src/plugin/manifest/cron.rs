//! When a schedule's occurrences are.

use chrono::{DateTime, Utc};
use croner::parser::{CronParser, Seconds, Year};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::Millis;

/// A cron expression of five fields, in UTC, such as `0 9 * * *`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Cron {
    text: String,
    parsed: croner::Cron,
}

impl Cron {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn first_after(&self, time: Millis) -> Option<Millis> {
        let found = self.parsed.find_next_occurrence(&whole_second(time)?, false).ok()?;
        Some(Millis(found.timestamp_millis()))
    }

    /// The latest occurrence that is not after this time.
    pub fn last_by(&self, time: Millis) -> Option<Millis> {
        let found = self.parsed.find_previous_occurrence(&whole_second(time)?, true).ok()?;
        Some(Millis(found.timestamp_millis()))
    }
}

fn whole_second(Millis(millis): Millis) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp(millis.div_euclid(1000), 0)
}

impl TryFrom<String> for Cron {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        let parsed = parser.build().parse(&text).map_err(|error| {
            format!(
                "{text:?} is not a cron expression such as \"0 9 * * *\", which gives the minute, \
                 hour, day, month and weekday ({error})"
            )
        })?;
        let cron = Self { text, parsed };
        match cron.first_after(Millis(0)) {
            Some(_) => Ok(cron),
            None => Err(format!("{:?} names a date that never comes", cron.text)),
        }
    }
}

impl From<Cron> for String {
    fn from(cron: Cron) -> Self {
        cron.text
    }
}
