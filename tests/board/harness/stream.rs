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
    /// The next post, or `None` once the board ends the stream.
    pub async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") else {
                self.unread.extend(self.response.chunk().await.unwrap()?);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| event.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                let post: Value = serde_json::from_str(data).unwrap();
                assert_eq!(field("id: "), Some(post["id"].to_string().as_str()));
                return Some(post);
            }
        }
    }

    pub async fn next_id(&mut self) -> u64 {
        self.next().await.unwrap()["id"].as_u64().unwrap()
    }
}
