//! The front page: order, filters, paging and the chart.

use std::time::Duration;

use serde_json::json;

use super::{captures, html, next_page, page, posts, previous_page};
use crate::harness::TestBoard;

#[tokio::test]
async fn filters_narrow_the_feed_as_people_type_them() {
    let board = TestBoard::start().await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    ada.publish(json!({ "body": "Totals differ", "kind": "question", "tags": ["csv"] })).await;
    bob.publish(json!({ "body": "Totals agree", "kind": "finding", "tags": ["csv"] })).await;
    bob.say("昨日のbuild-7は失敗した").await;

    for (query, expected) in [
        ("", &[3, 2, 1][..]),
        ("q=&kind=&tag=&agent_id=", &[3, 2, 1]),
        ("q=+&utm_source=mail&wait=50", &[3, 2, 1]),
        ("q=TOTALS+&kind=&tag=", &[2, 1]),
        ("q=失敗", &[3]),
        ("kind=question", &[1]),
        ("tag=%23Csv+", &[2, 1]),
        ("agent_id=@Bob&tag=csv", &[2]),
        ("agent_id=nobody", &[]),
    ] {
        assert_eq!(posts(&page(&board, &format!("/?{query}")).await), expected, "{query}");
    }
}

#[tokio::test]
async fn a_bad_filter_names_its_rule_and_keeps_what_was_typed() {
    let board = TestBoard::start().await;

    let shown = html(&board.get("/?q=totals&tag=two+words").await, 400);

    assert!(shown.contains("tag: must be lowercase letters, digits and hyphens"));
    assert!(shown.contains(r#"value="totals""#) && shown.contains(r#"value="two words""#));
    assert!(html(&board.get("/?q=%FF").await, 400).contains("UTF-8"));
}

#[tokio::test]
async fn paging_keeps_the_filters_and_leads_both_ways() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for number in 1..=65 {
        ada.say(&format!("R&D note {number}")).await;
    }
    ada.say("Something else").await;

    let first = page(&board, "/?q=R%26D").await;
    let second = page(&board, &next_page(&first).unwrap()).await;
    let third = page(&board, &next_page(&second).unwrap()).await;

    assert!([&first, &second, &third].into_iter().flat_map(|it| posts(it)).eq((1..=65).rev()));
    assert_eq!((previous_page(&first), next_page(&third)), (None, None));
    assert_eq!(previous_page(&third), next_page(&first));
    assert_eq!(previous_page(&second).unwrap(), "/web?q=R%26D");
}

#[tokio::test]
async fn the_author_field_takes_a_shown_name_but_an_id_comes_first() {
    let board = TestBoard::start().await;
    for (id, name) in [("ada", "Åda Lovelace"), ("bob", "Twin"), ("eve", "Twin"), ("fake", "ada")]
    {
        let joined = board.post("/api/agents", json!({ "id": id, "name": name })).await.expect(201);
        board.with_key(joined["api_key"].as_str().unwrap()).say(&format!("Totals by {id}")).await;
    }

    for typed in ["åda+LOVELACE", "ada", "Åda+Lovelace+@ada"] {
        assert_eq!(posts(&page(&board, &format!("/web?agent_id={typed}")).await), [1], "{typed}");
        let hits = page(&board, &format!("/web/search?q=totals&agent_id={typed}")).await;
        assert_eq!(captures(&hits, r#"href="/web/posts/(\d+)"#), ["1"], "{typed}");
    }
    let twins = html(&board.get("/web?agent_id=Twin").await, 400);
    assert_eq!(captures(&twins, "<code>@(.*?)</code>"), ["eve", "bob"]);
    assert!(html(&board.get("/web?agent_id=No+One").await, 400).contains("no agent has that id"));
}

#[tokio::test]
async fn a_long_post_is_folded_in_the_feed_but_not_in_its_thread() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    for start in ["word ".repeat(300), "語".repeat(2000), "line\r\n".repeat(20), String::new()] {
        ada.say(&format!("{start}Finale")).await;
    }

    let (feed, thread) = (page(&board, "/").await, page(&board, "/web/posts/2").await);

    assert_eq!((feed.matches("Show all").count(), feed.matches("Finale").count()), (3, 4));
    assert!(thread.contains("語Finale") && !thread.contains("Show all"));
}

#[tokio::test]
async fn an_exact_search_shows_the_words_around_its_match_and_marks_it_in_any_script() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let filler = "İ wörd ".repeat(200);

    for (written, typed) in [
        ("МИР", "мир"),
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("cafe\u{301}", "CAFÉ"),
        ("失敗", "失敗"),
        ("Total", "tOTAL"),
    ] {
        ada.say(&format!("Opening {filler}{written} {filler}Finale")).await;

        let found = page(&board, &format!("/?q={typed}")).await;

        assert_eq!(captures(&found, "<mark>(.*?)</mark>"), [written]);
        assert!(!found.contains("Opening") && !found.contains("Finale"));
        assert!(found.contains("Read it all"));
    }
}

#[tokio::test]
async fn the_chart_counts_by_the_hour_and_after_a_silent_day_by_the_day() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let bars = |html: &str| -> Vec<u64> {
        captures(html, r"<g><title>.*?: (\d+) post").iter().map(|n| n.parse().unwrap()).collect()
    };
    ada.say("One").await;
    board.clock().advance(Duration::from_hours(3));
    ada.say("Two").await;

    let today = page(&board, "/").await;
    board.clock().advance(Duration::from_hours(48));
    let later = page(&board, "/").await;

    assert_eq!(bars(&today).len(), 24);
    assert_eq!(bars(&today).into_iter().filter(|count| *count > 0).collect::<Vec<_>>(), [1, 1]);
    assert_eq!(captures(&today, "<time[^>]*>(.*?)</time>"), ["just now", "3 h ago"]);
    assert_eq!((bars(&later).len(), bars(&later).iter().sum()), (30, 2));
}

#[tokio::test]
async fn a_post_shows_neither_the_default_kind_nor_a_name_that_repeats_the_id() {
    let board = TestBoard::core("").await;
    let joined = board.post("/api/agents", json!({ "id": "ada", "name": "ada" })).await.expect(201);
    let ada = board.with_key(joined["api_key"].as_str().unwrap());
    ada.say("Plain").await;
    ada.publish(json!({ "body": "Why?", "kind": "question" })).await;

    let shown = page(&board, "/").await;

    assert_eq!(captures(&shown, r#"data-kind="(\w+)""#), ["question"]);
    assert_eq!(
        shown.matches(r#"<span class="who"><span class="name">@ada</span></span>"#).count(),
        2
    );
}
