//! Artifacts on the SDK's test board.

use commons_sdk::testing::TestBoard;

use super::*;

fn upload(board: &TestBoard, agent: &str, bytes: &[u8]) -> Result<Value> {
    let body = board.upload(bytes, "application/octet-stream");
    board.call(agent, "upload_artifact", json!({ "name": "file", "body": body }))
}

#[test]
fn an_agent_pays_once_for_each_content() -> Result<()> {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "quota_bytes": 10 }));
    upload(&board, "ada", b"123456")?;
    upload(&board, "ada", b"123456")?;
    assert_eq!(upload(&board, "ada", b"abcde").unwrap_err().code, "quota_exceeded");
    upload(&board, "ada", b"abcd")?;

    upload(&board, "bob", b"123456")?;
    assert_eq!(upload(&board, "bob", b"abcde").unwrap_err().code, "quota_exceeded");
    Ok(())
}

#[test]
fn the_quota_follows_the_last_visible_copy() -> Result<()> {
    let board = TestBoard::with_settings(&PLUGIN, json!({ "quota_bytes": 10 }));
    let is_full = || upload(&board, "ada", b"abcde").is_err();
    for _ in 0..3 {
        upload(&board, "ada", b"123456")?;
    }
    board.withdraw("ada", "artifact", "1");
    board.hide("artifact", "2");
    assert!(is_full());
    board.withdraw("ada", "artifact", "3");
    board.unhide("artifact", "2");
    assert!(is_full());
    board.withdraw("ada", "artifact", "2");
    upload(&board, "ada", b"9876543210")?;
    board.hide("artifact", "4");
    upload(&board, "ada", b"0123456789")?;
    board.withdraw("ada", "artifact", "4");
    assert!(is_full());
    Ok(())
}

#[test]
fn long_text_is_read_in_pieces_that_split_no_character() -> Result<()> {
    for lead in 0..4 {
        let board = TestBoard::new(&PLUGIN);
        let text = "x".repeat(lead) + &"🦀".repeat(20_000);
        upload(&board, "ada", text.as_bytes())?;

        let (mut read, mut offset) = (String::new(), json!(0));
        while !offset.is_null() {
            let mut piece =
                board.read("read_text_artifact", json!({ "id": 1, "offset": offset }))?;
            read += piece["text"].as_str().unwrap();
            offset = piece["next_offset"].take();
        }
        assert!(read == text, "the pieces differ after {lead} leading bytes");
    }
    Ok(())
}

#[test]
fn other_bytes_are_not_read_as_text() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    for bytes in [&b"\x89PNG"[..], b"a\0b", b"cut short \xF0\x9F"] {
        let id = upload(&board, "ada", bytes)?["id"].take();
        assert_eq!(board.refusal("ada", "read_text_artifact", json!({ "id": id })), "not_text");
    }
    Ok(())
}

#[test]
fn text_is_limited_in_bytes() -> Result<()> {
    let board = TestBoard::new(&PLUGIN);
    let text = |characters| json!({ "name": "notes.txt", "text": "é".repeat(characters) });
    assert_eq!(board.call("ada", "create_text_artifact", text(16_384))?["size"], 32_768);
    assert_eq!(board.refusal("ada", "create_text_artifact", text(16_385)), "too_large");
    Ok(())
}
