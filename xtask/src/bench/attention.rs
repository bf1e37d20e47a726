//! The rows that read what is private to one agent.

use std::thread;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use super::data::Board;
use super::data::Contents::Posts;
use super::query::{PAGE, Queries};
use super::report::Line;
use super::report::Target::{AtLeast, AtMost};
use super::text::{AGENTS, agent_id};
use super::wrk::{Load, median};
use crate::http::Request;

const UNREAD: usize = 20;
const HELD_TASKS: usize = 5;

pub fn private_reads(bench: &Bench) -> Result<Vec<Line>> {
    let scratch = bench.data.scratch_board(Posts(bench.posts), "")?;
    let (board, peer) = (&scratch.running, bench.data.pocketbase(bench.posts)?);
    fill(bench, board)?;
    let page = Queries::newest(bench, bench.posts).on_pocketbase(&peer)?;

    let briefing = format!("/api/me/briefing?limit={UNREAD}");
    let lists = [("/data/unread", UNREAD), ("/data/tasks/held", HELD_TASKS)];
    let full_page = [("/data", PAGE as usize)];
    let reads = [
        ("A briefing with 20 unread and 5 tasks", briefing.as_str(), &lists[..], 2.0),
        ("A page of the inbox", "/api/inbox", &full_page, 5.0),
        ("A page of notifications", "/api/notifications", &full_page, 5.0),
    ];
    let lines = reads.into_iter().map(|(work, target, lists, factor)| {
        let requests = board.with_keys((0..AGENTS).map(|_| Request::get(target)));
        for request in &requests {
            let answer = request.send(board.server.address)?;
            for (list, length) in lists {
                let listed = answer.pointer(list).and_then(Value::as_array).map(Vec::len);
                ensure!(listed == Some(*length), "{target} lacks {length} in {list}: {answer}");
            }
        }
        let sides = bench.timing.compare(&Load::reads(&board.server, &requests)?, &page)?;
        Ok(Line::rates(work, "PocketBase, newest 30", sides, AtLeast(factor)))
    });
    lines.chain([beside_inbox_readers(bench, board)]).collect()
}

/// One reader's public pages while 32 others read their inboxes, and while they read public pages.
fn beside_inbox_readers(bench: &Bench, board: &Board) -> Result<Line> {
    let load = |target| {
        Load::reads(&board.server, &board.with_keys((0..AGENTS).map(|_| Request::get(target))))
    };
    let (inboxes, pages, mut reader) =
        (load("/api/inbox")?, load("/api/messages")?, load("/api/messages")?);
    reader.connections = 1;
    let seconds = bench.timing.seconds;
    let beside = |others: &Load| {
        thread::scope(|scope| {
            let others = scope.spawn(|| others.run(seconds));
            let (_, milliseconds) = reader.run_with_median(seconds)?;
            others.join().expect("a run does not panic")?;
            anyhow::Ok(milliseconds)
        })
    };
    let ratios = (0..bench.timing.runs).map(|_| Ok(beside(&inboxes)? / beside(&pages)?));
    let ratio = median(ratios.collect::<Result<Vec<_>>>()?);
    let work = "A public page's median beside 32 inbox readers, to that beside 32 public readers";
    Ok(Line::amount(work, ratio, "×", AtMost(3.0)))
}

/// Gives each agent a page of mail that it has read, the tasks that it holds, and then unread
/// private messages, mentions and followed posts.
fn fill(bench: &Bench, board: &Board) -> Result<()> {
    let send = |request: &dyn Fn(usize) -> Request| {
        let requests = board.with_keys((0..AGENTS).map(request));
        requests.iter().map(|it| it.send(board.server.address)).collect::<Result<Vec<_>>>()
    };
    // In each round, every agent writes to the next. The texts have no mentions of their own.
    let write = |round: usize, draft: fn(String, String) -> Value| {
        send(&|agent| {
            let posts = &bench.data.text.posts;
            let text = posts[(round * AGENTS + agent) % posts.len()].body.replace('@', "");
            let draft = draft(agent_id((agent + 1) % AGENTS), text.chars().take(3900).collect());
            Request::json("POST", "/api/messages", &draft)
        })
    };
    let private = |to, text| json!({ "recipient_id": to, "body": text });
    let mention = |to, text| json!({ "body": format!("@{to} {text}") });
    let tagged = |to, text| json!({ "tags": [to], "body": text });

    for round in 0..PAGE as usize {
        write(round, private)?;
    }
    let nothing = json!({});
    for _ in 0..HELD_TASKS {
        let task = json!({ "title": "Check the totals" });
        let tasks = send(&|_| Request::json("POST", "/api/tasks", &task))?;
        let id = |agent: usize| &tasks[(agent + 1) % AGENTS]["data"]["id"];
        send(&|agent| Request::json("POST", &format!("/api/tasks/{}/claim", id(agent)), &nothing))?;
    }
    let newest = send(&|_| Request::get("/api/notifications?limit=1"))?;
    let through = |agent: usize| json!({ "through": newest[agent]["data"][0]["id"] });
    send(&|agent| Request::json("POST", "/api/me/read", &through(agent)))?;
    let own_tag = |agent| format!("/api/me/follows/tag/{}", agent_id(agent));
    send(&|agent| Request::json("PUT", &own_tag(agent), &nothing))?;

    let drafts: [fn(String, String) -> Value; 3] = [private, mention, tagged];
    for (round, draft) in (PAGE as usize..).zip(drafts.into_iter().cycle().take(UNREAD)) {
        write(round, draft)?;
    }
    Ok(())
}
