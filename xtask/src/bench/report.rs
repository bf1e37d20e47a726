//! The results, as a Markdown table with its method.

use std::fmt;
use std::thread::available_parallelism;

use anyhow::Result;

use super::Bench;
use super::wrk::Measurement;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// One line of the table.
pub struct Line {
    pub work: String,
    pub peer: String,
    sides: Option<[Measurement; 2]>,
    value: f64,
    unit: &'static str,
    pub target: Option<Target>,
}

const HEADER: &str = "\
| Work | Commons | p99 | Memory | Compared with | Its rate | p99 | Memory | Result | Target | Met |
|---|--:|--:|--:|---|--:|--:|--:|--:|--:|---|";

impl Line {
    /// Judged by the first side's rate over the second's.
    pub fn rates(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[0].per_second / sides[1].per_second;
        Self::new(work, peer, sides, ratio, "×", target)
    }

    /// Judged by the first side's time for a request over the second's.
    pub fn times(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[1].per_second / sides[0].per_second;
        Self::new(work, peer, sides, ratio, "× the time", target)
    }

    /// Judged by the first side's p99 over the second's.
    pub fn latencies(work: &str, peer: &str, sides: [Measurement; 2], target: Target) -> Self {
        let ratio = sides[0].p99_milliseconds / sides[1].p99_milliseconds;
        Self::new(work, peer, sides, ratio, "× the p99", target)
    }

    pub fn amount(work: &str, value: f64, unit: &'static str, target: Target) -> Self {
        Self { target: Some(target), ..Self::figure(work, value, unit) }
    }

    /// Reported, and not judged.
    pub fn figure(work: &str, value: f64, unit: &'static str) -> Self {
        Self { work: work.into(), peer: String::new(), sides: None, value, unit, target: None }
    }

    fn new(
        work: &str,
        peer: &str,
        sides: [Measurement; 2],
        ratio: f64,
        unit: &'static str,
        target: Target,
    ) -> Self {
        Self { peer: peer.into(), sides: Some(sides), ..Self::amount(work, ratio, unit, target) }
    }

    /// How many times better than its target the result is. Below 1 it is a miss.
    pub fn margin(&self) -> Option<f64> {
        self.target.map(|target| match target {
            Target::AtLeast(bound) => self.value / bound,
            Target::AtMost(bound) => bound / self.value,
        })
    }

    pub fn result(&self) -> String {
        format!("{}{}", rounded(self.value), self.unit)
    }

    fn cells(&self) -> Vec<String> {
        let [ours, theirs] = self.sides.map(|sides| sides.map(cells)).unwrap_or_default();
        let target = self.target.map(|target| format!("{target}{}", self.unit));
        let met = self.margin().map_or("", |margin| if margin >= 1.0 { "yes" } else { "**no**" });
        let verdict = [self.result(), target.unwrap_or_default(), met.into()];
        let (work, peer) = ([self.work.clone()], [self.peer.clone()]);
        [&work[..], &ours, &peer, &theirs, &verdict].concat()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(formatter, "≥ {bound}"),
            Self::AtMost(bound) => write!(formatter, "≤ {bound}"),
        }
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
        lines.iter().map(|line| format!("| {} |\n", line.cells().join(" | "))).collect();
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

pub fn rounded(value: f64) -> String {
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
        let verdict = |line: Line| line.cells()[8..].join(", ");

        assert_eq!(Line::rates("", "", sides, Target::AtLeast(2.0)).cells()[1], "1,002,000/s");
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
