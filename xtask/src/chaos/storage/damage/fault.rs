//! One piece of damage to one file of a stopped board.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use fastrand::Rng;
use walkdir::WalkDir;

pub struct Fault {
    /// Relative to the data folder.
    pub file: PathBuf,
    pub length: usize,
    pub change: Change,
}

#[derive(Clone, Copy)]
pub enum Change {
    FlipBit { byte: usize, bit: u8 },
    Truncate { length: usize },
    Delete,
}

impl Fault {
    /// Chooses a kind of file first, so that the many tables do not crowd out the one manifest.
    pub fn choose(data: &Path, rng: &mut Rng) -> Result<Self> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for entry in WalkDir::new(data).sort_by_file_name() {
            let entry = entry?;
            let length = usize::try_from(entry.metadata()?.len())?;
            if entry.file_type().is_file() && entry.file_name() != "operator.key" {
                let file = entry.path().strip_prefix(data)?.to_owned();
                kinds.entry(kind_of(&file)).or_default().push((file, length));
            }
        }
        // A kind with more bytes is the likelier to be hit on a real disk, and to hold records.
        let weight =
            |files: &Vec<(_, usize)>| if files.iter().any(|it| it.1 > 4096) { 3 } else { 1 };
        let kinds: Vec<_> = kinds.values().flat_map(|files| vec![files; weight(files)]).collect();
        let files = rng.choice(kinds).context("the data folder is empty")?;
        let (file, length) = files[rng.usize(..files.len())].clone();
        let change = match rng.u8(..4) {
            0 | 1 if length > 0 => Change::FlipBit { byte: rng.usize(..length), bit: rng.u8(..8) },
            // Half of the cuts are near the end, where they look most like a crash.
            2 if length > 0 => {
                let reach = if rng.bool() { length.min(2000) } else { length };
                Change::Truncate { length: length - rng.usize(1..=reach) }
            }
            _ => Change::Delete,
        };
        Ok(Self { file, length, change })
    }

    pub fn apply(&self, data: &Path) -> Result<()> {
        let path = data.join(&self.file);
        let mut bytes = fs::read(&path)?;
        match self.change {
            Change::FlipBit { byte, bit } => bytes[byte] ^= 1 << bit,
            Change::Truncate { length } => bytes.truncate(length),
            Change::Delete => return Ok(fs::remove_file(path)?),
        }
        Ok(fs::write(path, bytes)?)
    }

    pub fn file_kind(&self) -> String {
        kind_of(&self.file)
    }

    pub fn is_in_log(&self) -> bool {
        self.file.extension().is_some_and(|extension| extension == "wal")
    }

    /// Whether `message` says that the store is damaged or has lost something, or names the file.
    pub fn is_named_in(&self, message: &str) -> bool {
        let lower = message.to_lowercase();
        let mut words =
            lower.split_whitespace().map(|word| word.trim_end_matches(['.', ',', ':', ';']));
        self.is_file_named_in(message)
            || words.any(|it| ["damage", "damaged", "lost"].contains(&it))
    }

    pub fn is_file_named_in(&self, message: &str) -> bool {
        message.contains(&*self.file.file_name().unwrap_or_default().to_string_lossy())
    }
}

/// `*.sst` for a numbered file, and otherwise the file's name.
fn kind_of(file: &Path) -> String {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let rest = name.trim_start_matches(|character: char| character.is_ascii_digit());
    if rest.len() < name.len() { format!("*{rest}") } else { name.into() }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({} bytes) ", self.file.display(), self.length)?;
        match self.change {
            Change::FlipBit { byte, bit } => {
                write!(formatter, "with bit {bit} of byte {byte} flipped")
            }
            Change::Truncate { length } => write!(formatter, "cut to {length} bytes"),
            Change::Delete => write!(formatter, "deleted"),
        }
    }
}
