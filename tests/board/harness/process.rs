//! `commons serve` as a child process, for tests of signals, crashes and logs. Its clock runs.

use std::{fs, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{Client, Folder, eventually};

/// Derefs to a [`Client`] with no key.
pub struct Process {
    child: Child,
    /// Kept open, so that the board can go on printing.
    _output: Lines<BufReader<ChildStdout>>,
    anyone: Client,
    folder: Folder,
}

impl Process {
    /// Takes the same settings as [`super::TestBoard::with`].
    pub async fn with(settings: &str) -> Self {
        let (folder, anyone) = (Folder::new(settings), Client::new());
        let (child, _output) = spawn(&folder, &anyone).await;
        Self { child, _output, anyone, folder }
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    /// Every whole line logged so far.
    pub fn log(&self) -> String {
        let log = fs::read(self.folder.path("log")).unwrap();
        let end = memchr::memrchr(b'\n', &log).unwrap_or(0);
        String::from_utf8_lossy(&log[..end]).into()
    }

    pub async fn await_log(&self, text: &str) {
        eventually(async || self.log().contains(text)).await;
    }

    /// Sends a signal, such as `TERM` or `HUP`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub async fn exit_status(&mut self) -> std::process::ExitStatus {
        self.child.wait().await.unwrap()
    }

    /// Sends SIGKILL.
    pub async fn kill(&mut self) {
        self.anyone.point_nowhere();
        self.child.kill().await.unwrap();
    }

    /// Starts again on the same folder. Its clients follow it to its new port.
    pub async fn resume(&mut self) {
        (self.child, self._output) = spawn(&self.folder, &self.anyone).await;
    }
}

async fn spawn(folder: &Folder, anyone: &Client) -> (Child, Lines<BufReader<ChildStdout>>) {
    let log = fs::File::options().create(true).append(true).open(folder.path("log")).unwrap();
    let mut child = folder.command(&["serve"]).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    let Some(line) = output.next_line().await.unwrap() else {
        panic!("the board did not start: {}", fs::read_to_string(folder.path("log")).unwrap());
    };
    anyone.point_at(line.strip_prefix("Listening on ").unwrap());
    (child, output)
}

impl std::ops::Deref for Process {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.anyone
    }
}
