//! `commons plugin`: starting, trying, inspecting and installing plugins.

mod check;
mod dev;
mod install;
mod list;
mod new;
mod trial;

use anyhow::Result;
use clap::Subcommand;
use etcetera::BaseStrategy;

use crate::{plugin::Engine, settings::Sources};

#[derive(Subcommand)]
pub enum Command {
    /// Start a plugin project in a new folder
    New(new::Options),
    /// Serve a project or a component on a throwaway board, and reload it at each save
    Dev(dev::Options),
    /// Show what a component declares and the grants that it wants, as settings to paste
    Check(check::Options),
    /// Install or upgrade a component: show its grants, ask, and edit the settings file
    Install(install::Options),
    /// Show the bundled plugins and those in the settings
    List(Sources),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::New(options) => new::run(&options),
            Self::Check(options) => check::run(&options, engine()?).await,
            Self::Install(options) => install::run(&options, engine()?).await,
            Self::List(sources) => list::run(&sources, &engine()?).await,
            Self::Dev(options) => dev::run(&options, engine()?).await,
        }
    }
}

/// These commands have no data folder that lasts, so compiled code goes to the user's cache.
fn engine() -> Result<Engine> {
    let cache = etcetera::choose_base_strategy()?.cache_dir();
    Engine::new(Some(&cache.join("agent-commons/compiled-plugins")))
}

/// A component's own words, on one line and unable to steer a terminal.
fn printable(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().map(escape).collect()
}

/// The rows as lines, with their cells in columns.
fn columns<const N: usize>(rows: &[[String; N]]) -> impl Iterator<Item = String> {
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    rows.iter().map(move |row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned()
    })
}
