//! The backup format: a header line, one line for each row, and a closing checksum.

mod contents;
mod reader;

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
pub use contents::{Contents, check_backup, check_replacement, is_backup};
pub use reader::Abandoned;
pub(super) use reader::Reader;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use surrealdb::types::Value;
use tokio::sync::mpsc;

use super::{FORMAT, KeyRange, Row, Store, Table, damage::undecodable};

const MAGIC: &str = "agent-commons";

/// The caller breaks the connection after a failure, which discards what is not yet sent.
const FAILURE_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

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
}

pub(super) struct Writer<W> {
    output: W,
    line: Vec<u8>,
    checksum: Checksum,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W) -> Result<Self> {
        let mut writer = Self { output, line: Vec::new(), checksum: Checksum::default() };
        writer.write_line(&Header { backup: MAGIC.into(), format: FORMAT })?;
        Ok(writer)
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        self.write_line(row)
    }

    pub fn finish(mut self) -> Result<W> {
        self.write_line(&self.checksum.trailer())?;
        Ok(self.output)
    }

    fn write_line(&mut self, value: &impl Serialize) -> Result<()> {
        let line = &mut self.line;
        line.clear();
        value.serialize(&mut serde_json::Serializer::with_formatter(&mut *line, BytesAsBase64))?;
        self.checksum.add(line);
        line.push(b'\n');
        Ok(self.output.write_all(line)?)
    }
}

struct BytesAsBase64;

impl serde_json::ser::Formatter for BytesAsBase64 {
    fn write_byte_array<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        write!(writer, "\"{}\"", BASE64_STANDARD.encode(bytes))
    }
}

impl Store {
    /// Sends one snapshot in chunks, no faster than they are taken. After a failure the last line
    /// gives its cause in place of the checksum.
    pub async fn export(&self, chunks: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
        let snapshot = self.snapshot().await?;
        let outcome = export(&snapshot, chunks).await;
        snapshot.release().await;
        let Err(error) = outcome else { return Ok(()) };
        let error = self.explain(error).await;
        let mut line = serde_json::to_vec(&Abandoned { error: format!("{error:#}") })?;
        line.push(b'\n');
        chunks.send(Ok(line.into())).await.ok();
        tokio::time::timeout(FAILURE_FLUSH_TIMEOUT, chunks.closed()).await.ok();
        Err(error)
    }
}

/// Reading and writing take about as long as each other, so a thread writes while the next page is read.
async fn export(snapshot: &Store, chunks: &mpsc::Sender<Result<Bytes>>) -> Result<()> {
    let (pages, unwritten) = mpsc::channel(1);
    let sink = chunks.clone();
    let writer = tokio::task::spawn_blocking(move || write_pages(unwritten, &sink));
    let read = read_pages(snapshot, pages).await;
    let writer = writer.await??;
    read?;
    chunks.send(Ok(writer.finish()?.into())).await.ok();
    Ok(())
}

/// Ends early if nobody takes the pages.
async fn read_pages(snapshot: &Store, pages: mpsc::Sender<(Table, Vec<Value>)>) -> Result<()> {
    for table in Table::copied() {
        let mut rest = KeyRange::ALL;
        loop {
            let page = snapshot.range(table, rest, table.page_size()).await?;
            let Some(last) = page.last() else { break };
            rest = KeyRange::ALL.after(table.key_of(last).map_err(undecodable)?);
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
) -> Result<Writer<Vec<u8>>> {
    let mut writer = Writer::new(Vec::new())?;
    while chunks.blocking_send(Ok(std::mem::take(&mut writer.output).into())).is_ok()
        && let Some((table, page)) = pages.blocking_recv()
    {
        for value in page {
            writer.write(&table.decode(value).map_err(undecodable)?)?;
        }
    }
    Ok(writer)
}
