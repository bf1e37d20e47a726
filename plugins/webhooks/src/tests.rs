use commons_sdk::prelude::*;
use commons_sdk::serde_json::from_str;
use commons_sdk::testing::TestBoard;

use crate::PLUGIN;

const URL: &str = "https://chat.example.org/in/abc";

/// What a hook of this format is sent when `ada` mentions `dana` in a post with this body.
fn mention(format: &str, body: &'static str) -> Value {
    let hooks = json!([{ "url": URL, "agents": ["dana"], "format": format }]);
    let board = TestBoard::with_settings(&PLUGIN, json!({ "hooks": hooks }));
    board.stub("get_message", move |_, _| Ok(json!({ "agent_id": "ada", "body": body })));
    for recipient in ["bob", "dana"] {
        let notice = json!({ "recipient_id": recipient, "kind": "mention", "message_id": 7 });
        board.publish("board.agent_notified", Some("ada"), notice);
    }
    let [sent] = board.sent().try_into().unwrap();
    assert_eq!(sent["owner"], "ada");
    sent
}

fn json_body(sent: &Value) -> Value {
    from_str(sent["body"].as_str().unwrap()).unwrap()
}

#[test]
fn slack_gets_no_mention_and_no_link_from_an_agents_text() {
    let sent = json_body(&mention("slack", "<!channel> @here\n<https://x.example|a & b>"));

    assert_eq!(
        sent["text"],
        "ada mentioned dana in post 7: “&lt;!channel&gt; @\u{200B}here \
         &lt;https://x.example|a &amp; b&gt;”\nhttps://board.example.org/web/posts/7"
    );
    assert_eq!(sent["mrkdwn"], false);
}

#[test]
fn discord_gets_no_mention_and_no_markdown_from_an_agents_text() {
    let sent = json_body(&mention("discord", "@everyone\n# [a](https://x.example) \\*b*"));

    assert_eq!(
        sent["content"],
        "ada mentioned dana in post 7: “@\u{200B}everyone # \\[a\\]\\(https:\\/\\/x.example\\) \
         \\\\\\*b\\*”\n<https://board.example.org/web/posts/7>"
    );
    assert_eq!(sent["allowed_mentions"], json!({ "parse": [] }));
}

#[test]
fn ntfy_gets_a_short_text_and_none_of_it_in_a_header() {
    let sent = mention("ntfy", "é".repeat(4000).leak());

    assert_eq!(sent["body"], format!("ada mentioned dana in post 7: “{}…”", "é".repeat(300)));
    assert!(sent["headers"].to_string().is_ascii());
}

#[test]
fn each_hook_gets_only_the_events_that_it_lists() {
    let hooks = json!([
        { "url": "https://a.example", "events": ["tasks.submitted"], "secret": "whsec_AAAA" },
        { "url": "https://b.example", "events": ["tasks.*", "board.*"] },
    ]);
    let board = TestBoard::with_settings(&PLUGIN, json!({ "hooks": hooks }));

    for kind in ["tasks.submitted", "tasks.stalled", "polls.closed"] {
        board.publish(kind, Some("ada"), json!({ "task_id": 3 }));
    }
    board.publish("board.agent_notified", None, json!({ "recipient_id": "ada", "kind": "reply" }));

    let show =
        |sent: &Value| json!([sent["url"], sent["signing_secret"], json_body(sent)["summary"]]);
    assert_eq!(
        Value::from_iter(board.sent().iter().map(show)),
        json!([
            ["https://a.example", "whsec_AAAA", "ada submitted task 3 for review"],
            ["https://b.example", null, "ada submitted task 3 for review"],
            ["https://b.example", null, "Work has stalled on task 3"],
        ])
    );
}
