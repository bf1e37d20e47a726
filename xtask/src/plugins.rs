//! The built files that are committed, so that testing and installing need no wasm target: one
//! component for each plugin, and the archive that `commons plugin new` unpacks.

mod sources;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::sources::Sources;
use crate::shell::{Run, cargo, command, root, target_dir};

const TARGET: &str = "wasm32-wasip2";
const ARCHIVED: [&str; 5] =
    ["wit", "plugins/sdk", "plugins/sdk-python", "plugins/sdk-js", "plugins/templates"];
const TEST_ONLY: [&str; 2] = ["plugins/fixture", "plugins/examples"];

/// A committed file and what it is made from.
struct Output {
    name: String,
    path: PathBuf,
    sources: Sources,
    recipe: Recipe,
}

enum Recipe {
    Component { package: String, library: String },
    Archive,
}

pub fn rebuild(names: &[String]) -> Result<()> {
    let outputs = outputs()?;
    let known: Vec<&str> = outputs.iter().map(|output| output.name.as_str()).collect();
    for name in names {
        ensure!(known.contains(&name.as_str()), "`{name}` is not one of: {}", known.join(", "));
    }
    outputs
        .iter()
        .filter(|output| names.is_empty() || names.contains(&output.name))
        .try_for_each(Output::rebuild)
}

impl Output {
    fn rebuild(&self) -> Result<()> {
        let bytes = match &self.recipe {
            Recipe::Component { package, library } => compile(package, library)?,
            Recipe::Archive => self.sources.archive()?,
        };
        let path = root().join(&self.path);
        fs::create_dir_all(path.parent().context("an output is inside a folder")?)?;
        fs::write(path, &bytes)?;
        fs::write(self.hash_path(), self.sources.hash() + "\n")?;
        eprintln!("Wrote {} ({} KiB)", self.path.display(), bytes.len().div_ceil(1024));
        Ok(())
    }

    /// One file for each output, so that changes to different plugins never conflict.
    fn hash_path(&self) -> PathBuf {
        root().join(&self.path).with_file_name(format!("{}.source-hash", self.name))
    }
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// Absent for an ordinary dependency.
    kind: Option<String>,
}

fn outputs() -> Result<Vec<Output>> {
    let metadata = cargo()
        .args(["metadata", "--no-deps", "--format-version=1", "--manifest-path=plugins/Cargo.toml"])
        .read()?;
    let workspace: Workspace = serde_json::from_str(&metadata)?;

    let mut outputs = vec![Output {
        name: "sdk".into(),
        path: "host/bundled/sdk.tar.gz".into(),
        sources: Sources::read(root(), ARCHIVED.map(PathBuf::from))?,
        recipe: Recipe::Archive,
    }];
    for package in &workspace.packages {
        let is_component = |target: &&Target| target.crate_types.iter().any(|t| t == "cdylib");
        let Some(library) = package.targets.iter().find(is_component) else { continue };
        let folder = package.folder()?;
        let test_only = TEST_ONLY.iter().any(|parent| folder.starts_with(parent));
        let destination = if test_only { "tests/components" } else { "host/bundled" };
        let mut inputs = BTreeSet::from([PathBuf::from("wit")]);
        workspace.collect_inputs(package, &mut inputs)?;
        outputs.push(Output {
            name: package.name.clone(),
            path: format!("{destination}/{}.wasm", package.name).into(),
            sources: Sources::read(root(), inputs)?,
            recipe: Recipe::Component {
                package: package.name.clone(),
                library: library.name.clone(),
            },
        });
    }
    Ok(outputs)
}

impl Workspace {
    /// Adds what the compiler reads of `package` and of the workspace's crates that it links.
    fn collect_inputs(&self, package: &Package, inputs: &mut BTreeSet<PathBuf>) -> Result<()> {
        let folder = package.folder()?;
        inputs.extend(["Cargo.toml", "build.rs", "src"].map(|part| folder.join(part)));
        let linked = |other: &&Package| {
            package.dependencies.iter().any(|d| d.name == other.name && d.kind.is_none())
        };
        self.packages.iter().filter(linked).try_for_each(|other| self.collect_inputs(other, inputs))
    }
}

impl Package {
    fn folder(&self) -> Result<&Path> {
        self.manifest_path.strip_prefix(root())?.parent().context("a manifest is inside a folder")
    }
}

/// Builds one package alone, so that its bytes do not depend on its neighbours' features.
fn compile(package: &str, library: &str) -> Result<Vec<u8>> {
    let sysroot = PathBuf::from(command("rustc").args(["--print", "sysroot"]).read()?.trim());
    ensure!(
        sysroot.join("lib/rustlib").join(TARGET).exists(),
        "building plugins needs the {TARGET} target: run `rustup target add {TARGET}`"
    );
    let cargo_home = PathBuf::from(env::var("CARGO_HOME").context("run this as `cargo xtask`")?);

    // Panic messages hold source paths. A registry's folder is named after its mirror.
    let mut prefixes = vec![(root().to_owned(), "/agent-commons"), (sysroot, "/rust")];
    for registry in fs::read_dir(cargo_home.join("registry/src"))? {
        prefixes.push((registry?.path(), "/crates"));
    }
    let flags: Vec<String> = prefixes
        .iter()
        .map(|(from, to)| format!("--remap-path-prefix={}={to}", from.display()))
        .collect();

    cargo()
        .args(["build", "--release", "--manifest-path=plugins/Cargo.toml"])
        .args(["--target", TARGET, "--package", package])
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .run()?;
    Ok(fs::read(target_dir().join(format!("{TARGET}/release/{library}.wasm")))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_components_were_built_from_the_current_sources() {
        let is_current = |output: &Output| {
            let recorded = fs::read_to_string(output.hash_path()).unwrap_or_default();
            root().join(&output.path).exists() && recorded.trim() == output.sources.hash()
        };
        let stale: Vec<String> =
            outputs().unwrap().into_iter().filter(|p| !is_current(p)).map(|p| p.name).collect();

        assert!(stale.is_empty(), "sources changed: run `cargo xtask plugins {}`", stale.join(" "));
    }
}
