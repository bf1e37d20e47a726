//! The record of the last acknowledged commit, which shows when the database has lost some.
//!
//! It is overwritten after each commit's sync and before its answer, so it is never ahead of a sound
//! database. It is synced apart from commits, so only a power failure can leave it behind.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Seek, Write},
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use super::{
    compact::REQUESTED,
    folder::{self, REMEDY},
};
use crate::{
    model::{Millis, Timestamp},
    settings::StorageSettings,
    store::{BoardRow, CommitRow, Key, KeyRange, Store},
};

/// Every version is padded to this, so that one write within one sector replaces the last.
const LENGTH: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastCommit {
    /// A restore starts another epoch, to which the record does not apply.
    pub epoch: SmolStr,
    pub number: u64,
    pub at: Millis,
    /// Commits up to this one were in table files when the board last stopped.
    pub(in crate::store) flushed: u64,
    /// When the first commit was made that no compaction has covered.
    pub(in crate::store) uncompacted_since: Option<Millis>,
}

impl LastCommit {
    /// `None` if no board has run in the folder, or only one of format 1.
    pub fn read(settings: &StorageSettings) -> Result<Option<Self>> {
        let path = settings.last_commit_file();
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            other => other.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if bytes.is_empty() {
            return Ok(None);
        }
        Self::decode(&bytes).map(Some).with_context(|| format!("{} is damaged", path.display()))
    }

    fn encode(&self) -> String {
        let json = serde_json::to_string(self).expect("the record serializes");
        format!("{:width$}\n", format!("{json} {}", checksum(&json)), width = LENGTH - 1)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (json, sum) = str::from_utf8(bytes).ok()?.trim_end().rsplit_once(' ')?;
        serde_json::from_str(json).ok().filter(|_| sum == checksum(json))
    }

    /// The refusal for a folder whose database is gone or empty.
    pub(in crate::store) fn all_lost(&self, settings: &StorageSettings) -> anyhow::Error {
        anyhow::anyhow!(
            "the board acknowledged {} commits, the last at {}, and {} no longer holds them. Put \
             it back, or run `commons restore` on a backup; `commons verify` shows what is left. \
             To start an empty board instead, move the whole data folder aside",
            self.number,
            Timestamp(self.at),
            settings.database_dir().display()
        )
    }
}

fn checksum(json: &str) -> String {
    hex::encode(&Sha256::digest(json)[..8])
}

/// Its lock keeps a second board out even while a migration has the database closed.
pub(in crate::store) struct LastCommitFile {
    pub path: PathBuf,
    file: File,
    is_synced: AtomicBool,
}

impl LastCommitFile {
    /// Also returns what it held.
    pub fn lock(settings: &StorageSettings) -> Result<(Self, Option<LastCommit>)> {
        let (dir, path) = (settings.dir(), settings.last_commit_file());
        folder::create_private_dir(&dir)
            .with_context(|| format!("cannot create {}", settings.place()))?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(crate::store::connect::in_use(settings)),
            other => other.with_context(|| format!("cannot lock {}", path.display()))?,
        }
        let mut bytes = Vec::new();
        io::copy(&mut io::Read::take(&file, LENGTH as u64), &mut bytes)?;
        let last = LastCommit::decode(&bytes);
        if last.is_none() && !bytes.is_empty() {
            let path = path.display();
            tracing::warn!("{path} is damaged, so this start cannot check for lost commits");
        }
        folder::sync_dir(&std::path::absolute(dir)?)?;
        Ok((Self { path, file, is_synced: AtomicBool::new(true) }, last))
    }

    /// Calls must not overlap.
    pub fn write(&self, last: &LastCommit) -> io::Result<()> {
        let mut file = &self.file;
        let written = file.rewind().and_then(|()| file.write_all(last.encode().as_bytes()));
        self.is_synced.store(false, Relaxed);
        written
    }

    pub fn sync(&self) -> io::Result<()> {
        if self.is_synced.swap(true, Relaxed) { Ok(()) } else { self.file.sync_data() }
    }

    /// Closing the file would not do this while a forked child still has it.
    pub fn unlock(&self) {
        self.file.unlock().ok();
    }
}

impl Drop for LastCommitFile {
    fn drop(&mut self) {
        self.unlock();
    }
}

impl Store {
    /// Fails if the database lacks a commit that the record says was acknowledged.
    pub(in crate::store) async fn check_commits(
        &self,
        settings: &StorageSettings,
        last: &LastCommit,
    ) -> Result<()> {
        if self.readable_format().await? == 0 {
            ensure!(last.number == 0, last.all_lost(settings));
            return Ok(());
        }
        let board = self.get::<BoardRow>(Key::only()).await?;
        if board.is_some_and(|board| board.epoch != last.epoch) {
            return Ok(());
        }
        let head = self.head().await?.number;
        let lost = match head < last.number {
            true => Some((head + 1, last.number)),
            false => self.gap_in_log(last.flushed).await?,
        };
        if let Some((first, end)) = lost {
            bail!(
                "it has lost the acknowledged commits {first} to {end}, made by {}: a file in {} \
                 was deleted or cut short, or the database was replaced by an older copy. {REMEDY}",
                Timestamp(last.at),
                settings.database_dir().join(folder::WAL).display()
            );
        }
        Ok(())
    }

    /// The head does not show the loss of a write-ahead log file that is not the newest.
    async fn gap_in_log(&self, flushed: u64) -> Result<Option<(u64, u64)>> {
        let mut pages = self.pages::<CommitRow>(KeyRange::ALL.after(flushed.saturating_sub(1)));
        let mut previous = None;
        while let Some(page) = pages.next().await? {
            for CommitRow { number, .. } in page {
                if let Some(previous) = previous.replace(number)
                    && previous + 1 != number
                {
                    return Ok(Some((previous + 1, number - 1)));
                }
            }
        }
        Ok(None)
    }

    /// The record to go on from: the one found, unless it is of another epoch.
    pub(in crate::store) async fn resume_record(
        &self,
        found: Option<LastCommit>,
    ) -> Result<LastCommit> {
        let board = self.get::<BoardRow>(Key::only()).await?;
        let epoch = board.context("the store has no board record")?.epoch;
        let number = self.head().await?.number;
        let Some(mut last) = found.filter(|last| last.epoch == epoch) else {
            let commit = self.get::<CommitRow>(number).await?;
            let at = commit.map(|commit| commit.at).unwrap_or_default();
            let uncompacted_since = self.add_missing_padding().await?.then_some(REQUESTED);
            return Ok(LastCommit { epoch, number, at, flushed: number, uncompacted_since });
        };
        if last.number < number {
            last.number = number;
            last.uncompacted_since.get_or_insert(last.at);
        }
        Ok(last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_record_fits_and_no_flipped_bit_or_cut_changes_what_it_says() {
        let last = LastCommit {
            epoch: BoardRow::new_epoch(),
            number: u64::MAX,
            at: Millis(i64::MIN),
            flushed: u64::MAX,
            uncompacted_since: Some(Millis(i64::MIN)),
        };
        let text = last.encode();
        assert_eq!(text.len(), LENGTH);
        assert_eq!(LastCommit::decode(text.as_bytes()).unwrap().encode(), text);

        for bit in 0..LENGTH * 8 {
            let mut flipped = text.clone().into_bytes();
            flipped[bit / 8] ^= 1 << (bit % 8);
            for damaged in [&flipped[..], &text.as_bytes()[..bit / 8]] {
                assert!(LastCommit::decode(damaged).is_none_or(|read| read.encode() == text));
            }
        }
    }
}
