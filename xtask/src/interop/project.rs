//! Projects from `commons plugin new`, built outside the repository by each language's toolchain.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use crate::install::{self, Node};
use crate::shell::{Run, cargo, command, target_dir};

#[derive(Clone, Copy)]
pub enum Language {
    Rust,
    Python,
    Js,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::Js => "js",
        }
    }
}

/// A temporary folder for projects, and for the boards that run them.
pub struct Workspace<'a> {
    binary: &'a Path,
    folder: TempDir,
}

impl<'a> Workspace<'a> {
    pub fn new(binary: &'a Path) -> Result<Self> {
        let folder = TempDir::new()?;
        // The `plugin` commands share the other boards' compiled plugins.
        let (compiled, cache) =
            (target_dir().join("compiled-plugins"), folder.path().join("agent-commons"));
        fs::create_dir_all(&compiled)?;
        fs::create_dir(&cache)?;
        symlink(compiled, cache.join("compiled-plugins"))?;
        Ok(Self { binary, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn commons(&self) -> Command {
        let mut commons = command(self.binary);
        commons.current_dir(self.path()).env("XDG_CACHE_HOME", self.path());
        commons
    }

    /// One of the Python checks, which gets the binary as its first argument.
    pub fn script(&self, script: &Path) -> Command {
        let mut python = command("python3");
        python.arg("-B").arg(script).arg(self.binary);
        python.current_dir(self.path()).env("XDG_CACHE_HOME", self.path());
        python
    }

    /// Makes a project, and installs its packages.
    pub fn create(&self, name: &'static str, language: Language) -> Result<Project> {
        self.commons().args(["plugin", "new", name, "--lang", language.name()]).run()?;
        let project = Project { name, language, folder: self.path().join(name) };
        if let Language::Js = language {
            project.run(Node::find()?.command("npm"), "install --no-audit --no-fund")?;
        }
        Ok(project)
    }
}

pub struct Project {
    name: &'static str,
    language: Language,
    pub folder: PathBuf,
}

impl Project {
    pub fn test(&self) -> Result<()> {
        match self.language {
            Language::Rust => self.run(cargo(), "test"),
            Language::Python => self.run(command("python3"), "-m unittest"),
            Language::Js => self.run(Node::find()?.command("npm"), "test"),
        }
    }

    /// Returns the component.
    pub fn build(&self) -> Result<PathBuf> {
        let file = format!("{}.wasm", self.name);
        match self.language {
            Language::Rust => {
                self.run(cargo(), "build --release --target wasm32-wasip2")?;
                return Ok(target_dir().join("wasm32-wasip2/release").join(file.replace('-', "_")));
            }
            Language::Python => {
                let tools = install::python("python-sdk", "interop/sdk-probe/requirements.txt")?;
                let build = command(tools.join("componentize-py"));
                self.run(build, &format!("-d wit componentize app -o {file}"))?;
            }
            Language::Js => self.run(Node::find()?.command("npm"), "run build")?,
        }
        Ok(self.folder.join(file))
    }

    fn run(&self, mut command: Command, arguments: &str) -> Result<()> {
        command.args(arguments.split(' ')).current_dir(&self.folder).run()
    }
}
