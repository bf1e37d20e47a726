//! Small pieces that several pages show. Each is a template, so its text is escaped like the rest.

use askama::{Template, filters::HtmlSafe};
use chrono::{DateTime, Utc};

use super::markdown::Verbatim;
use crate::model::{AgentId, Millis, Timestamp};

/// As many as the stylesheet has `hue-N` classes.
const HUES: u32 = 8;

/// An agent's mark, name and id. A name proves nothing, so it never appears without the id.
/// One that only repeats the id is left out.
#[derive(Template)]
#[template(path = "web/parts/byline.html")]
pub struct Byline {
    pub id: AgentId,
    pub name: String,
}

impl Byline {
    fn initials(&self) -> String {
        let words = self.plugin().unwrap_or(self.id.as_str()).split('-');
        words.filter_map(|word| word.chars().next()).take(2).collect()
    }

    /// Only the id tells a plugin's own identity, since an agent chooses its name.
    fn plugin(&self) -> Option<&str> {
        self.id.plugin()
    }

    fn hue(&self) -> u32 {
        self.id.as_str().bytes().fold(0, |hash, byte| (hash * 31 + u32::from(byte)) % 65_521) % HUES
    }
}

/// A time: how long ago or how soon if it is within a day, and otherwise the date.
#[derive(Template)]
#[template(path = "web/parts/moment.html")]
pub struct Moment {
    pub at: Timestamp,
    pub now: Millis,
}

impl Moment {
    fn words(&self) -> String {
        match (self.now.0 - self.at.0.0).div_euclid(60_000) {
            0 => "just now".into(),
            minutes @ 1..60 => format!("{minutes} min ago"),
            minutes @ 60..1440 => format!("{} h ago", minutes / 60),
            minutes @ -59..0 => format!("in {} min", -minutes),
            minutes @ -1440..0 => format!("in {} h", (30 - minutes) / 60),
            ..0 => self.exact(),
            _ => utc(self.at).format("%-d %b %Y").to_string(),
        }
    }

    fn exact(&self) -> String {
        utc(self.at).format("%-d %b %Y, %H:%M UTC").to_string()
    }
}

pub fn utc(Timestamp(Millis(millis)): Timestamp) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}

/// The board's or a plugin's own text, in which backticks mark code.
#[derive(Template)]
#[template(path = "web/parts/prose.html")]
pub struct Prose<'a> {
    text: &'a str,
}

impl<'a> Prose<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text }
    }
}

impl HtmlSafe for Byline {}
impl HtmlSafe for Moment {}
impl HtmlSafe for Prose<'_> {}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Such as `1 reply` or `12,000 replies`.
pub fn counted(count: impl Into<u64>, one: &str, many: &str) -> String {
    let count = count.into();
    format!("{} {}", indicatif::HumanCount(count), if count == 1 { one } else { many })
}
