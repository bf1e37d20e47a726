//! Timed runs and bulk loading with wrk.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, command};

const READ_CONNECTIONS: u32 = 32;
const WRITE_CONNECTIONS: u32 = 64;

/// What httpx, requests and fetch add to every request, less their own names.
const CLIENT_HEADERS: [(&str, &str); 3] =
    [("Accept", "*/*"), ("Accept-Encoding", "gzip, deflate"), ("User-Agent", "benchmark/1.0")];
/// As a header's value, this stands for a text that differs each time the request is sent.
pub const UNIQUE: &str = "{unique}";

/// Requests to send to one server, round and round.
pub struct Load<'a> {
    server: &'a Server,
    requests: NamedTempFile,
    pub connections: u32,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Measurement {
    pub per_second: f64,
    pub p99_milliseconds: f64,
    pub megabytes: f64,
}

pub struct Timing {
    pub seconds: u32,
    pub runs: u32,
}

impl<'a> Load<'a> {
    pub fn reads(server: &'a Server, requests: &[Request]) -> Result<Self> {
        let mut file = NamedTempFile::new()?;
        let texts: Vec<String> =
            requests.iter().map(|request| as_client(request).wire_format()).collect();
        file.write_all(texts.join("\0").as_bytes())?;
        Ok(Self { server, requests: file, connections: READ_CONNECTIONS })
    }

    pub fn writes(server: &'a Server, requests: &[Request]) -> Result<Self> {
        Ok(Self { connections: WRITE_CONNECTIONS, ..Self::reads(server, requests)? })
    }

    /// Sends exactly `count` requests, each of which must answer 201.
    pub fn fill(&self, count: u32) -> Result<()> {
        let output = self.wrk("2h").arg(count.to_string()).read()?;
        ensure!(output.contains("filled"), "loading did not finish: {output}");
        Ok(())
    }

    pub fn run(&self, seconds: u32) -> Result<Measurement> {
        Ok(self.run_with_median(seconds)?.0)
    }

    /// Also gives the median time of an answer, in milliseconds.
    pub fn run_with_median(&self, seconds: u32) -> Result<(Measurement, f64)> {
        #[derive(Deserialize)]
        struct Summary {
            answers: f64,
            microseconds: f64,
            median_microseconds: f64,
            p99_microseconds: f64,
            refused: u64,
            broken: u64,
        }
        let output = self.wrk(&format!("{seconds}s")).read()?;
        let Summary {
            answers,
            microseconds,
            median_microseconds,
            p99_microseconds,
            refused,
            broken,
        } = serde_json::from_str(output.lines().last().unwrap_or_default())
            .with_context(|| format!("wrk printed no summary: {output}"))?;
        ensure!(refused == 0, "{refused} of {answers} answers were errors");
        ensure!(broken == 0, "{broken} connections failed or timed out");
        ensure!(answers > 0.0, "nothing was answered in {seconds} s: raise --seconds");
        let measurement = Measurement {
            per_second: answers / microseconds * 1e6,
            p99_milliseconds: p99_microseconds / 1e3,
            megabytes: self.server.resident_megabytes()?,
        };
        Ok((measurement, median_microseconds / 1e3))
    }

    fn wrk(&self, duration: &str) -> Command {
        let mut wrk = command("wrk");
        wrk.args(["--threads", "1", "--timeout", "30s", "--script", "benches/requests.lua"])
            .args(["--connections", &self.connections.to_string(), "--duration", duration])
            .args([&format!("http://{}", self.server.address), "--"])
            .arg(self.requests.path());
        wrk
    }
}

pub fn as_client(request: &Request) -> Request {
    CLIENT_HEADERS.into_iter().fold(request.clone(), |request, (name, value)| {
        if request.has_header(name) { request } else { request.header(name, value) }
    })
}

impl Timing {
    pub fn compare(&self, first: &Load, second: &Load) -> Result<[Measurement; 2]> {
        self.alternate(|| Ok([first.run(self.seconds)?, second.run(self.seconds)?]))
    }

    /// Each side's medians. The sides take turns, so that a noisy minute harms them all.
    pub fn alternate<const SIDES: usize>(
        &self,
        mut each: impl FnMut() -> Result<[Measurement; SIDES]>,
    ) -> Result<[Measurement; SIDES]> {
        let runs = (0..self.runs).map(|_| each()).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|side| Measurement {
            per_second: median(runs.iter().map(|run| run[side].per_second)),
            p99_milliseconds: median(runs.iter().map(|run| run[side].p99_milliseconds)),
            megabytes: median(runs.iter().map(|run| run[side].megabytes)),
        }))
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50)
}

/// By nearest rank, of at least one value.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_take_the_nearest_rank() {
        assert_eq!(median([9.0, 1.0, 5.0]), 5.0);
        assert_eq!(percentile([7.0], 99), 7.0);
        assert_eq!(percentile((1..=200).rev().map(f64::from), 99), 198.0);
    }
}
