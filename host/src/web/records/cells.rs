//! One field of a record, as its declared kind is shown.

use askama::{Template, filters::HtmlSafe};
use serde_json::Value;

use super::{
    loader::Loader,
    values::{at, each, text_of, words},
};
use crate::{
    plugin::manifest::pages::{Field, Kind, Tone},
    web::{
        markdown::{Markdown, Verbatim},
        parts::Moment,
        raw,
    },
};

/// Of an array. The record's JSON has the rest.
const MAX_VALUES: usize = 100;

/// A field's label and values.
#[derive(Template)]
#[template(path = "web/records/values.html")]
pub struct Shown {
    pub title: String,
    pub cells: Vec<Cell>,
    /// Whether it needs a column's whole width.
    pub is_block: bool,
}

pub enum Cell {
    Text {
        text: String,
    },
    Markdown {
        markdown: Markdown,
    },
    Code {
        text: String,
    },
    Time {
        moment: Moment,
    },
    Badge {
        text: String,
        color: &'static str,
    },
    Progress {
        part: f64,
        whole: f64,
    },
    Link {
        href: String,
        text: String,
    },
    /// What an id named is no longer there.
    Gone {
        text: String,
    },
    Preview {
        href: String,
        text: String,
        body: Shown,
    },
}

impl HtmlSafe for Shown {}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn preview(href: String, text: String, cells: Vec<Self>) -> Self {
        Self::Preview { href, text, body: Shown { title: String::new(), cells, is_block: true } }
    }
}

/// The stylesheet's name for a tone.
pub fn color(tone: Option<Tone>) -> &'static str {
    match tone {
        Some(Tone::Good) => "green",
        Some(Tone::Active) => "blue",
        Some(Tone::Waiting) => "plum",
        Some(Tone::Warning) => "amber",
        Some(Tone::Bad) => "rust",
        None => "",
    }
}

impl Loader<'_> {
    /// In a list, long texts are folded.
    pub async fn show(&mut self, field: &Field, record: &Value, is_in_list: bool) -> Shown {
        let mut cells = Vec::new();
        match &field.link {
            None => cells = self.plain_cells(field, record, is_in_list),
            Some(kind) => {
                for id in each(at(record, &field.field)).iter().take(MAX_VALUES) {
                    cells.push(self.link(kind, id, field.kind == Some(Kind::Preview)).await);
                }
            }
        }
        let is_block = field.kind == Some(Kind::Preview)
            || cells.iter().any(|cell| matches!(cell, Cell::Markdown { .. } | Cell::Code { .. }));
        Shown { title: field.title.clone(), cells, is_block }
    }

    /// For a field that needs no call.
    pub fn plain_cells(&self, field: &Field, record: &Value, is_in_list: bool) -> Vec<Cell> {
        let value = at(record, &field.field);
        let values = each(value);
        if values.iter().any(|value| value.is_object() || value.is_array()) {
            return vec![Cell::Code { text: format!("{value:#}") }];
        }
        let shown = values.iter().filter(|value| *value != "").take(MAX_VALUES);
        let mut cells: Vec<_> =
            shown.filter_map(|value| self.cell(field, value, record, is_in_list)).collect();
        if let Some(more @ 1..) = values.len().checked_sub(MAX_VALUES) {
            cells.push(Cell::text(format!("and {more} more")));
        }
        cells
    }

    /// A value that does not fit its kind is shown as text.
    fn cell(&self, field: &Field, value: &Value, record: &Value, is_in_list: bool) -> Option<Cell> {
        if let Some(label) = field.labels.iter().find(|label| label.value == *value) {
            let badge = Cell::Badge { text: label.title.clone(), color: color(label.tone) };
            return (!label.title.is_empty()).then_some(badge);
        }
        let text = match value {
            Value::Bool(is_so) => if *is_so { "yes" } else { "no" }.into(),
            other => text_of(other),
        };
        let cell = match field.kind {
            None if field.labels.is_empty() => self.by_name(&field.field, &text),
            None | Some(Kind::Badge) => Some(Cell::Badge { text: words(&text), color: "" }),
            Some(Kind::Markdown) => {
                let markdown = self.viewer.markdown(&text);
                Some(Cell::Markdown {
                    markdown: if is_in_list { markdown.folded() } else { markdown },
                })
            }
            Some(Kind::Code) => Some(Cell::Code { text: text.clone() }),
            Some(Kind::Time) => self.time(&text),
            Some(Kind::Bytes) => {
                value.as_u64().map(|size| Cell::text(indicatif::HumanBytes(size).to_string()))
            }
            Some(Kind::Progress) => {
                let whole = field.of.as_ref().and_then(|whole| at(record, whole).as_f64());
                value.as_f64().zip(whole).map(|(part, whole)| Cell::Progress { part, whole })
            }
            Some(Kind::Download) => self.route(&text, "Download"),
            Some(Kind::Text | Kind::Preview) => None,
        };
        Some(cell.unwrap_or(Cell::Text { text }))
    }

    /// What the end of an undeclared field's name suggests.
    fn by_name(&self, field: &str, text: &str) -> Option<Cell> {
        match field.rsplit(['_', '.']).next()? {
            "at" => self.time(text),
            "id" | "agent" if field != "id" => self.agent(text),
            "url" => self.route(text, text),
            _ => None,
        }
    }

    fn time(&self, text: &str) -> Option<Cell> {
        let moment = Moment { at: text.parse().ok()?, now: self.viewer.board().now() };
        Some(Cell::Time { moment })
    }

    fn route(&self, path: &str, text: &str) -> Option<Cell> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte);
        (path.bytes().all(is_plain) && !path.contains("//") && self.set.route(path).is_some())
            .then(|| Cell::Link { href: [raw::PREFIX, path].concat(), text: text.into() })
    }
}
