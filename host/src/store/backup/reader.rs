//! Reading a backup's rows.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Checksum, Header, MAGIC, Trailer};
use crate::{
    model::input::without_bom,
    store::{FORMAT, Row, UncheckedBlob},
};

/// Room for the largest blob in base64.
const MAX_LINE_LENGTH: u64 = 32 << 20;

/// The last line of a backup that the board could not finish.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("it is cut short, because the board could not finish it: {error}")]
pub struct Abandoned {
    pub(super) error: String,
}

/// Reads a backup's rows, and ends only at a trailer that matches them.
pub struct Reader {
    file: BufReader<File>,
    line: Vec<u8>,
    position: u64,
    checksum: Checksum,
    /// The blobs so far whose bytes do not match their SHA-256, which [`Self::next`] passes over.
    /// A board of format 1 saved those unknowingly.
    pub damaged_blobs: Vec<SmolStr>,
}

impl Reader {
    /// How many of the file's bytes are read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The rows of every earlier format are read as today's.
    pub fn open(path: &Path) -> Result<Self> {
        let (reader, format) = Self::open_any_format(path)?;
        ensure!(
            (1..=FORMAT).contains(&format),
            "it has format {format}, and this version of commons reads up to {FORMAT}"
        );
        Ok(reader)
    }

    pub(super) fn open_any_format(path: &Path) -> Result<(Self, u32)> {
        ensure!(path.metadata()?.is_file(), "it must be a plain file, since it is read twice");
        let mut reader = Self {
            file: BufReader::new(File::open(path)?),
            line: Vec::new(),
            position: 0,
            checksum: Checksum::default(),
            damaged_blobs: Vec::new(),
        };
        reader.read_line()?;
        let line = without_bom(&reader.line);
        let header = serde_json::from_slice::<Header>(line).ok().filter(|it| it.backup == MAGIC);
        let Header { format, .. } = header.context(
            "it is not a backup of Agent Commons as `commons backup` saves it, in uncompressed UTF-8",
        )?;
        reader.checksum.add(line);
        Ok((reader, format))
    }

    /// Leaves the next line that is not blank in `self.line`, or nothing at the end of the file.
    fn read_line(&mut self) -> Result<()> {
        loop {
            self.line.clear();
            let length =
                (&mut self.file).take(MAX_LINE_LENGTH).read_until(b'\n', &mut self.line)?;
            self.position += length as u64;
            self.line.truncate(self.line.trim_ascii_end().len());
            if length == 0 || !self.line.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<Row>> {
        #[derive(Deserialize)]
        struct BlobLine {
            blob: UncheckedBlob,
        }

        loop {
            self.read_line()?;
            ensure!(!self.line.is_empty(), "it is cut short: the closing checksum is missing");
            if let Ok(row) = serde_json::from_slice(&self.line) {
                self.checksum.add(&self.line);
                return Ok(Some(row));
            }
            let Ok(BlobLine { blob }) = serde_json::from_slice(&self.line) else { break };
            self.checksum.add(&self.line);
            self.damaged_blobs.push(blob.sha256);
        }
        if let Ok(abandoned) = serde_json::from_slice::<Abandoned>(&self.line) {
            bail!(abandoned);
        }
        let Ok(trailer) = serde_json::from_slice::<Trailer>(&self.line) else {
            bail!("it is cut short or altered: row {} is unreadable", self.checksum.lines);
        };
        ensure!(trailer == self.checksum.trailer(), "it is altered: the checksum does not match");
        self.read_line()?;
        ensure!(self.line.is_empty(), "it is altered: there is text after the checksum");
        Ok(None)
    }
}
