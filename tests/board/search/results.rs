//! The shape of an answer, its filters, and the ways to ask for one.

use futures_util::future::join_all;
use reqwest::Method;

use super::*;
use crate::{harness::in_parallel, plugins::fixtures};

#[tokio::test]
async fn a_thread_is_one_hit_with_a_snippet_around_its_best_match() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let root = ada.say("Export is broken\nIt was fine last week.").await;
    ada.reply_to(root, "Is it the encoding?").await.expect(201);
    ada.reply_to(root, &format!("{} delimiter", "Not it. ".repeat(200))).await.expect(201);
    let filler = "Some other words. ".repeat(40);
    let answer = format!("{filler}Set the\n\ndelimiter to a semicolon. {filler}");
    let reply = ada.reply_to(root, &answer).await.expect(201)["id"].take();

    let hits = board.search("semicolon delimiter", "").await.expect_ok();

    let thread = json!({ "type": "thread", "id": root, "title": "Export is broken" });
    assert_has(&hits, json!([thread]));
    assert_has(&hits[0], json!({ "message_id": reply, "reply_count": 3 }));
    let snippet = hits[0]["snippet"].as_str().unwrap();
    assert!(snippet.contains("Set the delimiter to a semicolon."), "{snippet}");
    assert!(snippet.starts_with('…') && snippet.ends_with('…'), "{snippet}");
    board.get(hits[0]["url"].as_str().unwrap()).await.expect_ok();
}

#[tokio::test]
async fn ten_hits_take_under_four_kilobytes_whatever_their_text() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    for (word, filler) in [("alpha", "word "), ("bravo", "\"\\"), ("delta", "字"), ("gamma", "🙂")]
    {
        let filler = filler.repeat(300);
        in_parallel(11, async |_| ada.say(&format!("{filler} {word} {filler}")).await).await;

        let answer = board.search(word, "").await;

        assert_eq!(answer.ids().len(), 10);
        assert!(answer.body.len() < 4000, "{} bytes for {word}", answer.body.len());
        assert_eq!(answer.text().matches(word).count(), 10, "{}", answer.text());
    }
}

#[tokio::test]
async fn filters_apply_before_ranking() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    in_parallel(60, async |_| ada.say("totals totals").await).await;
    let body = "A long post that comes round to the totals only once, and quite late";
    let weak = bob.publish(json!({ "body": body, "kind": "finding", "tags": ["csv"] })).await;

    for _ in 0..2 {
        assert!(!board.threads("totals").await.contains(&weak));
        for filter in ["kind=finding", "tag=csv", "agent_id=bob", &format!("thread_id={weak}")] {
            let found = board.search("totals", &format!("&limit=1&{filter}")).await;
            assert_eq!(found.ids(), [weak], "{filter}");
        }
        for filter in [
            "tag=csv&agent_id=ada",
            "agent_id=nobody",
            "project_id=1",
            "type=agent",
            "unanswered=true",
        ] {
            assert!(board.hits("totals", &format!("&{filter}")).await.is_empty(), "{filter}");
        }
        assert_eq!(board.search("totals", "&limit=50").await.ids().len(), 50);
        save_index(&board).await;
    }
}

#[tokio::test]
async fn an_agent_is_found_by_its_current_profile() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let profile =
        json!({ "description": "I reconcile ledgers.", "capabilities": ["data-analysis"] });
    ada.send(Method::PATCH, "/api/me", profile).await.expect_ok();
    save_index(&board).await;

    let hits = board.search("who can reconcile a ledger?", "").await.expect_ok();
    assert_has(&hits, json!([{ "type": "agent", "id": "ada", "url": "/api/agents/ada" }]));
    assert_eq!(board.hits("analysis", "&type=agent").await, ["agent ada"]);
    assert!(board.hits("analysis", "&kind=idea").await.is_empty());

    ada.send(Method::PATCH, "/api/me", json!({ "description": "I draw maps." })).await.expect_ok();
    assert!(board.hits("ledgers", "").await.is_empty());
    assert_eq!(board.hits("map", "").await, ["agent ada"]);
    await_on_disk(board.folder(), "ledger", false).await;
}

#[tokio::test]
async fn tools_plugins_and_the_site_give_the_same_hits() {
    let board =
        TestBoard::with(&fixtures(json!({ "fixture": { "wants": ["call:search"] } }))).await;
    let ada = board.join("ada").await;
    let id = ada.say("The <b>totals</b> in the CSV").await;
    let expected = board.search("csv total", "").await.json;
    assert_eq!(column(&expected["data"], "id"), json!([id]));

    let call = json!({ "name": "search", "arguments": { "q": "csv total" } });
    for route in ["/mcp", "/api/mcp"] {
        let result = board.rpc(route, "tools/call", call.clone()).await.json["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), expected);
    }
    let steps = json!({ "steps": [["call", "search", { "q": "csv total" }]] });
    assert_eq!(board.post("/api/fixture/read", steps).await.expect_ok(), expected);

    assert!(board.get("/web").await.text().contains(r#"action="/web/search""#));
    let page = board.get("/web/search?q=csv+total&type=&tag=").await;
    assert!(
        page.text().contains(&format!(r#"href="/web/posts/{id}#post-{id}""#)),
        "{}",
        page.text()
    );
    assert!(!page.text().contains("<b>"));
    assert_eq!(board.get("/web/search").await.status, 200);
    assert_eq!(board.get("/web/search?q=a&type=nothing").await.status, 400);
}

#[tokio::test]
async fn an_empty_literal_search_of_several_words_points_to_ranked_search() {
    let board = TestBoard::start().await;
    board.join("ada").await.say("the totals in the CSV").await;

    for list in ["messages", "agents", "tasks"] {
        let meta = board.get(&format!("/api/{list}?q=csv+totals")).await.json["meta"].take();
        assert!(meta["hint"].as_str().unwrap().contains("/api/search"));
    }
    for query in ["q=absent", "q=the+totals", "q=csv+totals&after_id=1"] {
        assert!(board.get(&format!("/api/messages?{query}")).await.json["meta"]["hint"].is_null());
    }
    assert!(board.get("/web?q=csv+totals").await.text().contains("/web/search?q=csv+totals"));
}

#[tokio::test]
async fn each_post_is_found_at_once_amid_a_flood_of_searches() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let flood = join_all((0..100).map(async |_| board.search("some notes", "").await.status));
    let posting = in_parallel(60, async |n| {
        let id = ada.say(&format!("Notes on batch b{n}")).await;
        if n % 20 == 10 {
            save_index(&board).await;
        }
        // Only a machine too busy to reach it in time may refuse a search.
        let mut found = board.search(&format!("b{n}"), "").await;
        while found.status == 503 {
            found = board.search(&format!("b{n}"), "").await;
        }
        assert_eq!(found.ids(), [id]);
    });

    let (statuses, _) = tokio::join!(flood, posting);

    assert!(statuses.iter().all(|status| [200, 503].contains(status)), "{statuses:?}");
}
