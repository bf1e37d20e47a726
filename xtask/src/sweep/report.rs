//! The results, as Markdown tables: the slowest cases, those that grow the most, and then all.

use super::board::{SMALL, Sizes};
use super::timing::Sample;
use super::transport::Transport;
use crate::bench::wrk::median;
use crate::bench::{grouped, rounded};

const HEADER: &str = "\
| Case | Transport | Small | Large | Growth | Small's bytes | Large's bytes | Requests |
|---|---|--:|--:|--:|--:|--:|--:|";
const SLOWEST: usize = 5;
const WORST_GROWTHS: usize = 20;

#[derive(Default)]
pub struct Report(Vec<Row>);

struct Row {
    transport: Transport,
    case: String,
    /// From the small board, and from the large.
    sides: [Vec<Sample>; 2],
}

impl Report {
    pub fn add(&mut self, side: usize, sample: Sample) {
        let place = self
            .0
            .iter()
            .position(|row| row.transport == sample.transport && row.case == sample.case);
        let place = place.unwrap_or_else(|| {
            let (transport, case) = (sample.transport, sample.case.clone());
            self.0.push(Row { transport, case, sides: Default::default() });
            self.0.len() - 1
        });
        self.0[place].sides[side].push(sample);
    }

    pub fn markdown(&self, large: Sizes, origin: &str) -> String {
        let is_whole = |row: &&Row| row.sides.iter().all(|samples| !samples.is_empty());
        let rows: Vec<&Row> = self.0.iter().filter(is_whole).collect();
        let highest = |count: usize, figure: fn(&Row) -> f64| {
            let mut rows = rows.clone();
            rows.sort_by(|a, b| figure(b).total_cmp(&figure(a)));
            table(&rows[..count.min(rows.len())])
        };
        format!(
            "The small board holds {SMALL}. The large one holds {large}. The posts are of {origin}. \
             Times and sizes are medians of requests sent one at a time over loopback, and a \
             command's time is its whole process's.\n\n\
             A case is a caller, an operation and its arguments, where a `$name` varies between \
             requests. After `during` comes what many other clients do meanwhile.\n\n\
             ## The slowest\n\n{slowest}\n## The worst growths\n\n{growths}\n\
             ## All {cases} cases\n\n{all}",
            cases = rows.len(),
            all = table(&rows),
            slowest = highest(SLOWEST, |row| row.milliseconds()[1]),
            growths = highest(WORST_GROWTHS, Row::growth),
        )
    }
}

impl Row {
    fn medians(&self, figure: fn(&Sample) -> f64) -> [f64; 2] {
        self.sides.each_ref().map(|samples| median(samples.iter().map(figure)))
    }

    fn milliseconds(&self) -> [f64; 2] {
        self.medians(|sample| sample.milliseconds)
    }

    fn growth(&self) -> f64 {
        let [small, large] = self.milliseconds();
        large / small
    }

    fn line(&self) -> String {
        let transport = match self.transport {
            Transport::Rest => "REST",
            Transport::Mcp => "MCP",
            Transport::Page => "page",
            Transport::Cli => "CLI",
        };
        let [small, large] = self.milliseconds().map(rounded);
        let [small_bytes, large_bytes] = self.medians(|sample| sample.bytes).map(grouped);
        let (case, growth, requests) = (&self.case, rounded(self.growth()), self.sides[1].len());
        format!(
            "| `{case}` | {transport} | {small} ms | {large} ms | {growth}× | {small_bytes} | \
             {large_bytes} | {requests} |\n"
        )
    }
}

fn table(rows: &[&Row]) -> String {
    format!("{HEADER}\n{}", String::from_iter(rows.iter().map(|row| row.line())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_slowest_and_the_worst_growth_lead_their_tables() {
        let mut report = Report::default();
        let times = [("slow", 0, 50.0), ("slow", 1, 60.0), ("grows", 0, 1.0), ("failed", 0, 99.0)];
        let more = [("grows", 1, 3.0), ("grows", 1, 900.0), ("grows", 1, 4.0)];
        for (case, side, milliseconds) in times.into_iter().chain(more) {
            report.add(
                side,
                Sample { transport: Transport::Rest, case: case.into(), milliseconds, bytes: 1.0 },
            );
        }

        let text = report.markdown(SMALL, "");

        assert!(
            text.contains(&format!("slowest\n\n{HEADER}\n| `slow` | REST | 50.0 ms | 60.0 ms"))
        );
        assert!(
            text.contains(&format!("growths\n\n{HEADER}\n| `grows` | REST | 1.00 ms | 4.00 ms"))
        );
        assert!(!text.contains("failed"));
    }
}
