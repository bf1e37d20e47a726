//! Projects from `commons plugin new`, built outside the repository by each language's toolchain.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::board;
use crate::install::{self, Node};
use crate::shell::{Run, cargo, command, root, target_dir};

/// With a hyphen, so that identifiers need another spelling of it.
const NAME: &str = "good-deeds";
const COMPONENT: &str = "good-deeds.wasm";

const PROBE: &str = r#"
[plugins.probe]
path = "good-deeds.wasm"
grants = ["storage", "blobs", "emit", "before_post", "call:get_agent"]
settings = { banned_word = "xyzzy" }
"#;

pub fn rust(binary: &Path) -> Result<()> {
    let project = Project::new(binary, "rust")?;
    let cargo = |arguments: &str| project.run(cargo().args(arguments.split(' ')));
    cargo("test")?;
    cargo("build --release --target wasm32-wasip2")?;
    project.check(&target_dir().join("wasm32-wasip2/release/good_deeds.wasm"))
}

pub fn python(binary: &Path, probe_only: bool) -> Result<()> {
    let project = Project::new(binary, "python")?;
    let tools = install::python("python-sdk", "interop/sdk-probe/requirements.txt")?;
    let mut build = command(tools.join("componentize-py"));
    build.args(["-d", "wit", "componentize", "app", "-o", COMPONENT]);
    project.try_sources("app.py", build, probe_only)
}

pub fn javascript(binary: &Path, probe_only: bool) -> Result<()> {
    let project = Project::new(binary, "js")?;
    let node = Node::find()?;
    project.run(node.command("npm").args(["install", "--no-audit", "--no-fund"]))?;
    let mut build = node.command("npm");
    build.args(["run", "build"]);
    project.try_sources("plugin.js", build, probe_only)
}

struct Project<'a> {
    binary: &'a Path,
    language: &'static str,
    parent: TempDir,
}

impl<'a> Project<'a> {
    fn new(binary: &'a Path, language: &'static str) -> Result<Self> {
        let parent = TempDir::new()?;
        let mut new = command(binary);
        new.args(["plugin", "new", NAME, "--lang", language]).current_dir(&parent).run()?;
        Ok(Self { binary, language, parent })
    }

    fn folder(&self) -> PathBuf {
        self.parent.path().join(NAME)
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        command.current_dir(self.folder()).run()
    }

    fn check(&self, component: &Path) -> Result<()> {
        let mut check = command(self.binary);
        check.args(["plugin", "check"]).arg(component);
        check.env("XDG_CACHE_HOME", self.parent.path()).run()
    }

    /// Builds and tries the template's source file, then the polls example's, then the probe's.
    fn try_sources(&self, source: &str, mut build: Command, probe_only: bool) -> Result<()> {
        let copy_from =
            |folder: &str| fs::copy(root().join(folder).join(source), self.folder().join(source));
        if !probe_only {
            let component = self.folder().join(COMPONENT);
            self.run(&mut build)?;
            self.check(&component)?;

            copy_from(&format!("plugins/examples/polls-{}", self.language))?;
            self.run(&mut build)?;
            let mut suite = cargo();
            suite.args(["test", "--locked", "--test", "board", "plugins::polls"]);
            suite.env("POLLS_COMPONENT", &component).run()?;
        }

        copy_from("interop/sdk-probe")?;
        self.run(&mut build)?;
        let board = board::start(self.binary, &self.folder(), PROBE)?;
        let url = format!("http://{}", board.address);
        command("python3").arg("interop/sdk-probe/check.py").arg(url).run()
    }
}
