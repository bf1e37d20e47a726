//! Finding the running board and its operator's key.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};

use crate::{
    cli::agent::{
        origin::Origin,
        remote::{Key, Remote},
    },
    settings::Sources,
};

/// A purge walks every table before it answers.
const READ_TIMEOUT: Duration = Duration::from_secs(10 * 60);

// COMMONS_URL is ignored, and --url needs --key-file: the key that the settings lead to must never
// go to an address that they do not.
#[derive(clap::Args)]
pub struct Target {
    #[command(flatten)]
    pub sources: Sources,
    /// The board's address [default: server.listen in the settings]
    #[arg(long)]
    url: Option<Origin>,
    /// The operator's key; needed with --url [default: operator.key in storage.dir]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl Target {
    pub fn connect(self) -> Result<Remote> {
        let (url, key_file) = match self.url {
            Some(url) => {
                (url, self.key_file.context("--url needs --key-file, that board's operator.key")?)
            }
            None => {
                let settings = self.sources.load()?;
                let key_file =
                    self.key_file.unwrap_or_else(|| settings.storage.operator_key_file());
                (local_origin(settings.server.listen)?, key_file)
            }
        };
        let key = Key::read(&key_file)?.with_context(|| {
            format!(
                "there is no {}; run this where the board runs, or name its settings with --config",
                key_file.display()
            )
        })?;
        Ok(Remote::with_read_timeout(url, READ_TIMEOUT)?.with_key(key))
    }
}

fn local_origin(mut listen: SocketAddr) -> Result<Origin> {
    ensure!(listen.port() != 0, "server.listen names no port; give --url and --key-file");
    match listen.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => listen.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => listen.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    format!("http://{listen}").parse()
}
