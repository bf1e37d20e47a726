//! The files of the embedded database: where they are, their size, and which of them are damaged.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};

pub(in crate::store) use crate::store::damage::REMEDY;

pub(in crate::store) const WAL: &str = "wal";
pub(in crate::store) const TABLES: &str = "sstables";
pub(in crate::store) const MANIFEST: &str = "manifest";
pub(in crate::store) const VALUE_LOG: &str = "vlog";
/// Everything that SurrealKV makes in its folder.
pub(in crate::store) const ENGINE_ENTRIES: [&str; 5] = [WAL, TABLES, MANIFEST, VALUE_LOG, "LOCK"];

/// The folder holds private messages and the challenge secret.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(dir)
}

/// Makes the creation or renaming of the folder's entries durable.
pub(in crate::store) fn sync_dir(dir: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(dir)?.sync_all() } else { Ok(()) }
}

/// The paths in a folder, or none if it cannot be read.
pub(in crate::store) fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub(in crate::store) fn files_ending(dir: &Path, extension: &str) -> Vec<PathBuf> {
    entries(dir).filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// Files that the database deletes meanwhile count for nothing.
pub(in crate::store) fn size_of_tree(dir: &Path) -> u64 {
    let sizes = entries(dir).filter_map(|path| {
        let metadata = path.symlink_metadata().ok()?;
        Some(if metadata.is_dir() { size_of_tree(&path) } else { metadata.len() })
    });
    sizes.sum()
}

/// The engine would convert another program's database in place, or mix its files with others.
pub(in crate::store) fn require_own(database: &Path) -> Result<()> {
    ensure!(
        [WAL, TABLES, MANIFEST].iter().any(|name| database.join(name).exists())
            || entries(database).all(|path| path.ends_with("lost+found") || path.ends_with("LOCK")),
        "{} holds files that are not a board's; move them, or set storage.dir to another folder",
        database.display()
    );
    Ok(())
}

/// SurrealDB passes on the engine's errors only as text.
pub fn is_damage(error: &str) -> bool {
    let error = error.to_lowercase();
    ["corrupt", "checksum", "sstable error", "is damaged", "failed to fill whole buffer"]
        .iter()
        .any(|sign| error.contains(sign))
}

/// Adds the damaged files and the remedy to an error that damage caused. The engine's errors
/// seldom name a file, so this reads every table.
pub(in crate::store) async fn explain(database: &Path, error: anyhow::Error) -> anyhow::Error {
    let (database, cause) = (database.to_owned(), format!("{error:#}"));
    if cause.contains("commons verify") {
        return error;
    }
    let explained = tokio::task::spawn_blocking(move || {
        let files = damaged_files(&database, &cause);
        let names = Vec::from_iter(files.iter().map(|file| file.display().to_string()));
        let place = match names.is_empty() {
            true if !is_damage(&cause) => return None,
            true => database.display().to_string(),
            false => names.join(", "),
        };
        Some(anyhow!("{cause}. Damaged or missing: {place}. {REMEDY}"))
    });
    explained.await.ok().flatten().unwrap_or(error)
}

fn damaged_files(database: &Path, cause: &str) -> Vec<PathBuf> {
    let number_after = |words: &str| -> Option<u64> {
        cause.split_once(words)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let numbered = |folder, id: u64, kind| database.join(folder).join(format!("{id:020}.{kind}"));
    let manifest = numbered(MANIFEST, 0, "manifest");
    if let Some(segment) = number_after("WAL corruption in segment ") {
        return vec![numbered(WAL, segment, "wal")];
    }
    if let Some(file) = number_after("file_id=").or(number_after("file_id: ")) {
        return vec![numbered(VALUE_LOG, file, "vlog")];
    }
    if cause.contains("exceeds WAL segments") {
        return vec![database.join(WAL)];
    }
    if cause.contains("Manifest missing") || cause.contains("Manifest corruption") {
        return vec![manifest];
    }
    let listed = || listed_tables(&fs::read(&manifest).ok()?);
    let is_damaged = |id: &u64| {
        surrealkv::inspect::dump_sst(numbered(TABLES, *id, "sst"), false, true).is_err()
            // A running board may have compacted it away meanwhile.
            && listed().is_some_and(|tables| tables.contains(id))
    };
    let damaged = listed().unwrap_or_default().into_iter().filter(is_damaged);
    damaged.map(|id| numbered(TABLES, id, "sst")).collect()
}

/// SurrealKV's own reader of a manifest fails at a missing table, and does not say which.
fn listed_tables(manifest: &[u8]) -> Option<Vec<u64>> {
    /// The version and three counters.
    const HEADER_LENGTH: usize = 26;

    let (&levels, mut rest) = manifest.get(HEADER_LENGTH..)?.split_first()?;
    let mut tables = Vec::new();
    for _ in 0..levels {
        let (count, ids) = rest.split_first_chunk()?;
        let (ids, next) = ids.split_at_checked(u32::from_be_bytes(*count) as usize * 8)?;
        tables.extend(ids.as_chunks().0.iter().map(|id| u64::from_be_bytes(*id)));
        rest = next;
    }
    Some(tables)
}
