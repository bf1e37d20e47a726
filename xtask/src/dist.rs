//! `cargo xtask dist`: an archive and a wheel, each tried as a deployer would first run it.

mod archive;
mod installs;
mod smoke_test;
mod wheel;

use std::fs::{self, File};
use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::shell::{Run, cargo, command, target_dir};

const PACKAGE: &str = "agent-commons";

#[derive(clap::Args)]
pub struct Options {
    /// Also install from the last commit and from the package, with no wasm target, and try both
    #[arg(long)]
    installs: bool,
    /// Build and install with the dev profile, which is much quicker
    #[arg(long)]
    debug: bool,
}

pub fn run(options: Options) -> Result<()> {
    // A file reaches its place only once it has passed.
    let folder = target_dir().join("dist");
    fs::create_dir_all(&folder)?;
    let scratch = tempfile::tempdir_in(target_dir())?;

    let wheel = wheel::build(scratch.path(), options.debug)?;
    let binary = wheel::check(&wheel, scratch.path())?;
    let archive = archive::build(&binary, scratch.path())?;
    archive::check(&archive)?;
    [wheel, archive].iter().try_for_each(|file| publish(file, &folder))?;

    if options.installs { installs::check(options.debug) } else { Ok(()) }
}

/// Moves the file to `folder`, beside its SHA-256 as `sha256sum --check` reads it.
fn publish(file: &Path, folder: &Path) -> Result<()> {
    let name = file.file_name().context("a built file has no name")?.to_string_lossy();
    let mut hasher = Sha256::new();
    let size = io::copy(&mut File::open(file)?, &mut hasher)?;
    fs::write(folder.join(format!("{name}.sha256")), format!("{:x}  {name}\n", hasher.finalize()))?;
    fs::rename(file, folder.join(&*name))?;
    println!("{} ({:.0} MB)", folder.join(&*name).display(), size as f64 / 1e6);
    Ok(())
}

/// The package's name and version, as Cargo joins them in a file's name.
fn versioned_name() -> Result<String> {
    let id = cargo().args(["pkgid", PACKAGE]).read()?;
    let version = id.trim().rsplit(['@', '#']).next().context("the package has no version")?;
    Ok(format!("{PACKAGE}-{version}"))
}

fn ask_rustc(what: &str) -> Result<String> {
    Ok(command("rustc").args(["--print", what]).read()?.trim().to_owned())
}
