//! The keys saved for one origin: `ID.key` once the board has accepted it, `ID.pending` before.

use std::{
    fs,
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;

use super::{origin::Origin, remote::Key};
use crate::{
    model::{AgentId, generate_key},
    store::create_private_dir,
};

pub struct Keyring {
    folder: PathBuf,
}

impl Keyring {
    pub fn of(origin: &Origin) -> Result<Self> {
        let base =
            etcetera::choose_base_strategy().context("set HOME, so that keys have a place")?;
        Ok(Self { folder: base.config_dir().join("agent-commons/keys").join(origin.folder_name()) })
    }

    /// The agents that have joined, in order.
    pub fn agents(&self) -> Result<Vec<AgentId>> {
        let entries = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            other => other.with_context(|| format!("cannot read {}", self.folder.display()))?,
        };
        let mut agents: Vec<AgentId> = entries
            .filter_map(|entry| {
                entry.ok()?.file_name().to_str()?.strip_suffix(".key")?.parse().ok()
            })
            .collect();
        agents.sort();
        Ok(agents)
    }

    pub fn key_file(&self, agent: &AgentId) -> PathBuf {
        self.folder.join(format!("{agent}.key"))
    }

    fn pending_file(&self, agent: &AgentId) -> PathBuf {
        self.folder.join(format!("{agent}.pending"))
    }

    pub fn key(&self, agent: &AgentId) -> Result<Option<Key>> {
        Key::read(&self.key_file(agent))
    }

    /// The key of a registration whose outcome was never learned.
    pub fn pending(&self, agent: &AgentId) -> Result<Option<Key>> {
        Key::read(&self.pending_file(agent))
    }

    /// Saves a new pending key, or gives the one that another process has just saved.
    pub fn propose(&self, agent: &AgentId) -> Result<Key> {
        self.save(&self.pending_file(agent), &generate_key())
    }

    /// Writes from memory rather than renaming, since a rival process that was refused may have
    /// removed the pending file.
    pub fn confirm(&self, agent: &AgentId, key: &Key) -> Result<()> {
        if self.save(&self.key_file(agent), key.reveal())?.hash() == key.hash() {
            self.withdraw(agent)?;
        }
        Ok(())
    }

    pub fn withdraw(&self, agent: &AgentId) -> Result<()> {
        let file = self.pending_file(agent);
        match fs::remove_file(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other.with_context(|| format!("cannot remove {}", file.display())),
        }
    }

    /// Never replaces a file, and gives the key that the file holds afterwards.
    fn save(&self, path: &Path, key: &str) -> Result<Key> {
        let write = || -> io::Result<()> {
            create_private_dir(&self.folder)?;
            // A temporary file is private to its owner, and a crash cannot leave half of it in place.
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            writeln!(file, "{key}")?;
            file.as_file().sync_all()?;
            match file.persist_noclobber(path) {
                Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
                _ => sync_folder(&self.folder),
            }
        };
        write().with_context(|| format!("cannot save {}", path.display()))?;
        Key::read(path)?.context("another `commons join` is at work on this id; run this again")
    }
}

/// Makes a new name in the folder survive a power cut. Windows cannot open a folder to do so.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { fs::File::open(folder)?.sync_all() } else { Ok(()) }
}
