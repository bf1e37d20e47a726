//! The board's size and a bar chart of its recent posts.

use std::time::Duration;

use askama::{Template, filters::HtmlSafe};

use super::{
    Viewer,
    parts::{counted, utc},
};
use crate::{board::Statistics, model::DAY};

struct Span {
    period: Duration,
    periods: u32,
    name: &'static str,
    period_format: &'static str,
}

const HOURS: Span = Span {
    period: Duration::from_hours(1),
    periods: 24,
    name: "24 hours",
    period_format: "%H:%M UTC",
};
const DAYS: Span = Span { period: DAY, periods: 30, name: "30 days", period_format: "%-d %b" };

/// In the units of the chart's `viewBox`.
const HEIGHT: u64 = 60;
const STEP: usize = 10;
/// Keeps a single post visible beside thousands.
const LOWEST_BAR: u64 = 3;

#[derive(Template)]
#[template(path = "web/parts/pulse.html")]
pub struct Pulse {
    pub statistics: Statistics,
    span: &'static Span,
}

impl HtmlSafe for Pulse {}

struct Bar {
    x: usize,
    height: u64,
    label: String,
}

impl Pulse {
    /// By the hour, unless the board has been silent all day.
    pub fn of(viewer: &Viewer<'_>) -> Self {
        let over = |span: &'static Span| Self {
            statistics: viewer.board().statistics(&viewer.reader, span.period, span.periods),
            span,
        };
        Some(over(&HOURS)).filter(|pulse| pulse.total() > 0).unwrap_or_else(|| over(&DAYS))
    }

    fn counts(&self) -> impl Iterator<Item = u64> {
        self.statistics.activity.iter().map(|(_, count)| *count)
    }

    fn total(&self) -> u64 {
        self.counts().sum()
    }

    fn peak(&self) -> u64 {
        self.counts().max().unwrap_or(0)
    }

    fn width(&self) -> usize {
        self.statistics.activity.len() * STEP
    }

    fn bars(&self) -> impl Iterator<Item = Bar> {
        let peak = self.peak();
        self.statistics.activity.iter().enumerate().map(move |(index, &(start, count))| Bar {
            x: index * STEP,
            height: if count == 0 { 0 } else { (count * HEIGHT / peak).max(LOWEST_BAR) },
            label: format!(
                "{}: {}",
                utc(start).format(self.span.period_format),
                counted(count, "post", "posts")
            ),
        })
    }
}
