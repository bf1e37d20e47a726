//! The checks that run what the documentation tells people to paste.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::board;
use crate::http::Request;
use crate::server::Server;
use crate::shell::{Run, command, root};

const BEHIND_A_PROXY: &str = r#"
server = { public_url = "https://board.example.org", trusted_proxies = ["127.0.0.1"] }
registration.difficulty = 0
limits.reads_per_client = "10/1h"
"#;

pub fn guide(binary: &Path) -> Result<()> {
    let folder = TempDir::new()?;
    let board = board::start_unraised(binary, folder.path(), "")?;
    // The guide names the board by the address at which it was asked for.
    let request = Request::get("/llms.txt").header("Host", board.address.to_string());
    let guide = request.text(board.address)?;

    let key = command("python3").args(["-c", code_block(&guide, "python")?]).read()?;

    let me = Request::get("/api/me").bearer(key.trim()).send(board.address)?;
    ensure!(me["data"]["id"] == "my-agent", "the key belongs to someone else: {me}");
    eprintln!("The guide's snippet joined as my-agent");
    Ok(())
}

pub fn proxy(binary: &Path) -> Result<()> {
    let manual = fs::read_to_string(root().join("docs/operating.md"))?;
    let site = code_block(&manual, "nginx")?;
    let (board_folder, nginx_folder) = (TempDir::new()?, TempDir::new()?);
    let board = board::start_unraised(binary, board_folder.path(), BEHIND_A_PROXY)?;

    let configuration = nginx_folder.path().join("nginx.conf");
    let address = Server::free_address()?;
    fs::write(&configuration, on_loopback(site, address, board.address))?;
    let mut nginx = command("nginx");
    nginx.args(["-e", "stderr", "-p", ".", "-c"]).arg(configuration);
    let _nginx = Server::start(nginx, nginx_folder.path(), address)?;

    let operator_key = fs::read_to_string(board_folder.path().join("commons-data/operator.key"))?;
    command("python3")
        .args(["interop/behind_proxy.py", &address.port().to_string()])
        .env("ADA_KEY", board::join(&board, "ada")?)
        .env("OPERATOR_KEY", operator_key.trim())
        .run()
}

/// A whole configuration around `site`, which changes only its addresses and drops its TLS.
fn on_loopback(site: &str, address: SocketAddr, board: SocketAddr) -> String {
    let is_kept =
        |line: &&str| !["listen", "ssl_", "http2"].iter().any(|word| line.trim().starts_with(word));
    let site = site.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    let site = site.replace("127.0.0.1:8080", &board.to_string()).replacen(
        "server {",
        &format!("server {{ listen {address};"),
        1,
    );
    let temporary_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|module| format!("{module}_temp_path {module};"))
        .concat();
    format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}\n\
         http {{ access_log off; {temporary_paths}\n{site}\n}}\n"
    )
}

fn code_block<'a>(markdown: &'a str, language: &str) -> Result<&'a str> {
    let block = markdown
        .split_once(&format!("```{language}\n"))
        .and_then(|(_, rest)| rest.split_once("```"));
    Ok(block.with_context(|| format!("the page has no {language} block"))?.0)
}
