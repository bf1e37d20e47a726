//! A server process on loopback, which ends when its handle is dropped.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

use crate::shell::{Run, command, not_started};

/// Long enough for an unoptimised board to compile a Python component.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(600);

/// What [`Server::within_memory`] does, for a task's output.
pub const MEMORY_CAP: &str = "the process is killed if its peak resident size (VmHWM) passes it";

/// Servers inherit the limit, and the usual 1,024 descriptors cannot hold thousands of clients.
pub fn raise_descriptor_limit() -> Result<()> {
    let limit = getrlimit(Resource::Nofile);
    let current = Some(limit.maximum.unwrap_or(u64::MAX).min(20_000));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, ..limit })?)
}

pub struct Server {
    pub address: SocketAddr,
    process: Child,
    log: PathBuf,
}

impl Server {
    pub fn free_address() -> Result<SocketAddr> {
        Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
    }

    /// Runs `command` in `folder`, and waits until it accepts connections at `address`.
    pub fn start(command: Command, folder: &Path, address: SocketAddr) -> Result<Self> {
        Self::spawn(command, folder)?.ready(|_| TcpStream::connect(address).ok().map(|_| address))
    }

    /// Runs `command` in `folder` without waiting for it. Its output goes to `server.log` there.
    pub fn spawn(mut command: Command, folder: &Path) -> Result<Self> {
        let log = folder.join("server.log");
        let output = File::create(&log)?;
        command.current_dir(folder).stdout(output.try_clone()?).stderr(output);
        let process = command.spawn().map_err(|error| not_started(&command, error))?;
        Ok(Self { address: (Ipv4Addr::LOCALHOST, 0).into(), process, log })
    }

    /// Waits until `listening` finds the server's address.
    pub fn ready(mut self, listening: impl Fn(&Self) -> Option<SocketAddr>) -> Result<Self> {
        let started = Instant::now();
        while self.is_running() && started.elapsed() < WAIT_TIMEOUT {
            if let Some(address) = listening(&self) {
                self.address = address;
                return Ok(self);
            }
            sleep(Duration::from_millis(5));
        }
        bail!("the server did not start:\n{}", self.log())
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.process), signal)?)
    }

    /// Sends SIGKILL. It is an error if the process had already failed by itself.
    pub fn kill(mut self) -> Result<()> {
        self.process.kill()?;
        let status = self.process.wait()?;
        let as_meant = status.success() || status.signal() == Some(Signal::KILL.as_raw());
        ensure!(as_meant, "the process failed before it was killed ({status}):\n{}", self.log());
        Ok(())
    }

    /// Sends SIGTERM. It is an error unless the process then exits cleanly.
    pub fn stop(mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        let status = self.process.wait()?;
        ensure!(status.success(), "the process did not stop cleanly ({status}):\n{}", self.log());
        Ok(())
    }

    /// The size of the files that are deleted, but stay on the disk because it holds them open.
    pub fn deleted_open_bytes(&self) -> Result<u64> {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.process.id()))?.flatten();
        let is_deleted_file = |target: PathBuf| {
            let target = target.to_string_lossy();
            target.ends_with(" (deleted)") && !target.starts_with("/memfd:")
        };
        let deleted =
            descriptors.map(|it| it.path()).filter(|it| it.read_link().is_ok_and(is_deleted_file));
        Ok(deleted.filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum())
    }

    pub fn resident_megabytes(&self) -> Result<f64> {
        let kibibytes =
            command("ps").args(["-o", "rss=", "-p", &self.process.id().to_string()]).read()?;
        Ok(kibibytes.trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    pub fn open_descriptors(&self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.process.id()))?.count())
    }

    /// Does `work` under a cap on the server's memory, and also returns its peak since it started,
    /// in megabytes.
    ///
    /// A cgroup would need privileges, and `RLIMIT_DATA` counts space that is reserved and never
    /// touched. So this kills the server as a container's limit would, by the kernel's own record.
    pub fn within_memory<T>(&self, cap: f64, work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
        thread::scope(|scope| {
            let (working, finished) = mpsc::channel::<()>();
            let watch = scope.spawn(move || {
                loop {
                    let waited = finished.recv_timeout(Duration::from_millis(10));
                    let peak = self.status_megabytes("VmHWM")?;
                    if peak > cap {
                        self.signal(Signal::KILL)?;
                        bail!("the server was killed at {peak:.0} MB, over its cap of {cap} MB");
                    }
                    if waited != Err(RecvTimeoutError::Timeout) {
                        return Ok(peak);
                    }
                }
            });
            let outcome = work();
            drop(working);
            let peak = watch.join().expect("the watch does not panic")?;
            Ok((outcome?, peak))
        })
    }

    /// A size from the kernel's record of the process, such as `RssAnon`. It needs Linux.
    pub fn status_megabytes(&self, field: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let size = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
        let kibibytes = size.with_context(|| format!("the server ended:\n{}", self.log()))?;
        Ok(kibibytes.trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Server {
    /// Asks for a clean stop, so that the data folder can be copied or opened again.
    fn drop(&mut self) {
        if self.is_running() {
            // A paused process would not hear the request.
            let _ = self.signal(Signal::TERM).and_then(|()| self.signal(Signal::CONT));
            let _ = self.process.wait();
        }
    }
}
