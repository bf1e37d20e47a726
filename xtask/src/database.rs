//! A real SurrealDB server on loopback, with its data on disk.

use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, cargo, command, target_dir};

const USERNAME: &str = "root";
pub const PASSWORD: &str = "only-for-this-trial";

#[derive(clap::Args)]
pub struct Program {
    /// A `surreal` binary [default: built from the official crate, which is slow the first time]
    #[arg(long, value_name = "PATH")]
    database: Option<PathBuf>,
}

impl Program {
    pub fn path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.database {
            return Ok(path::absolute(path)?);
        }
        let folder = target_dir().join("tools/database-build");
        let mut build = cargo();
        build.args(["build", "--release", "--locked"]);
        build.args(["--manifest-path", "xtask/database/Cargo.toml"]);
        build.env("CARGO_TARGET_DIR", &folder).run()?;
        Ok(folder.join("release/surreal"))
    }
}

/// The lines of `[storage]` for the database `name` on the server at `url`.
pub fn settings(url: &str, name: &str) -> String {
    format!(
        "url = {url:?}\nusername = {USERNAME:?}\npassword = {PASSWORD:?}\ndatabase = {name:?}\n"
    )
}

pub struct Database {
    pub address: SocketAddr,
    program: PathBuf,
    folder: PathBuf,
    arguments: Vec<&'static str>,
    server: Option<Server>,
}

impl Database {
    pub fn start(program: &Path, folder: PathBuf, arguments: Vec<&'static str>) -> Result<Self> {
        let (address, program) = (Server::free_address()?, program.to_owned());
        let mut database = Self { address, program, folder, arguments, server: None };
        database.launch().map(|()| database)
    }

    pub fn kill_and_restart(&mut self) -> Result<()> {
        self.server.take().context("the database is not running")?.kill()?;
        self.launch()
    }

    fn launch(&mut self) -> Result<()> {
        let mut start = command(&self.program);
        start.args(["start", "--no-banner", "--bind", &self.address.to_string()]);
        start.args(["--username", USERNAME, "--password", PASSWORD]).args(&self.arguments);
        start.arg(format!("surrealkv://{}", self.folder.join("data").display()));
        self.server = Some(Server::start(start, &self.folder, self.address)?);
        Ok(())
    }

    pub fn settings(&self, name: &str) -> String {
        settings(&format!("ws://{}", self.address), name)
    }

    /// The result of one statement in the database `name`.
    pub fn query(&self, name: &str, statement: &str) -> Result<Value> {
        let post = |target, body| {
            Request::json("POST", target, &body).header("Accept", "application/json")
        };
        let root = json!({ "user": USERNAME, "pass": PASSWORD });
        let session = post("/signin", root).send(self.address)?;
        let mut answer = post("/rpc", json!({ "id": 1, "method": "query", "params": [statement] }))
            .bearer(session["token"].as_str().context("the database gave no token")?)
            .header("Surreal-NS", "commons")
            .header("Surreal-DB", name)
            .send(self.address)?;
        let result = answer.pointer_mut("/result/0/result").map(Value::take);
        result.with_context(|| format!("`{statement}` answered {answer}"))
    }
}

impl Drop for Database {
    /// Its data is not needed again, and its clean shutdown can hang after write conflicts.
    fn drop(&mut self) {
        self.server.take().map(Server::kill);
    }
}
