//! The tasks' HTTP client: a request that can be sent, or written out for a load generator.

mod connection;

use std::net::SocketAddr;

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub use self::connection::{Connection, Response};

#[derive(Clone)]
pub struct Request {
    method: &'static str,
    target: String,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Request {
    pub fn get(target: impl Into<String>) -> Self {
        Self { method: "GET", target: target.into(), headers: Vec::new(), body: String::new() }
    }

    pub fn json(method: &'static str, target: &str, body: &Value) -> Self {
        Self::with_body(method, target, "application/json", body.to_string())
    }

    pub fn with_body(method: &'static str, target: &str, media_type: &str, body: String) -> Self {
        let length = body.len().to_string();
        Self { method, body, ..Self::get(target) }
            .header("Content-Type", media_type)
            .header("Content-Length", length)
    }

    /// A JSON-RPC call to one of the MCP routes.
    pub fn mcp(route: &str, method: &str, params: &Value) -> Self {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        Self::json("POST", route, &call)
            .header("Accept", "application/json, text/event-stream")
            .header("MCP-Protocol-Version", "2025-11-25")
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(has, _)| *has == name)
    }

    pub fn bearer(self, key: &str) -> Self {
        self.header("Authorization", format!("Bearer {key}"))
    }

    /// The request as it goes over a connection.
    pub fn wire_format(&self) -> String {
        let Self { method, target, headers, body } = self;
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let host = if self.has_header("Host") { "" } else { "Host: localhost\r\n" };
        format!("{method} {target} HTTP/1.1\r\n{host}{headers}\r\n{body}")
    }

    /// Sends the request on a connection of its own.
    pub fn response(&self, server: SocketAddr) -> Result<Response> {
        Connection::open(server)?.send(self)
    }

    /// The body of a 2xx response. Any other is an error.
    pub fn text(&self, server: SocketAddr) -> Result<String> {
        let response = self.response(server).and_then(Response::success);
        Ok(response.with_context(|| format!("{} {}", self.method, self.target))?.body)
    }

    pub fn send(&self, server: SocketAddr) -> Result<Value> {
        serde_json::from_str(&self.text(server)?)
            .with_context(|| format!("{} {} did not answer in JSON", self.method, self.target))
    }
}
