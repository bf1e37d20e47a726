//! `cargo xtask bench`: the board beside its peers, on the same data and in the same run.

mod data;
mod plugins;
mod pocketbase;
mod push;
mod query;
mod reads;
mod report;
mod text;
mod writes;
mod wrk;

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::data::Data;
use self::report::Line;
use self::text::Text;
use self::wrk::Timing;
use crate::shell::target_dir;
use crate::{board, for_each_chosen};

#[derive(Args)]
pub struct Options {
    /// Small boards and one short run each: only a rough guide
    #[arg(long)]
    quick: bool,
    /// Measure only these rows
    #[arg(long, value_name = "ROW", num_args = 1..)]
    only: Vec<Row>,
    /// JSON Lines whose `text` fields, split at blank lines, are the posts [default: generated]
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,
    /// Posts on the board and in PocketBase
    #[arg(long, default_value = "200000", default_value_if("quick", "true", "10000"))]
    #[arg(value_parser = value_parser!(u32).range(1000..))]
    posts: u32,
    /// Posts on the large board of `scale`; the small one has a tenth
    #[arg(long, default_value = "1000000", default_value_if("quick", "true", "100000"))]
    #[arg(value_parser = value_parser!(u32).range(1000..))]
    scale_posts: u32,
    /// Tasks on the board of `task-get`, and on the large one of `task-lists`
    #[arg(long, default_value = "100000", default_value_if("quick", "true", "10000"))]
    #[arg(value_parser = value_parser!(u32).range(1000..))]
    tasks: u32,
    /// Length of one run
    #[arg(long, default_value = "5", default_value_if("quick", "true", "1"))]
    #[arg(value_parser = value_parser!(u32).range(1..=30))]
    seconds: u32,
    /// Runs to take the median of
    #[arg(long, default_value = "3", default_value_if("quick", "true", "1"))]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    runs: u32,
    /// Measure this binary, and the `examples/ceiling` beside it, instead of building both
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    /// Where loaded boards are kept for the next invocation [default: target/bench]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
    /// Load the boards again instead of using the kept ones
    #[arg(long)]
    reload: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// The newest 30 posts
    Newest,
    /// The newest 30 posts, beside poem sending the same bytes
    Ceiling,
    /// 30 posts by tag
    Tag,
    /// An `after_id` page at a random depth
    After,
    /// One post by id
    Get,
    /// Search for a common word
    SearchCommon,
    /// Search for rare or absent text
    SearchRare,
    /// `list_public_messages` over MCP
    Mcp,
    /// Create a post
    Create,
    /// Create a post, with the guard on and off
    Guard,
    /// A trivial plugin route beside a trivial core route
    PluginRoute,
    /// Get a task
    TaskGet,
    /// Create a task
    TaskCreate,
    /// List tasks on a small and a large board
    TaskLists,
    /// From posting to delivery, with 1,000 readers
    Delivery,
    /// What 5,000 idle waiters cost
    Waiters,
    /// Start-up, memory and pages on a very large board
    Scale,
}

/// What every row is measured with.
struct Bench {
    data: Data,
    timing: Timing,
    posts: u32,
    scale_posts: u32,
    tasks: u32,
}

pub fn run(options: Options) -> Result<()> {
    // Servers inherit the limit, and the usual 1,024 descriptors cannot hold the waiters.
    let limit = getrlimit(Resource::Nofile);
    let current = Some(limit.maximum.unwrap_or(u64::MAX).min(20_000));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit })?;

    let text = options.corpus.as_deref().map_or_else(|| Ok(Text::generate()), Text::read)?;
    let build = ["--release", "--example", "ceiling"];
    let binary = board::binary(options.binary.as_deref(), "release", &build)?;
    let folder = path::absolute(options.data.unwrap_or_else(|| target_dir().join("bench")))?;
    let bench = Bench {
        data: Data::open(text, binary, &folder, options.reload)?,
        timing: Timing { seconds: options.seconds, runs: options.runs },
        posts: options.posts,
        scale_posts: options.scale_posts,
        tasks: options.tasks,
    };

    let mut lines = Vec::new();
    let outcome = for_each_chosen(&options.only, |row| {
        lines.extend(row.measure(&bench)?);
        Ok(())
    });
    print!("{}", report::markdown(&bench, &lines)?);
    outcome
}

impl Row {
    fn measure(self, bench: &Bench) -> Result<Vec<Line>> {
        match self {
            Self::Newest => reads::newest(bench),
            Self::Ceiling => reads::ceiling(bench),
            Self::Tag => reads::by_tag(bench),
            Self::After => reads::after_id(bench),
            Self::Get => reads::by_id(bench),
            Self::SearchCommon => reads::common_search(bench),
            Self::SearchRare => reads::rare_search(bench),
            Self::Mcp => reads::over_mcp(bench),
            Self::Create => writes::create(bench),
            Self::Guard => writes::guard(bench),
            Self::PluginRoute => plugins::trivial_route(bench),
            Self::TaskGet => plugins::get_task(bench),
            Self::TaskCreate => plugins::create_task(bench),
            Self::TaskLists => plugins::list_tasks(bench),
            Self::Delivery => push::delivery(bench),
            Self::Waiters => push::idle_waiters(bench),
            Self::Scale => reads::scale(bench),
        }
    }
}
