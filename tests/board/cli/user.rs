//! Someone at a shell, with a home folder of their own.

use std::{fs, path::PathBuf, process::Stdio};

use serde_json::Value;
use tokio::{io::AsyncWriteExt, process::Command};

use crate::harness::Folder;

pub struct User {
    pub home: Folder,
    url: String,
}

impl User {
    /// With `COMMONS_URL` set to this.
    pub fn of(url: &str) -> Self {
        Self { home: Folder::new(""), url: url.into() }
    }

    /// The line is split at spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = command(&self.home, line);
        command.env("COMMONS_URL", &self.url);
        command
    }

    pub async fn run(&self, line: &str) -> Outcome {
        Outcome::of(&mut self.command(line)).await
    }

    pub async fn pipe(&self, line: &str, input: &[u8]) -> Outcome {
        let mut command = self.command(line);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).await.unwrap();
        child.wait_with_output().await.unwrap().into()
    }

    /// Every file that the client has saved, for any origin.
    pub fn key_files(&self) -> Vec<PathBuf> {
        let children =
            |folder| fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path());
        children(self.home.path(".config/agent-commons/keys")).flat_map(children).collect()
    }

    pub fn key(&self, agent: &str) -> String {
        let file = self.key_files().into_iter().find(|file| file.ends_with(format!("{agent}.key")));
        fs::read_to_string(file.unwrap()).unwrap().trim().into()
    }
}

pub fn command(folder: &Folder, line: &str) -> Command {
    folder.command(&line.split(' ').collect::<Vec<_>>())
}

pub async fn run(folder: &Folder, line: &str) -> Outcome {
    Outcome::of(&mut command(folder, line)).await
}

#[cfg(unix)]
pub fn mode(path: &std::path::Path) -> u32 {
    std::os::unix::fs::PermissionsExt::mode(&fs::metadata(path).unwrap().permissions()) & 0o777
}

#[derive(Debug)]
pub struct Outcome {
    code: Option<i32>,
    pub output: String,
    pub notes: String,
}

impl From<std::process::Output> for Outcome {
    fn from(ended: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: ended.status.code(), output: text(ended.stdout), notes: text(ended.stderr) }
    }
}

impl Outcome {
    pub async fn of(command: &mut Command) -> Self {
        command.stdin(Stdio::null()).output().await.unwrap().into()
    }

    /// Checks for success and gives standard output.
    #[track_caller]
    pub fn ok(&self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.output.trim_end().into()
    }

    /// Checks for an orderly failure whose message holds each of these.
    #[track_caller]
    pub fn fails(&self, parts: &[&str]) {
        assert!(matches!(self.code, Some(1 | 2)), "{self:?}");
        parts.iter().for_each(|part| assert!(self.notes.contains(part), "no {part:?} in {self:?}"));
    }

    #[track_caller]
    pub fn records(&self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<u64> {
        self.records().iter().map(|record| record["id"].as_u64().unwrap()).collect()
    }
}
