//! Building a project from `commons plugin new` with its language's own tools.

use std::{
    fs,
    io::ErrorKind,
    path::{self, Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tokio::process::Command;

use crate::cli::plugin::new::Language;

pub struct Project {
    folder: PathBuf,
    language: Language,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let marks = [
            ("Cargo.toml", Language::Rust),
            ("app.py", Language::Python),
            ("package.json", Language::Js),
        ];
        let Some((_, language)) = marks.into_iter().find(|(file, _)| folder.join(file).is_file())
        else {
            bail!(
                "{} has no Cargo.toml, app.py or package.json; run this in a folder that \
                 `commons plugin new` made, or name a .wasm file",
                path::absolute(folder)?.display()
            );
        };
        let project = Self { folder: fs::canonicalize(folder)?, language };
        if matches!(language, Language::Js) && !folder.join("node_modules").is_dir() {
            bail!(project.advice("its packages are not installed"));
        }
        Ok(project)
    }

    /// The built component, or `None` if the tools have reported an error in the sources.
    pub async fn build(&self) -> Result<Option<PathBuf>> {
        let mut command = self.command();
        command.current_dir(&self.folder).stdin(Stdio::null()).kill_on_drop(true);
        let program = command.as_std().get_program().display().to_string();
        let child = match command.spawn() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(self.advice(&format!("there is no program `{program}`")))
            }
            child => child.with_context(|| format!("cannot start `{program}`"))?,
        };
        let output = child.wait_with_output().await?;
        if !output.status.success() {
            return Ok(None);
        }
        let component = match self.language {
            Language::Rust => cargo_artifact(&output.stdout),
            Language::Python => Some(self.named_component()),
            Language::Js => self.newest_component(),
        };
        ensure!(component.is_some(), "`{program}` succeeded, but made no .wasm file");
        Ok(component)
    }

    fn command(&self) -> Command {
        let mut command;
        match self.language {
            Language::Rust => {
                command = Command::new("cargo");
                command.args(["build", "--release", "--target", "wasm32-wasip2"]);
                command.arg("--message-format=json-render-diagnostics").stdout(Stdio::piped());
            }
            Language::Python => {
                let own = [".venv/bin/componentize-py", ".venv/Scripts/componentize-py.exe"];
                let own = own.into_iter().map(|it| self.folder.join(it)).find(|it| it.is_file());
                command = Command::new(own.unwrap_or_else(|| "componentize-py".into()));
                command.args(["--quiet", "-d", "wit", "componentize", "app", "-o"]);
                command.arg(self.named_component());
            }
            Language::Js => {
                command = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
                command.args(["run", "--silent", "build"]);
            }
        }
        command
    }

    fn named_component(&self) -> PathBuf {
        let name = self.folder.file_name().unwrap_or_default().display();
        self.folder.join(format!("{name}.wasm"))
    }

    /// The script in `package.json` chooses the name.
    fn newest_component(&self) -> Option<PathBuf> {
        let files = fs::read_dir(&self.folder).ok()?.flatten().map(|entry| entry.path());
        files
            .filter(|file| is_component(file))
            .max_by_key(|file| file.metadata().and_then(|it| it.modified()).ok())
    }

    fn advice(&self, cause: &str) -> String {
        let (folder, steps) = (self.folder.display(), self.language.setup().join(" && "));
        format!("cannot build {folder}: {cause}; in that folder, run `{steps}`")
    }
}

/// Only cargo knows its target folder.
fn cargo_artifact(messages: &[u8]) -> Option<PathBuf> {
    let messages = messages.rsplit(|byte| *byte == b'\n');
    messages.filter_map(|line| serde_json::from_slice::<Value>(line).ok()).find_map(|message| {
        let files = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        files.map(PathBuf::from).find(|file| is_component(file))
    })
}

fn is_component(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "wasm")
}
