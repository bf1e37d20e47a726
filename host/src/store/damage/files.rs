//! A stopped database, read straight from its files.

use std::{
    collections::BTreeMap,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use surrealdb_catalog::{StoredRecord, val::convert_value_to_public_value};

use super::{
    Damage, Entry, Progress,
    encoding::{file_numbers, numbered_file, open},
    keys::{Span, database_prefix},
    manifest::{self, Manifest},
    sstable::{self, Block},
    value_log, wal,
};
use crate::store::{Row, Table};

pub struct Files {
    pub database: PathBuf,
    /// In the order of their first keys.
    blocks: Vec<Block>,
    log: Vec<Entry>,
    pub damage: Vec<Damage>,
    _lock: Option<File>,
}

/// The latest version of a row that can be read.
pub struct Found {
    pub row: Row,
    pub(super) key: Vec<u8>,
    pub(super) sequence: u64,
}

/// Takes the lock that a running board holds.
pub fn lock(database: &Path) -> Result<Option<File>> {
    let file = open(&database.join("LOCK"))?;
    if let Some(Err(TryLockError::WouldBlock)) = file.as_ref().map(File::try_lock) {
        bail!("another process is using {}; stop the board first", database.display());
    }
    Ok(file)
}

impl Files {
    /// Reads every file once, and notes what is damaged.
    pub fn open(database: &Path, progress: Progress) -> Result<Self> {
        let exists = database.try_exists();
        ensure!(
            exists.with_context(|| format!("cannot read {}", database.display()))?,
            "there is no {}; if it is lost, restore a backup, and otherwise check storage.dir or name the board's settings with --config",
            database.display()
        );
        let _lock = lock(database)?;
        let (folder, mut blocks, mut damage) = (database.join("sstables"), vec![], vec![]);
        let manifest = match manifest::read(database)? {
            Ok(manifest) => manifest,
            Err(unreadable) => {
                // A file that compaction left behind may hold rows whose deletion it has dropped.
                damage.push(unreadable.losing(Span::ALL, 0..=u64::MAX));
                let tables = file_numbers(&folder, "sst")?;
                Manifest { first_segment: 0, last_sequence: u64::MAX, tables }
            }
        };
        let paths = manifest.tables.iter().map(|number| numbered_file(&folder, *number, "sst"));
        let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
        let (total, mut done) = (paths.clone().map(|path| size(&path)).sum(), 0);
        for path in paths {
            progress("checking", done, total);
            let (sound, found) = sstable::inspect(&path, manifest.last_sequence)?;
            blocks.extend(sound);
            damage.extend(found);
            done += size(&path);
        }
        blocks.sort_by(|a, b| a.first_key.cmp(&b.first_key));
        let log = wal::read(database, manifest.first_segment)?;
        damage.extend(log.damage.into_iter().chain(value_log::check_headers(database)?));
        Ok(Self { database: database.into(), blocks, log: log.entries, damage, _lock })
    }

    /// The bytes of all sound data blocks.
    pub(super) fn size(&self) -> u64 {
        self.blocks.iter().map(Block::size).sum()
    }

    /// Gives `visit` a table's rows in key order, and `advance` the size of each block that is
    /// read. Returns the damage to single rows.
    pub fn read_table(
        &self,
        table: Table,
        mut advance: impl FnMut(u64),
        mut visit: impl FnMut(Found) -> Result<()>,
    ) -> Result<Vec<Damage>> {
        let Some(prefix) = self.prefix() else { return Ok(Vec::new()) };
        let (span, mut damage) = (Span::of_table(prefix, table), Vec::new());
        let mut emit = |entry: Entry| -> Result<()> {
            match self.decode(table, &entry)? {
                Some(Ok(row)) => visit(Found { row, key: entry.key, sequence: entry.sequence })?,
                Some(Err(unreadable)) => damage.push(unreadable),
                None => {}
            }
            Ok(())
        };
        let mut latest = BTreeMap::new();
        let logged = self.log.iter().filter(|entry| span.contains(&entry.key));
        logged.for_each(|entry| keep_latest(&mut latest, entry.clone()));
        for block in &self.blocks {
            if !span.overlaps(Some(&block.first_key), Some(&block.last_key)) {
                continue;
            }
            // No later block can hold another version of a key below this one's first.
            while let Some(first) = latest.first_entry().filter(|it| *it.key() < block.first_key) {
                emit(first.remove())?;
            }
            let entries = block.entries()?.into_iter().filter(|entry| span.contains(&entry.key));
            entries.for_each(|entry| keep_latest(&mut latest, entry));
            advance(block.size());
        }
        latest.into_values().try_for_each(emit)?;
        Ok(damage)
    }

    /// The start of the keys of the board's tables, which sort after the whole catalog.
    fn prefix(&self) -> Option<&[u8]> {
        let last_keys = self.blocks.iter().map(|block| &block.last_key);
        let mut keys = last_keys.chain(self.log.iter().map(|entry| &entry.key));
        keys.find_map(|key| database_prefix(key))
    }

    /// `None` for a row that is deleted.
    fn decode(&self, table: Table, entry: &Entry) -> Result<Option<Result<Row, Damage>>> {
        let Some(stored) = &entry.value else { return Ok(None) };
        let row = value_log::resolve(&self.database, entry, stored)?.and_then(|bytes| {
            decode_row(table, &bytes).map_err(|error| {
                Damage::new(&self.database, error.root_cause())
                    .losing(Span::only(&entry.key), entry.sequence..=entry.sequence)
            })
        });
        Ok(Some(row))
    }
}

fn keep_latest(latest: &mut BTreeMap<Vec<u8>, Entry>, entry: Entry) {
    if latest.get(&entry.key).is_none_or(|known| known.sequence < entry.sequence) {
        latest.insert(entry.key.clone(), entry);
    }
}

/// A row holds its own field names, so the catalog is not needed to read it.
fn decode_row(table: Table, bytes: &[u8]) -> Result<Row> {
    let record = StoredRecord::parse(bytes)?.context("a row is in an unknown encoding")?;
    table.decode(convert_value_to_public_value(record.decode_document()?.data)?)
}
