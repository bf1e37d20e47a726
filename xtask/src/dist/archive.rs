//! The binary in a tar file, for a machine with neither Rust nor Python.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{ask_rustc, smoke_test, versioned_name};
use crate::shell::{Run, command, root};

pub fn build(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let path = folder.join(format!("{}-{}.tar.gz", versioned_name()?, ask_rustc("host-tuple")?));
    let compressed = flate2::write::GzEncoder::new(File::create(&path)?, Default::default());
    let mut archive = tar::Builder::new(compressed);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_path_with_name(binary, "commons")?;
    for name in ["LICENSE", "README.md", "CHANGELOG.md"] {
        archive.append_path_with_name(root().join(name), name)?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}

pub fn check(archive: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    command("tar").arg("-xzf").arg(archive).arg("-C").arg(folder.path()).run()?;
    smoke_test::run("The archive", &folder.path().join("commons"))
}
