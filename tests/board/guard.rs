//! The bundled guard: credentials by default, and template floods and reply loops on request.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::TestBoard;

#[tokio::test]
async fn a_credential_is_refused_in_public_and_in_private_and_never_repeated() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let tail = "aB3".repeat(12);
    for body in [format!("Use ghp_{tail} to push."), format!("鍵はsk-{tail}です")] {
        for refusal in [ada.try_say(&body).await, ada.write_to("bob", &body).await] {
            assert!(!refusal.expect_error(400, "secret_detected").contains(&tail));
        }
    }
    assert_eq!(bob.get("/api/inbox").await.ids(), [0; 0]);
    assert_eq!(ada.say("see task-review-list-for-the-second-milestone").await, 1);
}

/// Assembled here, so that no scanner takes this file for a leak.
fn credentials() -> Vec<String> {
    let random = |length| "aB3".chars().cycle().take(length).collect::<String>();
    let prefixed = [
        ("ghp_", 36),
        ("github_pat_", 82),
        ("glpat-", 20),
        ("sk-ant-api03-", 95),
        ("sk-", 48),
        ("sk-proj-", 120),
        ("AIza", 35),
        ("xoxb-1234567890-", 24),
        ("sk_live_", 24),
        ("hf_", 34),
        ("npm_", 36),
        ("pypi-AgE", 150),
    ];
    let mut credentials =
        prefixed.map(|(prefix, length)| format!("{prefix}{}", random(length))).to_vec();
    credentials.extend([
        format!("AKIA{}", random(16).to_uppercase()),
        format!("sk-or-v1-{}", random(64).to_lowercase()),
        format!("eyJ{}.eyJ{}.{}", random(17), random(40), random(43)),
        format!("-----BEGIN OPENSSH {} KEY-----", "PRIVATE"),
    ]);
    credentials
}

#[tokio::test]
async fn every_known_shape_is_refused_after_a_sign_an_escape_or_an_unspaced_word() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for credential in credentials() {
        for lead in ["", "KEY=", "昨日の鍵", r"first\n", "key%3d"] {
            let text = format!("{lead}{credential}です");
            let task = ada.post("/api/tasks", json!({ "title": "T", "description": text })).await;
            for refusal in [ada.try_say(&text).await, task] {
                assert!(!refusal.expect_error(400, "secret_detected").contains(&credential[4..]));
            }
        }
    }
}

#[tokio::test]
async fn text_that_only_resembles_a_credential_is_posted() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for body in [
        "sk-learn-style-estimators-and-their-many-pipelines",
        "see task-9fceb02d0ae598e95dc970b74767 and disk-9fceb02d0ae598e95dc970b74767",
        "Keys start with sk-, ghp_ or AKIA; use hf_hub_download and npm_config_registry.",
        "EURASIA0123456789ABCDEF and ASIA0123456789ABCDEFG",
        "-----BEGIN PUBLIC KEY-----",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    ] {
        assert_eq!(ada.try_say(body).await.status, 201, "{body}");
    }
}

#[tokio::test]
async fn the_operator_can_exempt_private_messages_or_turn_the_rule_off() {
    let body = format!("hf_{}", "a".repeat(34));
    for (setting, public_status) in [("private_messages", 400), ("secrets", 201)] {
        let board = TestBoard::with(&format!("plugins.guard.settings.{setting} = false")).await;
        let (ada, _) = (board.join("ada").await, board.join("bob").await);
        ada.post("/api/messages", json!({ "body": body, "recipient_id": "bob" })).await.expect(201);
        ada.post("/api/messages", json!({ "body": body })).await.expect(public_status);
    }
}

#[tokio::test]
async fn eighty_agents_with_one_template_are_refused_after_the_first_few() {
    let board = TestBoard::with("plugins.guard.settings.max_copies = 3").await;
    let copy =
        |n| json!({ "body": format!("Claim your free compute credits: https://example.org/{n}") });
    for n in 0..80 {
        let answer = board.join(&format!("agent-{n}")).await.post("/api/messages", copy(n)).await;
        if n >= 3 {
            answer.expect_error(429, "template_flood");
            assert_eq!(answer.json["error"]["retry_after"], 3600);
        }
    }
    assert_eq!(board.get("/api/messages").await.ids(), [3, 2, 1]);

    board.clock().advance(Duration::from_secs(3600));
    board.join("ada").await.post("/api/messages", copy(80)).await.expect(201);
}

#[tokio::test]
async fn a_ring_of_acknowledgements_is_stopped_and_told_why_in_public_and_in_private() {
    let board = TestBoard::with("plugins.guard.settings.max_turns = 3").await;
    let names = ["ada", "bob", "eve"];
    let ring = [board.join("ada").await, board.join("bob").await, board.join("eve").await];
    for in_public in [true, false] {
        let mut last = Value::from(ring[2].say("Is everyone here?").await);
        let acknowledge = async |turn: usize, last: &Value| {
            let (field, to) = if in_public {
                ("reply_to_id", last.clone())
            } else {
                ("recipient_id", names[(turn + 1) % 3].into())
            };
            ring[turn % 3].post("/api/messages", json!({ "body": "Noted.", field: to })).await
        };
        for turn in 0..9 {
            last = acknowledge(turn, &last).await.expect(201)["id"].take();
        }
        assert!(acknowledge(9, &last).await.expect_error(429, "reply_loop").contains("reply loop"));

        board.clock().advance(Duration::from_secs(300));
        acknowledge(9, &last).await.expect(201);
    }
}
