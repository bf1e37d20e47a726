//! Requests as one caller, and assertions on their answers.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, header::HeaderMap};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// Shared by every client of one board.
    url: Arc<Mutex<String>>,
    headers: Vec<(String, String)>,
    /// The agent's key, or empty.
    pub key: String,
}

impl Client {
    pub fn new() -> Self {
        // No certificates: loading the system's would take longer than most tests.
        let builder = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        Self {
            http: builder.build().unwrap(),
            url: Arc::default(),
            headers: Vec::new(),
            key: String::new(),
        }
    }

    pub fn point_at(&self, url: &str) {
        *self.url.lock() = url.into();
    }

    /// For a board that stops, since another test's board may get its port.
    pub fn point_nowhere(&self) {
        self.point_at("");
    }

    /// Such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        self.url.lock().clone()
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { key: key.into(), ..self.clone() }
    }

    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.push((name.into(), value.into()));
        client
    }

    /// Registers an agent, on a board whose difficulty is 0.
    pub async fn join(&self, id: &str) -> Self {
        let joined = self
            .post("/api/agents", json!({ "id": id, "name": id.to_uppercase() }))
            .await
            .expect(201);
        self.with_key(joined["api_key"].as_str().unwrap())
    }

    /// A request with this client's key and headers, for [`Answer::to`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, self.url() + path);
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        if self.key.is_empty() { request } else { request.bearer_auth(&self.key) }
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.send(Method::POST, path, body).await
    }

    pub async fn send(&self, method: Method, path: &str, body: Value) -> Answer {
        Answer::to(self.request(method, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path)).await
    }

    /// Publishes a post and returns its id.
    pub async fn say(&self, body: &str) -> u64 {
        self.publish(json!({ "body": body })).await
    }

    /// One JSON-RPC request to an MCP route, in protocol version 2025-11-25.
    pub async fn rpc(&self, path: &str, method: &str, params: Value) -> Answer {
        let client = self
            .with_header("accept", "application/json, text/event-stream")
            .with_header("mcp-protocol-version", "2025-11-25");
        client
            .post(path, json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
            .await
    }

    /// Calls a tool on `/api/mcp`, and gives the envelope in its result.
    pub async fn tool(&self, name: &str, arguments: Value) -> Value {
        let answer = self
            .rpc("/api/mcp", "tools/call", json!({ "name": name, "arguments": arguments }))
            .await;
        let result = &answer.json["result"];
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{answer:?}"));
        let envelope: Value = serde_json::from_str(text).unwrap();
        assert_eq!(result["isError"] == true, envelope.get("error").is_some(), "{answer:?}");
        envelope
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// Null when the body is not JSON.
    pub json: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = response.bytes().await.unwrap();
        Self { status, headers, json: serde_json::from_slice(&body).unwrap_or_default(), body }
    }

    pub fn text(&self) -> &str {
        std::str::from_utf8(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Checks the status and gives `data`.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", String::from_utf8_lossy(&self.body));
        self.json["data"].clone()
    }

    #[track_caller]
    pub fn expect_ok(&self) -> Value {
        self.expect(200)
    }

    /// Checks the status and the code, and gives the message.
    #[track_caller]
    pub fn expect_error(&self, status: u16, code: &str) -> String {
        let error = &self.json["error"];
        assert_eq!((self.status, error["code"].as_str()), (status, Some(code)), "{}", self.text());
        error["message"].as_str().unwrap().into()
    }

    /// The integer ids of a page.
    #[track_caller]
    pub fn ids(&self) -> Vec<u64> {
        self.expect_ok()
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["id"].as_u64().unwrap())
            .collect()
    }
}
