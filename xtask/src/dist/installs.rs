//! The two ways to install from source, with a compiler that has no WebAssembly target.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use flate2::read::GzDecoder;

use super::{PACKAGE, ask_rustc, smoke_test, versioned_name};
use crate::shell::{Run, cargo, command, root, target_dir};

/// The most that crates.io takes.
const MAX_PACKAGE_BYTES: u64 = 10_000_000;

pub fn check(debug: bool) -> Result<()> {
    // Outside the repository, so that neither its files nor its Cargo settings can help.
    let scratch = tempfile::tempdir()?;
    let scratch = scratch.path();
    let wrapper = wrapper_without_wasm(scratch)?;
    let package = unpacked_package(scratch)?;

    for (title, source) in [
        ("The install from Git", ["--git", &format!("file://{}", root().display())]),
        ("The install from the package", ["--path", &package.to_string_lossy()]),
    ] {
        let destination = tempfile::tempdir_in(scratch)?;
        let mut install = cargo();
        install.current_dir(scratch).env("RUSTC_WRAPPER", &wrapper);
        install.args(["install", "--locked", PACKAGE]).args(source);
        install.args(debug.then_some("--debug")).arg("--root").arg(destination.path());
        forget_build(debug)?;
        install.run().and(forget_build(debug))?;
        smoke_test::run(title, &destination.path().join("bin/commons"))?;
    }
    Ok(())
}

/// In a shared target folder, Cargo takes the build of one copy of the package for that of another,
/// and would install it without compiling anything.
fn forget_build(debug: bool) -> Result<()> {
    cargo().args(["clean", "--package", PACKAGE]).args((!debug).then_some("--release")).run()
}

/// A script that runs rustc with a sysroot that holds one standard library. Unlike another `RUSTC`,
/// a wrapper lets Cargo keep the dependencies that are already built.
fn wrapper_without_wasm(scratch: &Path) -> Result<PathBuf> {
    let (toolchain, host) = (PathBuf::from(ask_rustc("sysroot")?), ask_rustc("host-tuple")?);
    let libraries = scratch.join("lib/rustlib");
    fs::create_dir_all(&libraries)?;
    symlink(toolchain.join("lib/rustlib").join(&host), libraries.join(&host))?;

    let wrapper = scratch.join("without-wasm");
    fs::write(&wrapper, "#!/bin/sh\nexec \"$@\" --sysroot \"${0%/*}\"\n")?;
    fs::set_permissions(&wrapper, PermissionsExt::from_mode(0o755))?;

    // Standard input is empty, which is a valid library wherever `std` can be found.
    let can_build_for = |target: &str| {
        let mut empty = command(&wrapper);
        empty.current_dir(scratch).args(["rustc", "-", "--crate-type=lib", "--target", target]);
        empty.output().map(|output| output.status.success())
    };
    ensure!(
        can_build_for(&host)? && !can_build_for("wasm32-wasip2")?,
        "cannot make a compiler for {host} alone"
    );
    println!(
        "Installing with a sysroot for {host} alone, in which a build for wasm32-wasip2 fails."
    );
    Ok(wrapper)
}

/// Building from it is what shows that it holds every file that the binary embeds.
fn unpacked_package(scratch: &Path) -> Result<PathBuf> {
    cargo()
        .args(["package", "--locked", "--no-verify", "--allow-dirty", "--package", PACKAGE])
        .run()?;
    let name = versioned_name()?;
    let archive = File::open(target_dir().join(format!("package/{name}.crate")))?;

    let size = archive.metadata()?.len();
    ensure!(
        size <= MAX_PACKAGE_BYTES,
        "the package has {size} bytes, which crates.io would refuse"
    );
    println!("The package is {:.1} MB, of the 10 MB that crates.io allows.", size as f64 / 1e6);
    tar::Archive::new(GzDecoder::new(archive)).unpack(scratch)?;
    Ok(scratch.join(name))
}
