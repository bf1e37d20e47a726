//! Loaded boards. Each is filled once and kept, so that later invocations start at once.
//!
//! A kept folder is an ordinary board, for profiling too: run `commons serve` in it.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use tempfile::TempDir;

use super::pocketbase;
use super::text::{AGENTS, Text, agent_id};
use super::wrk::Load;
use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, command, target_dir};
use crate::{board, search};

const KEYS_FILE: &str = "agent-keys.txt";

/// What is measured, and on which text.
#[derive(Args)]
pub struct Source {
    /// JSON Lines whose `text` fields, split at blank lines, are the posts [default: generated]
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// Measure this binary instead of building one. The `ceiling` and `delivery` rows of `bench`
    /// need Cargo's `examples` folder beside it
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where loaded boards are kept for the next invocation [default: `bench` in Cargo's target
    /// folder]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// Load the boards again instead of using the kept ones
    #[arg(long)]
    reload: bool,
}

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
    copy: TempDir,
}

impl<S> Scratch<S> {
    pub fn folder(&self) -> &Path {
        self.copy.path()
    }
}

impl Data {
    /// `build` holds the arguments for `cargo build`, if the source names no binary.
    pub fn open(source: Source, build: &[&str]) -> Result<Self> {
        let text = source.corpus.as_deref().map_or_else(|| Ok(Text::generate()), Text::read)?;
        let binary = board::binary(source.binary.as_deref(), "release", build)?;
        let parent = path::absolute(source.data.unwrap_or_else(|| target_dir().join("bench")))?;
        let folder = parent.join(text.fingerprint()?);
        if source.reload && folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { text, binary, folder })
    }

    /// The same binary on other text. Its boards are kept inside this text's folder.
    pub fn with_text(&self, text: Text) -> Result<Self> {
        let folder = self.folder.join(text.fingerprint()?);
        fs::create_dir_all(&folder)?;
        Ok(Self { text, binary: self.binary.clone(), folder })
    }

    pub fn board(&self, contents: Contents) -> Result<Board> {
        self.start_indexed_board(&self.kept_board(contents)?, "")
    }

    pub fn scratch_board(&self, contents: Contents, settings: &str) -> Result<Scratch<Board>> {
        self.scratch(&self.kept_board(contents)?, |copy| self.start_indexed_board(copy, settings))
    }

    pub fn pocketbase(&self, posts: u32) -> Result<Server> {
        pocketbase::start(&self.kept_pocketbase(posts)?)
    }

    pub fn scratch_pocketbase(&self, posts: u32) -> Result<Scratch<Server>> {
        self.scratch(&self.kept_pocketbase(posts)?, pocketbase::start)
    }

    /// One of the programs in `benches/ceiling`, which are built beside the binary.
    pub fn example(&self, name: &str) -> Result<Command> {
        let program = self.binary.with_file_name("examples").join(name);
        let advice = "run `cargo build --release --examples`";
        ensure!(program.exists(), "{} is missing: {advice}", program.display());
        Ok(command(program))
    }

    /// On the same disk as the kept data: the system's temporary folder may be in memory, where
    /// syncing is free.
    pub fn empty_folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.folder)?)
    }

    pub fn scratch<S>(
        &self,
        kept: &Path,
        start: impl FnOnce(&Path) -> Result<S>,
    ) -> Result<Scratch<S>> {
        let copy = self.empty_folder()?;
        copy_contents(kept, copy.path())?;
        Ok(Scratch { running: start(copy.path())?, copy })
    }

    pub fn start_board(&self, folder: &Path, settings: &str) -> Result<Board> {
        let keys = fs::read_to_string(folder.join(KEYS_FILE))?.lines().map(String::from).collect();
        Ok(Board { server: board::start(&self.binary, folder, settings)?, keys })
    }

    /// A board that is still building its search indexes would be measured with less processor.
    pub fn start_indexed_board(&self, folder: &Path, settings: &str) -> Result<Board> {
        let board = self.start_board(folder, settings)?;
        search::await_indexes(&board.server)?;
        Ok(board)
    }

    pub fn kept_board(&self, contents: Contents) -> Result<PathBuf> {
        self.kept_board_with(contents, "")
    }

    pub fn kept_board_with(&self, contents: Contents, settings: &str) -> Result<PathBuf> {
        let (count, noun, requests): (_, _, fn(&Board, &Text) -> Vec<Request>) = match contents {
            Contents::Posts(count) => (count, "posts", Board::post_creations),
            Contents::Tasks(count) => (count, "tasks", Board::task_creations),
        };
        self.kept(&format!("commons-{count}-{noun}"), |folder| {
            let server = board::start(&self.binary, folder, settings)?;
            let keys = (0..AGENTS).map(|number| board::join(&server, &agent_id(number)));
            let board = Board { keys: keys.collect::<Result<_>>()?, server };
            fs::write(folder.join(KEYS_FILE), board.keys.join("\n"))?;
            Load::writes(&board.server, &requests(&board, &self.text))?.fill(count)?;
            search::await_indexes(&board.server)
        })
    }

    fn kept_pocketbase(&self, posts: u32) -> Result<PathBuf> {
        let name = format!("pocketbase-{posts}-posts");
        self.kept(&name, |folder| pocketbase::load(folder, &self.text, posts))
    }

    /// A folder gets its name only once it is full, so an interrupted load is never measured.
    pub fn kept(&self, name: &str, load: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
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

pub fn copy_contents(from: &Path, to: &Path) -> Result<()> {
    command("cp").arg("-Rp").args([&from.join("."), to]).run()?;
    // Otherwise the first timed commit would wait for the copy to reach the disk.
    command("sync").run()
}

impl Board {
    /// Gives the requests the agents' keys in turn.
    pub fn with_keys(&self, requests: impl IntoIterator<Item = Request>) -> Vec<Request> {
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
        self.with_keys(text.posts.iter().map(|post| {
            let task = json!({ "title": format!("Check {}", post.tag), "description": post.body });
            Request::json("POST", "/api/tasks", &task)
        }))
    }
}
