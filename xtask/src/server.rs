//! A server process on loopback, which ends when its handle is dropped.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use crate::shell::{Run, command, not_started};

/// Long enough for an unoptimised board to compile a Python component.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Server {
    pub address: SocketAddr,
    process: Child,
}

impl Server {
    pub fn free_address() -> Result<SocketAddr> {
        Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?)
    }

    /// Runs `command` in `folder`, and waits until it accepts connections at `address`. Its output
    /// goes to `server.log` there.
    pub fn start(mut command: Command, folder: &Path, address: SocketAddr) -> Result<Self> {
        let log_path = folder.join("server.log");
        let log = File::create(&log_path)?;
        command.current_dir(folder).stdout(log.try_clone()?).stderr(log);
        let process = command.spawn().map_err(|error| not_started(&command, error))?;
        let mut server = Self { address, process };

        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            if server.process.try_wait()?.is_some() || started.elapsed() > PATIENCE {
                let program = command.get_program().display();
                bail!("`{program}` did not start:\n{}", fs::read_to_string(log_path)?);
            }
            sleep(Duration::from_millis(5));
        }
        Ok(server)
    }

    pub fn resident_megabytes(&self) -> Result<f64> {
        let kibibytes =
            command("ps").args(["-o", "rss=", "-p", &self.process.id().to_string()]).read()?;
        Ok(kibibytes.trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Server {
    /// Asks for a clean stop, so that the data folder can be copied or opened again.
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
    }
}
