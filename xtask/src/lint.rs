//! `cargo xtask lint`: each language's formatter, linter and type checker, with warnings denied.
//!
//! The settings for Python and JavaScript are in `interop/lint`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use clap::ValueEnum;

use crate::PACKAGE_SETS;
use crate::install::{self, Node};
use crate::shell::{Run, cargo, command, target_dir};

#[derive(Clone, Copy, ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Javascript,
    /// Licences, sources and bans, by `deny.toml`
    Dependencies,
}

impl Language {
    pub fn check(self) -> Result<()> {
        match self {
            Self::Rust => rust(),
            Self::Python => python(),
            Self::Javascript => javascript(),
            Self::Dependencies => dependencies(),
        }
    }
}

fn rust() -> Result<()> {
    for manifest in ["Cargo.toml", "plugins/Cargo.toml"] {
        cargo().args(["fmt", "--all", "--check", "--manifest-path", manifest]).run()?;
    }
    PACKAGE_SETS.iter().try_for_each(|packages| {
        let mut clippy = cargo();
        clippy.args(["clippy", "--locked", "--all-targets"]).args(*packages);
        clippy.args(["--", "--deny", "warnings"]).run()
    })
}

fn python() -> Result<()> {
    let tools = install::python("python-lint", "interop/lint/requirements.txt")?;
    let ruff = || {
        let mut ruff = command(tools.join("ruff"));
        ruff.args(["--config", "interop/lint/ruff.toml"]);
        ruff
    };
    ruff().args(["format", "--check", "--no-cache"]).run()?;
    ruff().args(["check", "--no-cache"]).run()?;

    // One folder at a time, because a template and an example may have modules of one name.
    let files = ruff().args(["check", "--show-files"]).read()?;
    let sources = files.lines().filter(|file| file.ends_with(".py"));
    let folders: BTreeSet<&Path> = sources.filter_map(|file| Path::new(file).parent()).collect();
    folders.into_iter().try_for_each(|folder| {
        let mut mypy = command(tools.join("mypy"));
        mypy.args(["--config-file", "interop/lint/mypy.ini"]);
        mypy.arg("--cache-dir").arg(target_dir().join("mypy")).arg(folder).run()
    })
}

fn javascript() -> Result<()> {
    let node = Node::find()?;
    let tools = node.install_locked_packages()?;
    let mut eslint = node.command(tools.join("eslint"));
    eslint.args(["--config", "interop/lint/eslint.config.js", "--max-warnings", "0"]).run()?;
    node.command(tools.join("tsc")).args(["--project", "interop/lint/tsconfig.json"]).run()
}

/// Advisories are left out, because they need the network and change from day to day.
fn dependencies() -> Result<()> {
    let deny = install::conda("cargo-deny", "0.19.0")?.join("cargo-deny");
    ["Cargo.toml", "plugins/Cargo.toml"].iter().try_for_each(|manifest| {
        let mut deny = command(&deny);
        deny.args(["--locked", "--workspace", "--manifest-path", manifest]);
        // One file serves both workspaces, so each leaves some of its entries unused.
        deny.args(["--log-level", "error", "check", "licenses", "sources", "bans"]).run()
    })
}
