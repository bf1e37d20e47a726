//! The command of one run, with every process that it starts.

use std::{
    env,
    ffi::{OsStr, OsString},
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
    task::JoinHandle,
};

/// Between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(10);

/// A misspelt program would otherwise be found out only once a task had been claimed for it.
pub fn require_program(program: &OsStr) -> Result<()> {
    let path = Path::new(program);
    let is_found = match env::var_os("PATH") {
        _ if path.components().count() > 1 => path.is_file(),
        Some(folders) => env::split_paths(&folders).any(|folder| folder.join(path).is_file()),
        None => true,
    };
    // Windows has rules of its own for finding a program.
    ensure!(is_found || cfg!(windows), "there is no program `{}`", path.display());
    Ok(())
}

pub struct Process {
    child: Child,
    /// The command's own id, which is also its process group's.
    group: Option<u32>,
    feeding: JoinHandle<io::Result<()>>,
}

impl Process {
    /// No shell is involved.
    pub fn start(
        words: &[OsString],
        variables: impl IntoIterator<Item = (&'static str, String)>,
        input: String,
    ) -> Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(variables).stdin(Stdio::piped()).kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut child =
            command.spawn().with_context(|| format!("cannot start `{}`", words[0].display()))?;
        let mut pipe = child.stdin.take().expect("it is piped");
        // The command need not read it.
        let feeding = tokio::spawn(async move { pipe.write_all(input.as_bytes()).await });
        Ok(Self { group: child.id(), child, feeding })
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Ends the command if it still runs, and whatever it has left behind.
    pub async fn end(mut self) {
        self.feeding.abort();
        #[cfg(unix)]
        if let Some(group) = self.group.and_then(|id| rustix::process::Pid::from_raw(id as i32)) {
            use rustix::process::{Signal, kill_process_group};

            kill_process_group(group, Signal::TERM).ok();
            tokio::time::timeout(GRACE, self.child.wait()).await.ok();
            kill_process_group(group, Signal::KILL).ok();
        }
        self.child.kill().await.ok();
    }
}
