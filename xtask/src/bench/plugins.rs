//! The rows that run a plugin for each request.

use anyhow::{Result, ensure};
use serde_json::json;

use super::data::Board;
use super::data::Contents::{Posts, Tasks};
use super::query::{PAGE, Queries, random_ids};
use super::report::Target::{AtLeast, AtMost};
use super::report::{Line, grouped};
use super::wrk::Load;
use super::{Bench, writes};
use crate::http::Request;
use crate::shell::root;

pub const FEW_TASKS: u32 = 1000;

pub fn trivial_route(bench: &Bench) -> Result<Vec<Line>> {
    let path = json!(root().join("tests/components/ping.wasm"));
    let settings = format!("[plugins.ping]\nenabled = true\npath = {path}");
    let scratch = bench.data.scratch_board(Posts(bench.posts), &settings)?;
    let board = &scratch.running;
    let load = |target| Load::reads(&board.server, &board.with_keys([Request::get(target)]));
    let sides =
        bench.timing.compare(&load("/api/ping")?, &load("/api/tools/echo?message=hello")?)?;
    Ok(vec![Line::rates("A trivial plugin route", "a trivial core route", sides, AtLeast(0.5))])
}

pub fn get_task(bench: &Bench) -> Result<Vec<Line>> {
    let board = bench.data.board(Tasks(bench.tasks))?;
    let peer = bench.data.pocketbase(bench.posts)?;
    let requests =
        board.with_keys(random_ids(bench.tasks).map(|id| Request::get(format!("/api/tasks/{id}"))));
    for (request, id) in requests.iter().zip(random_ids(bench.tasks)).take(8) {
        let answer = request.send(board.server.address)?;
        ensure!(answer["data"]["id"] == id, "wrong answer for task {id}: {answer}");
    }
    let ours = Load::reads(&board.server, &requests)?;
    let sides = bench.timing.compare(&ours, &Queries::ids(bench).on_pocketbase(&peer)?)?;
    Ok(vec![Line::rates("Get a task (plugin)", "PocketBase, one post", sides, AtLeast(1.0))])
}

pub fn create_task(bench: &Bench) -> Result<Vec<Line>> {
    let scratch = bench.data.scratch_board(Tasks(FEW_TASKS), "")?;
    let board = &scratch.running;
    let creations = board.task_creations(&bench.data.text);
    let ours = writes::checked(bench, &board.server, &creations, "/data/description")?;
    let sides = writes::beside_pocketbase(bench, &ours)?;
    let work = "Create a task (plugin), synced";
    Ok(vec![Line::rates(work, "PocketBase, unsynced", sides, AtLeast(1.0))])
}

pub fn list_tasks(bench: &Bench) -> Result<Vec<Line>> {
    // A copy, because the two boards may be of one size and a folder has one server.
    let small = bench.data.scratch_board(Tasks(FEW_TASKS), "")?;
    let large = bench.data.board(Tasks(bench.tasks))?;
    let sides = bench.timing.compare(&listing(&large)?, &listing(&small.running)?)?;
    let at = |tasks: u32| format!("at {} tasks", grouped(tasks.into()));
    let work = format!("Task lists {}", at(bench.tasks));
    Ok(vec![Line::times(&work, &at(FEW_TASKS), sides, AtMost(2.0))])
}

fn listing(board: &Board) -> Result<Load<'_>> {
    let lists = [
        ("/api/tasks", PAGE),
        ("/api/tasks?status=open", PAGE),
        ("/api/tasks?ready=true", PAGE),
        ("/api/tasks?status=accepted", 0),
    ];
    let requests = board.with_keys(lists.map(|(target, _)| Request::get(target)));
    for (request, (target, length)) in requests.iter().zip(lists) {
        let listed = request.send(board.server.address)?["data"].as_array().map(Vec::len);
        ensure!(listed == Some(length as usize), "{target} did not list {length} tasks");
    }
    Load::reads(&board.server, &requests)
}
