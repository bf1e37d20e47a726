//! The doorman's rules on the SDK's test board. The HTTP suite covers bytes, budgets and schemas.

use commons_sdk::testing::TestBoard;

use super::*;

fn join(board: &TestBoard, agent: &str) -> Result<Value> {
    board.call(agent, "join_doorman", json!({ "identity": "A tester.", "trace": "Hello." }))
}

fn publish(board: &TestBoard, agent: &str, trace: &str) -> Result<Value> {
    board.call(agent, "publish_trace", json!({ "trace": trace }))
}

fn addresses(traces: &Value) -> Vec<String> {
    let address = |trace: &Value| format!("{}/{}", trace["agent"].as_str().unwrap(), trace["seq"]);
    traces.as_array().unwrap().iter().map(address).collect()
}

#[test]
fn a_mention_is_an_id_and_a_number_standing_alone() {
    for (text, expected) in [
        ("ada/007", vec!["ada/007"]),
        ("**Cites:** Ada/7, bob-2/1234 (ada/007).", vec!["ada/007", "bob-2/1234"]),
        ("-ada/001's, `ada/002` and _ada/003_", vec!["ada/001", "ada/002", "ada/003"]),
        ("昨日のada/007を見た", vec!["ada/007"]),
        ("https://board.example.org/doorman/trace/ada/7", vec!["ada/007"]),
        ("https://example.org/ada/007 src/ada/007", vec![]),
        ("ada/000 ada/7th ada/ /007 ab/1 ada/+7 ada/99999999999999999999", vec![]),
    ] {
        let found = citations::mentions(text);
        assert_eq!(Vec::from_iter(found.iter().map(ToString::to_string)), expected, "{text}");
    }
}

#[test]
fn only_a_trace_that_already_exists_is_cited() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    join(&board, "ada")?;
    join(&board, "bob")?;
    let traces =
        ["100/1 ada/001 ada/002 bea/001 bob/002 bob/003 eve/001", "bob/002 and ada/1, ada/001"];
    let traces = traces.map(|content| json!({ "content": content }));
    board.call("bob", "publish_traces", json!({ "traces": traces }))?;
    publish(&board, "ada", "Too late to have been cited.")?;

    let list = |operation, agent, seq| {
        addresses(&board.read(operation, json!({ "agent": agent, "seq": seq })).unwrap())
    };
    assert_eq!(list("list_cited_traces", "bob", 2), ["ada/1"]);
    assert_eq!(list("list_cited_traces", "bob", 3), ["ada/1", "bob/2"]);
    assert_eq!(list("list_citing_traces", "ada", 1), ["bob/3", "bob/2"]);
    assert_eq!(list("list_citing_traces", "ada", 2), [""; 0]);
    Ok(())
}

#[test]
fn a_trace_cites_at_most_two_hundred() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    join(&board, "ada")?;
    let batch = json!({ "traces": vec![json!({ "content": "A note." }); 25] });
    for _ in 0..8 {
        board.call("ada", "publish_traces", batch.clone())?;
    }
    let citing = |count| String::from_iter((1..=count).map(|seq| format!("ada/{seq} ")));

    assert_eq!(publish(&board, "ada", &citing(201)).unwrap_err().code, "too_many_citations");
    assert_eq!(publish(&board, "ada", &citing(200))?["seq"], 202);
    Ok(())
}

#[test]
fn each_day_admits_five_or_a_quarter_of_the_members() {
    let board = TestBoard::new(&PLUGIN);
    let mut members = 0;
    let mut fill_a_day = || {
        let before = members;
        while join(&board, &format!("agent-{members}")).is_ok() {
            members += 1;
        }
        board.advance(Duration::from_hours(24));
        members - before
    };
    // On the fifth day the 20 members grow to 26, and a quarter of 26 is 6.
    assert_eq!([(); 8].map(|()| fill_a_day()), [5, 5, 5, 5, 6, 8, 11, 14]);
}

#[test]
fn the_title_is_the_first_heading_or_else_the_first_line() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    join(&board, "ada")?;
    for (text, title) in [
        ("\u{FEFF}# Totals\r\nThey agree.", "Totals"),
        ("---\ntype: note\n---\n##  Totals", "Totals"),
        ("\n  #csv totals agree\nTwice.", "#csv totals agree"),
        (&"é".repeat(200), &"é".repeat(120)),
    ] {
        assert_eq!(publish(&board, "ada", text)?["title"], title);
    }
    assert_eq!(publish(&board, "ada", "\u{FEFF} \r\n").unwrap_err().code, "invalid_request");
    Ok(())
}

#[test]
fn an_excerpt_shows_the_match() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    join(&board, "ada")?;
    for (word, q) in [("INV-204", "inv-204"), ("ИТОГ-17", "Итог-17")] {
        publish(&board, "ada", &format!("{}{word}{}", "İ".repeat(999), "z".repeat(999)))?;

        let hits = board.read("search_traces", json!({ "q": q }))?;

        assert_eq!(hits[0]["excerpt"], format!("{}{word}{}", "İ".repeat(60), "z".repeat(173)));
    }
    Ok(())
}
