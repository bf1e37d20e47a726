//! The pages for people, in headless Chromium.

use std::path::{self, Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Fixture;
use crate::install::Node;
use crate::shell::Run;

#[derive(Args)]
#[group(id = "browser")]
pub struct Options {
    /// For `browser`: run the tests, and leave out the long walk over a corpus, as CI does
    #[arg(long)]
    quick: bool,
    /// For `browser`: JSON Lines whose `text` fields give the posts [default: made-up text]
    #[arg(long, value_name = "PATH")]
    corpus: Option<PathBuf>,
    /// For `browser`: save a picture of each kind of page here
    #[arg(long, value_name = "FOLDER")]
    screenshots: Option<PathBuf>,
}

pub fn run(binary: &Path, options: &Options) -> Result<()> {
    let node = Node::find()?;
    node.install_locked_packages()?;
    let mut paths = vec![("COMMONS", path::absolute(binary)?)];
    for (name, path) in [("CORPUS", &options.corpus), ("SCREENSHOTS", &options.screenshots)] {
        if let Some(path) = path {
            paths.push((name, path::absolute(path)?));
        }
    }

    // Each test starts a board and a browser of its own, so the files take turns.
    let tests = ["--test", "--test-concurrency=1", "interop/browser/*.test.js"];
    node.command("node").args(tests).envs(paths.clone()).run()?;
    if options.quick {
        return Ok(());
    }
    let fixture = Fixture::start(binary)?;
    let mut walk = node.command("node");
    walk.arg("interop/browser/walk.js").envs(paths).env("BOARD_URL", fixture.url("")).run()
}
