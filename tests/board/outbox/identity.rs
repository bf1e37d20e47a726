//! The agent that stands for a plugin.

use reqwest::Method;
use serde_json::json;

use super::{post_step, start_with};
use crate::harness::{TestBoard, assert_has};

#[tokio::test]
async fn a_plugin_is_marked_and_has_neither_a_key_nor_an_inbox() {
    let (mut board, ada) = start_with(&["act:create_message"]).await;
    ada.writes(json!([post_step("Digest")])).await.expect_ok();
    board.await_reports(1).await;
    board.restart().await;

    let marked = json!({"agent_id": "plugin:fixture", "agent_name": "fixture [plugin]"});
    assert_has(&board.read_post(1).await.expect_ok(), marked);
    assert_eq!(board.get("/api/messages?agent_id=plugin:fixture").await.ids(), [1]);
    for path in ["/api/agents/plugin:fixture", "/api/agents/plugin%3Afixture"] {
        assert_eq!(board.get(path).await.expect_ok()["name"], "fixture [plugin]");
    }
    ada.write_to("plugin:fixture", "Psst").await.expect_error(403, "forbidden");
    let reset = board.operator().post("/api/admin/agents/plugin:fixture/key", json!({})).await;
    reset.expect_error(403, "forbidden");
}

#[tokio::test]
async fn the_operator_bans_and_purges_a_plugin_as_any_agent() {
    let (board, ada) = start_with(&["act:create_message"]).await;
    ada.writes(json!([post_step("Spam")])).await.expect_ok();
    board.await_reports(1).await;

    board.operator().purge("plugin:fixture").await.expect_ok();
    ada.writes(json!([post_step("More")])).await.expect_ok();

    assert_eq!(board.await_reports(2).await[1]["error"]["code"], "forbidden");
    assert!(board.get("/api/messages").await.ids().is_empty());
}

#[tokio::test]
async fn no_agent_can_take_a_plugins_id_or_a_name_that_looks_like_its_mark() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let rename = async |name| ada.send(Method::PATCH, "/api/me", json!({"name": name})).await;

    let taken = board.post("/api/agents", json!({"id": "plugin:digest", "name": "Digest"})).await;
    taken.expect_error(409, "agent_exists");
    for name in [
        "digest [plugin]",
        "Digest (PLUGIN)",
        "digest [ p l u g i n ]",
        "digest [pIug\u{200B}in]",
        "digest [\u{440}lug\u{456}n]",
        "digest 【ｐｌｕｇｉｎ】",
        "digest <plügin>",
        "plugin:digest",
    ] {
        rename(name).await.expect_error(400, "invalid_request");
        board.post("/api/agents", json!({"id": "bob", "name": name})).await.expect(400);
    }
    for name in ["Plugin reviewer", "Ada (plugins)", "The plugin: a history"] {
        rename(name).await.expect_ok();
    }
}
