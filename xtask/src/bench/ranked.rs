//! The rows about ranked search, by words and with a model.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::data::Contents::Posts;
use super::data::{Board, copy_contents};
use super::report::Target::{AtLeast, AtMost};
use super::report::{Line, grouped};
use super::wrk::{Load, median};
use super::{Bench, meilisearch};
use crate::fts5::Fts5;
use crate::http::Request;
use crate::search;
use crate::server::Server;

/// How many of a load's answers are checked before it is timed.
const CHECKED: usize = 8;
const EMBEDDING_METRIC: &str = "commons_search_query_embedding_seconds";

pub fn by_words(bench: &Bench) -> Result<Vec<Line>> {
    let Bench { data, posts, timing, .. } = bench;
    let fts5 = Fts5::in_folder(&data.kept(&format!("fts5-{posts}-posts"), |folder| {
        let bodies: Vec<&str> = data.text.posts.iter().map(|post| post.body.as_str()).collect();
        Fts5::in_folder(folder).fill(&bodies, *posts as usize)
    })?);
    let peer =
        meilisearch::start(&data.kept(&format!("meilisearch-{posts}-posts"), |folder| {
            meilisearch::load(folder, &data.text, *posts)
        })?)?;
    let (board, questions) = (data.board(Posts(*posts))?, data.text.questions(*posts));

    let ours = searches(&board, &questions)?;
    let requests: Vec<Request> = questions.iter().map(|it| meilisearch::search(it)).collect();
    let mut theirs = checked(&peer, &requests, "hits")?;
    // With more of these slow searches at once, many would be unfinished and uncounted at the end.
    theirs.connections = 4;
    let [ours, fts5, theirs] = timing.alternate(|| {
        let seconds = timing.seconds;
        Ok([ours.run(seconds)?, fts5.time(&questions, seconds)?, theirs.run(seconds)?])
    })?;
    let work = "Ranked search, a question";
    let peer = format!("Meilisearch {}, 4 connections", meilisearch::VERSION);
    Ok(vec![
        Line::rates(work, "SQLite FTS5, in process", [ours, fts5], AtLeast(10.0)),
        Line::rates(work, &peer, [ours, theirs], AtLeast(2.0)),
    ])
}

/// Searches are sent one at a time, and the board itself times the embedding of those same ones.
pub fn with_model(bench: &Bench) -> Result<Vec<Line>> {
    let Bench { data, model_posts: posts, timing, .. } = bench;
    let settings = search::model_settings(&bench.model)?;
    let name = format!("commons-{posts}-posts-model-{:.8x}", Sha256::digest(&settings));
    let start = |folder: &Path| data.start_indexed_board(folder, &settings);
    let folder = data.kept(&name, |folder| {
        copy_contents(&data.kept_board(Posts(*posts))?, folder)?;
        start(folder).map(drop)
    })?;
    let board = start(&folder)?;
    let mut load = searches(&board, &data.text.questions(*posts))?;
    load.connections = 1;

    let mut runs = Vec::new();
    for _ in 0..timing.runs {
        let [seconds_before, count_before] = embedding_totals(&board.server, &folder)?;
        let searching = load.run(timing.seconds)?.per_second.recip();
        let [seconds, count] = embedding_totals(&board.server, &folder)?;
        runs.push([searching, (seconds - seconds_before) / (count - count_before)]);
    }
    let ratio = median(runs.iter().map(|[searching, embedding]| searching / embedding));
    let embedding = median(runs.iter().map(|[_, embedding]| embedding * 1e3));
    let at = format!("at {} posts", grouped((*posts).into()));
    let resident = board.server.resident_megabytes()?;
    Ok(vec![
        Line::amount(
            &format!("Ranked search with a model {at}"),
            ratio,
            "× embedding",
            AtMost(2.0),
        ),
        Line::figure("Embedding the question", embedding, " ms"),
        Line::figure(&format!("Memory with a model {at}"), resident, " MB"),
    ])
}

/// The p99 of searches that are sent one at a time, and of those from many connections.
pub fn latency(bench: &Bench, board: &Board, posts: u32) -> Result<Vec<Line>> {
    let mut load = searches(board, &bench.data.text.questions(posts))?;
    let lines = [1, load.connections].map(|connections| {
        load.connections = connections;
        let [measured] = bench.timing.alternate(|| Ok([load.run(bench.timing.seconds)?]))?;
        let posts = grouped(posts.into());
        let work = format!("Ranked search at {posts} posts, {connections} at a time, p99");
        Ok(Line::figure(&work, measured.p99_milliseconds, " ms"))
    });
    lines.into_iter().collect()
}

/// From starting a board whose index was deleted, until all of it can be searched. It is timed once.
pub fn rebuild(bench: &Bench, posts: u32) -> Result<Line> {
    let folder = bench.data.kept_board(Posts(posts))?;
    fs::remove_dir_all(folder.join("commons-data/search"))?;
    let started = Instant::now();
    let _board = bench.data.start_indexed_board(&folder, "")?;
    let work = format!("Search index rebuilt at {} posts", grouped(posts.into()));
    Ok(Line::figure(&work, started.elapsed().as_secs_f64(), " s"))
}

fn searches<'b>(board: &'b Board, questions: &[String]) -> Result<Load<'b>> {
    checked(&board.server, &board.with_keys(questions.iter().map(|it| search::request(it))), "data")
}

/// Each question is made from a post, so an answer with no hit is wrong.
fn checked<'s>(server: &'s Server, requests: &[Request], hits_field: &str) -> Result<Load<'s>> {
    ensure!(!requests.is_empty(), "no post is long enough to make a question from");
    for request in requests.iter().take(CHECKED) {
        let answer = request.send(server.address)?;
        let has_hits = answer[hits_field].as_array().is_some_and(|hits| !hits.is_empty());
        ensure!(has_hits, "nothing was found for {}", request.wire_format());
    }
    Load::reads(server, requests)
}

/// The seconds that the board has spent on embedding questions, and how many it has embedded.
fn embedding_totals(board: &Server, folder: &Path) -> Result<[f64; 2]> {
    let key = fs::read_to_string(folder.join("commons-data/operator.key"))?;
    let metrics = Request::get("/api/admin/metrics").bearer(key.trim()).text(board.address)?;
    let sample = |suffix: &str| -> Result<f64> {
        let series = format!("{EMBEDDING_METRIC}_{suffix} ");
        let value = metrics.lines().find_map(|line| line.strip_prefix(&series));
        Ok(value.with_context(|| format!("the board reports no {series}"))?.parse()?)
    };
    Ok([sample("sum")?, sample("count")?])
}
