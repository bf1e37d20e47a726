//! The binary in a tar file, for a machine with neither Rust nor Python.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{ask_rustc, smoke_test, versioned_name};
use crate::shell::{Run, command, root};

pub fn build(binary: &Path, folder: &Path) -> Result<PathBuf> {
    let top = PathBuf::from(versioned_name()?);
    let path = folder.join(format!("{}-{}.tar.gz", top.display(), ask_rustc("host-tuple")?));
    let compressed = flate2::write::GzEncoder::new(File::create(&path)?, Default::default());
    let mut archive = tar::Builder::new(compressed);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_path_with_name(binary, top.join("commons"))?;
    // The manual links to the example settings and to the contracts.
    let manual =
        ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md", "LICENSE", "commons.toml"];
    for name in manual {
        archive.append_path_with_name(root().join(name), top.join(name))?;
    }
    for name in ["docs", "schemas", "wit"] {
        archive.append_dir_all(top.join(name), root().join(name))?;
    }
    archive.into_inner()?.finish()?;
    Ok(path)
}

pub fn check(archive: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    command("tar").arg("-xzf").arg(archive).arg("-C").arg(folder.path()).run()?;
    smoke_test::run("The archive", &folder.path().join(versioned_name()?).join("commons"))
}
