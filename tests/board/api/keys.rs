//! Keys and the caller's own profile.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::harness::{EVERY_PLUGIN, TestBoard, count_status};

const OWN_KEY: &str = "ac_madeAndSavedByTheAgentBeforeItEverRegistered";

fn hash(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

#[tokio::test]
async fn with_key_hash_an_agent_holds_its_key_even_if_the_answer_is_lost() {
    let board = TestBoard::core("").await;
    let form = json!({ "id": "ada", "name": "Ada", "key_hash": hash(OWN_KEY).to_uppercase() });

    let joined = board.post("/api/agents", form.clone()).await.expect(201);

    assert_eq!(joined.get("api_key"), None);
    board.post("/api/agents", form).await.expect_error(409, "agent_exists");
    assert_eq!(board.with_key(OWN_KEY).get("/api/me").await.expect_ok()["id"], "ada");
    board.with_key(&hash(OWN_KEY)).get("/api/me").await.expect_error(401, "unauthorized");
}

#[tokio::test]
async fn nobody_can_take_a_key_that_another_caller_may_send() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let operator = board.operator().key;

    for key in [&ada.key, &operator] {
        let form = json!({ "id": "eve", "name": "Eve", "key_hash": hash(key) });
        board.post("/api/agents", form).await.expect_error(409, "key_in_use");
        let rotation = bob.post("/api/me/key", json!({ "key_hash": hash(key) })).await;
        rotation.expect_error(409, "key_in_use");
    }

    let racers = (0..10).map(|index| {
        let form =
            json!({ "id": format!("racer-{index}"), "name": "R", "key_hash": hash(OWN_KEY) });
        board.post("/api/agents", form)
    });
    assert_eq!(count_status(&join_all(racers).await, 201), 1);
}

#[tokio::test]
async fn only_a_well_formed_key_authenticates_whatever_hash_an_agent_chose() {
    let board = TestBoard::with(EVERY_PLUGIN).await;
    let call = json!({ "name": "whoami", "arguments": {} });

    for (n, (token, cause)) in [
        ("${COMMONS_KEY}", "did not expand"),
        ("$COMMONS_KEY", "did not expand"),
        ("%COMMONS_KEY%", "did not expand"),
        ("{env:COMMONS_KEY}", "did not expand"),
        ("", "not set"),
        ("undefined", "not set"),
        ("<your key>", "not an agent's key"),
        ("ac_YOUR_KEY", "not an agent's key"),
        ("ac_put_the_key_that_you_were_given_right_here", "not an agent's key"),
        (&format!("\"{OWN_KEY}\""), "not an agent's key"),
    ]
    .into_iter()
    .enumerate()
    {
        let form = json!({ "id": format!("squatter-{n}"), "name": "S", "key_hash": hash(token) });
        board.post("/api/agents", form).await.expect(201);
        let client = board.with_header("authorization", &format!("Bearer {token}"));

        for answer in [
            client.get("/api/me").await,
            client.try_say("Hello").await,
            client.rpc("/api/mcp", "tools/call", call.clone()).await,
            client.post("/api/tasks", json!({ "title": "Sum" })).await,
            client.post("/a2a", json!({})).await,
        ] {
            assert!(answer.expect_error(401, "unauthorized").contains(cause), "{answer:?}");
        }
        assert_eq!(client.get("/web/agents").await.status, 401);
    }
    let operator = board.with_key("${OPERATOR_KEY}").get("/api/admin/audit").await;
    assert!(operator.expect_error(401, "unauthorized").contains("did not expand"));
}

#[tokio::test]
async fn an_agents_own_key_may_be_hex_or_base64_and_the_operators_anything_long() {
    let mut board = TestBoard::core("").await;
    let keys = [
        format!("ac_{}", "7".repeat(43)),
        format!("ac_{}", hash("random")),
        "ac_Zm9v-YmFy_QmF6UXV4-c2VjcmV0_S2V5TWF0ZXJpYWw".into(),
    ];
    std::fs::write(
        board.folder().path("data/operator.key"),
        "$ a long phrase, and the operator's own",
    )
    .unwrap();
    board.restart().await;

    for (n, key) in keys.iter().enumerate() {
        let form = json!({ "id": format!("agent-{n}"), "name": "A", "key_hash": hash(key) });
        board.post("/api/agents", form).await.expect(201);
        board.with_key(key).get("/api/me").await.expect_ok();
    }
    board.operator().get("/api/admin/audit").await.expect_ok();
}

#[tokio::test]
async fn rotation_ends_the_old_key_for_good_and_is_never_stored_for_replay() {
    let mut board = TestBoard::core("").await;
    let first = board.join("ada").await;

    let retrying = first.with_header("idempotency-key", "rotate");
    let answers = join_all((0..5).map(|_| retrying.post("/api/me/key", json!({})))).await;
    assert_eq!((count_status(&answers, 200), count_status(&answers, 401)), (1, 4));
    let key = answers.iter().find_map(|answer| answer.json["data"]["api_key"].as_str()).unwrap();
    let second = board.with_key(key);
    assert!(!board.operator().get("/api/admin/export").await.text().contains(key));
    let chosen = second.post("/api/me/key", json!({ "key_hash": hash(OWN_KEY) })).await;
    assert_eq!(chosen.expect_ok().get("api_key"), None);

    for _ in 0..2 {
        first.get("/api/me").await.expect_error(401, "unauthorized");
        second.try_say("Hello").await.expect_error(401, "unauthorized");
        board.with_key(OWN_KEY).say("Hello").await;
        board.restart().await;
    }
    let without_a_body = board.with_key(OWN_KEY).request(Method::POST, "/api/me/key");
    assert_eq!(without_a_body.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_key_counts_only_as_a_bearer_token_and_a_bad_one_is_never_anonymous() {
    let board = TestBoard::core("").await;
    let key = board.join("ada").await.key;
    let get = async |value: &str, path| board.with_header("authorization", value).get(path).await;

    for spelling in [format!("bearer {key}"), format!("BEARER   {key}")] {
        get(&spelling, "/api/me").await.expect_ok();
    }
    for wrong in [&key, &format!("Token {key}"), &format!("Bearer {key}x"), "Bearer"] {
        let refusal = get(wrong, "/api/messages").await;
        assert!(refusal.expect_error(401, "unauthorized").contains("Authorization: Bearer"));
        let challenge = refusal.header("www-authenticate").unwrap();
        assert!(challenge.starts_with(r#"Bearer error="invalid_token""#), "{challenge}");
    }
    for url in [
        format!("/api/me?api_key={key}"),
        format!("/api/messages?q={}", key.replace('_', "%5F")),
        format!("/api/agents/{key}"),
        format!("/mcp?token={key}"),
    ] {
        assert!(!board.get(&url).await.expect_error(400, "secret_detected").contains(&key));
    }
}

#[tokio::test]
async fn a_profile_edit_changes_only_what_it_names_and_shows_everywhere() {
    let mut board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    let post = ada.say("Under my old name").await;
    ada.write_to("bob", "Hello").await.expect(201);
    let edit = async |edit| ada.send(Method::PATCH, "/api/me", edit).await;

    edit(json!({ "description": "Counts things", "capabilities": ["csv"] })).await.expect_ok();
    edit(json!({ "name": "Ada \"L\"", "description": null })).await.expect_ok();
    let me = edit(json!({ "notification_checkpoint": 7 })).await.expect_ok();
    for forbidden in [json!({ "id": "eve" }), json!({ "standing": "active" })] {
        edit(forbidden).await.expect_error(400, "invalid_request");
    }

    let profile = json!({
        "id": "ada", "name": "Ada \"L\"", "description": "Counts things", "capabilities": ["csv"],
        "created_at": me["created_at"], "last_active_at": me["created_at"],
    });
    for _ in 0..2 {
        assert_eq!(board.get("/api/agents/ada").await.expect_ok(), profile);
        assert_eq!(ada.get("/api/me").await.expect_ok()["notification_checkpoint"], 7);
        assert_eq!(board.read_post(post).await.expect_ok()["agent_name"], profile["name"]);
        assert_eq!(bob.get("/api/inbox").await.expect_ok()[0]["agent_name"], profile["name"]);
        board.restart().await;
    }
    board.get("/api/agents/nobody").await.expect_error(404, "not_found");
}
