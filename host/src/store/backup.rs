//! The backup format: a header line, one line for each row, and a closing checksum.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use surrealdb::types::Value;
use tokio::sync::mpsc;

use super::{FORMAT, KeyRange, Row, Store, Table};
use crate::model::input::without_bom;

const MAGIC: &str = "agent-commons";

/// Room for the largest blob in base64.
const LONGEST_LINE: u64 = 32 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    backup: String,
    format: u32,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Trailer {
    rows: u64,
    /// Of every line before this one, each ended by a line feed.
    sha256: String,
}

#[derive(Default)]
struct Checksum {
    hasher: Sha256,
    lines: u64,
}

impl Checksum {
    fn add(&mut self, line: &[u8]) {
        self.hasher.update(line);
        self.hasher.update(b"\n");
        self.lines += 1;
    }

    fn trailer(&self) -> Trailer {
        Trailer { rows: self.lines - 1, sha256: hex::encode(self.hasher.clone().finalize()) }
    }

    fn write(&mut self, chunk: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
        let start = chunk.len();
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut *chunk, BytesAsBase64))?;
        self.add(&chunk[start..]);
        chunk.push(b'\n');
        Ok(())
    }
}

struct BytesAsBase64;

impl serde_json::ser::Formatter for BytesAsBase64 {
    fn write_byte_array<W: ?Sized + io::Write>(
        &mut self,
        writer: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        write!(writer, "\"{}\"", BASE64_STANDARD.encode(bytes))
    }
}

impl Store {
    /// Sends one snapshot in chunks, no faster than they are taken.
    pub async fn export(&self, chunks: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
        let snapshot = self.snapshot().await?;
        let outcome = export(&snapshot, chunks).await;
        snapshot.release().await;
        outcome
    }
}

/// Reading and writing take about as long as each other, so a thread writes while the next page is read.
async fn export(snapshot: &Store, chunks: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
    let (pages, unwritten) = mpsc::channel(1);
    let sink = chunks.clone();
    let writer = tokio::task::spawn_blocking(move || write_pages(unwritten, &sink));
    let read = read_pages(snapshot, pages).await;
    let checksum = writer.await??;
    read?;
    let mut chunk = Vec::new();
    Checksum::default().write(&mut chunk, &checksum.trailer())?;
    chunks.send(Ok(chunk.into())).await.ok();
    Ok(())
}

/// Ends early if nobody takes the pages.
async fn read_pages(snapshot: &Store, pages: mpsc::Sender<(Table, Vec<Value>)>) -> Result<()> {
    for &table in Table::ALL {
        let mut rest = KeyRange::ALL;
        loop {
            let page = snapshot.range(table, rest, table.page_size()).await?;
            let Some(last) = page.last() else { break };
            rest = KeyRange::ALL.after(table.decode(last.clone())?.key().1);
            if pages.send((table, page)).await.is_err() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Ends early if nobody takes the chunks.
fn write_pages(
    mut pages: mpsc::Receiver<(Table, Vec<Value>)>,
    chunks: &mpsc::Sender<Result<Bytes>>,
) -> Result<Checksum> {
    let (mut checksum, mut chunk) = (Checksum::default(), Vec::new());
    checksum.write(&mut chunk, &Header { backup: MAGIC.into(), format: FORMAT })?;
    while let Some((table, page)) = pages.blocking_recv() {
        for value in page {
            checksum.write(&mut chunk, &table.decode(value)?)?;
        }
        if chunks.blocking_send(Ok(std::mem::take(&mut chunk).into())).is_err() {
            break;
        }
    }
    Ok(checksum)
}

/// Reads a backup's rows, and ends only at a trailer that matches them.
pub(super) struct Reader {
    file: BufReader<File>,
    line: Vec<u8>,
    position: u64,
    checksum: Checksum,
}

impl Reader {
    /// How many of the file's bytes are read.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn open(path: &Path) -> Result<Self> {
        let (reader, format) = Self::open_any_format(path)?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this version of commons reads {FORMAT}"
        );
        Ok(reader)
    }

    fn open_any_format(path: &Path) -> Result<(Self, u32)> {
        ensure!(path.metadata()?.is_file(), "it must be a plain file, since it is read twice");
        let file = BufReader::new(File::open(path)?);
        let mut reader =
            Self { file, line: Vec::new(), position: 0, checksum: Checksum::default() };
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
            let length = (&mut self.file).take(LONGEST_LINE).read_until(b'\n', &mut self.line)?;
            self.position += length as u64;
            self.line.truncate(self.line.trim_ascii_end().len());
            if length == 0 || !self.line.is_empty() {
                return Ok(());
            }
        }
    }

    pub fn next(&mut self) -> Result<Option<Row>> {
        self.read_line()?;
        ensure!(!self.line.is_empty(), "it is cut short: the closing checksum is missing");
        if let Ok(row) = serde_json::from_slice(&self.line) {
            self.checksum.add(&self.line);
            return Ok(Some(row));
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

/// What a backup holds.
#[derive(Debug, Default)]
pub struct Contents {
    pub rows: u64,
    pub agents: u64,
    pub posts: u64,
}

impl fmt::Display for Contents {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { rows, agents, posts } = self;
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
    while let Some(row) = reader.next()? {
        if contents.rows % ROWS_PER_REPORT == 0 {
            progress("checking", reader.position);
        }
        contents.rows += 1;
        contents.agents += u64::from(matches!(row, Row::Agent(_)));
        contents.posts += u64::from(matches!(row, Row::Post(_)));
    }
    Ok(contents)
}
