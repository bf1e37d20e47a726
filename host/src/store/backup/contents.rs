//! Checking a backup, and learning which board and which moment it is of.

use std::{fmt, path::Path};

use anyhow::{Context, Result, ensure};
use smol_str::SmolStr;

use super::Reader;
use crate::{
    model::Millis,
    store::{AuditRow, BoardRow, Head, Row},
};

/// What a backup holds.
#[derive(Debug, Default)]
pub struct Contents {
    pub rows: u64,
    pub agents: u64,
    pub posts: u64,
    /// The SHA-256 of each blob whose bytes do not match it.
    pub damaged_blobs: Vec<SmolStr>,
    pub(in crate::store) board: BoardRow,
    pub(in crate::store) head: Head,
    /// When the board last changed, if it ever did.
    pub(in crate::store) last_change: Option<Millis>,
    /// What was lost, if `commons backup --salvage` made it.
    pub(in crate::store) salvage_note: Option<String>,
}

impl fmt::Display for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { rows, agents, posts, .. } = self;
        write!(formatter, "agents {agents}, posts {posts}, rows in all {rows}")
    }
}

/// Whether the file starts as a backup of any format does, sound or not.
pub fn is_backup(file: &Path) -> bool {
    Reader::open_any_format(file).is_ok()
}

/// Reads a backup to its closing checksum. `progress` hears how far through the bytes it is.
pub fn check_backup(file: &Path, mut progress: impl FnMut(&'static str, u64)) -> Result<Contents> {
    const ROWS_PER_REPORT: u64 = 256;

    let (mut reader, mut contents) = (Reader::open(file)?, Contents::default());
    let (mut board, mut head) = (None, None);
    while let Some(row) = reader.next()? {
        if contents.rows % ROWS_PER_REPORT == 0 {
            progress("checking", reader.position());
        }
        contents.rows += 1;
        contents.agents += u64::from(matches!(row, Row::Agent(_)));
        contents.posts += u64::from(matches!(row, Row::Post(_)));
        let changed_at = match &row {
            Row::Commit(commit) => Some(commit.at),
            Row::Post(post) => Some(post.created_at),
            _ => None,
        };
        contents.last_change = contents.last_change.max(changed_at);
        match row {
            Row::Board(row) => board = Some(row),
            Row::Head(row) => head = Some(row),
            Row::Audit(AuditRow { action, reason, .. }) => {
                contents.salvage_note = reason.filter(|_| action == AuditRow::SALVAGE);
            }
            _ => {}
        }
    }
    let (board, head) = board.zip(head).context("it is incomplete: it has no board or no head")?;
    Ok(Contents { board, head, damaged_blobs: reader.damaged_blobs, ..contents })
}

/// Fails unless the backup in `file` is surely an earlier one of the same history as `new`.
pub fn check_replacement(file: &Path, new: &Contents) -> Result<()> {
    let (board, head) = read_identity(file).context("the backup there cannot be compared")?;
    // The secret is made with the board, and every restore keeps it.
    ensure!(board.secret == new.board.secret, "the backup there is of another board");
    ensure!(
        board.epoch == new.board.epoch,
        "the backup there is of another epoch, so a restore lies between the two and it may hold \
         what this board has lost"
    );
    ensure!(
        head.number <= new.head.number,
        "the backup there is of a later commit, {}, and this board is at {}",
        head.number,
        new.head.number
    );
    Ok(())
}

fn read_identity(file: &Path) -> Result<(BoardRow, Head)> {
    let (mut reader, mut board) = (Reader::open(file)?, None);
    loop {
        match reader.next()?.context("it has no head")? {
            Row::Board(row) => board = Some(row),
            Row::Head(head) => return Ok((board.context("it has no board")?, head)),
            _ => {}
        }
    }
}
