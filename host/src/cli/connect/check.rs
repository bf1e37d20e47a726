//! Tries the connection as a client would, with the very command that was written.

use std::{process::Stdio, time::Duration};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use super::client::Launch;

const TIMEOUT: Duration = Duration::from_secs(60);

pub async fn count_tools(launch: &Launch) -> Result<usize> {
    tokio::time::timeout(TIMEOUT, list_tools(launch))
        .await
        .context("`commons mcp` did not answer")?
}

async fn list_tools(launch: &Launch) -> Result<usize> {
    let mut server = Command::new(&launch.program)
        .args(launch.mcp_arguments())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut input = server.stdin.take().expect("it is piped");
    let mut output = BufReader::new(server.stdout.take().expect("it is piped")).lines();

    let greeting = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": { "name": "commons-connect", "version": env!("CARGO_PKG_VERSION") },
    });
    let messages = [
        json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting }),
        json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }),
        json!({ "jsonrpc": "2.0", "id": 2, "method": "tools/list" }),
    ];
    let mut answer = Value::Null;
    for message in messages {
        input.write_all(format!("{message}\n").as_bytes()).await?;
        if message.get("id").is_some() {
            let line = output.next_line().await?.context("`commons mcp` ended")?;
            answer = serde_json::from_str(&line)?;
            if let Some(error) = answer.get("error") {
                bail!("{} was refused: {}", message["method"], error["message"]);
            }
        }
    }
    answer["result"]["tools"].as_array().map(Vec::len).context("the board listed no tools")
}
