//! What the hooks of one agent remember from one run to the next, in one small file.
//!
//! It is not the board's checkpoint. A message stays unread until the agent says otherwise, so one
//! that a session was shown and never dealt with comes back at the start of the next.

use std::{
    fs::{File, TryLockError},
    io::{self, Seek, Write},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::{cli::agent::origin::Origin, model::AgentId, store::create_private_dir};

/// Also what a clock that was set back can cost.
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// The last notification that the session has been told of.
    pub through: u64,
    /// False if the board was out of reach at the start. The next hook then makes up for it.
    pub is_briefed: bool,
    /// The last stop was turned into another turn.
    pub has_continued: bool,
    paused_until: Option<SystemTime>,
}

impl State {
    /// `None` while another hook has it. The lock lasts as long as the file is open.
    pub fn lock(origin: &Origin, agent: &AgentId) -> Result<Option<(Self, File)>> {
        let base = etcetera::choose_base_strategy()?;
        let folder = base.cache_dir().join("agent-commons/hooks").join(origin.folder_name());
        let path = folder.join(format!("{agent}.json"));
        let lock = || -> io::Result<_> {
            create_private_dir(&folder)?;
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                other => other?,
            }
            let state = serde_json::from_reader(io::BufReader::new(&file)).unwrap_or_default();
            Ok(Some((state, file)))
        };
        lock().with_context(|| format!("cannot use {}", path.display()))
    }

    pub fn save(&self, mut file: File) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        file.rewind()?;
        file.write_all(&json)?;
        Ok(file.set_len(json.len() as u64)?)
    }

    pub fn pause(&mut self, length: Duration) {
        if !length.is_zero() {
            self.paused_until = Some(SystemTime::now() + length.min(MAX_PAUSE));
        }
    }

    pub fn is_paused(&self) -> bool {
        let left = self.paused_until.and_then(|end| end.duration_since(SystemTime::now()).ok());
        left.is_some_and(|left| left <= MAX_PAUSE)
    }
}
