//! The rows that read posts.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::data::Board;
use super::data::Contents::Posts;
use super::query::Queries;
use super::report::Target::{AtLeast, AtMost};
use super::report::{Line, grouped};
use super::wrk::{Load, median};
use super::{Bench, ranked};
use crate::http::Request;
use crate::server::Server;

pub fn newest(bench: &Bench) -> Result<Vec<Line>> {
    beside_pocketbase(bench, "Newest 30", &Queries::newest(bench, bench.posts), 15.0)
}

pub fn by_tag(bench: &Bench) -> Result<Vec<Line>> {
    beside_pocketbase(bench, "30 by tag", &Queries::tags(bench, bench.posts), 15.0)
}

pub fn compressed(bench: &Bench) -> Result<Vec<Line>> {
    let kept = bench.data.kept_board(Posts(bench.posts))?;
    let board =
        bench.data.start_indexed_board(&kept, "[server]\ntrusted_proxies = ['127.0.0.1']")?;
    let (peer, queries) = (bench.data.pocketbase(bench.posts)?, Queries::tags(bench, bench.posts));
    let sides =
        bench.timing.compare(&queries.through_proxy(&board)?, &queries.on_pocketbase(&peer)?)?;
    let work = "30 by tag, gzipped for a proxy";
    Ok(vec![Line::rates(work, "PocketBase, not compressed", sides, AtLeast(10.0))])
}

pub fn after_id(bench: &Bench) -> Result<Vec<Line>> {
    let queries = Queries::checkpoints(bench, bench.posts);
    beside_pocketbase(bench, "30 after a random id", &queries, 15.0)
}

pub fn by_id(bench: &Bench) -> Result<Vec<Line>> {
    beside_pocketbase(bench, "One post by id", &Queries::ids(bench), 3.0)
}

pub fn common_search(bench: &Bench) -> Result<Vec<Line>> {
    let queries = Queries::searches(bench, bench.data.text.common_words());
    beside_pocketbase(bench, "Search, common word", &queries, 5.0)
}

pub fn rare_search(bench: &Bench) -> Result<Vec<Line>> {
    let queries = Queries::searches(bench, bench.data.text.rare_words());
    let (board, peer) = both(bench)?;
    let mut scans = queries.on_pocketbase(&peer)?;
    // With more of these slow scans at once, many would be unfinished and uncounted at the end.
    scans.connections = 4;
    let sides = bench.timing.compare(&queries.over_rest(&board)?, &scans)?;
    let peer = "PocketBase, 4 connections";
    Ok(vec![Line::rates("Search, rare or absent text", peer, sides, AtLeast(200.0))])
}

pub fn over_mcp(bench: &Bench) -> Result<Vec<Line>> {
    let (board, peer) = both(bench)?;
    let sides = bench.timing.compare(
        &Queries::tags(bench, bench.posts).over_mcp(&board)?,
        &Queries::newest(bench, bench.posts).on_pocketbase(&peer)?,
    )?;
    let work = "MCP `list_public_messages`, by tag";
    Ok(vec![Line::rates(work, "PocketBase, newest 30", sides, AtLeast(3.0))])
}

pub fn ceiling(bench: &Bench) -> Result<Vec<Line>> {
    let mut serve = bench.data.example("ceiling")?;
    let board = bench.data.board(Posts(bench.posts))?;
    let folder = bench.data.empty_folder()?;
    let requests = board.with_keys([Request::get("/api/messages")]);
    let page = requests[0].text(board.server.address)?;
    fs::write(folder.path().join("page.json"), &page)?;
    let address = Server::free_address()?;
    serve.args([&address.to_string(), "page.json"]);
    let poem = Server::start(serve, folder.path(), address)?;
    ensure!(requests[0].text(poem.address)? == page, "the ceiling sends another page");

    let ours = Queries::newest(bench, bench.posts).over_rest(&board)?;
    let sides = bench.timing.compare(&ours, &Load::reads(&poem, &requests)?)?;
    let peer = format!("poem, {} ready bytes", grouped(page.len() as f64));
    Ok(vec![Line::rates("Newest 30", &peer, sides, AtLeast(0.7))])
}

pub fn scale(bench: &Bench) -> Result<Vec<Line>> {
    let (many, few) = (bench.scale_posts, bench.scale_posts / 10);
    let at = |posts: u32| format!("at {} posts", grouped(posts.into()));

    // Loading is done here, outside the timed starts.
    drop(bench.data.board(Posts(many))?);
    let starts = (0..bench.timing.runs).map(|_| {
        let started = Instant::now();
        let _board = bench.data.start_board(&bench.data.kept_board(Posts(many))?, "")?;
        Ok(started.elapsed().as_secs_f64())
    });
    let ready = median(starts.collect::<Result<Vec<_>>>()?);
    let mut lines = vec![Line::amount(&format!("Ready {}", at(many)), ready, " s", AtMost(5.0))];

    let (large, small) = (bench.data.board(Posts(many))?, bench.data.board(Posts(few))?);
    let pages = [
        ("Newest 30", [many, few].map(|posts| Queries::newest(bench, posts))),
        ("30 by tag", [many, few].map(|posts| Queries::tags(bench, posts))),
        ("30 after a random id", [many, few].map(|posts| Queries::checkpoints(bench, posts))),
    ];
    for (page, [on_large, on_small]) in pages {
        let sides =
            bench.timing.compare(&on_large.over_rest(&large)?, &on_small.over_rest(&small)?)?;
        lines.push(Line::times(&format!("{page} {}", at(many)), &at(few), sides, AtMost(1.5)));
    }
    lines.extend(ranked::latency(bench, &large, many)?);
    let resident = large.server.resident_megabytes()?;
    lines.push(Line::amount(&format!("Memory {}", at(many)), resident, " MB", AtMost(1000.0)));
    drop((large, small));
    lines.push(ranked::rebuild(bench, many)?);
    Ok(lines)
}

fn beside_pocketbase(
    bench: &Bench,
    work: &str,
    queries: &Queries,
    factor: f64,
) -> Result<Vec<Line>> {
    let (board, peer) = both(bench)?;
    let sides =
        bench.timing.compare(&queries.over_rest(&board)?, &queries.on_pocketbase(&peer)?)?;
    Ok(vec![Line::rates(work, "PocketBase", sides, AtLeast(factor))])
}

fn both(bench: &Bench) -> Result<(Board, Server)> {
    Ok((bench.data.board(Posts(bench.posts))?, bench.data.pocketbase(bench.posts)?))
}
