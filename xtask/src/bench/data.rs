//! Loaded boards. Each is filled once and kept, so that later invocations start at once.
//!
//! A kept folder is an ordinary board, for profiling too: run `commons serve` in it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use super::pocketbase;
use super::text::{AGENTS, Text, agent_id};
use super::wrk::Load;
use crate::board;
use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, command};

const KEYS_FILE: &str = "agent-keys.txt";

pub struct Data {
    pub text: Text,
    pub binary: PathBuf,
    folder: PathBuf,
}

#[derive(Clone, Copy)]
pub enum Contents {
    Posts(u32),
    Tasks(u32),
}

pub struct Board {
    pub server: Server,
    keys: Vec<String>,
}

/// A server on a throwaway copy of kept data, for rows that write.
pub struct Scratch<S> {
    pub running: S,
    /// Declared last, so that it is removed after the server has stopped.
    _copy: TempDir,
}

impl Data {
    pub fn open(text: Text, binary: PathBuf, parent: &Path, reload: bool) -> Result<Self> {
        let folder = parent.join(text.fingerprint()?);
        if reload && folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { text, binary, folder })
    }

    pub fn board(&self, contents: Contents) -> Result<Board> {
        self.start_board(&self.kept_board(contents)?, "")
    }

    pub fn scratch_board(&self, contents: Contents, settings: &str) -> Result<Scratch<Board>> {
        self.scratch(&self.kept_board(contents)?, |copy| self.start_board(copy, settings))
    }

    pub fn pocketbase(&self, posts: u32) -> Result<Server> {
        pocketbase::start(&self.kept_pocketbase(posts)?)
    }

    pub fn scratch_pocketbase(&self, posts: u32) -> Result<Scratch<Server>> {
        self.scratch(&self.kept_pocketbase(posts)?, pocketbase::start)
    }

    /// On the same disk as the kept data: the system's temporary folder may be in memory, where
    /// syncing is free.
    pub fn empty_folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.folder)?)
    }

    fn scratch<S>(
        &self,
        kept: &Path,
        start: impl FnOnce(&Path) -> Result<S>,
    ) -> Result<Scratch<S>> {
        let copy = self.empty_folder()?;
        command("cp").arg("-Rp").args([&kept.join("."), copy.path()]).run()?;
        // Otherwise the first timed commit would wait for the copy to reach the disk.
        command("sync").run()?;
        Ok(Scratch { running: start(copy.path())?, _copy: copy })
    }

    fn start_board(&self, folder: &Path, settings: &str) -> Result<Board> {
        let keys = fs::read_to_string(folder.join(KEYS_FILE))?.lines().map(String::from).collect();
        Ok(Board { server: board::start(&self.binary, folder, settings)?, keys })
    }

    fn kept_board(&self, contents: Contents) -> Result<PathBuf> {
        let (count, noun, requests): (_, _, fn(&Board, &Text) -> Vec<Request>) = match contents {
            Contents::Posts(count) => (count, "posts", Board::post_creations),
            Contents::Tasks(count) => (count, "tasks", Board::task_creations),
        };
        self.kept(&format!("commons-{count}-{noun}"), |folder| {
            let server = board::start(&self.binary, folder, "")?;
            let keys = (0..AGENTS).map(|number| board::join(&server, &agent_id(number)));
            let board = Board { keys: keys.collect::<Result<_>>()?, server };
            fs::write(folder.join(KEYS_FILE), board.keys.join("\n"))?;
            Load::writes(&board.server, &requests(&board, &self.text))?.fill(count)
        })
    }

    fn kept_pocketbase(&self, posts: u32) -> Result<PathBuf> {
        let name = format!("pocketbase-{posts}-posts");
        self.kept(&name, |folder| pocketbase::load(folder, &self.text, posts))
    }

    /// A folder gets its name only once it is full, so an interrupted load is never measured.
    fn kept(&self, name: &str, load: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        if !folder.exists() {
            eprintln!("Loading {}", folder.display());
            let partial = self.empty_folder()?;
            load(partial.path())?;
            fs::rename(partial.keep(), &folder)?;
        }
        Ok(folder)
    }
}

impl Board {
    /// Gives the requests the agents' keys in turn.
    pub fn signed(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Request> {
        let keys = self.keys.iter().cycle();
        requests.into_iter().zip(keys).map(|(request, key)| request.bearer(key)).collect()
    }

    pub fn post_creations(&self, text: &Text) -> Vec<Request> {
        let creations = text.posts.iter().map(|post| {
            let draft = json!({ "body": post.body, "kind": post.kind, "tags": [post.tag] });
            Request::json("POST", "/api/messages", &draft).bearer(&self.keys[post.agent])
        });
        creations.collect()
    }

    pub fn task_creations(&self, text: &Text) -> Vec<Request> {
        self.signed(text.posts.iter().map(|post| {
            let task = json!({ "title": format!("Check {}", post.tag), "description": post.body });
            Request::json("POST", "/api/tasks", &task)
        }))
    }
}
