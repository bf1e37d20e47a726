//! Finding damage in the embedded database's files, and reading around it.
//!
//! SurrealKV refuses to open a folder with a damaged file, ends a scan at the first bad block, and
//! trims its log as it opens. So this module reads the files itself, and never writes to them. It
//! knows the layout of the pinned version of SurrealKV.

mod encoding;
mod files;
mod keys;
mod manifest;
mod report;
mod salvage;
mod scan;
mod scrub;
mod sstable;
mod value_log;
mod wal;

use std::{
    fmt,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use bytes::Bytes;
pub(super) use files::{Files, lock};
pub(super) use report::Names;
pub use report::Report;
pub use salvage::{salvage, verify};
pub use scrub::{SCRUB_INTERVAL, Scrubber};

pub const REMEDY: &str = "With the board stopped, `commons verify` lists the damage. Then run \
    `commons restore --replace FILE` on a backup, or on what `commons backup --salvage FILE` saves";

/// Hears the name of a pass, how far it has come, and how far it has to go.
pub type Progress<'a> = &'a mut dyn FnMut(&'static str, u64, u64);

/// Adds the remedy to the failure to decode a row that passed the engine's checks.
pub(super) fn undecodable(error: anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!("the store is damaged: {error:#}. {REMEDY}")
}

/// One fault in one file.
#[derive(Clone, Debug)]
pub struct Damage {
    pub file: PathBuf,
    problem: String,
    /// `None` if every row can still be read.
    loss: Option<Loss>,
}

/// Where the entries that cannot be read may have been.
#[derive(Clone, Debug)]
struct Loss {
    keys: keys::Span,
    sequences: RangeInclusive<u64>,
}

/// One version of one of the engine's keys. A higher sequence number is a later write.
#[derive(Clone)]
struct Entry {
    key: Vec<u8>,
    sequence: u64,
    /// `None` deletes.
    value: Option<Bytes>,
}

impl Damage {
    fn new(file: &Path, problem: impl fmt::Display) -> Self {
        Self { file: file.into(), problem: problem.to_string(), loss: None }
    }

    fn losing(self, keys: keys::Span, sequences: RangeInclusive<u64>) -> Self {
        Self { loss: Some(Loss { keys, sequences }), ..self }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}", self.file.display(), self.problem)?;
        match &self.loss {
            Some(loss) => write!(formatter, " (affects {})", loss.keys),
            None => Ok(()),
        }
    }
}

impl Loss {
    /// Whether a later write of this key, or its deletion, may be among what is lost.
    fn may_supersede(&self, key: &[u8], sequence: u64) -> bool {
        sequence < *self.sequences.end() && self.keys.contains(key)
    }
}

impl Entry {
    fn new(key: &[u8], sequence: u64, kind: u8, value: Bytes) -> Self {
        const SET: u8 = 2;
        const REPLACE: u8 = 6;

        Self { key: key.into(), sequence, value: matches!(kind, SET | REPLACE).then_some(value) }
    }
}
