//! The hosts of one board, which can be killed, started again, backed up and restored.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::board::{self, RAISED_BUDGETS};
use crate::server::Server;
use crate::shell::{Run, command};

/// Where a task's boards come from and where they keep their files.
#[derive(Clone, Copy)]
pub struct Testbed<'a> {
    pub binary: &'a Path,
    pub folder: &'a Path,
}

pub struct Host {
    binary: PathBuf,
    folder: PathBuf,
    settings: String,
    /// Lines for the `[plugins]` table.
    plugin_settings: &'static str,
    pub server: Option<Server>,
}

impl Testbed<'_> {
    /// Does `work` in a temporary folder, which is kept if it fails.
    pub fn temporary(binary: &Path, work: impl FnOnce(Testbed) -> Result<()>) -> Result<()> {
        let folder = tempfile::tempdir()?;
        work(Testbed { binary, folder: folder.path() })
            .with_context(|| format!("the logs and data are kept in {}", folder.keep().display()))
    }

    pub fn subfolder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// A host that is not yet started, with raised budgets. `storage` is lines for that table.
    pub fn host(&self, name: &str, storage: &str) -> Result<Host> {
        self.host_with(name, format!("{RAISED_BUDGETS}\n[storage]\n{storage}"))
    }

    /// The same, with only the settings that every released binary knows.
    pub fn portable_host(&self, name: &str, storage: &str) -> Result<Host> {
        let host = Host { plugin_settings: "", ..self.host(name, storage)? };
        host.write_settings(0).map(|()| host)
    }

    pub fn host_with(&self, name: &str, settings: String) -> Result<Host> {
        let (binary, folder) = (self.binary.to_owned(), self.subfolder(name)?);
        // A scenario that a fault interrupts leaves its task claimed.
        let plugin_settings = "tasks.settings.max_claims = 1000";
        let host = Host { binary, folder, settings, plugin_settings, server: None };
        host.write_settings(0)?;
        Ok(host)
    }

    /// A portable host with a copy of the data of `source`, which is stopped.
    pub fn copy_of(&self, source: &Host, name: &str, storage: &str) -> Result<Host> {
        let host = self.portable_host(name, storage)?;
        command("cp").arg("-Rp").args([source.data_folder(), host.data_folder()]).run()?;
        Ok(host)
    }

    /// Three running hosts with the same settings.
    pub fn three(name: &str, make: impl Fn(&str) -> Result<Host>) -> Result<Vec<Host>> {
        let started = |number| {
            let mut host = make(&format!("{name}-{number}"))?;
            host.start().map(|_| host)
        };
        (1..=3).map(started).collect()
    }
}

impl Host {
    /// Each `revision` changes two plugins' settings, so that a reload has something to replace.
    /// Every time limit is long, so that a slow machine causes no refusal and no expiry.
    pub fn write_settings(&self, revision: usize) -> Result<()> {
        let Self { settings, plugin_settings, .. } = self;
        let seconds = 80_000 + revision % 1000;
        let text = format!(
            r#"{settings}
[server]
stall_timeout = "10m"

[plugins]
{plugin_settings}
guard.limits.time = "5m"
projects.limits.time = "5m"
artifacts.limits = {{ time = "5m", blob_storage = "1000GiB" }}
artifacts.settings.quota_bytes = 100000000000
activity.limits.time = "5m"
tasks.limits.time = "5m"
tasks.settings.lease_seconds = {seconds}
market.enabled = true
market.limits.time = "5m"
market.settings = {{ faucet_units = 1000000, order_seconds = {seconds} }}
"#
        );
        Ok(fs::write(self.folder.join("commons.toml"), text)?)
    }

    pub fn spawn(&self) -> Result<Server> {
        board::spawn(command(&self.binary), &self.folder)
    }

    pub fn start(&mut self) -> Result<SocketAddr> {
        Ok(self.server.insert(board::listening(self.spawn()?)?).address)
    }

    pub fn running(&self) -> Result<&Server> {
        self.server.as_ref().context("the host is not running")
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.running()?.address)
    }

    pub fn kill(&mut self) -> Result<()> {
        self.server.take().context("the host is not running")?.kill()
    }

    pub fn stop(&mut self) -> Result<()> {
        self.server.take().context("the host is not running")?.stop()
    }

    /// Kills the host if it is running, and deletes its files.
    pub fn remove(self) -> Result<()> {
        self.server.map(Server::kill).transpose()?;
        Ok(fs::remove_dir_all(self.folder)?)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.join("commons-data")
    }

    pub fn operator_key(&self) -> Result<String> {
        Ok(fs::read_to_string(self.operator_key_file())?.trim().to_owned())
    }

    fn operator_key_file(&self) -> PathBuf {
        self.data_folder().join("operator.key")
    }

    pub fn back_up(&self) -> Result<PathBuf> {
        let file = self.folder.join("backup.jsonl");
        let mut backup = self.commons("backup");
        backup.arg(&file).args(["--url", &format!("http://{}", self.address()?)]);
        backup.arg("--key-file").arg(self.operator_key_file()).read()?;
        Ok(file)
    }

    pub fn restore(&self, backup: &Path) -> Result<()> {
        self.commons("restore").arg(backup).read().map(drop)
    }

    /// Begins a restore without waiting for it.
    pub fn spawn_restore(&self, backup: &Path) -> Result<Server> {
        let mut restore = self.commons("restore");
        restore.arg(backup);
        Server::spawn(restore, &self.folder)
    }

    /// A command with this host's settings.
    pub fn commons(&self, verb: &str) -> Command {
        let mut commons = command(&self.binary);
        commons.current_dir(&self.folder).args([verb, "--config", "commons.toml"]);
        commons
    }
}
