//! SQLite FTS5 through Python's `sqlite3`: the baseline for search, in quality and in speed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use tempfile::NamedTempFile;

use crate::bench::wrk::Measurement;
use crate::shell::{Run, command};

pub struct Fts5 {
    database: PathBuf,
}

impl Fts5 {
    pub fn in_folder(folder: &Path) -> Self {
        Self { database: folder.join("fts5.db") }
    }

    /// Stores `count` posts, starting over when `posts` runs out.
    pub fn fill(&self, posts: &[&str], count: usize) -> Result<()> {
        self.run("fill", posts, count).map(drop)
    }

    /// For each question, the positions of the best `limit` posts, best first.
    pub fn rank(&self, questions: &[&str], limit: usize) -> Result<Vec<Vec<usize>>> {
        let mut rankings: Vec<Vec<usize>> =
            serde_json::from_str(&self.run("rank", questions, limit)?)?;
        rankings.iter_mut().flatten().for_each(|row_id| *row_id -= 1);
        Ok(rankings)
    }

    pub fn time(&self, questions: &[String], seconds: u32) -> Result<Measurement> {
        Ok(serde_json::from_str(&self.run("time", questions, seconds as usize)?)?)
    }

    fn run(&self, action: &str, texts: &[impl Serialize], number: usize) -> Result<String> {
        let file = NamedTempFile::new()?;
        std::fs::write(&file, serde_json::to_vec(texts)?)?;
        command("python3")
            .args(["benches/fts5.py", action])
            .args([&self.database, file.path()])
            .arg(number.to_string())
            .read()
    }
}
