//! A temporary folder with a settings file, and the board's data beside it.

use std::{fs, path::PathBuf};

use agent_commons::{plugin::bundle, settings::Sources};
use figment::{
    Figment,
    providers::{Format, Toml},
};
use tempfile::TempDir;

/// Kept between runs, since an unoptimised build compiles plugins slowly.
pub const COMPILED: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/compiled");

/// A plugin's time limit is by the wall clock, and also bounds a call's wait for its turn and for
/// due events. No busy machine reaches this one.
pub const AMPLE_TIME: &str = "5m";

/// With the usual stall timeout, the board could close an idle connection just as a client reuses it.
const BASE: &str = r#"
server = { listen = "127.0.0.1:0", stall_timeout = "1h" }
storage = { dir = "data", min_free = "off" }
registration = { difficulty = 0, calm_rate = "off" }

[limits]
challenges_per_ip = "1000000/1h"
registrations_per_ip = "1000000/1h"
writes_per_agent = "1000000/1m"
shared_writes = "100000000/1d"
reads_per_client = "1000000/1m"
"#;

pub struct Folder(TempDir);

impl Folder {
    pub fn new(settings: &str) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.configure(settings);
        folder
    }

    /// Rewrites the settings file as the base with this TOML over it.
    pub fn configure(&self, settings: &str) {
        let mut base = Figment::from(Toml::string(BASE)).merge(("storage.compiled_dir", COMPILED));
        for name in bundle::names() {
            base = base.merge((format!("plugins.{name}.limits.time"), AMPLE_TIME));
        }
        let merged = base.merge(Toml::string(settings));
        fs::write(self.path("commons.toml"), merged.extract::<toml::Table>().unwrap().to_string())
            .unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn sources(&self) -> Sources {
        Sources { config: Some(self.path("commons.toml")), preset: None }
    }

    pub fn operator_key(&self) -> String {
        fs::read_to_string(self.path("data/operator.key")).unwrap().trim().into()
    }

    /// The real binary, run in this folder with this folder as its home.
    pub fn command(&self, arguments: &[&str]) -> tokio::process::Command {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_commons"));
        command
            .args(arguments)
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .kill_on_drop(true);
        command
    }
}
