//! Plugins' queued calls and webhooks, through kills of the board and a receiver that misbehaves.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use super::listener::{Answer, Listener};
use crate::board::{self, RAISED_BUDGETS};
use crate::hosts::{Host, Testbed};
use crate::http::{Connection, Request};
use crate::shell::root;
use crate::traffic::wait_until;

const WRITERS: usize = 4;
/// Enough to fill the backlog of a hook.
const TIMED_POSTS: usize = 20_000;

/// Each failure costs its queue a second, and each hang ten.
fn flaky(count: usize) -> Answer {
    match (count % 400, count % 50) {
        (45, _) => Answer::Hang,
        (_, 10) => Answer::ServerError,
        (_, 20) => Answer::Disconnect,
        (_, 30 | 40) => Answer::Huge,
        _ => Answer::Ok,
    }
}

/// `storage` is lines for that table, with which `host_count` hosts share a store.
pub fn run(
    testbed: Testbed,
    seed: u64,
    kills: usize,
    storage: &str,
    host_count: usize,
) -> Result<()> {
    let (events, requests) = (Listener::start(flaky)?, Listener::start(flaky)?);
    let hanging = Listener::start(|_| Answer::Hang)?;
    let settings = format!(
        "{RAISED_BUDGETS}\n[storage]\n{storage}\n{}{}",
        webhooks(&[events.address, hanging.address]),
        fixture(requests.address)
    );
    let start = |number| {
        let mut host = testbed.host_with(&format!("outbox-{number}"), settings.clone())?;
        host.start().map(|_| host)
    };
    let mut hosts = (0..host_count).map(start).collect::<Result<Vec<_>>>()?;
    let key = board::join(hosts[0].running()?, "ada")?;

    let acknowledged = write_through_kills(&mut hosts, &key, requests.address, seed, kills)?;
    let address = hosts[0].address()?;
    let committed =
        BTreeSet::from_iter(documents(address, "notes")?.iter().map(|it| text(&it["name"])));
    ensure!(acknowledged.is_subset(&committed), "an acknowledged call was lost");
    ensure!(!committed.iter().any(|name| name.starts_with("refused")), "a refused call committed");
    let patiently = |what, is_done: &dyn Fn() -> Result<bool>| {
        wait_until(what, || is_done().inspect(|_| sleep(Duration::from_millis(500))))
    };
    patiently("the reports", &|| Ok(documents(address, "seen")?.len() >= 3 * committed.len()))?;

    let reports = documents(address, "seen")?;
    let reported = BTreeSet::from_iter(reports.iter().map(|it| text(&it["data"]["id"])));
    ensure!([reports.len(), reported.len()] == [3 * committed.len(); 2], "a report came twice");
    ensure!(reports.iter().all(|it| it["data"]["error"].is_null()), "an entry failed for good");
    let posts = list(address, "/api/messages")?;
    for (made, field) in [(&posts, "body"), (&list(address, "/api/tasks")?, "title")] {
        let mut names = Vec::from_iter(made.iter().map(|it| text(&it[field])));
        names.sort();
        ensure!(names.iter().eq(&committed), "the calls did not each take effect once: {names:?}");
    }
    patiently("the webhooks", &|| Ok(events.log.lock().unwrap().accepted.len() >= posts.len()))?;
    audit(&requests, &committed, |body| body.to_owned())?;
    audit(&events, &committed, |body| {
        text(&serde_json::from_str::<Value>(body).unwrap_or_default()["excerpt"])
    })?;
    hosts.iter_mut().try_for_each(Host::stop)?;

    println!(
        "{kills} kills of {host_count} host(s). {} calls committed, {} of them unacknowledged. Each made \
         one post and one task, and had its request, its webhook and its three reports delivered.",
        committed.len(),
        committed.len() - acknowledged.len(),
    );
    for (name, listener) in [("requests", requests), ("webhooks", events), ("a dead hook", hanging)]
    {
        println!("Answers to {name}: {:?}", listener.log.lock().unwrap().answers);
    }
    Ok(())
}

/// Compares the rate of posting with and without a hook that never answers.
pub fn compare_pace(testbed: Testbed) -> Result<()> {
    let hanging = Listener::start(|_| Answer::Hang)?;
    for (name, plugins) in [("no-hook", String::new()), ("dead-hook", webhooks(&[hanging.address]))]
    {
        let mut host = testbed.host_with(name, format!("{RAISED_BUDGETS}\n{plugins}"))?;
        let (address, key) = (host.start()?, board::join(host.running()?, "ada")?);
        let post = Request::json("POST", "/api/messages", &json!({ "body": "Hello" })).bearer(&key);
        let write = || {
            let mut connection = Connection::open(address)?;
            (0..TIMED_POSTS / WRITERS).try_for_each(|_| connection.send(&post)?.success().map(drop))
        };
        let began = Instant::now();
        thread::scope(|scope| {
            let writers = [(); WRITERS].map(|()| scope.spawn(write));
            writers.into_iter().try_for_each(|writer| writer.join().unwrap())
        })?;
        let rate = TIMED_POSTS as f64 / began.elapsed().as_secs_f64();
        println!("{name}: {rate:.0} posts a second from {WRITERS} writers");
        host.stop()?;
    }
    Ok(())
}

fn webhooks(listeners: &[SocketAddr]) -> String {
    let hook =
        |address| format!(r#"{{ url = "http://{address}", events = ["board.message_created"] }}"#);
    let hooks = Vec::from_iter(listeners.iter().map(hook)).join(", ");
    format!(
        "[plugins.webhooks]\nenabled = true\nlimits.time = \"5m\"\nsettings.hooks = [{hooks}]\n"
    )
}

/// The tests' plugin, which runs the steps that it is sent and keeps its events in `seen`.
fn fixture(listener: SocketAddr) -> String {
    let path = json!(root().join("tests/components/fixture.wasm"));
    let grants = json!([
        "storage",
        "act:create_message",
        "act:create_task",
        format!("http:http://{listener}")
    ]);
    format!(
        r#"[plugins.fixture]
path = {path}
grants = {grants}
limits = {{ time = "5m", actions = "off" }}
settings.manifest = {{ grants = {grants}, collections = {{ notes = {{}}, seen = {{}} }} }}
"#
    )
}

/// Returns the names of the calls that were acknowledged.
fn write_through_kills(
    hosts: &mut [Host],
    key: &str,
    listener: SocketAddr,
    seed: u64,
    kills: usize,
) -> Result<BTreeSet<String>> {
    let addresses = RwLock::new(hosts.iter().map(Host::address).collect::<Result<Vec<_>>>()?);
    let (sent, answered, is_over) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let write = || {
        let mut acknowledged = Vec::new();
        while !is_over.load(Relaxed) {
            let number = sent.fetch_add(1, Relaxed);
            let address = addresses.read().map(|all| all[number as usize % all.len()]).unwrap();
            let (name, request) = call(number, listener);
            if request.bearer(key).send(address).is_ok() {
                answered.fetch_add(1, Relaxed);
                acknowledged.push(name);
            }
            sleep(Duration::from_millis(10));
        }
        acknowledged
    };
    let mut rng = Rng::with_seed(seed);
    thread::scope(|scope| {
        let writers = [(); WRITERS].map(|()| scope.spawn(write));
        let outcome = (0..kills).try_for_each(|_| {
            let target = answered.load(Relaxed) + rng.u64(5..40);
            wait_until("calls", || Ok(answered.load(Relaxed) >= target))?;
            let (victim, mut addresses) = (rng.usize(..hosts.len()), addresses.write().unwrap());
            hosts[victim].kill()?;
            addresses[victim] = hosts[victim].start()?;
            anyhow::Ok(())
        });
        is_over.store(true, Relaxed);
        outcome.map(|()| writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect())
    })
}

/// A call that stores its name and queues a post, a task and a request. Every fifth then refuses.
fn call(number: u64, listener: SocketAddr) -> (String, Request) {
    let refuses = number.is_multiple_of(5);
    let name = format!("{}-{number}", if refuses { "refused" } else { "call" });
    let report = json!({ "report": "done" });
    let steps = json!([
        ["put", "notes", name, { "name": name }],
        ["act", "create_message", { "body": name }, report],
        ["act", "create_task", { "title": name }, report],
        ["send", { "url": format!("http://{listener}"), "body": name }, report],
        if refuses { json!(["fail", "conflict", "No."]) } else { json!(["now"]) },
    ]);
    (name, Request::json("POST", "/api/fixture/write", &json!({ "steps": steps })))
}

fn audit(
    listener: &Listener,
    committed: &BTreeSet<String>,
    name_in: fn(&str) -> String,
) -> Result<()> {
    let log = listener.log.lock().unwrap();
    let accepted = BTreeSet::from_iter(log.accepted.iter().map(|body| name_in(body)));
    ensure!(committed.is_subset(&accepted), "something committed was not delivered");
    for (body, ids) in &log.offered {
        ensure!(committed.contains(&name_in(body)), "this was sent but not committed: {body}");
        ensure!(ids.len() == 1, "this was sent with several ids: {body}");
    }
    Ok(())
}

fn documents(board: SocketAddr, collection: &str) -> Result<Vec<Value>> {
    let (mut found, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let steps = json!([["find", collection, { "limit": 1000, "cursor": cursor }]]);
        let page =
            Request::json("POST", "/api/fixture/read", &json!({ "steps": steps })).send(board)?;
        found.extend_from_slice(page["data"]["found"].as_array().context("no documents")?);
        cursor = page["data"]["cursor"].clone();
        if cursor.is_null() {
            return Ok(found);
        }
    }
}

fn list(board: SocketAddr, path: &str) -> Result<Vec<Value>> {
    let (mut items, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = Request::get(format!("{path}?limit=100{cursor}")).send(board)?;
        items.extend_from_slice(page["data"].as_array().context("no list")?);
        if page["meta"]["has_more"] != true {
            return Ok(items);
        }
        cursor = format!("&cursor={}", text(&page["meta"]["next_cursor"]));
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}
