//! Outside tools at pinned versions, each set in its own folder under `target/tools`.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::shell::{Run, command, root, target_dir};

/// A virtual environment with the repository's `requirements` file. Returns its `bin` folder.
pub fn python(name: &str, requirements: &str) -> Result<PathBuf> {
    let folder = once(name, &fs::read_to_string(root().join(requirements))?, |folder| {
        command("python3").args(["-m", "venv"]).arg(folder).run()?;
        command(folder.join("bin/pip"))
            .args(["install", "--quiet", "--disable-pip-version-check", "-r", requirements])
            .run()
    })?;
    Ok(folder.join("bin"))
}

/// A package from conda-forge. Returns its `bin` folder.
pub fn conda(name: &str, version: &str) -> Result<PathBuf> {
    let folder = once(name, version, |folder| {
        command("micromamba")
            .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
            .arg(folder)
            .arg(format!("{name}={version}"))
            .run()
    })?;
    Ok(folder.join("bin"))
}

/// Node.js and npm: the system's if it is new enough, or else conda-forge's.
pub struct Node {
    search_path: OsString,
}

impl Node {
    pub fn find() -> Result<Self> {
        let version = command("node").args(["--print", "parseInt(process.versions.node)"]).read();
        let major = version.ok().and_then(|major| major.trim().parse::<u32>().ok());
        let search_path = match major {
            Some(22..) => search_path([])?,
            _ => search_path([conda("nodejs", "22.22.3").context("cannot install Node 22")?])?,
        };
        Ok(Self { search_path })
    }

    /// `PATH` with this Node.js in it, and `folders` in front.
    pub fn search_path_with(&self, folders: Vec<PathBuf>) -> Result<OsString> {
        Ok(env::join_paths(folders.into_iter().chain(env::split_paths(&self.search_path)))?)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = command(program);
        command.env("PATH", &self.search_path);
        command
    }

    /// The packages of `interop/package.json`. They go beside it, where imports look for them.
    pub fn install_locked_packages(&self) -> Result<PathBuf> {
        let pins = fs::read_to_string(root().join("interop/package-lock.json"))?;
        let folder = once_in(root().join("interop/node_modules"), &pins, |_| {
            let mut npm = self.command("npm");
            npm.current_dir(root().join("interop")).args(["ci", "--no-audit", "--no-fund"]).run()
        })?;
        Ok(folder.join(".bin"))
    }

    /// One `package@version`. Returns its folder of programs.
    pub fn install(&self, name: &str, package: &str) -> Result<PathBuf> {
        let folder = once(name, package, |folder| {
            let mut npm = self.command("npm");
            npm.args(["install", "--no-audit", "--no-fund", package, "--prefix"]).arg(folder).run()
        })?;
        Ok(folder.join("node_modules/.bin"))
    }
}

/// `PATH`, with `folders` in front.
pub fn search_path(folders: impl IntoIterator<Item = PathBuf>) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths(folders.into_iter().chain(env::split_paths(&inherited)))?)
}

fn once(name: &str, pins: &str, install: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    once_in(target_dir().join("tools").join(name), pins, install)
}

/// Installs from nothing unless the last finished installation had the same `pins`.
fn once_in(
    folder: PathBuf,
    pins: &str,
    install: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let record = folder.join("installed-pins");
    if !fs::read_to_string(&record).is_ok_and(|installed| installed == pins) {
        eprintln!("Installing {}", folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        install(&folder)?;
        fs::write(record, pins)?;
    }
    Ok(folder)
}
