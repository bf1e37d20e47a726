//! The binary in a Python wheel, which pipx and uv install without compiling.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::smoke_test;
use crate::install;
use crate::shell::{Run, command};

fn tool(name: &str) -> Result<PathBuf> {
    Ok(install::python("dist", "xtask/src/dist/requirements.txt")?.join(name))
}

/// `folder` must be empty.
pub fn build(folder: &Path, debug: bool) -> Result<PathBuf> {
    let mut maturin = command(tool("maturin")?);
    maturin.args(["build", "--locked", "--strip", "--out"]).arg(folder);
    maturin.args(["--profile", if debug { "dev" } else { "release" }]).run()?;
    Ok(fs::read_dir(folder)?.next().context("maturin wrote no wheel")??.path())
}

/// Installs the wheel both ways, under `folder`, and returns the binary that pipx installed.
pub fn check(wheel: &Path, folder: &Path) -> Result<PathBuf> {
    let mut pipx = command(tool("pipx")?);
    for variable in ["PIPX_HOME", "PIPX_BIN_DIR", "PIPX_MAN_DIR", "UV_CACHE_DIR"] {
        pipx.env(variable, folder.join(variable));
    }
    pipx.args(["install", "--quiet"]).arg(wheel).run()?;
    let binary = folder.join("PIPX_BIN_DIR/commons");
    smoke_test::run("The wheel, installed by pipx", &binary)?;

    let mut uvx = command(tool("uvx")?);
    uvx.args(["--no-cache", "--offline", "--from"]).arg(wheel).args(["commons", "--version"]);
    let version = uvx.read()?;
    ensure!(version == command(&binary).arg("--version").read()?, "uvx ran {version}");
    Ok(binary)
}
