//! Documents, their indexes, and what a writing call promises.

use futures_util::future::join_all;
use serde_json::{Value, json};

use super::{fixtures, start, start_all, with_notes};
use crate::harness::Client;

fn people(collection: Value) -> Value {
    json!({"wants": ["storage"], "manifest": {"collections": {"people": collection}}})
}

#[tokio::test]
async fn thirty_two_callers_lose_no_update_and_see_no_conflict() {
    let (mut board, ada) = start(with_notes(&[])).await;
    let caller = async || {
        let mut seen = Vec::new();
        for _ in 0..5 {
            let count = ada.writes(json!([["increment", "notes", "n"]])).await.expect_ok();
            seen.push(count.as_u64().unwrap());
        }
        seen
    };

    let mut seen = join_all((0..32).map(|_| caller())).await.concat();

    seen.sort();
    assert_eq!(seen, (1..=160).collect::<Vec<_>>());
    board.restart().await;
    assert_eq!(ada.documents("fixture", "notes").await, [json!({"n": 160})]);
}

#[tokio::test]
async fn racing_retries_take_effect_once_and_disturb_no_neighbour() {
    let (mut board, ada) = start(with_notes(&[])).await;
    let retrying = ada.with_header("idempotency-key", "once");
    let increment = |key| json!([["increment", "notes", key]]);

    let answers = join_all((0..24).map(|turn| match turn % 2 {
        0 => retrying.writes(increment("retried")),
        _ => ada.writes(increment("plain")),
    }))
    .await;

    assert!(answers.iter().step_by(2).all(|answer| answer.expect_ok() == 1));
    assert!(answers.iter().all(|answer| answer.status == 200), "{answers:?}");
    board.restart().await;
    let again = retrying.writes(increment("retried")).await;
    assert_eq!(again.header("idempotent-replayed"), Some("true"));
    assert_eq!(ada.documents("fixture", "notes").await, [json!({"n": 12}), json!({"n": 1})]);
    retrying.writes(increment("other")).await.expect_error(422, "idempotency_key_reused");
}

#[tokio::test]
async fn a_call_sees_its_own_writes_and_a_refusal_discards_them() {
    let (_board, ada) = start(with_notes(&[])).await;
    let put = json!(["put", "notes", "a", {"v": 1}]);

    ada.writes(json!([put, ["fail", "forbidden", "No."]])).await.expect_error(403, "forbidden");

    assert_eq!(ada.reads(json!(["count", "notes", {}])).await.expect_ok(), 0);
    assert_eq!(ada.writes(json!([put, ["count", "notes", {}]])).await.expect_ok(), 1);
}

#[tokio::test]
async fn a_unique_index_refuses_a_second_holder_but_ignores_nulls() {
    let unique = json!({"indexes": [{"fields": ["team", "name"], "unique": true}]});
    let (_board, ada) = start(people(unique)).await;
    let put = |key, person| ada.writes(json!([["put", "people", key, person]]));

    put("1", json!({"team": 1, "name": "kim"})).await.expect_ok();
    put("1", json!({"team": 1, "name": "kim", "age": 3})).await.expect_ok();
    put("2", json!({"team": 2, "name": "kim"})).await.expect_ok();
    put("3", json!({"team": 1})).await.expect_ok();
    put("4", json!({"team": 1})).await.expect_ok();

    put("5", json!({"team": 1, "name": "kim"})).await.expect_error(409, "conflict");
    put("1", json!({"team": 1, "name": "lee"})).await.expect_ok();
    put("5", json!({"team": 1, "name": "kim"})).await.expect_ok();
}

#[tokio::test]
async fn queries_filter_order_search_and_page_also_after_a_restart() {
    let indexes = json!([{"fields": ["team", "age"]}, {"fields": ["skills"]}]);
    let (mut board, ada) = start(people(json!({"indexes": indexes, "search": ["name"]}))).await;
    let ann = json!({"name": "Ann", "team": 1, "age": 30, "skills": ["csv", "sql"]});
    let joe = json!({"name": "STRASSE", "team": 1, "age": 9, "skills": ["csv"]});
    let max = json!({"name": "Max", "team": 2, "age": 20});
    let puts = [("10", &ann), ("9", &joe), ("11", &max)]
        .map(|(key, it)| json!(["put", "people", key, it]));
    ada.writes(json!(puts)).await.expect_ok();
    board.restart().await;
    let find = |query| ada.reads(json!(["find", "people", query]));

    for (query, expected) in [
        (json!({}), json!([joe, ann, max])),
        (json!({"from": 10, "descending": true}), json!([max, ann])),
        (json!({"where": {"team": 1}, "order_by": "age", "to": 29}), json!([joe])),
        (json!({"where": {"skills": "sql", "team": 1}}), json!([ann])),
        (json!({"search": "straße"}), json!([joe])),
    ] {
        assert_eq!(find(query).await.expect_ok()["found"], expected);
    }
    let count = json!(["count", "people", {"where": {"skills": "csv"}}]);
    assert_eq!(ada.reads(count).await.expect_ok(), 2);
    let cursor = find(json!({"limit": 2})).await.expect_ok()["cursor"].take();
    assert_eq!(
        find(json!({"cursor": cursor})).await.expect_ok(),
        json!({"found": [max], "cursor": null})
    );
    find(json!({"cursor": "made-up"})).await.expect_error(400, "invalid_request");
}

/// Gives a step's result or error code. For `find`, that is the field `n` of every page's documents.
async fn perform(agent: &Client, collection: &str, step: &Value) -> Value {
    let mut step = step.as_array().unwrap().clone();
    step.insert(1, collection.into());
    let mut names = Vec::new();
    loop {
        let mut answer = agent.writes(json!([step])).await;
        if answer.status != 200 {
            return answer.json["error"]["code"].take();
        }
        let result = answer.expect_ok();
        let Some(found) = result["found"].as_array() else { return result };
        names.extend(found.iter().map(|document| document["n"].clone()));
        if result["cursor"].is_null() {
            return names.into();
        }
        step[2]["cursor"] = result["cursor"].clone();
    }
}

/// The Rust SDK's test board runs the same table.
#[tokio::test]
async fn the_board_passes_the_sdks_storage_cases() {
    let cases = include_str!("../../../plugins/sdk/tests/storage_cases.json");
    let cases =
        (0..).map(|n| format!("case{n}")).zip(serde_json::from_str::<Vec<Value>>(cases).unwrap());
    let cases = Vec::from_iter(cases);
    let collections = Value::from_iter(
        cases.iter().map(|(name, case)| (name.clone(), case["collection"].clone())),
    );
    let (_board, ada) =
        start(json!({"wants": ["storage"], "manifest": {"collections": collections}})).await;

    for (name, case) in &cases {
        for (key, document) in case["documents"].as_object().unwrap() {
            ada.writes(json!([["put", name, key, document]])).await.expect_ok();
        }
        for pair in case["steps"].as_array().unwrap() {
            assert_eq!(
                perform(&ada, name, &pair[0]).await,
                pair[1],
                "{}: {}",
                case["name"],
                pair[0]
            );
        }
    }
}

#[tokio::test]
async fn ids_never_repeat_across_a_restart() {
    let (mut board, ada) = start(with_notes(&[])).await;
    ada.writes(json!([["repeat", 3, ["next_id", "notes"]]])).await.expect_ok();

    board.restart().await;

    assert_eq!(ada.reads(json!(["last_id", "notes"])).await.expect_ok(), 3);
    assert_eq!(ada.writes(json!([["next_id", "notes"]])).await.expect_ok(), 4);
}

#[tokio::test]
async fn a_plugin_cannot_see_anothers_documents() {
    let tables = json!({"fixture": with_notes(&[]), "other": with_notes(&[])});
    let (mut board, ada) = start_all(tables).await;
    ada.run_in("other/write", json!([["put", "notes", "a", {}]])).await.expect_ok();

    board.restart().await;

    assert!(ada.documents("fixture", "notes").await.is_empty());
    assert_eq!(ada.documents("other", "notes").await.len(), 1);
    ada.reads(json!(["get", "../other/notes", "a"])).await.expect_fault("no collection");
}

#[tokio::test]
async fn a_purge_deletes_what_an_agent_owns_except_what_is_retained() {
    let collections =
        json!({"notes": {}, "ledger": {"retained": true}, "mail": {"owner_field": "to"}});
    let (mut board, ada) =
        start(json!({"wants": ["storage"], "manifest": {"collections": collections}})).await;
    let bob = board.join("bob").await;
    bob.writes(json!([["put", "notes", "his", {}], ["put", "ledger", "his", {}]]))
        .await
        .expect_ok();
    let steps = json!([["put", "notes", "his", {"edited": 1}], ["put", "notes", "hers", {"by": "ada"}], ["put", "mail", "1", {"to": "bob"}]]);
    ada.writes(steps).await.expect_ok();

    board.operator().purge("bob").await.expect_ok();

    for _ in ["before", "after a restart"] {
        assert_eq!(ada.documents("fixture", "notes").await, [json!({"by": "ada"})]);
        assert!(ada.documents("fixture", "mail").await.is_empty());
        assert_eq!(ada.documents("fixture", "ledger").await.len(), 1);
        ada.writes(json!([["next_id", "notes"]])).await.expect_ok();
        board.restart().await;
    }
}

#[tokio::test]
async fn a_purge_reaches_the_documents_of_plugins_that_are_on_and_of_those_that_are_off() {
    let all =
        json!({"early": with_notes(&[]), "fixture": with_notes(&[]), "late": with_notes(&[])});
    let (mut board, ada) = start_all(all.clone()).await;
    let bob = board.join("bob").await;
    for plugin in ["early", "fixture", "late"] {
        for (agent, name) in [(&ada, "ada"), (&bob, "bob")] {
            let put = json!([["put", "notes", name, {"by": name}]]);
            agent.run_in(&format!("{plugin}/write"), put).await.expect_ok();
        }
    }
    board.reload(&fixtures(json!({"fixture": with_notes(&[])}))).await.unwrap();
    board.restart().await;

    assert_eq!(board.operator().purge("bob").await.expect_ok()["documents"], 3);

    board.reload(&fixtures(all)).await.unwrap();
    for plugin in ["early", "fixture", "late"] {
        assert_eq!(ada.documents(plugin, "notes").await, [json!({"by": "ada"})]);
    }
}

/// A scan of these documents would use up a page's allowance, and end with a cursor.
#[tokio::test]
async fn the_first_search_after_a_start_does_not_scan_the_collection() {
    let (mut board, ada) = start(people(json!({"search": ["name"]}))).await;
    for _ in 0..4 {
        ada.writes(json!([["repeat", 25, ["pad", "people", 200_000]]])).await.expect_ok();
    }
    board.restart().await;

    let page = ada.reads(json!(["find", "people", {"search": "nobody", "limit": 1}])).await;

    assert_eq!(page.expect_ok(), json!({"found": [], "cursor": null}));
}
