//! The rows about boards of long texts in mixed scripts: their memory, and what saving it costs.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::Bench;
use super::data::Board;
use super::data::Contents::{Posts, Tasks};
use super::query::{Queries, random_ids};
use super::report::Target::{AtLeast, AtMost};
use super::report::{Line, grouped};
use super::text::{AGENTS, Text, agent_id, vocabulary, zipf};
use super::wrk::{Load, Timing};
use crate::http::Request;
use crate::search;

/// Far more than share a dictionary in the board's memory, so that repeats do not flatter it.
const DIFFERENT_TEXTS: usize = 10_000;
const TEXT_BYTES: usize = 3000;
/// The allocator gives freed memory back after a few seconds.
const SETTLING: Duration = Duration::from_secs(10);
const AFTER_DELETION: Duration = Duration::from_secs(60);
const ROOM_FOR_TASKS: &str = "[plugins.tasks.limits]\nstorage = '16GiB'";

pub fn long_posts(bench: &Bench) -> Result<Vec<Line>> {
    let (bench, posts) = (&with_long_texts(bench)?, bench.posts / 2);
    let (text, of) = (&bench.data.text, format!("{} posts of 3 KB", grouped(posts.into())));
    // The last tenth is posted now, so that the heap has the buffers of a board that takes writes.
    let scratch = bench.data.scratch_board(Posts(posts - posts / 10), "")?;
    let (board, peer) = (&scratch.running, bench.data.pocketbase(posts)?);
    Load::writes(&board.server, &board.post_creations(text))?.fill(posts / 10)?;
    search::await_indexes(&board.server)?;

    let pages = Queries::checkpoints(bench, posts);
    let sides = bench.timing.compare(&pages.over_rest(board)?, &pages.on_pocketbase(&peer)?)?;
    let work = format!("30 after a random id, {of}");
    let mut lines = vec![Line::rates(&work, "PocketBase", sides, AtLeast(15.0))];

    let searches = text.rare_words().into_iter().map(|word| format!("/api/messages?q={word}"));
    let searches = Load::reads(&board.server, &board.with_keys(searches.map(Request::get)))?;
    let rate = searches.run(bench.timing.seconds)?.per_second;
    lines.push(Line::figure(&format!("Search, rare or absent text, {of}"), rate, "/s"));

    sleep(SETTLING);
    let before = heap_megabytes(board)?;
    let ratio = before / text_megabytes(text, posts);
    lines.push(Line::amount(&format!("Heap with {of}"), ratio, "× the text", AtMost(1.0)));

    // Their posts lie between the others', which is the hardest case.
    let operator_key = fs::read_to_string(scratch.folder().join("commons-data/operator.key"))?;
    for agent in (0..AGENTS / 2).map(agent_id) {
        let target = format!("/api/admin/agents/{agent}/purge");
        let purge = Request::json("POST", &target, &json!({ "reason": "A benchmark" }));
        purge.bearer(operator_key.trim()).send(board.server.address)?;
    }
    sleep(AFTER_DELETION.min(Duration::from_secs(20) * bench.timing.seconds));
    let saved = 100.0 * (1.0 - heap_megabytes(board)? / before);
    let work = "Heap after half of those posts are deleted";
    lines.push(Line::amount(work, saved, "% less", AtLeast(33.3)));
    Ok(lines)
}

pub fn long_tasks(bench: &Bench) -> Result<Vec<Line>> {
    let (bench, tasks) = (&with_long_texts(bench)?, bench.tasks);
    let folder = bench.data.kept_board_with(Tasks(tasks), ROOM_FOR_TASKS)?;
    let board = bench.data.start_indexed_board(&folder, ROOM_FOR_TASKS)?;
    let search = Request::get("/api/tasks?q=not-in-any-task");
    ensure!(search.send(board.server.address)?["data"] == json!([]), "absent text was found");
    let reads = random_ids(tasks).map(|id| Request::get(format!("/api/tasks/{id}")));
    Load::reads(&board.server, &board.with_keys(reads))?.run(bench.timing.seconds)?;

    sleep(SETTLING);
    let ratio = board.server.resident_megabytes()? / text_megabytes(&bench.data.text, tasks);
    let work = format!("Resident size with {} tasks of 3 KB", grouped(tasks.into()));
    Ok(vec![Line::amount(&work, ratio, "× the text", AtMost(2.0))])
}

fn heap_megabytes(board: &Board) -> Result<f64> {
    board.server.status_megabytes("RssAnon")
}

fn text_megabytes(text: &Text, count: u32) -> f64 {
    text.mean_bytes() as f64 * f64::from(count) / 1e6
}

fn with_long_texts(bench: &Bench) -> Result<Bench> {
    let data = bench.data.with_text(long_texts())?;
    Ok(Bench { data, timing: Timing { ..bench.timing }, model: bench.model.clone(), ..*bench })
}

/// Each text has sentences of made-up words in Latin, Cyrillic and Greek letters and in Chinese
/// characters.
fn long_texts() -> Text {
    let mut rng = Rng::with_seed(6);
    let mut alphabetic = |first: char| {
        let letter = |latin: char| char::from_u32(first as u32 + latin as u32 - 'a' as u32);
        let word = |latin: String| latin.chars().filter_map(letter).chain([' ']).collect();
        vocabulary(&mut rng).into_iter().map(word).collect()
    };
    let mut scripts: Vec<Vec<String>> = ['a', 'а', 'α'].map(&mut alphabetic).into();
    let characters = Vec::from_iter(('一'..).take(3000));
    let chinese = |_| (0..rng.usize(1..4)).map(|_| zipf(&characters, &mut rng)).collect();
    scripts.push((0..scripts[0].len()).map(chinese).collect());

    let body = |_| {
        let mut body = String::new();
        while body.len() < TEXT_BYTES {
            let words = &scripts[rng.usize(..scripts.len())];
            body += &zipf(words, &mut rng).to_uppercase();
            body.extend((0..rng.usize(5..20)).map(|_| zipf(words, &mut rng).as_str()));
            body.truncate(body.trim_end().len());
            body += if rng.usize(..4) == 0 { ".\n" } else { ". " };
        }
        body[..body.floor_char_boundary(TEXT_BYTES)].trim_end().to_owned()
    };
    Text::with_metadata((0..DIFFERENT_TEXTS).map(body).collect(), "long generated text".into())
}
