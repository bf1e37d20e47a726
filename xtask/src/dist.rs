//! `cargo xtask dist`: a stripped binary to copy, tried as a deployer would first run it.

mod installs;
mod smoke_test;

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::board;
use crate::shell::{Run, command, target_dir};

#[derive(clap::Args)]
pub struct Options {
    /// Use this binary instead of building one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Also install from the last commit and from the package, with no wasm target, and try both
    #[arg(long)]
    installs: bool,
    /// Build and install with the dev profile, which is much quicker
    #[arg(long)]
    debug: bool,
}

pub fn run(options: Options) -> Result<()> {
    let (profile_folder, arguments) =
        if options.debug { ("debug", &[][..]) } else { ("release", &["--release"][..]) };
    let built = board::binary(options.binary.as_deref(), profile_folder, arguments)?;

    // The binary reaches its place only once it has passed.
    let folder = target_dir().join("dist");
    fs::create_dir_all(&folder)?;
    let scratch = tempfile::tempdir_in(&folder)?;
    let stripped = scratch.path().join("commons");
    command("strip").arg("-o").arg(&stripped).arg(built).run()?;
    smoke_test::run("The stripped binary", &stripped)?;

    let (binary, mut hasher) = (folder.join("commons"), Sha256::new());
    io::copy(&mut File::open(&stripped)?, &mut hasher)?;
    let sha256 = format!("{:x}", hasher.finalize());
    fs::rename(stripped, &binary)?;
    fs::write(folder.join("commons.sha256"), format!("{sha256}  commons\n"))?;
    println!("{sha256}  {}", binary.display());

    if options.installs { installs::check(options.debug) } else { Ok(()) }
}
