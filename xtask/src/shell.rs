//! The repository's folders, and running other programs in them.

use std::env;
use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Error, Result, anyhow, ensure};

/// Read at run time, since checkouts that share a target folder also share one build of xtask.
pub fn root() -> &'static Path {
    static MANIFEST_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
        env::var_os("CARGO_MANIFEST_DIR").expect("xtask is started by `cargo xtask`").into()
    });
    MANIFEST_DIR.parent().expect("xtask is inside the repository")
}

pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A command that starts in the repository's root.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    command
}

pub fn cargo() -> Command {
    let mut cargo = command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.env("CARGO_TARGET_DIR", target_dir());
    // `cargo run` describes xtask in these. Build scripts such as ring's watch them, so passing
    // them on would rebuild most of the host after every plain `cargo build`.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo
}

/// Running a command to its end, where any exit but a clean one is an error.
pub trait Run {
    /// Shows its output on stderr, which leaves stdout to the task's own result.
    fn run(&mut self) -> Result<()>;
    /// Returns what it printed.
    fn read(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.stdout(io::stderr()).status().map_err(|e| not_started(self, e))?;
        ensure!(status.success(), "`{}` failed ({status})", command_line(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output().map_err(|e| not_started(self, e))?;
        ensure!(output.status.success(), "`{}` failed ({})", command_line(self), output.status);
        Ok(String::from_utf8(output.stdout)?)
    }
}

pub fn not_started(command: &Command, error: io::Error) -> Error {
    let program = command.get_program().display();
    match error.kind() {
        ErrorKind::NotFound => anyhow!("this task needs `{program}`, which is not installed"),
        _ => anyhow!("cannot start `{program}`: {error}"),
    }
}

fn command_line(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(OsStr::to_string_lossy).collect::<Vec<_>>().join(" ")
}
