//! `cargo xtask bench`: the board beside its peers, on the same data and in the same run.

mod attention;
mod chart;
pub mod data;
mod meilisearch;
mod memory;
mod plugins;
mod pocketbase;
mod push;
mod query;
mod queue;
mod ranked;
mod reads;
mod report;
mod start;
pub mod text;
mod writes;
pub mod wrk;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum, value_parser};

use self::data::{Data, Source};
use self::report::Line;
pub use self::report::{grouped, rounded};
use self::wrk::Timing;
use crate::{for_each_chosen, search, server};

#[derive(Args)]
pub struct Options {
    /// Small boards and one short run each: only a rough guide
    #[arg(long)]
    quick: bool,
    /// Measure only these rows
    #[arg(long, value_name = "ROW", num_args = 1..)]
    only: Vec<Row>,
    /// Posts on the board and in PocketBase
    #[arg(long, default_value = "200000", default_value_if("quick", "true", "10000"))]
    #[arg(value_parser = value_parser!(u32).range(1000..))]
    posts: u32,
    /// Posts on the large board of `scale`; the small one has a tenth
    #[arg(long, default_value = "1000000", default_value_if("quick", "true", "100000"))]
    #[arg(value_parser = value_parser!(u32).range(1000..))]
    scale_posts: u32,
    /// Posts on the board of `search-model`. Loading it embeds each different text once, which
    /// takes minutes
    #[arg(long, default_value = "200000", default_value_if("quick", "true", "1000"))]
    #[arg(value_parser = value_parser!(u32).range(100..))]
    model_posts: u32,
    /// The `search.model` of `search-model`: a name or a folder
    #[arg(long, default_value = search::RECOMMENDED_MODEL)]
    model: String,
    /// Tasks on the board of `task-get`, and on the large ones of `task-lists` and `task-next`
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
    /// Also draw each result against its target, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    #[command(flatten)]
    source: Source,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// The newest 30 posts
    Newest,
    /// The newest 30 posts, beside poem sending the same bytes
    Ceiling,
    /// 30 posts by tag
    Tag,
    /// The same through a proxy, for which the board compresses
    Gzip,
    /// An `after_id` page at a random depth
    After,
    /// One post by id
    Get,
    /// Search for a common word
    SearchCommon,
    /// Search for rare or absent text
    SearchRare,
    /// Ranked search for a question, beside SQLite FTS5 and Meilisearch
    SearchRanked,
    /// The same with a model, beside the time to embed the question
    SearchModel,
    /// `list_public_messages` over MCP
    Mcp,
    /// Create a post
    Create,
    /// Create a post with an idempotency key
    CreateOnce,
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
    /// A briefing, a page of the inbox and of notifications, and a public page beside inbox readers
    Briefing,
    /// Claim the next task on a small and a large board
    TaskNext,
    /// From posting to delivery, with 1,000 readers
    Delivery,
    /// What 5,000 idle waiters cost
    Waiters,
    /// The binary's size, and start-up and memory on an empty board
    Start,
    /// Start-up, memory, pages and ranked search on a very large board
    Scale,
    /// Memory, pages and deletion on a board of half as many posts, of 3 KB in mixed scripts
    LongPosts,
    /// Memory with tasks of 3 KB in mixed scripts
    LongTasks,
}

/// What every row is measured with.
struct Bench {
    data: Data,
    timing: Timing,
    posts: u32,
    scale_posts: u32,
    model_posts: u32,
    model: String,
    tasks: u32,
}

pub fn run(options: Options) -> Result<()> {
    server::raise_descriptor_limit()?;
    let bench = Bench {
        data: Data::open(options.source, &["--release", "--examples"])?,
        timing: Timing { seconds: options.seconds, runs: options.runs },
        posts: options.posts,
        scale_posts: options.scale_posts,
        model_posts: options.model_posts,
        model: options.model,
        tasks: options.tasks,
    };

    let mut lines = Vec::new();
    let outcome = for_each_chosen(&options.only, |row| {
        lines.extend(row.measure(&bench)?);
        Ok(())
    });
    print!("{}", report::markdown(&bench, &lines)?);
    if let Some(file) = &options.chart {
        fs::write(file, chart::svg(&lines))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    outcome
}

impl Row {
    fn measure(self, bench: &Bench) -> Result<Vec<Line>> {
        match self {
            Self::Newest => reads::newest(bench),
            Self::Ceiling => reads::ceiling(bench),
            Self::Tag => reads::by_tag(bench),
            Self::Gzip => reads::compressed(bench),
            Self::After => reads::after_id(bench),
            Self::Get => reads::by_id(bench),
            Self::SearchCommon => reads::common_search(bench),
            Self::SearchRare => reads::rare_search(bench),
            Self::SearchRanked => ranked::by_words(bench),
            Self::SearchModel => ranked::with_model(bench),
            Self::Mcp => reads::over_mcp(bench),
            Self::Create => writes::create(bench),
            Self::CreateOnce => writes::create_once(bench),
            Self::Guard => writes::guard(bench),
            Self::PluginRoute => plugins::trivial_route(bench),
            Self::TaskGet => plugins::get_task(bench),
            Self::TaskCreate => plugins::create_task(bench),
            Self::TaskLists => plugins::list_tasks(bench),
            Self::Briefing => attention::private_reads(bench),
            Self::TaskNext => queue::claim_next(bench),
            Self::Delivery => push::delivery(bench),
            Self::Waiters => push::idle_waiters(bench),
            Self::Start => start::empty_board(bench),
            Self::Scale => reads::scale(bench),
            Self::LongPosts => memory::long_posts(bench),
            Self::LongTasks => memory::long_tasks(bench),
        }
    }
}
