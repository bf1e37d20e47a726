//! Backup and restore move a board between a server and an embedded store.

use anyhow::{Context, Result, ensure};

use crate::database::Database;
use crate::hosts::{Host, Testbed};
use crate::traffic::RequestLog;

pub fn check(
    testbed: Testbed,
    database: &Database,
    source: &Host,
    request_log: &RequestLog,
) -> Result<()> {
    let mut backup = source.back_up()?;
    let remote = database.settings("moved");
    for (name, storage) in [("embedded", ""), ("remote", &remote), ("embedded-again", "")] {
        let mut host = testbed.host(name, storage)?;
        host.restore(&backup)?;
        request_log.audit(host.start()?).with_context(|| format!("after the move to {name}"))?;
        backup = host.back_up()?;
    }
    let over_a_board = testbed.host("occupied", &remote)?.spawn_restore(&backup)?.ready(|_| None);
    let refusal = over_a_board.err().map(|error| error.to_string()).unwrap_or_default();
    ensure!(refusal.contains("already holds a board"), "a restore over a board gave: {refusal}");
    println!("The board passed the same audit after moves to embedded, to remote and back");
    Ok(())
}
