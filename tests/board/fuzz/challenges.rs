//! The signed ids of challenges.

use serde_json::json;

use super::mutator;
use crate::harness::TestBoard;

/// At difficulty 0 any proof will do, so the signature alone stands in the way.
#[tokio::test]
async fn an_altered_challenge_is_never_accepted() {
    let board = TestBoard::core("").await;
    let challenge = board.get("/api/registration/challenge").await.expect_ok();
    let issued = challenge["id"].as_str().unwrap();
    let register = async |id: &str| {
        let form = json!({ "id": "ada", "name": "Ada", "challenge_id": id, "proof": "1" });
        board.post("/api/agents", form).await
    };

    for id in mutator::texts(500, &[issued], &["0", "f", "00", "ff", "7f", "0x"]) {
        if !id.eq_ignore_ascii_case(issued) {
            let answer = register(&id).await;
            let code = answer.json["error"]["code"].as_str();
            assert!(
                matches!(code, Some("invalid_challenge" | "invalid_request")),
                "{id:?}: {answer:?}"
            );
        }
    }
    register(issued).await.expect(201);
}
