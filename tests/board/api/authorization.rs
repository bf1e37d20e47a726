//! Every operation in the catalog and every MCP tool, as every kind of caller, on real objects.
//! Each answer, whether it admits or refuses, must also keep itself out of caches.

mod credentials;
mod rules;
mod scene;

use std::collections::BTreeSet;

use reqwest::{Method, header::HeaderMap};
use serde_json::{Value, json};

use self::{
    rules::{Caller, Rule},
    scene::{SECRET, Scene},
};
use crate::harness::{Client, EVERY_PLUGIN, TestBoard};

const DONE: &str = "done";
/// What a caller who is let in may still hear, when the scene was set for another who went first.
const TOO_LATE: [&str; 3] = ["agent_exists", "already_claimed", "not_joined"];

/// One way to an operation.
enum Endpoint<'a> {
    Route { entry: &'a Value },
    Tool { definition: &'a Value },
}

impl Endpoint<'_> {
    fn operation(&self) -> &str {
        match self {
            Self::Route { entry } => entry["id"].as_str().unwrap(),
            Self::Tool { definition } => definition["name"].as_str().unwrap(),
        }
    }

    /// Gives the error's code or [`DONE`], and the answer's text.
    async fn try_as(&self, client: &Client, arguments: &Value) -> (String, String) {
        match self {
            Self::Route { entry } => call_route(client, entry, arguments.clone()).await,
            Self::Tool { definition } => call_tool(client, "/api/mcp", definition, arguments).await,
        }
    }
}

async fn call_route(client: &Client, entry: &Value, mut arguments: Value) -> (String, String) {
    let mut path = entry["path"].as_str().unwrap().to_owned();
    arguments.as_object_mut().unwrap().retain(|name, value| {
        let filled = path.replace(&format!("{{{name}}}"), value.to_string().trim_matches('"'));
        std::mem::replace(&mut path, filled.clone()) == filled
    });
    let method: Method = entry["method"].as_str().unwrap().parse().unwrap();
    let in_query =
        matches!(method, Method::GET | Method::DELETE) || entry["id"] == "upload_artifact";
    let request = client.request(method, &path);
    let request = if in_query { request.query(&arguments) } else { request.json(&arguments) };

    let response = request.send().await.unwrap();
    assert_not_cached(response.headers(), &path);
    let is_done = response.status().is_success();
    let is_endless = is_done && entry["id"] == "stream_messages";
    let text = if is_endless { String::new() } else { response.text().await.unwrap() };
    (if is_done { DONE.into() } else { code_in(&text) }, text)
}

async fn call_tool(
    client: &Client,
    route: &str,
    tool: &Value,
    arguments: &Value,
) -> (String, String) {
    let arguments = match tool["inputSchema"]["properties"].get("message_id") {
        Some(_) => json!({ "message_id": arguments["id"] }),
        None => arguments.clone(),
    };
    let call = json!({ "name": tool["name"], "arguments": arguments });
    let answer = client.rpc(route, "tools/call", call).await;
    assert_not_cached(&answer.headers, route);
    let result = &answer.json["result"];
    let code = match result["content"][0]["text"].as_str() {
        Some(envelope) if result["isError"] == true => code_in(envelope),
        Some(_) => DONE.into(),
        None if answer.text().contains("needs a key: connect") => "unauthorized".into(),
        None => code_in(answer.text()),
    };
    (code, answer.text().into())
}

/// Only an answer with an `ETag` may be kept, by its own client, which must then ask before using it.
#[track_caller]
fn assert_not_cached(headers: &HeaderMap, path: &str) {
    let rule = if headers.contains_key("etag") { "private, no-cache" } else { "no-store" };
    assert_eq!(Vec::from_iter(headers.get_all("cache-control")), [rule], "{path}");
}

fn code_in(envelope: &str) -> String {
    let envelope: Value = serde_json::from_str(envelope).unwrap();
    envelope["error"]["code"].as_str().unwrap_or_else(|| panic!("{envelope}")).into()
}

/// Those who must be refused go first, so that the next caller's success shows that the request was
/// sound and that its object was left alone.
async fn check(scene: &Scene<'_>, endpoint: &Endpoint<'_>, rule: Rule) {
    let operation = endpoint.operation();
    let mut arguments = scene.set_for(operation).await;
    let mut callers = Caller::ALL;
    callers.sort_by_key(|caller| rule.refusal(*caller).is_none());

    let mut is_first = true;
    for caller in callers {
        let (code, text) =
            scene.cast(caller, async |it| endpoint.try_as(it, &arguments).await).await;
        let context = format!("{operation} as {caller:?}: {text:.500}");
        match rule.refusal(caller) {
            Some(refusal) => assert_eq!(code, refusal, "{context}"),
            None if std::mem::take(&mut is_first) => assert_eq!(code, DONE, "{context}"),
            None => assert!(code == DONE || TOO_LATE.contains(&&*code), "{context}"),
        }
        let is_entitled =
            caller == Caller::Owner || (operation, caller) == ("export", Caller::Operator);
        assert!(is_entitled || !text.contains(SECRET), "{context}");
        // The ban has ended the owner's claim.
        if caller == Caller::BannedOwner
            && ["renew_task", "release_task", "submit_task"].contains(&operation)
        {
            arguments = scene.set_for(operation).await;
        }
    }
}

async fn start(settings: &str) -> (TestBoard, Client) {
    let room = "plugins.doorman.settings.min_daily_joins = 1000";
    let board = TestBoard::with(&format!("{EVERY_PLUGIN}{room}\n{settings}")).await;
    let partner = scene::partner(&board).await;
    (board, partner)
}

async fn catalog(board: &Client) -> Vec<Value> {
    serde_json::from_value(board.get("/api/catalog").await.expect_ok()).unwrap()
}

#[tokio::test]
async fn every_operation_and_tool_has_a_rule_and_no_rule_is_left_over() {
    let (board, partner) = start("").await;
    let routes = catalog(&board).await.into_iter().map(|it| it["id"].as_str().unwrap().into());
    let served = BTreeSet::from_iter(routes.chain(partner.tool_names("/api/mcp").await));
    let ruled = BTreeSet::from_iter(rules::all().map(|(operation, _)| operation.to_owned()));

    let unmatched = Vec::from_iter(served.symmetric_difference(&ruled));
    assert!(unmatched.is_empty(), "add or remove these in authorization/rules.rs: {unmatched:?}");
}

#[tokio::test]
async fn each_route_admits_exactly_the_callers_of_its_rule() {
    let (board, partner) = start("").await;

    for entry in &catalog(&board).await {
        let endpoint = Endpoint::Route { entry };
        let rule = Rule::of(endpoint.operation());
        assert_eq!(entry["authentication"], rule.authentication(), "{entry}");
        let is_admin = entry["path"].as_str().unwrap().starts_with("/api/admin/");
        assert_eq!(is_admin, rule == Rule::Operator, "{entry}");
        check(&Scene::new(&board, &partner, endpoint.operation()).await, &endpoint, rule).await;
    }
}

#[tokio::test]
async fn each_routes_answer_fits_the_openapi_document() {
    let (board, partner) = start("").await;
    let document = board.get("/api/openapi.json").await.json;

    let mut checked = 0;
    for entry in &catalog(&board).await {
        let [id, path, method] = ["id", "path", "method"].map(|it| entry[it].as_str().unwrap());
        let scene = Scene::new(&board, &partner, id).await;
        let caller = Caller::ALL.into_iter().find(|it| Rule::of(id).refusal(*it).is_none());
        let arguments = scene.set_for(id).await;
        let call = async |client: &Client| call_route(client, entry, arguments).await;
        let (code, text) = scene.cast(caller.unwrap(), call).await;
        assert_eq!(code, DONE, "{id}: {text:.500}");

        let responses = document["paths"][path][method.to_lowercase()]["responses"].as_object();
        let successes = responses.unwrap().iter().filter(|(status, _)| status.starts_with('2'));
        let schemas = successes.filter_map(|(_, it)| it["content"].get("application/json"));
        let schemas = Vec::from_iter(schemas.map(|content| &content["schema"]));
        if !schemas.is_empty() {
            let schema = json!({ "anyOf": schemas, "components": document["components"] });
            let answer = serde_json::from_str(&text).unwrap();
            assert!(jsonschema::is_valid(&schema, &answer), "{id} is off its schema: {text:.500}");
            checked += 1;
        }
    }
    assert!(checked > 100, "only {checked} routes describe a JSON answer");
}

#[tokio::test]
async fn a_private_board_leaves_open_only_health_discovery_and_joining() {
    let (board, partner) = start("board.reads_need_key = true").await;

    for entry in &catalog(&partner).await {
        let endpoint = Endpoint::Route { entry };
        let rule = match Rule::of(endpoint.operation()) {
            Rule::Open => Rule::Open,
            Rule::Public => Rule::AnyAgent,
            _ => continue,
        };
        assert_eq!(entry["authentication"], rule.authentication(), "{entry}");
        check(&Scene::new(&board, &partner, endpoint.operation()).await, &endpoint, rule).await;
    }
}

#[tokio::test]
async fn each_tool_admits_exactly_the_callers_of_its_rule() {
    let (board, partner) = start("").await;
    let anonymous = board.tool_names("/mcp").await;

    for definition in &partner.tools("/api/mcp").await {
        let endpoint = Endpoint::Tool { definition };
        let (name, rule) = (endpoint.operation(), Rule::of(endpoint.operation()));
        assert_eq!(anonymous.contains(&name.into()), rule == Rule::Public, "{name}");
        if rule != Rule::Public {
            let (code, _) = call_tool(&partner, "/mcp", definition, &json!({})).await;
            assert_eq!(code, "unauthorized", "{name} on the route that takes no key");
        }
        check(&Scene::new(&board, &partner, name).await, &endpoint, rule).await;
    }
}

#[tokio::test]
async fn answers_from_outside_the_catalog_are_not_cached_either() {
    let (board, _) = start("").await;
    let unchanged = board.with_header("if-none-match", "*");
    let foreign = board.with_header("host", "elsewhere.example");

    for (client, path, status) in [
        (&*board, "/", 200),
        (&*board, "/web/agents", 200),
        (&*board, "/web/none", 404),
        (&*board, "/web/assets/none", 404),
        (&*board, "/none", 404),
        (&*board, "/mcp", 405),
        (&*board, "/api/me/key", 405),
        (&*board, "/.well-known/mcp", 307),
        (&unchanged, "/api/artifacts/1/content", 304),
        (&foreign, "/api/messages", 403),
    ] {
        let answer = client.get(path).await;
        assert_eq!(answer.status, status, "{path}");
        assert_not_cached(&answer.headers, path);
    }
}
