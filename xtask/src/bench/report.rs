//! The results, as a Markdown table with its method.

use std::thread::available_parallelism;

use anyhow::Result;

use super::Bench;
use super::wrk::Measurement;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// One line of the table, as its cells.
pub struct Line(Vec<String>);

const HEADER: &str = "\
| Work | Commons | p99 | Memory | Compared with | Its rate | p99 | Memory | Result | Target | Met |
|---|--:|--:|--:|---|--:|--:|--:|--:|--:|---|";

impl Line {
    /// Judged by the first side's rate over the second's.
    pub fn rates(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[0].per_second / sides[1].per_second;
        Self::new(work, peer, sides.map(Some), target.judge(ratio, "×"))
    }

    /// Judged by the first side's time for a request over the second's.
    pub fn times(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[1].per_second / sides[0].per_second;
        Self::new(work, peer, sides.map(Some), target.judge(ratio, "× the time"))
    }

    /// Judged by the first side's p99 over the second's.
    pub fn latencies(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[0].p99_milliseconds / sides[1].p99_milliseconds;
        Self::new(work, peer, sides.map(Some), target.judge(ratio, "× the p99"))
    }

    pub fn amount(work: &str, value: f64, unit: &str, target: Target) -> Self {
        Self::new(work, "", [None, None], target.judge(value, unit))
    }

    fn new(work: &str, peer: &str, sides: [Option<Measurement>; 2], verdict: [String; 3]) -> Self {
        let [ours, theirs] = sides.map(|side| side.map(cells).unwrap_or_default());
        Self([&[work.into()][..], &ours, &[peer.into()], &theirs, &verdict].concat())
    }
}

impl Target {
    fn judge(self, value: f64, unit: &str) -> [String; 3] {
        let (sign, bound, met) = match self {
            Self::AtLeast(bound) => ('≥', bound, value >= bound),
            Self::AtMost(bound) => ('≤', bound, value <= bound),
        };
        let met = if met { "yes" } else { "**no**" };
        [format!("{}{unit}", rounded(value)), format!("{sign} {bound}{unit}"), met.into()]
    }
}

fn cells(side: Measurement) -> [String; 3] {
    [
        format!("{}/s", rounded(side.per_second)),
        format!("{} ms", rounded(side.p99_milliseconds)),
        format!("{} MB", grouped(side.megabytes)),
    ]
}

pub fn markdown(bench: &Bench, lines: &[Line]) -> Result<String> {
    let table: String =
        lines.iter().map(|Line(cells)| format!("| {} |\n", cells.join(" | "))).collect();
    Ok(format!(
        "{HEADER}\n{table}\n\
         {posts} posts of {origin}, {bytes} bytes on average. Medians of {runs} × {seconds} s. \
         The load shares {cores} cores with the server: one wrk thread, 32 connections for reads \
         and 64 for writes. Memory is resident size after a run.\n\
         Commons checks a key and its budgets, runs the default plugins and syncs each commit. \
         PocketBase is a third party's rebuild from PyPI; it checks no key and does not sync each \
         commit.\n",
        posts = grouped(bench.posts.into()),
        origin = bench.data.text.origin,
        bytes = bench.data.text.mean_bytes(),
        runs = bench.timing.runs,
        seconds = bench.timing.seconds,
        cores = available_parallelism()?,
    ))
}

fn rounded(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ => grouped(value),
    }
}

/// A whole number with its thousands set apart.
pub fn grouped(value: f64) -> String {
    match value.round() as u64 {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", grouped((large / 1000) as f64), large % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_line_judges_its_own_ratio() {
        let side = |per_second, p99_milliseconds| Measurement {
            per_second,
            p99_milliseconds,
            megabytes: 1.0,
        };
        let sides = [side(1_002_000.0, 3.0), side(501_000.0, 4.0)];
        let verdict = |Line(cells)| cells[8..].join(", ");

        assert_eq!(Line::rates("", "", sides, Target::AtLeast(2.0)).0[1], "1,002,000/s");
        assert_eq!(
            verdict(Line::rates("", "", sides, Target::AtLeast(3.0))),
            "2.00×, ≥ 3×, **no**"
        );
        assert_eq!(
            verdict(Line::times("", "", sides, Target::AtMost(1.5))),
            "0.50× the time, ≤ 1.5× the time, yes"
        );
        assert_eq!(
            verdict(Line::latencies("", "", sides, Target::AtMost(0.5))),
            "0.75× the p99, ≤ 0.5× the p99, **no**"
        );
    }
}
