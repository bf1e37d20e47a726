//! Waiting workers claim every task once, in order of priority, though the board is killed.

use std::net::SocketAddr;
use std::sync::{Mutex, RwLock, mpsc};
use std::thread;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::board;
use crate::hosts::{Host, Testbed};
use crate::http::Request;
use crate::server::WAIT_TIMEOUT;
use crate::traffic::wait_until;

const WORKERS: usize = 50;
const TASKS: usize = 1000;

pub fn run(testbed: Testbed, seed: u64) -> Result<()> {
    let (mut rng, mut host) = (Rng::with_seed(seed), testbed.host("queue", "")?);
    let address = host.start()?;
    let join = |id: &str| board::join(host.running()?, id);
    let lead = join("lead")?;
    let workers = (0..WORKERS).map(|n| join(&format!("worker-{n}"))).collect::<Result<Vec<_>>>()?;
    let post = |key: &str, path, body| Request::json("POST", path, &body).bearer(key).send(address);

    // Every task waits for the first, so that all become ready at once.
    post(&lead, "/api/tasks", json!({ "title": "Begin" }))?;
    post(&workers[0], "/api/tasks/1/claim", json!({}))?;
    post(&workers[0], "/api/messages", json!({ "body": "Begun." }))?;
    let submission = json!({ "claim": 1, "summary": "Begun.", "message_ids": [1] });
    post(&workers[0], "/api/tasks/1/submit", submission)?;
    let mut expected = Vec::new();
    for _ in 0..TASKS {
        let priority = rng.u8(0..5);
        let task = json!({ "title": "Sum", "priority": priority, "depends_on": [1] });
        expected.push((priority, id_in(&post(&lead, "/api/tasks", task)?["data"]["id"])?));
    }
    expected.sort();
    let mut expected = Vec::from_iter(expected.into_iter().map(|(_, id)| id));

    let (live, requests) = (RwLock::new(Some(address)), Mutex::new(0));
    let (kill_after, (sender, claims)) = (rng.usize(TASKS / 10..TASKS / 2), mpsc::channel());
    let (mut claimed, order) = thread::scope(|scope| {
        for key in &workers {
            scope.spawn(|| work(key, &live, &requests, &sender));
        }
        let mut lead_the_work = || {
            await_workers(&host)?;
            post(&lead, "/api/tasks/1/review", json!({ "verdict": "accept" }))?;
            let mut claimed = Vec::new();
            while claimed.len() < TASKS {
                claimed.push(claims.recv_timeout(WAIT_TIMEOUT)?);
                if claimed.len() == kill_after {
                    let mut live = live.write().unwrap();
                    host.kill()?;
                    *live = Some(host.start()?);
                }
            }
            await_workers(&host)?;
            anyhow::Ok((claimed, claim_order(host.address()?)?))
        };
        let outcome = lead_the_work();
        // Stopping the board ends the workers' waits.
        *live.write().unwrap() = None;
        let stopped = host.stop();
        outcome.and_then(|outcome| stopped.map(|()| outcome))
    })?;

    ensure!(order[1..] == expected, "the tasks were claimed out of order: {order:?}");
    claimed.extend(claims.try_iter());
    claimed.sort();
    expected.sort();
    ensure!(claimed == expected, "the workers did not get each task once: {claimed:?}");
    let requests = requests.into_inner()?;
    ensure!(requests <= TASKS + 4 * WORKERS, "the workers needed {requests} requests");
    println!(
        "{WORKERS} workers claimed {TASKS} tasks, each once and in order, with {requests} requests \
         and a kill after {kill_after} claims"
    );
    Ok(())
}

/// Claims tasks until the board has no address. A request that gets none is sent again with its
/// idempotency key, so a claim whose answer the kill cut off is not lost.
fn work(
    key: &str,
    live: &RwLock<Option<SocketAddr>>,
    requests: &Mutex<usize>,
    claims: &mpsc::Sender<u64>,
) {
    let mut turn = 0;
    loop {
        let Some(address) = *live.read().unwrap() else { return };
        *requests.lock().unwrap() += 1;
        let request = Request::json("POST", "/api/tasks/next", &json!({ "wait": 50 }));
        let answer = request.bearer(key).header("Idempotency-Key", turn.to_string()).send(address);
        if let Ok(id) = answer.and_then(|answer| id_in(&answer["data"]["id"])) {
            claims.send(id).ok();
            turn += 1;
        }
    }
}

fn await_workers(host: &Host) -> Result<()> {
    let metrics = Request::get("/api/admin/metrics").bearer(&host.operator_key()?);
    let all_waiting = format!("commons_waiters {WORKERS}\n");
    wait_until("the workers' waits", || Ok(metrics.text(host.address()?)?.contains(&all_waiting)))
}

fn claim_order(board: SocketAddr) -> Result<Vec<u64>> {
    let (mut order, mut after) = (Vec::new(), 0);
    loop {
        let path = format!("/api/activity?kind=tasks.claimed&limit=100&after_id={after}");
        let page = Request::get(path).send(board)?;
        for entry in page["data"].as_array().into_iter().flatten() {
            order.push(id_in(&entry["task_id"])?);
        }
        if page["meta"]["has_more"] != true {
            return Ok(order);
        }
        after = id_in(&page["meta"]["next_after_id"])?;
    }
}

fn id_in(value: &Value) -> Result<u64> {
    value.as_u64().context("the answer has no id")
}
