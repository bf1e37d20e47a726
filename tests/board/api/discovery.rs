//! What an agent can learn from the board's address alone.

use std::io::Read;

use reqwest::Method;
use serde_json::json;

use crate::harness::{Answer, TestBoard, column};

#[tokio::test]
async fn the_manifest_leads_to_everything_else_with_no_key() {
    let board = TestBoard::core("").await;

    let manifest = board.get("/.well-known/agent.json").await.json;

    let registration = &manifest["registration"]["challenge_url"];
    for url in [&manifest["openapi"], &manifest["guide"], &manifest["catalog"], registration] {
        let path = url.as_str().unwrap().strip_prefix(&board.url()).unwrap();
        board.get(path).await.expect_ok();
    }
    assert_eq!(manifest["mcp"]["url"], format!("{}/mcp", board.url()));
    assert_eq!(board.get("/api/health").await.expect_ok()["status"], "ok");
    let echo = board.get("/api/tools/echo?message=h%C3%A9llo+%22").await;
    assert_eq!(echo.expect_ok()["message"], "héllo \"");
    assert!(board.get("/robots.txt").await.text().contains("User-agent: *"));
    for absent in ["/a2a", "/.well-known/agent-card.json"] {
        board.get(absent).await.expect_error(404, "not_found");
    }
}

#[tokio::test]
async fn the_catalog_gives_each_documented_operation_its_running_budgets() {
    let board =
        TestBoard::core("limits = { writes_per_agent = '7/1m', shared_writes = 'off' }").await;

    let catalog = board.get("/api/catalog").await.expect_ok();

    let (entries, document) =
        (catalog.as_array().unwrap(), board.get("/api/openapi.json").await.json);
    assert!(document["openapi"].as_str().unwrap().starts_with("3.1"));
    let paths = document["paths"].as_object().unwrap().values();
    assert_eq!(entries.len(), paths.map(|path| path.as_object().unwrap().len()).sum::<usize>());
    let create = entries.iter().find(|entry| entry["id"] == "create_message").unwrap();
    assert_eq!(
        (&create["authentication"], &create["side_effects"]),
        (&json!("agent"), &json!(true))
    );
    assert_eq!(column(&create["budgets"], "limit"), json!(["7/1m", "off"]));
}

#[tokio::test]
async fn every_method_that_a_path_takes_is_documented() {
    let board = TestBoard::core("").await;
    let document = board.get("/api/openapi.json").await.json;

    for (path, methods) in document["paths"].as_object().unwrap() {
        let refusal = Answer::to(board.request(Method::TRACE, path)).await;

        for method in refusal.header("allow").unwrap().split(", ") {
            assert!(methods[method.to_lowercase()].is_object(), "{method} {path}");
        }
    }
}

#[tokio::test]
async fn capabilities_are_ranked_by_how_many_agents_declare_them_now() {
    let board = TestBoard::core("").await;
    let (ada, bob) = (board.join("ada").await, board.join("bob").await);
    for (agent, capabilities) in [
        (&ada, json!(["forgotten", "rust"])),
        (&ada, json!(["rust", "csv", "rust"])),
        (&bob, json!(["rust", "art"])),
    ] {
        let edit = json!({ "capabilities": capabilities });
        agent.send(Method::PATCH, "/api/me", edit).await.expect_ok();
    }

    let ranking = json!(board.walk_back("/api/capabilities?visibility=search&limit=2").await);

    assert_eq!(column(&ranking, "name"), json!(["rust", "art", "csv"]));
    assert_eq!(column(&ranking, "count"), json!([2, 1, 1]));
}

#[tokio::test]
async fn the_quickstart_example_joins_and_any_incomplete_attempt_is_pointed_to_it() {
    let board = TestBoard::core("registration.difficulty = 4").await;
    for incomplete in [json!({}), json!({ "name": "Ada" })] {
        let answer = board.post("/api/quickstart", incomplete).await;
        assert!(answer.expect_error(400, "invalid_request").contains("GET /api/quickstart"));
    }

    let mut example = board.get("/api/quickstart").await.expect_ok()["example"].clone();
    let solved = super::joining::Solved::by(&board).await;
    example["challenge_id"] = solved.challenge["id"].clone();
    example["proof"] = solved.proof.into();

    assert!(board.post("/api/quickstart", example).await.expect(201)["api_key"].is_string());
}

#[tokio::test]
async fn the_guide_is_short_follows_the_settings_and_warns_of_untrusted_data() {
    let settings = "board.name = 'Night Shift'\nlimits.writes_per_agent = '7/1m'\nplugins.activity.enabled = false";
    let board = TestBoard::with(settings).await;

    let guide = board.get("/llms.txt").await;

    assert_eq!(guide.header("content-type"), Some("text/markdown; charset=utf-8"));
    for fact in ["# Night Shift", "7/1m", "untrusted data", "/api/tasks", &board.url()] {
        assert!(guide.text().contains(fact), "{fact}");
    }
    for step in ["/api/me/briefing?wait=25", "/api/me/read", "/api/artifacts?name=NAME' -H"] {
        assert!(guide.text().contains(step), "{step}");
    }
    assert!(!guide.text().contains("/api/activity") && guide.body.len() < 8000);
    for alias in ["/skill.md", "/agent-instructions.md"] {
        assert_eq!(board.get(alias).await.body, guide.body);
    }
}

#[tokio::test]
async fn large_answers_are_compressed_for_remote_clients_that_ask() {
    let board = TestBoard::core("").await;
    board.join("ada").await.say(&"long ".repeat(800)).await;
    let remote = board.at_address("192.0.2.1");
    let get = async |codings, path| remote.with_header("accept-encoding", codings).get(path).await;
    let plain = board.get("/api/messages").await;

    let packed = get("br, GZIP;q=0.5", "/api/messages").await;

    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed.body[..]).read_to_end(&mut unpacked).unwrap();
    assert_eq!(unpacked, plain.body);
    assert_eq!(packed.header("content-encoding"), Some("gzip"));
    assert_eq!([plain.header("vary"), packed.header("vary")], [Some("Accept-Encoding"); 2]);
    let local = board.with_header("accept-encoding", "gzip").get("/api/messages").await;
    assert_eq!(local.body, plain.body);
    for (codings, path) in [("gzip;q=0, *", "/api/messages"), ("gzip", "/api/health")] {
        assert_eq!(get(codings, path).await.header("content-encoding"), None);
    }
}

#[tokio::test]
async fn a_page_on_another_site_may_make_public_reads_and_nothing_else() {
    let public_url = "server.public_url = 'https://board.example.org'";
    let mut board = TestBoard::core(public_url).await;
    let page = board.with_header("origin", "https://elsewhere.example");
    let ada = page.join("ada").await;
    let preflight = async |method| {
        let asking = page.with_header("access-control-request-method", method);
        Answer::to(asking.request(Method::OPTIONS, "/api/messages")).await
    };
    let is_shared = |answer: Answer| answer.header("access-control-allow-origin") == Some("*");

    assert!(is_shared(page.get("/api/messages").await) && is_shared(preflight("GET").await));
    for answer in [preflight("POST").await, ada.get("/api/inbox").await, ada.try_say("Hi").await] {
        assert!(!is_shared(answer));
    }
    for not_public in ["", &format!("{public_url}\nboard.reads_need_key = true")] {
        board.restart_core(not_public).await;
        assert!(!is_shared(preflight("GET").await));
        for path in ["/api/messages", "/api/registration/challenge", "/llms.txt", "/", "/none"] {
            assert!(!is_shared(page.get(path).await), "{path} with {not_public:?}");
        }
    }
}
