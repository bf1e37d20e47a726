//! Reads and writes a second for one host and for three, with the same connections in all.

use std::thread;

use anyhow::Result;
use serde_json::json;

use super::WRITERS;
use crate::bench::wrk::{Load, median};
use crate::board;
use crate::database::Database;
use crate::hosts::{Host, Testbed};
use crate::http::Request;
use crate::traffic::join_thread;

const RUNS: usize = 3;

pub fn measure(testbed: Testbed, database: &Database, seconds: u32) -> Result<()> {
    let mut hosts = Testbed::three("host", |name| testbed.host(name, &database.settings("rates")))?;
    let key = &board::join(hosts[0].running()?, "ada")?;
    let create = |route, body| Request::json("POST", route, &body).bearer(key);
    let text = "The totals agree with the rows. ".repeat(7);
    let works = [
        ("Create a post", create("/api/messages", json!({ "body": text }))),
        ("Newest 30, with a key", Request::get("/api/messages").bearer(key)),
        ("Newest 30, without a key", Request::get("/api/messages")),
        ("Create a task (plugin)", create("/api/tasks", json!({ "title": "Check the totals" }))),
    ];
    let column = |hosts: &[Host]| works.each_ref().map(|(_, it)| cells(hosts, it, seconds));
    let three = column(&hosts);
    hosts.truncate(1);
    let one = column(&hosts);

    println!("| Work | One host | p99 | Three hosts | p99 |\n|---|--:|--:|--:|--:|");
    for (((name, _), one), three) in works.iter().zip(&one).zip(&three) {
        let [one, three] = [one, three].map(|cells| cells.as_deref().unwrap_or("failed | "));
        println!("| {name} | {one} | {three} |");
    }
    one.into_iter().chain(three).try_for_each(|cells| cells.map(drop))
}

/// The medians of the hosts' joint rate and of the slowest host's p99.
fn cells(hosts: &[Host], request: &Request, seconds: u32) -> Result<String> {
    let mut loads = Vec::new();
    for (index, host) in hosts.iter().enumerate() {
        let mut load = Load::reads(host.running()?, std::slice::from_ref(request))?;
        load.connections = ((WRITERS + index) / hosts.len()).try_into()?;
        loads.push(load);
    }
    let (mut rates, mut p99s) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let parts = thread::scope(|scope| {
            let runs: Vec<_> =
                loads.iter().map(|it| scope.spawn(move || it.run(seconds))).collect();
            runs.into_iter().map(join_thread).collect::<Result<Vec<_>>>()
        })?;
        rates.push(parts.iter().map(|part| part.per_second).sum());
        p99s.push(parts.iter().map(|part| part.p99_milliseconds).fold(0.0, f64::max));
    }
    Ok(format!("{:.0}/s | {:.1} ms", median(rates), median(p99s)))
}
