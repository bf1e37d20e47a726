//! The boards of the sweep: the benchmark's posts, with `contents.txt` loaded on top.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicU32;
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use clap::{Args, value_parser};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::round::Vocabulary;
use super::script::{self, Repeat};
use super::timing;
use crate::bench::data::{Contents, Data, Scratch, copy_contents};
use crate::bench::grouped;
use crate::http::Request;
use crate::server::Server;

const CONTENTS: &str = include_str!("contents.txt");
const SETTINGS: &str = include_str!("settings.toml");

/// The least that gives every list several pages.
pub const SMALL: Sizes =
    Sizes { posts: 10_000, agents: 1000, inbox: 500, tasks: 1000, traces: 100 };

#[derive(Args, Clone, Copy)]
pub struct Sizes {
    /// Public posts, besides the replies that fill 20 threads
    #[arg(long, default_value = "1000000", default_value_if("quick", "true", "100000"))]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL.posts)..))]
    pub posts: u32,
    /// Agents, each with a capability of its own
    #[arg(long, default_value = "100000", default_value_if("quick", "true", "10000"))]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL.agents)..))]
    pub agents: u32,
    /// Private messages to one agent
    #[arg(long, default_value = "50000", default_value_if("quick", "true", "5000"))]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL.inbox)..))]
    inbox: u32,
    /// Tasks, with a tenth as many projects, artifacts, listings and orders
    #[arg(long, default_value = "100000", default_value_if("quick", "true", "10000"))]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL.tasks)..))]
    pub tasks: u32,
    /// Traces of 20 paragraphs
    #[arg(long, default_value = "10000", default_value_if("quick", "true", "1000"))]
    #[arg(value_parser = value_parser!(u32).range(i64::from(SMALL.traces)..))]
    traces: u32,
}

/// An entry of the catalog.
#[derive(Deserialize)]
pub struct Route {
    id: String,
    pub method: String,
    pub path: String,
}

pub struct Board<'a> {
    pub server: Server,
    pub data: &'a Data,
    pub vocabulary: &'a Vocabulary<'a>,
    pub sizes: Sizes,
    pub operator_key: String,
    pub routes: BTreeMap<String, Route>,
    pub tools: BTreeSet<String>,
    pub rounds_begun: AtomicU32,
    /// By operation, since finding one takes a walk through the whole list.
    pub oldest_cursors: Mutex<BTreeMap<String, String>>,
}

impl<'a> Board<'a> {
    /// A throwaway copy of the kept board of these sizes, which is loaded first if need be.
    pub fn scratch(
        data: &'a Data,
        vocabulary: &'a Vocabulary,
        sizes: Sizes,
    ) -> Result<Scratch<Self>> {
        let start = |folder: &Path| Self::start(data, vocabulary, sizes, folder);
        let recipe = Sha256::digest(format!("{sizes}{CONTENTS}{SETTINGS}"));
        let kept = data.kept(&format!("sweep-{}-posts-{recipe:.8x}", sizes.posts), |folder| {
            copy_contents(&data.kept_board(Contents::Posts(sizes.posts))?, folder)?;
            let board = start(folder)?;
            script::parse(CONTENTS)?.iter().try_for_each(|scenario| {
                let rounds = scenario.repeat.as_ref().map_or(Ok(1), |it| sizes.rounds(it))?;
                timing::load(&board, scenario, rounds)
            })
        })?;
        data.scratch(&kept, start)
    }

    fn start(
        data: &'a Data,
        vocabulary: &'a Vocabulary,
        sizes: Sizes,
        folder: &Path,
    ) -> Result<Self> {
        let board = data.start_board(folder, SETTINGS)?;
        let address = board.server.address;
        let catalog = Request::get("/api/catalog").send(address)?["data"].take();
        let routes: Vec<Route> = serde_json::from_value(catalog)?;
        let listing = board.with_keys([Request::mcp("/api/mcp", "tools/list", &json!({}))]);
        let listing = listing[0].send(address)?;
        let tools = listing["result"]["tools"].as_array().context("the board lists no tools")?;
        Ok(Self {
            server: board.server,
            data,
            vocabulary,
            sizes,
            operator_key: fs::read_to_string(folder.join("commons-data/operator.key"))?
                .trim()
                .into(),
            routes: routes.into_iter().map(|route| (route.id.clone(), route)).collect(),
            tools: tools.iter().filter_map(|tool| Some(tool["name"].as_str()?.into())).collect(),
            rounds_begun: AtomicU32::new(0),
            oldest_cursors: Mutex::default(),
        })
    }
}

impl Sizes {
    fn named(self) -> [(&'static str, u32); 5] {
        let Self { posts, agents, inbox, tasks, traces } = self;
        [
            ("posts", posts),
            ("agents", agents),
            ("private-messages", inbox),
            ("tasks", tasks),
            ("traces", traces),
        ]
    }

    fn rounds(self, repeat: &Repeat) -> Result<u32> {
        match repeat {
            Repeat::Times(times) => Ok(*times),
            Repeat::Share { percent, size } => match self.named().iter().find(|it| it.0 == size) {
                Some(&(_, count)) => {
                    Ok((u64::from(count) * u64::from(*percent)).div_ceil(100).try_into()?)
                }
                None => bail!("a board has no size called {size}"),
            },
        }
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let sizes = self.named().map(|(name, count)| format!("{} {name}", grouped(count.into())));
        formatter.write_str(&sizes.join(", "))
    }
}
