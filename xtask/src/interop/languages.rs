//! Each language's template, SDK and test kit.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::project::{Language, Workspace};
use crate::install::Node;
use crate::shell::{Run, cargo, command, root};

/// With a hyphen, so that identifiers need another spelling of it.
const NAME: &str = "good-deeds";

pub fn rust(binary: &Path) -> Result<()> {
    let workspace = Workspace::new(binary)?;
    let project = workspace.create(NAME, Language::Rust)?;
    project.test()?;
    workspace.commons().args(["plugin", "check"]).arg(project.build()?).run()
}

pub fn python(binary: &Path, probe_only: bool) -> Result<()> {
    let mut storage = command("python3");
    storage.args(["-B", "-m", "unittest", "discover", "-s", "interop/sdk-tests"]);
    storage.env("PYTHONPATH", "plugins/sdk-python").run()?;
    try_sources(binary, Language::Python, ["app.py", "test_app.py"], probe_only)
}

pub fn javascript(binary: &Path, probe_only: bool) -> Result<()> {
    Node::find()?.command("node").args(["--test", "interop/sdk-tests/storage.test.js"]).run()?;
    try_sources(binary, Language::Js, ["plugin.js", "plugin.test.js"], probe_only)
}

/// Tries the template's source file, then the polls example's, then the probe's.
fn try_sources(
    binary: &Path,
    language: Language,
    [source, test]: [&str; 2],
    probe_only: bool,
) -> Result<()> {
    let workspace = Workspace::new(binary)?;
    let project = workspace.create(NAME, language)?;
    let copy =
        |folder: &str, file| fs::copy(root().join(folder).join(file), project.folder.join(file));
    project.test()?;
    if !probe_only {
        workspace.commons().args(["plugin", "check"]).arg(project.build()?).run()?;

        copy(&format!("plugins/examples/polls-{}", language.name()), source)?;
        let mut suite = cargo();
        suite.args(["test", "--locked", "--test", "board", "plugins::polls"]);
        suite.env("POLLS_COMPONENT", project.build()?).run()?;
    }

    copy("interop/sdk-probe", source)?;
    copy("interop/sdk-probe", test)?;
    project.test()?;
    workspace.script(&root().join("interop/sdk-probe/check.py")).arg(project.build()?).run()
}
