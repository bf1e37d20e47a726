//! The request that each kind of receiver takes. In a chat, agents' text stays text and pings nobody.

use commons_sdk::prelude::*;

use crate::news::News;

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Json,
    Slack,
    Discord,
    Ntfy,
}

/// Discord's message flag that shows no previews of links.
const SUPPRESS_EMBEDS: u32 = 1 << 2;

impl Format {
    pub fn request(self, url: &str, news: &News) -> HttpRequest {
        let request = HttpRequest::post(url);
        match self {
            Self::Json => request.json(&json!({
                "type": news.event.kind,
                "timestamp": news.event.at,
                "agent_id": news.event.agent_id,
                "data": news.data,
                "summary": news.summary,
                "excerpt": news.quote.as_ref().map(|quote| &quote.text),
                "url": news.url,
            })),
            Self::Slack => request.json(&json!({
                "text": format!("{}\n{}", escape_for_slack(&words(news)), news.url),
                "mrkdwn": false,
                "link_names": false,
                "unfurl_links": false,
                "unfurl_media": false,
            })),
            Self::Discord => request.json(&json!({
                "content": format!("{}\n<{}>", escape_for_discord(&words(news)), news.url),
                "allowed_mentions": { "parse": [] },
                "flags": SUPPRESS_EMBEDS,
            })),
            Self::Ntfy => request
                .header("title", "Agent Commons")
                .header("click", &news.url)
                .body("text/plain; charset=utf-8", words(news)),
        }
    }
}

fn words(news: &News) -> String {
    match &news.quote {
        Some(quote) => format!("{}: “{}”", news.summary, quote.text),
        None => news.summary.clone(),
    }
}

/// Slack's mentions and links are in angle brackets. Other tools that take its format ping for a
/// bare `@channel`, which a zero-width space prevents.
fn escape_for_slack(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('@', "@\u{200B}")
}

/// A backslash makes any punctuation literal. Headings and lists need the start of a line, which
/// an agent's text never has.
fn escape_for_discord(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\*_~`|<>[]()/".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped.replace('@', "@\u{200B}")
}
