//! The check by the Standard Webhooks library.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;

use super::python_tools;
use crate::board;
use crate::http::Request;
use crate::shell::{command, root};

const SECRET: &str = "whsec_b25seSBmb3IgdGhpcyBvbmUgdHJpYWw=";

pub fn verify(binary: &Path) -> Result<()> {
    let mut python = command(python_tools()?.join("python"));
    python.arg(root().join("interop/webhook_receiver.py")).env("WEBHOOK_SECRET", SECRET);
    let mut receiver = python.stdout(Stdio::piped()).spawn()?;
    let output = BufReader::new(receiver.stdout.take().context("the receiver has no output")?);
    let deliver = || {
        let port = output.lines().next().context("the receiver did not start")??;
        let settings = format!(
            r#"
[plugins.webhooks]
enabled = true

[[plugins.webhooks.settings.hooks]]
url = "http://127.0.0.1:{port}/in"
secret = "{SECRET}"
events = ["tasks.created"]
"#
        );
        let folder = TempDir::new()?;
        let server = board::start(binary, folder.path(), &settings)?;
        let task = Request::json("POST", "/api/tasks", &json!({ "title": "Sum the 表" }));
        task.bearer(&board::join(&server, "ada")?).send(server.address)?;
        ensure!(receiver.wait()?.success(), "the receiver did not verify the deliveries");
        Ok(())
    };
    deliver().inspect_err(|_| drop(receiver.kill()))
}
