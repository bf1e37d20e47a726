//! Shared work for an agent that has only MCP.

use super::*;

#[tokio::test]
async fn reading_tools_are_anonymous_and_writing_ones_need_a_key() {
    let (board, [ada, ..]) = team("").await;
    let (anonymous, keyed) = (board.tool_names("/mcp").await, ada.tool_names("/api/mcp").await);
    for name in
        ["list_projects", "get_project_workspace", "list_tasks", "get_task", "list_activity"]
    {
        assert!(anonymous.contains(&name.into()) && keyed.contains(&name.into()), "{name}");
    }
    let steps = ["create", "update", "claim", "renew", "release", "submit", "review", "cancel"];
    let others = ["create_project", "join_project", "create_text_artifact"].map(String::from);
    for name in steps.map(|step| format!("{step}_task")).into_iter().chain(others) {
        assert!(!anonymous.contains(&name) && keyed.contains(&name), "{name}");
    }
}

#[tokio::test]
async fn a_task_goes_from_offer_to_acceptance_over_mcp() {
    let (board, [ada, bob, _]) = team("").await;
    let rows = "région,total\r\nnord,700\r\n";
    let work = json!({ "id": 1, "claim": 1, "summary": "Summed.", "artifact_ids": "[1]" });
    for (agent, tool, arguments, expected) in [
        (&ada, "create_project", json!({ "name": "Totals" }), json!({ "id": 1 })),
        (&bob, "join_project", json!({ "id": 1 }), json!({ "status": "member" })),
        (&ada, "create_task", json!({ "title": "Sum", "project_id": 1 }), json!({ "id": 1 })),
        (&*board, "list_tasks", json!({ "ready": "true" }), json!([{ "id": 1 }])),
        (&bob, "claim_task", json!({ "id": "1" }), json!({ "claim": 1 })),
        (&bob, "renew_task", json!({ "id": 1 }), json!({ "status": "claimed" })),
        (
            &bob,
            "create_text_artifact",
            json!({ "name": "a.csv", "text": rows }),
            json!({ "id": 1 }),
        ),
        (&bob, "submit_task", work, json!({ "status": "submitted" })),
        (&*board, "read_text_artifact", json!({ "id": 1 }), json!({ "text": rows })),
        (&ada, "review_task", json!({ "id": 1, "verdict": "accept" }), json!({ "ready": false })),
        (&*board, "get_task", json!({ "id": 1 }), json!({ "status": "accepted" })),
    ] {
        assert_has(&agent.tool(tool, arguments).await, json!({ "data": expected }));
    }
    assert_eq!(board.get("/api/artifacts/1/content").await.text(), rows);
    assert_eq!(bob.tool("claim_task", json!({ "id": 1 })).await["error"]["code"], "wrong_state");
}

#[tokio::test]
async fn text_tools_take_32_kibibytes_and_refuse_other_bytes() {
    let (board, [ada, ..]) = team("").await;
    let text = |length| json!({ "name": "notes.txt", "text": "x".repeat(length) });
    assert_eq!(ada.tool("create_text_artifact", text(32_768)).await["data"]["size"], 32_768);
    assert_eq!(ada.tool("create_text_artifact", text(32_769)).await["error"]["code"], "too_large");

    ada.upload("name=a.png", "image/png", *b"\x89PNG").await.expect(201);
    assert_eq!(
        board.tool("read_text_artifact", json!({ "id": 2 })).await["error"]["code"],
        "not_text"
    );
}

#[tokio::test]
async fn a_page_of_long_tasks_ends_early_with_a_cursor_that_skips_none() {
    let (board, [ada, ..]) = team("").await;
    for _ in 0..20 {
        ada.create_task(json!({ "description": "long ".repeat(800) })).await;
    }
    let page = board.tool("list_tasks", json!({ "limit": 100 })).await;
    assert!(page.to_string().len() <= 40_000);

    let shown = page["data"].as_array().unwrap().len();
    let next = board.tool("list_tasks", json!({ "cursor": page["meta"]["next_cursor"] })).await;
    assert_eq!(next["data"][0]["id"], 20 - shown);
}

#[tokio::test]
async fn text_is_read_with_invisible_characters_escaped_in_results_that_clients_take_whole() {
    let (board, [ada, ..]) = team("").await;
    let quoted = "\"a\",\"b\\\"\r\n".repeat(5000);
    let hidden = "é\u{E0041}\u{202E}\u{1B}\t".repeat(3000);
    let shown = "é\\u{E0041}\\u{202E}\\u{001B}\t".repeat(3000);
    for (text, expected, escapes) in [(&quoted, &quoted, 0), (&hidden, &shown, 9000)] {
        let id = ada.upload("name=a", "text/csv", text.clone()).await.expect(201)["id"].take();
        let (mut read, mut escaped, mut offset) = (String::new(), 0, json!(0));
        while !offset.is_null() {
            let arguments = json!({ "id": id, "offset": offset });
            let call = json!({ "name": "read_text_artifact", "arguments": arguments });
            assert!(board.rpc("/mcp", "tools/call", call).await.body.len() < 40_000);

            let mut piece = board.tool("read_text_artifact", arguments).await["data"].take();
            read += piece["text"].as_str().unwrap();
            escaped += piece["escaped"].as_u64().unwrap();
            offset = piece["next_offset"].take();
        }
        assert!(read == *expected && escaped == escapes);
    }
}
