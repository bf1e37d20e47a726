//! Copying a database that has a value log, as format 1 had, into one that has none.
//!
//! The old database is changed by nothing but a rename, once the copy has been read back. The
//! folders that exist say how far a killed attempt came:
//!
//! | In the work folder | Meaning | Next |
//! |---|---|---|
//! | `database` | The copy is unfinished. | Delete it and start again. |
//! | `database`, `replaced` | The copy is verified, and the old one is moved. | Move the copy in. |
//! | `replaced` | The copy is in place. | Delete the old one. |

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use bytesize::ByteSize;
use sha2::{Digest, Sha256};
use surrealdb::types::Value;
use surrealkv::{LSMIterator, Mode, TreeBuilder, VLogChecksumLevel};

use super::{
    folder::{self, ENGINE_ENTRIES, REMEDY, VALUE_LOG},
    padding::WRITE_PADDING,
};
use crate::{
    settings::StorageSettings,
    store::{FORMAT, KeyRange, Row, Store, Table, migrate::MIGRATIONS},
};

const WORK_FOLDER: &str = ".commons-migration";
/// Bytes in one transaction, well inside the smallest sensible write buffer.
const BATCH_WEIGHT: usize = 512 << 10;
/// The most that the engine's log and its own compactions take beside the rows.
const MAX_SCRATCH_BYTES: u64 = 1 << 30;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

pub(in crate::store) struct Rewrite {
    database: PathBuf,
    work: PathBuf,
    copy: PathBuf,
    replaced: PathBuf,
}

impl Rewrite {
    pub fn of(settings: &StorageSettings) -> Result<Self> {
        let database = std::path::absolute(settings.database_dir())?;
        // A link stays, and the copy is made on the disk that it leads to.
        let target =
            fs::read_link(&database).map(|target| database.with_file_name("").join(target));
        let database: PathBuf = target.unwrap_or(database).components().collect();
        let work = database.with_file_name(WORK_FOLDER);
        Ok(Self { database, copy: work.join("database"), replaced: work.join("replaced"), work })
    }

    pub fn is_needed(&self) -> bool {
        self.database.join(VALUE_LOG).is_dir()
    }

    /// Whether an attempt was killed between its two renames.
    pub fn is_half_swapped(&self) -> bool {
        self.replaced.exists() && self.copy.exists()
    }

    /// Finishes an attempt whose copy was verified, and deletes what any attempt left behind.
    pub fn finish(&self) -> Result<()> {
        let Self { database, work, copy, replaced } = self;
        if self.is_half_swapped() {
            ensure!(
                !database.exists(),
                "a migration was interrupted with the board's data in {}, and something else has \
                 made {} since; move that away and start again",
                work.display(),
                database.display()
            );
            rename(copy, database)?;
        }
        if replaced.exists() {
            ensure!(
                database.exists(),
                "{} is missing; the board as it was before its migration is in {}",
                database.display(),
                replaced.display()
            );
            for path in folder::entries(replaced) {
                if let Some(name) = path.file_name()
                    && !ENGINE_ENTRIES.iter().any(|own| name == *own)
                {
                    rename(&path, &database.join(name))?;
                }
            }
        }
        if work.exists() {
            fs::remove_dir_all(work)
                .with_context(|| format!("cannot delete {}", work.display()))?;
        }
        Ok(())
    }

    /// The database must be closed.
    pub async fn run(&self, settings: &StorageSettings) -> Result<()> {
        tracing::info!("migrating the store to format {FORMAT}; it is safe to interrupt this");
        let copied = async {
            self.check_value_log(settings).await?;
            let old = Store::connect(settings).await?;
            let copied = self.copy(&old, settings).await;
            copied.and(old.close().await)
        };
        if let Err(error) = copied.await {
            self.finish().ok();
            return Err(error.context("it could not be migrated, and is unchanged"));
        }
        rename(&self.database, &self.replaced)?;
        self.finish()?;
        tracing::info!("migrated the store to format {FORMAT}");
        Ok(())
    }

    /// SurrealDB reads the value log without its checksums, and the copy would give a damaged value
    /// a good one.
    async fn check_value_log(&self, settings: &StorageSettings) -> Result<()> {
        let value_log = self.database.join(VALUE_LOG);
        if folder::files_ending(&value_log, "vlog").is_empty() {
            return Ok(());
        }
        let tree = TreeBuilder::new()
            .with_path(self.database.clone())
            .with_enable_vlog(true)
            .with_vlog_checksum_verification(VLogChecksumLevel::Full)
            .with_block_cache_capacity(settings.cache_size.as_u64())
            .with_max_memtable_size(settings.memtable_size.as_u64() as usize)
            .build()?;
        let transaction = tree.begin_with_mode(Mode::ReadOnly)?;
        let read = tokio::task::spawn_blocking(move || {
            let (mut values, mut progress) = (transaction.iter()?, Progress::new("checked"));
            values.seek_first()?;
            while values.valid() {
                progress.add(values.value()?.len());
                values.next()?;
            }
            Ok::<_, surrealkv::Error>(())
        });
        let read = read.await;
        tree.close().await?;
        match read? {
            Ok(()) => Ok(()),
            Err(error) => {
                let cause = anyhow!("a value in {} is corrupt: {error}", value_log.display());
                Err(folder::explain(&self.database, cause).await)
            }
        }
    }

    async fn copy(&self, old: &Store, settings: &StorageSettings) -> Result<()> {
        self.require_space(old, settings).await?;
        let format = old.readable_format().await? as usize;
        let settings = settings.with_dir(&self.work);

        let new = Store::connect(&settings).await?;
        let written = async {
            new.query(&MIGRATIONS[..format].concat(), []).await?;
            read_all(old, "copied", Some(&new)).await
        };
        let (written, closed) = (written.await, new.close().await);
        let written = written?;
        closed?;

        // Opened again, so that the rows come from its files.
        let new = Store::connect(&settings).await?;
        let verified = async {
            let read = read_all(&new, "verified", None).await?;
            ensure!(read == written, "the copy differs from the original; check the disk");
            new.migrate().await
        };
        verified.await.and(new.close().await)?;
        ensure!(
            folder::files_ending(&self.copy.join(folder::WAL), "wal").is_empty(),
            "the copy could not be closed; check the disk"
        );
        Ok(())
    }

    async fn require_space(&self, old: &Store, settings: &StorageSettings) -> Result<()> {
        let reserved = settings.min_free.0.unwrap_or_default();
        let needed_for = |rows: u64| ByteSize(rows + rows.min(MAX_SCRATCH_BYTES)) + reserved;
        let free = ByteSize(fs4::available_space(&self.database)?);
        // Most of a large folder may be deleted data, which is not copied.
        if free < needed_for(folder::size_of_tree(&self.database)) {
            let needed = needed_for(old.live_bytes().await?);
            ensure!(
                free >= needed,
                "the copy needs {needed} of free disk space, of which {reserved} is \
                 storage.min_free, and there is {free}; make room and start again"
            );
        }
        Ok(())
    }
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    let renamed = fs::rename(from, to).and_then(|()| {
        [to, from].into_iter().filter_map(Path::parent).try_for_each(folder::sync_dir)
    });
    renamed.with_context(|| format!("cannot move {} to {}", from.display(), to.display()))
}

/// Returns a digest of every row, and inserts each into `copy`.
async fn read_all(store: &Store, verb: &'static str, copy: Option<&Store>) -> Result<[u8; 32]> {
    let (mut digest, mut progress) = (Sha256::new(), Progress::new(verb));
    for table in Table::copied() {
        let insert = format!("INSERT INTO {} $rows RETURN NONE", table.name());
        let insert = if table == Table::Blob {
            format!("BEGIN; {WRITE_PADDING}; {insert}; COMMIT")
        } else {
            insert
        };
        let mut pages = RowPages::new(store, table);
        while let Some(rows) = pages.next().await? {
            let (mut rows, mut batch, mut weight) = (rows.into_iter().peekable(), Vec::new(), 0);
            while let Some(row) = rows.next() {
                add_to_digest(&mut digest, &row)?;
                progress.add(row.weight());
                let Some(copy) = copy else { continue };
                weight += row.weight();
                batch.push(row.into_value());
                if weight >= BATCH_WEIGHT || rows.peek().is_none() {
                    let rows = Value::Array(batch.drain(..).collect());
                    copy.query(&insert, [("rows", rows)]).await?;
                    weight = 0;
                }
            }
        }
    }
    progress.log();
    Ok(digest.finalize().into())
}

fn add_to_digest(digest: &mut Sha256, row: &Row) -> Result<()> {
    let Row::Blob(blob) = row else {
        digest.update(serde_json::to_vec(row)?);
        return Ok(());
    };
    ensure!(
        hex::encode(Sha256::digest(&blob.bytes)) == blob.sha256,
        "the stored file {} does not match its SHA-256. {REMEDY}",
        blob.sha256
    );
    digest.update(blob.sha256.as_bytes());
    Ok(())
}

/// Walks a table of any type. One that the store's format lacks is empty.
pub(in crate::store) struct RowPages<'a> {
    store: &'a Store,
    table: Table,
    rest: KeyRange,
}

impl<'a> RowPages<'a> {
    pub fn new(store: &'a Store, table: Table) -> Self {
        Self { store, table, rest: KeyRange::ALL }
    }

    pub async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        let Self { store, table, rest } = self;
        let page = match store.range(*table, rest.clone(), table.page_size()).await {
            Err(error) if error.downcast_ref().is_some_and(surrealdb::Error::is_not_found) => {
                return Ok(None);
            }
            page => page?,
        };
        let rows = page.into_iter().map(|value| table.decode(value)).collect::<Result<Vec<_>>>()?;
        let Some(last) = rows.last() else { return Ok(None) };
        *rest = KeyRange::ALL.after(last.key().1);
        Ok(Some(rows))
    }
}

struct Progress {
    verb: &'static str,
    rows: u64,
    bytes: u64,
    logged_at: Instant,
}

impl Progress {
    fn new(verb: &'static str) -> Self {
        Self { verb, rows: 0, bytes: 0, logged_at: Instant::now() }
    }

    fn add(&mut self, bytes: usize) {
        self.rows += 1;
        self.bytes += bytes as u64;
        if self.logged_at.elapsed() >= PROGRESS_INTERVAL {
            self.log();
        }
    }

    fn log(&mut self) {
        tracing::info!("migration: {} {} rows, {}", self.verb, self.rows, ByteSize(self.bytes));
        self.logged_at = Instant::now();
    }
}
