//! The pages for people, in headless Chromium.

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::Args;

use super::Fixture;
use crate::install::Node;
use crate::shell::Run;

#[derive(Args)]
#[group(id = "browser")]
pub struct Options {
    /// For `browser`: JSON Lines whose `text` fields give the posts [default: made-up text]
    #[arg(long, value_name = "PATH")]
    corpus: Option<PathBuf>,
    /// For `browser`: save a picture of each kind of page here
    #[arg(long, value_name = "FOLDER")]
    screenshots: Option<PathBuf>,
}

pub fn walk(fixture: &Fixture, options: &Options) -> Result<()> {
    let node = Node::find()?;
    node.install_locked_packages()?;
    let mut script = node.command("node");
    script.arg("interop/browser/walk.js").env("BOARD_URL", fixture.url(""));
    for (name, path) in [("CORPUS", &options.corpus), ("SCREENSHOTS", &options.screenshots)] {
        if let Some(path) = path {
            script.env(name, path::absolute(path)?);
        }
    }
    script.run()
}
