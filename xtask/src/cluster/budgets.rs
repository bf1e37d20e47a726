//! Stored budgets are the board's, not each host's.

use std::net::SocketAddr;
use std::thread;

use anyhow::{Result, ensure};
use serde_json::json;

use super::WRITERS;
use crate::board;
use crate::database::Database;
use crate::hosts::{Host, Testbed};
use crate::http::Request;
use crate::traffic::join_thread;

const REGISTRATIONS: usize = 20;
const WRITES: usize = 500;

pub fn check(testbed: Testbed, database: &Database) -> Result<()> {
    let settings = format!(
        r#"registration.difficulty = 0
[limits]
registrations_per_ip = "{REGISTRATIONS}/1d"
shared_writes = "{WRITES}/1d"
agent_share = "off"
address_share = "off"
writes_per_agent = "off"
reads_per_client = "off"
refusals_per_agent = "off"
[storage]
{}"#,
        database.settings("budgets")
    );
    let hosts = Testbed::three("host", |name| testbed.host_with(name, settings.clone()))?;
    let addresses = hosts.iter().map(Host::address).collect::<Result<Vec<_>>>()?;
    let key = board::join(hosts[0].running()?, "ada")?;

    let registrations = 1 + spend(&addresses, REGISTRATIONS, |id| {
        Request::json("POST", "/api/agents", &json!({ "id": id, "name": id }))
    })?;
    let writes = spend(&addresses, WRITES, |body| {
        Request::json("POST", "/api/messages", &json!({ "body": body })).bearer(&key)
    })?;
    let report = format!(
        "{WRITERS} writers on three hosts got {registrations} registrations from a budget of \
         {REGISTRATIONS}, and {writes} posts from one of {WRITES}"
    );
    // A host may overshoot by the requests that it has in flight.
    let holds = |spent, quota| (quota..quota + WRITERS).contains(&spent);
    ensure!(holds(registrations, REGISTRATIONS) && holds(writes, WRITES), report);
    println!("{report}");
    Ok(())
}

/// Counts the requests that succeed before every writer has been refused.
fn spend(
    hosts: &[SocketAddr],
    quota: usize,
    request: impl Fn(String) -> Request + Sync,
) -> Result<usize> {
    let write = &|writer: usize| {
        for sent in 0..=quota {
            let host = hosts[writer % hosts.len()];
            let answer = request(format!("writer-{writer}-{sent}")).response(host)?;
            if !answer.is_success() {
                ensure!(answer.code() == "rate_limited", "a write got {answer:?}");
                return Ok(sent);
            }
        }
        Ok(quota + 1)
    };
    thread::scope(|scope| {
        let writers: Vec<_> = (0..WRITERS).map(|n| scope.spawn(move || write(n))).collect();
        writers.into_iter().map(join_thread).sum()
    })
}
