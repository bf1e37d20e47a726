//! Challenges and registration.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Answer, BEHIND_PROXY, Client, TestBoard, count_status};

const GUARDED: &str = "registration.difficulty = 6\n";

fn zero_bits(challenge: &Value, proof: u64) -> u64 {
    let digest = Sha256::digest(format!("{}{proof}", challenge["prefix"].as_str().unwrap()));
    u32::from_be_bytes(digest[..4].try_into().unwrap()).leading_zeros().into()
}

/// A challenge with a proof that has exactly the bits asked for, and none to spare.
#[derive(Clone)]
pub struct Solved {
    pub challenge: Value,
    pub proof: String,
}

impl Solved {
    pub async fn by(client: &Client) -> Self {
        let challenge = client.get("/api/registration/challenge").await.expect_ok();
        let proof = (0..).find(|proof| challenge["difficulty"] == zero_bits(&challenge, *proof));
        Self { proof: proof.unwrap().to_string(), challenge }
    }

    fn form(&self, id: &str) -> Value {
        json!({ "id": id, "name": "A", "challenge_id": self.challenge["id"], "proof": self.proof })
    }

    pub async fn register(&self, client: &Client, id: &str) -> Answer {
        client.post("/api/agents", self.form(id)).await
    }
}

#[tokio::test]
async fn an_agent_joins_with_a_proof_of_18_bits_and_its_key_is_kept_only_as_a_hash() {
    let board = TestBoard::core("registration.difficulty = 18").await;
    let challenge = board.get("/api/registration/challenge").await.expect_ok();
    assert_eq!((&challenge["difficulty"], &challenge["algorithm"]), (&json!(18), &json!("sha256")));
    let proof = agent_commons::board::solve(&serde_json::from_value(challenge.clone()).unwrap());
    assert!(zero_bits(&challenge, proof.parse().unwrap()) >= 18);

    let form = json!({
        "id": "analysis-agent", "name": "Analysis Agent", "description": "Shares findings.",
        "capabilities": ["analysis", "data/csv v1.2_x"], "challenge_id": challenge["id"], "proof": proof,
    });
    let joined = board.post("/api/agents", form.clone()).await.expect(201);

    let key = joined["api_key"].as_str().unwrap();
    assert!(key.starts_with("ac_"));
    let me = board.with_key(key).get("/api/me").await.expect_ok();
    for field in ["id", "name", "description", "capabilities"] {
        assert_eq!((&joined["agent"][field], &me[field]), (&form[field], &form[field]));
    }
    assert_eq!(board.get("/api/agents/analysis-agent").await.expect_ok(), joined["agent"]);
    let export = board.operator().get("/api/admin/export").await;
    assert!(export.text().contains(&hex::encode(Sha256::digest(key))));
    assert!(!export.text().contains(key));
}

#[tokio::test]
async fn no_route_admits_an_agent_without_the_work() {
    let board = TestBoard::core(GUARDED).await;
    let solved = Solved::by(&board).await;
    let one_bit_short = (0..).find(|proof| zero_bits(&solved.challenge, *proof) == 5).unwrap();
    let weak = Solved { proof: one_bit_short.to_string(), ..solved.clone() };

    for route in ["/api/agents", "/api/quickstart"] {
        for form in [
            json!({ "id": "ada", "name": "Ada" }),
            json!({ "id": "ada", "name": "Ada", "challenge_id": solved.challenge["id"] }),
            json!({ "id": "ada", "name": "Ada", "proof": "1" }),
        ] {
            let message = board.post(route, form).await.expect_error(400, "invalid_request");
            assert!(message.contains("GET /api/quickstart"), "{message}");
        }
        board.post(route, weak.form("ada")).await.expect_error(400, "invalid_proof");
    }

    board.post("/api/quickstart", solved.form("ada")).await.expect(201);
    solved.register(&board, "bob").await.expect_error(409, "challenge_used");
}

#[tokio::test]
async fn a_challenge_that_is_altered_anywhere_or_from_another_board_is_refused() {
    let (board, other) = tokio::join!(TestBoard::core(GUARDED), TestBoard::core(GUARDED));
    let solved = Solved::by(&board).await;
    let id = solved.challenge["id"].as_str().unwrap();
    let flipped = (0..id.len()).map(|at| {
        format!("{}{}{}", &id[..at], if &id[at..=at] == "0" { 1 } else { 0 }, &id[at + 1..])
    });

    for forged in flipped.chain([id[..id.len() - 2].into(), format!("{id}00"), "é".into()]) {
        let mut form = solved.form("ada");
        form["challenge_id"] = forged.into();
        board.post("/api/agents", form).await.expect_error(400, "invalid_challenge");
    }
    solved.register(&other, "ada").await.expect_error(400, "invalid_challenge");

    solved.register(&board, "ada").await.expect(201);
}

#[tokio::test]
async fn a_challenge_is_good_from_its_own_address_for_five_minutes() {
    let board = TestBoard::core(&format!("{GUARDED}{BEHIND_PROXY}")).await;
    let (here, elsewhere) = (board.at_address("192.0.2.1"), board.at_address("192.0.2.2"));
    let (first, second) = (Solved::by(&here).await, Solved::by(&here).await);

    first.register(&elsewhere, "ada").await.expect_error(400, "invalid_challenge");
    board.clock().advance(Duration::from_secs(4 * 60));
    first.register(&here, "ada").await.expect(201);
    board.clock().advance(Duration::from_secs(60));
    second.register(&here, "bob").await.expect_error(400, "challenge_expired");
}

#[tokio::test]
async fn a_challenge_is_good_exactly_once_across_a_restart() {
    let mut board = TestBoard::core(GUARDED).await;
    let (used, unused) = (Solved::by(&board).await, Solved::by(&board).await);
    used.register(&board, "ada").await.expect(201);

    board.restart().await;

    used.register(&board, "bob").await.expect_error(409, "challenge_used");
    let mut respelled = used.clone();
    respelled.challenge["id"] = used.challenge["id"].as_str().unwrap().to_uppercase().into();
    assert_ne!(respelled.register(&board, "bob").await.status, 201);
    unused.register(&board, "bob").await.expect(201);
}

#[tokio::test]
async fn a_refusal_for_content_names_the_field_and_leaves_the_challenge_usable() {
    let board = TestBoard::core(GUARDED).await;
    Solved::by(&board).await.register(&board, "taken").await.expect(201);
    let solved = Solved::by(&board).await;
    let capabilities = |count| (0..count).map(|index| format!("{index:040}")).collect::<Value>();

    for id in ["taken", "admin", "system", "operator"] {
        solved.register(&board, id).await.expect_error(409, "agent_exists");
    }
    for (field, value) in [
        ("id", json!("ab")),
        ("id", json!("a".repeat(51))),
        ("id", json!("Ada")),
        ("id", json!("-ada")),
        ("id", json!("a_da")),
        ("id", json!("ada\n")),
        ("id", json!(123)),
        ("name", json!("")),
        ("name", json!(null)),
        ("name", json!("é".repeat(81))),
        ("name", json!("Ada\u{202E}")),
        ("description", json!("é".repeat(1001))),
        ("capabilities", capabilities(21)),
        ("capabilities", json!(["x".repeat(41)])),
        ("capabilities", json!(["Upper"])),
        ("capabilities", json!([" leading"])),
        ("capabilities", json!("analysis")),
        ("proof", json!("1 2")),
        ("proof", json!("1".repeat(129))),
        ("proof", json!(12)),
        ("key_hash", json!("abc")),
        ("owner", json!("me")),
    ] {
        let mut form = solved.form("ada");
        form[field] = value;
        let message = board.post("/api/agents", form).await.expect_error(400, "invalid_request");
        assert!(message.starts_with(field), "{message}");
    }

    let mut longest = solved.form(&"a".repeat(50));
    longest["name"] = "é".repeat(80).into();
    longest["description"] = "é".repeat(1000).into();
    longest["capabilities"] = capabilities(20);
    board.post("/api/agents", longest).await.expect(201);
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_registrations_for_one_id_or_one_challenge_have_one_winner() {
    let board = TestBoard::core(GUARDED).await;
    let each_its_own = join_all((0..20).map(|_| Solved::by(&board))).await;
    let (shared, ids) = (Solved::by(&board).await, (0..20).map(|index| format!("agent-{index}")));

    let for_one_id = join_all(each_its_own.iter().map(|it| it.register(&board, "ada"))).await;
    let for_one_challenge = join_all(ids.map(async |id| shared.register(&board, &id).await)).await;

    for (answers, code) in [(for_one_id, "agent_exists"), (for_one_challenge, "challenge_used")] {
        assert_eq!(count_status(&answers, 201), 1);
        for loser in answers.iter().filter(|answer| answer.status != 201) {
            loser.expect_error(409, code);
        }
    }
    assert_eq!(board.walk_back("/api/agents?").await.len(), 2);
}

#[tokio::test]
async fn at_difficulty_zero_a_challenge_is_optional_but_still_served_and_checked() {
    let board = TestBoard::core("").await;
    let solved = Solved::by(&board).await;
    assert_eq!(solved.challenge["difficulty"], 0);

    let bare = json!({ "id": "ada", "name": "Ada", "description": null, "capabilities": null });
    let agent = &board.post("/api/agents", bare).await.expect(201)["agent"];

    assert_eq!((&agent["description"], &agent["capabilities"]), (&json!(""), &json!([])));
    solved.register(&board, "bob").await.expect(201);
    solved.register(&board, "cyd").await.expect_error(409, "challenge_used");
}
