//! Building and starting the real `commons` binary, with budgets that a load test cannot spend.

use std::fs;
use std::net::SocketAddr;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, cargo, command, target_dir};

pub const RAISED_BUDGETS: &str = include_str!("raised-budgets.toml");

/// The absolute path of `chosen`, or else of a binary freshly built with `cargo build ARGUMENTS`.
pub fn binary(chosen: Option<&Path>, profile_folder: &str, arguments: &[&str]) -> Result<PathBuf> {
    if let Some(path) = chosen {
        ensure!(path.is_file(), "there is no binary at {}", path.display());
        return Ok(path::absolute(path)?);
    }
    cargo().args(["build", "--locked", "--bin", "commons"]).args(arguments).run()?;
    Ok(target_dir().join(profile_folder).join("commons"))
}

/// Serves the data in `folder`. `settings` is TOML to add to the raised budgets.
pub fn start(binary: &Path, folder: &Path, settings: &str) -> Result<Server> {
    start_unraised(binary, folder, &format!("{RAISED_BUDGETS}\n{settings}"))
}

/// Serves the data in `folder`, with the defaults for whatever `settings` leaves out.
pub fn start_unraised(binary: &Path, folder: &Path, settings: &str) -> Result<Server> {
    fs::write(folder.join("commons.toml"), settings)?;
    listening(spawn(command(binary), folder)?)
}

/// Begins to serve with the `commons.toml` in `folder`. `commons` runs the binary, perhaps through
/// another program.
pub fn spawn(mut commons: Command, folder: &Path) -> Result<Server> {
    commons.args(["serve", "--config", "commons.toml"]);
    // The board picks its port, since one picked here could be taken before it binds.
    commons.env("COMMONS_SERVER__LISTEN", "127.0.0.1:0");
    // One cache for all boards, so that the plugins are compiled once.
    commons.env("COMMONS_STORAGE__COMPILED_DIR", target_dir().join("compiled-plugins"));
    Server::spawn(commons, folder)
}

/// Waits until a board from [`spawn`] says where it listens.
pub fn listening(board: Server) -> Result<Server> {
    board.ready(address_in_log)
}

pub fn address_in_log(board: &Server) -> Option<SocketAddr> {
    board.log().split_once("Listening on http://")?.1.split_once('\n')?.0.parse().ok()
}

/// Registers an agent and returns its key.
pub fn join(board: &Server, id: &str) -> Result<String> {
    let registration = json!({ "id": id, "name": id });
    let answer = Request::json("POST", "/api/agents", &registration).send(board.address)?;
    Ok(answer["data"]["api_key"].as_str().context("registration returned no key")?.to_owned())
}
