//! Purged uploads must leave the disk by themselves, although an older artifact stays.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;

use super::dataset::{self, text};
use super::{folder_bytes, in_parallel, megabytes};
use crate::board;
use crate::hosts::Testbed;
use crate::http::{Connection, Request};
use crate::shell::{command, not_started};

const KEPT_BYTES: usize = 8000;
const FILE_BYTES: usize = 6_000_000;
const DEADLINE: Duration = Duration::from_secs(120);
/// The text around it has no capitals, so a compressor must store it as it is at least once in
/// each block. The task checks that grep does find it before the purge.
const MARKER: &str = "QZJXKVWPURGEDBYTESGHMF";
const MARKER_INTERVAL: usize = 1000;

pub fn run(testbed: Testbed, seed: u64, upload_megabytes: usize) -> Result<()> {
    let mut host = testbed.portable_host("purged", "")?;
    let (board, folder) = (host.start()?, host.data_folder());
    let empty = folder_bytes(&folder);
    let kept = text(&mut Rng::with_seed(seed), KEPT_BYTES);
    let artifact =
        dataset::upload(&board::join(host.running()?, "ada")?, kept.clone()).send(board)?;
    let kept_url = artifact["data"]["content_url"].as_str().context("no content_url")?;

    let key = board::join(host.running()?, "eve")?;
    let files = (upload_megabytes * 1_000_000).div_ceil(FILE_BYTES);
    in_parallel(
        files,
        2,
        || Ok(Connection::open(board)?),
        |connection, number| {
            let rng = &mut Rng::with_seed(!seed ^ number as u64);
            let piece = |_| text(rng, MARKER_INTERVAL - MARKER.len()) + MARKER;
            let content = (0..FILE_BYTES / MARKER_INTERVAL).map(piece).collect();
            connection.send(&dataset::upload(&key, content))?.success().map(drop)
        },
    )?;
    let full = folder_bytes(&folder);
    ensure!(holds_marker(&folder)?, "grep cannot see the uploads, so it would prove nothing");

    let (operator_key, began) = (host.operator_key()?, Instant::now());
    dataset::purge("eve", &operator_key).send(board)?;
    // A backup holds exactly the live data.
    let live = Request::get("/api/admin/export").bearer(&operator_key).text(board)?.len() as u64;
    let allowed = 2 * live + empty;
    let (left, time) = loop {
        ensure!(Request::get(kept_url).text(board)? == kept, "the kept artifact changed");
        let left = folder_bytes(&folder) + host.running()?.deleted_open_bytes()?;
        let time = began.elapsed();
        if left <= allowed && !holds_marker(&folder)? {
            break (left, time);
        }
        if time > DEADLINE {
            let found = if holds_marker(&folder)? { "still finds" } else { "finds none of" };
            bail!(
                "{DEADLINE:?} after the purge, grep {found} the text, and the folder holds {left} \
                 bytes where twice the live data and an empty board's files make {allowed}"
            );
        }
        sleep(Duration::from_millis(250));
    };
    // Text that moves between files can slip past a grep of a running board.
    host.kill()?;
    ensure!(!holds_marker(&folder)?, "grep finds the text once the board is killed");
    ensure!(Request::get(kept_url).text(host.start()?)? == kept, "the kept artifact changed");

    println!(
        "{time:.1?} after the purge of {:.0} MB, grep found none of it\n  The folder went from {:.0} \
         MB to {left} bytes. The live data is {live} bytes, and an empty board's files take {empty}",
        megabytes((files * FILE_BYTES) as u64),
        megabytes(full),
    );
    Ok(())
}

fn holds_marker(folder: &Path) -> Result<bool> {
    let mut grep = command("grep");
    // It also fails, with 2, when the store deletes a file under it.
    grep.env("LC_ALL", "C").args(["-rqsF", MARKER]).arg(folder);
    Ok(grep.status().map_err(|error| not_started(&grep, error))?.success())
}
