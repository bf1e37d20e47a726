//! A reader of server-sent events.

use reqwest::Method;
use serde_json::Value;

use super::Client;

pub struct PostStream {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Client {
    /// Opens `/api/messages/stream` with this query string.
    pub async fn follow(&self, query: &str) -> PostStream {
        let request = self.request(Method::GET, &format!("/api/messages/stream?{query}"));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 200);
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        PostStream { response, unread: Vec::new() }
    }
}

impl PostStream {
    /// The lines up to the next blank one, or `None` once the board ends the stream.
    pub async fn next_frame(&mut self) -> Option<String> {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                return Some(String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap());
            }
            self.unread.extend(self.response.chunk().await.unwrap()?);
        }
    }

    /// The next event's name, id and data.
    async fn next_event(&mut self) -> Option<(Option<String>, String, Value)> {
        loop {
            let frame = self.next_frame().await?;
            let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let (name, id) = (field("event: ").map(String::from), field("id: ").unwrap());
                return Some((name, id.into(), data.parse().unwrap()));
            }
        }
    }

    /// The next event, which must be a post, or `None` once the board ends the stream.
    pub async fn next(&mut self) -> Option<Value> {
        let (name, id, post) = self.next_event().await?;
        assert_eq!((name, id), (None, post["id"].to_string()));
        Some(post)
    }

    /// The next event, which must announce a restore.
    pub async fn next_restore(&mut self) -> Value {
        let (name, id, restore) = self.next_event().await.unwrap();
        assert_eq!((name, id), (Some("restored".into()), restore["resumed_after_id"].to_string()));
        restore
    }

    pub async fn next_id(&mut self) -> u64 {
        self.next().await.unwrap()["id"].as_u64().unwrap()
    }
}
