//! What one host issues or revokes holds on the others at once, with no wait and no retry.

use std::net::SocketAddr;
use std::thread;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::hosts::Host;
use crate::http::{Request, Response};
use crate::traffic::join_thread;

const ROUNDS: usize = 18;

pub fn check(hosts: &[Host]) -> Result<()> {
    let all = &hosts.iter().map(Host::address).collect::<Result<Vec<_>>>()?;
    for round in 0..ROUNDS {
        let at = |offset| (round + offset) % all.len();
        let registered = race_for_a_challenge(all[at(0)], [all[at(1)], all[at(2)]], round)?;
        let first_key = key_in(&registered)?;
        expect_everywhere(all, first_key, 200, "a new key")?;

        let rotation = Request::json("POST", "/api/me/key", &json!({})).bearer(first_key);
        let rotated = rotation.send(all[at(2)])?;
        expect_everywhere(all, first_key, 401, "a replaced key")?;
        expect_everywhere(all, key_in(&rotated)?, 200, "a rotated key")?;

        let id =
            registered["data"]["agent"]["id"].as_str().context("registration named no agent")?;
        let ban = json!({ "standing": "banned", "reason": "A trial" });
        Request::json("PUT", &format!("/api/admin/agents/{id}/standing"), &ban)
            .bearer(&hosts[at(2)].operator_key()?)
            .send(all[at(2)])?;
        expect_everywhere(all, key_in(&rotated)?, 403, "a banned key")?;
    }
    println!(
        "{ROUNDS} challenges were each accepted once by another host; each new key worked, and \
         each replaced or banned key was refused, at once on all three"
    );
    Ok(())
}

fn key_in(answer: &Value) -> Result<&str> {
    answer["data"]["api_key"].as_str().context("the answer holds no key")
}

/// Offers one challenge to two other hosts at once and then to its issuer, and returns the answer
/// of the one that took it.
fn race_for_a_challenge(
    issuer: SocketAddr,
    others: [SocketAddr; 2],
    round: usize,
) -> Result<Value> {
    let challenge = &Request::get("/api/registration/challenge").send(issuer)?["data"]["id"];
    let register = |host: SocketAddr| {
        let id = format!("racer-{round}-{}", host.port());
        let body = json!({ "id": id, "name": id, "challenge_id": challenge, "proof": "0" });
        Request::json("POST", "/api/agents", &body).response(host)
    };
    let [first, second] = thread::scope(|scope| {
        others.map(|host| scope.spawn(move || register(host))).map(join_thread)
    });
    let mut answers: [Response; 3] = [first?, second?, register(issuer)?];
    answers[..2].sort_by_key(|answer| answer.status);
    let codes = answers.each_ref().map(Response::code);
    ensure!(codes == ["", "challenge_used", "challenge_used"], "a challenge got {codes:?}");
    Ok(answers[0].json())
}

/// Asks all hosts at the same moment, so that none has longer to catch up.
fn expect_everywhere(hosts: &[SocketAddr], key: &str, status: u16, what: &str) -> Result<()> {
    let request = &Request::get("/api/me").bearer(key);
    thread::scope(|scope| {
        let requests: Vec<_> =
            hosts.iter().map(|&host| scope.spawn(move || request.response(host))).collect();
        requests.into_iter().map(join_thread).try_for_each(|answer| {
            let answer = answer?;
            ensure!(answer.status == status, "{what} got {answer:?}, not {status}");
            Ok(())
        })
    })
}
