//! The rows that create posts.

use anyhow::{Result, ensure};

use super::data::Board;
use super::data::Contents::Posts;
use super::report::Line;
use super::report::Target::AtLeast;
use super::wrk::{Load, Measurement, UNIQUE};
use super::{Bench, pocketbase};
use crate::http::Request;
use crate::server::Server;

pub fn create(bench: &Bench) -> Result<Vec<Line>> {
    let board = bench.data.scratch_board(Posts(bench.posts), "")?;
    let sides = beside_pocketbase(bench, &posting(bench, &board.running)?)?;
    Ok(vec![Line::rates("Create a post, synced", "PocketBase, unsynced", sides, AtLeast(2.0))])
}

pub fn create_once(bench: &Bench) -> Result<Vec<Line>> {
    let scratch = bench.data.scratch_board(Posts(bench.posts), "")?;
    let board = &scratch.running;
    let creations = board.post_creations(&bench.data.text).into_iter();
    let keyed = Vec::from_iter(creations.map(|it| it.header("Idempotency-Key", UNIQUE)));
    // A key that came twice would be refused, since the posts differ, and that voids the run.
    let sides = beside_pocketbase(bench, &Load::writes(&board.server, &keyed)?)?;
    let work = "Create a post with an idempotency key, synced";
    Ok(vec![Line::rates(work, "PocketBase, unsynced", sides, AtLeast(2.0))])
}

pub fn guard(bench: &Bench) -> Result<Vec<Line>> {
    let on = bench.data.scratch_board(Posts(bench.posts), "")?;
    let off = bench.data.scratch_board(Posts(bench.posts), "[plugins.guard]\nenabled = false")?;
    let sides =
        bench.timing.compare(&posting(bench, &on.running)?, &posting(bench, &off.running)?)?;
    Ok(vec![Line::rates("Create a post, guard on", "guard off", sides, AtLeast(0.85))])
}

pub fn posting<'a>(bench: &Bench, board: &'a Board) -> Result<Load<'a>> {
    checked(bench, &board.server, &board.post_creations(&bench.data.text), "/data/body")
}

/// Measures `ours` in turn with creating posts in PocketBase.
pub fn beside_pocketbase(bench: &Bench, ours: &Load) -> Result<[Measurement; 2]> {
    let peer = bench.data.scratch_pocketbase(bench.posts)?;
    let theirs = checked(bench, &peer.running, &pocketbase::creations(&bench.data.text), "/body")?;
    bench.timing.compare(ours, &theirs)
}

/// `creations` has a request for each post of the text, whose answer holds the body at `pointer`.
pub fn checked<'a>(
    bench: &Bench,
    server: &'a Server,
    creations: &[Request],
    pointer: &str,
) -> Result<Load<'a>> {
    for (request, post) in creations.iter().zip(&bench.data.text.posts).take(8) {
        let answer = request.send(server.address)?;
        let stored = answer.pointer(pointer).is_some_and(|body| *body == post.body);
        ensure!(stored, "the created record does not hold its text: {answer}");
    }
    Load::writes(server, creations)
}
