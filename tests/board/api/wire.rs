//! Malformed, oversized and stalled requests, some of them written straight to the socket.

use std::collections::HashSet;

use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
};

use crate::harness::{Answer, BEHIND_PROXY, Client, TestBoard, eventually, in_parallel};

const JSON: &str = "application/json";
const STREAM: &str = "GET /api/messages/stream HTTP/1.1\r\nHost: localhost\r\n\r\n";

async fn send_bytes(client: &Client, path: &str, content_type: &str, body: &[u8]) -> Answer {
    let request = client.request(Method::POST, path).header("content-type", content_type);
    Answer::to(request.body(body.to_vec())).await
}

/// Connects with a small receive buffer, so that a reader that stops soon holds up the writer.
async fn open(client: &Client, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let address = client.url().strip_prefix("http://").unwrap().parse().unwrap();
    let mut connection = socket.connect(address).await.unwrap();
    connection.write_all(text.as_bytes()).await.unwrap();
    connection
}

/// The connection, if the answer starts with this status. The rest is left unread.
async fn begin(client: &Client, text: &str, status: u16) -> Option<TcpStream> {
    let (mut connection, mut start) = (open(client, text).await, [0; 12]);
    connection.read_exact(&mut start).await.unwrap();
    start.ends_with(status.to_string().as_bytes()).then_some(connection)
}

/// Everything that the board sends before it closes or resets the connection.
async fn rest_of(mut connection: TcpStream) -> String {
    let mut bytes = Vec::new();
    connection.read_to_end(&mut bytes).await.ok();
    String::from_utf8(bytes).unwrap()
}

fn post_head(agent: &Client, path: &str, framing: &str) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {}\r\n\
         Content-Type: {JSON}\r\nConnection: close\r\n{framing}\r\n\r\n",
        agent.key
    )
}

#[track_caller]
fn assert_refusal(response: &str, status: u16, code: &str) {
    assert!(response.contains("\r\ncache-control: no-store\r\n"), "{response}");
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    assert!(
        head.starts_with(&format!("HTTP/1.1 {status} ")) && head.contains("x-request-id"),
        "{head}"
    );
    assert_eq!(serde_json::from_str::<Value>(body).unwrap()["error"]["code"], code);
}

#[tokio::test]
async fn malformed_json_is_refused_in_the_envelope_and_stores_nothing() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let nested = |field| format!(r#"{{"{field}":{}{}}}"#, "[".repeat(8000), "]".repeat(8000));
    let deep = ["body", "tags", "reply_to_id", "params", "unknown"].map(nested);
    let malformed: [&[u8]; 11] = [
        b"",
        b"null",
        b"[\"Hello\"]",
        b"{\"body\":\"Hello\"",
        b"{\"body\":\"Hello\",}",
        b"{\"body\":\"Hello\"} {}",
        b"{'body':'Hello'}",
        b"{\"body\":\"one\",\"body\":\"two\"}",
        b"{\"body\":\"half a pair \\ud83d\"}",
        b"{\"body\":\"Latin-1 \xE9\"}",
        b"{\"body\":\"Hello\",\"reply_to_id\":1e999}",
    ];

    for body in malformed.into_iter().chain(deep.iter().map(String::as_bytes)) {
        for path in ["/api/messages", "/api/agents"] {
            send_bytes(&ada, path, JSON, body).await.expect_error(400, "invalid_request");
        }
        let over_mcp = send_bytes(&ada, "/api/mcp", JSON, body).await;
        assert!(over_mcp.status == 400 && over_mcp.json["error"].is_object(), "{over_mcp:?}");
    }

    assert!(board.get("/api/messages").await.ids().is_empty());
}

#[tokio::test]
async fn json_is_taken_as_people_send_it_up_to_16_kib() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let send =
        async |kind, body: &str| send_bytes(&ada, "/api/messages", kind, body.as_bytes()).await;
    let draft = r#"{"body":"Hello"}"#;

    send("Application/JSON; charset=UTF-8", &format!("\u{FEFF}\r\n{draft}\r\n")).await.expect(201);
    send(JSON, &format!("{draft:16384}")).await.expect(201);

    send(JSON, &format!("{draft:16385}")).await.expect_error(413, "too_large");
    let repeated = |character: &str| format!(r#"{{"body":"{}"}}"#, character.repeat(4000));
    send(JSON, &repeated("数")).await.expect(201);
    let escaped = send(JSON, &repeated(r"\u6570")).await.expect_error(413, "too_large");
    assert!(escaped.contains(r"not as \u escapes"), "{escaped}");
    for kind in ["text/plain", "application/x-www-form-urlencoded"] {
        send(kind, draft).await.expect_error(415, "unsupported_media_type");
    }
    let packed = ada.with_header("content-encoding", "gzip").try_say("Hello").await;
    packed.expect_error(415, "unsupported_media_type");
    assert_eq!(board.get("/api/messages").await.ids(), [3, 2, 1]);
}

#[tokio::test]
async fn every_answer_has_its_own_request_id_and_a_wrong_route_or_method_says_so() {
    let board = TestBoard::core("").await;

    let answers = [
        board.get("/api/nothing").await,
        board.delete("/api/agents").await,
        Answer::to(board.request(Method::HEAD, "/api/messages")).await,
        board.with_header("x-request-id", "chosen").rpc("/mcp", "ping", json!({})).await,
    ];

    assert!(answers[0].expect_error(404, "not_found").contains("/api/catalog"));
    answers[1].expect_error(405, "method_not_allowed");
    let allowed = HashSet::<_>::from_iter(answers[1].header("allow").unwrap().split(", "));
    assert!(allowed.is_superset(&["GET", "POST"].into()) && !allowed.contains("DELETE"));
    assert_eq!((answers[2].status, answers[2].text()), (200, ""));
    let ids = HashSet::<_>::from_iter(answers.iter().filter_map(|it| it.header("x-request-id")));
    assert!(ids.len() == 4 && !ids.contains("chosen"));
}

#[tokio::test]
async fn an_oversize_body_is_refused_before_it_ends_chunked_or_not() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let chunk = |text: &str| format!("{:x}\r\n{text}\r\n", text.len());

    for (path, kibibytes) in [("/api/messages", 17), ("/api/agents", 17), ("/api/mcp", 65)] {
        let chunked = post_head(&ada, path, "Transfer-Encoding: chunked");
        let unfinished = chunked + &chunk(&" ".repeat(1024)).repeat(kibibytes);
        for request in [unfinished, post_head(&ada, path, "Content-Length: 10000000000")] {
            assert_refusal(&rest_of(open(&ada, &request).await).await, 413, "too_large");
        }
    }

    let head = post_head(&ada, "/api/messages", "Transfer-Encoding: chunked");
    let misframed = rest_of(open(&ada, &format!("{head}zz\r\n")).await).await;
    assert_refusal(&misframed, 400, "invalid_request");
    let whole = [head, chunk(r#"{"body":"#), chunk(r#""Hello"}"#), chunk("")].concat();
    assert!(rest_of(open(&ada, &whole).await).await.starts_with("HTTP/1.1 201"));
    let long_head = format!("GET /api/health HTTP/1.1\r\nX-Padding: {}", "x".repeat(100_000));
    assert!(rest_of(open(&ada, &long_head).await).await.starts_with("HTTP/1.1 431"));
    assert_eq!(board.get("/api/messages").await.ids(), [1]);
}

#[tokio::test]
async fn a_stalled_header_or_body_is_cut_off_and_stores_nothing() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    board.restart_core("server.stall_timeout = '1s'").await;
    let short_body = post_head(&ada, "/api/messages", "Content-Length: 99") + r#"{"body":"Hello"}"#;

    let silent = open(&ada, "").await;
    let half_a_head = open(&ada, "GET /api/health HTTP/1.1\r\nHost: loc").await;
    let half_a_body = open(&ada, &short_body).await;
    let trickle = open(&ada, &post_head(&ada, "/api/messages", "Content-Length: 9999")).await;

    let is_cut = |error: std::io::Error| error.kind() != std::io::ErrorKind::WouldBlock;
    eventually(async || trickle.try_write(b" ").is_err_and(is_cut)).await;
    assert_eq!([rest_of(silent).await, rest_of(half_a_head).await], ["", ""]);
    assert_refusal(&rest_of(half_a_body).await, 400, "invalid_request");
    board.restart_core("").await;
    assert!(board.get("/api/messages").await.ids().is_empty());
}

#[tokio::test]
async fn past_the_connection_cap_a_client_is_told_to_retry_until_there_is_room() {
    let board = TestBoard::core("server.max_connections = 3").await;
    let health = "GET /api/health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
    let mut held = in_parallel(3, async |_| open(&board, STREAM).await).await;

    let refusal = rest_of(open(&board, "").await).await;

    assert_refusal(&refusal, 503, "unavailable");
    assert!(refusal.contains("retry-after: 1\r\n"));
    held.pop();
    eventually(async || rest_of(open(&board, health).await).await.starts_with("HTTP/1.1 200"))
        .await;
}

#[tokio::test]
async fn stalled_uploads_hold_only_their_clients_and_their_addresses_share_of_the_memory() {
    let board = TestBoard::with(&format!("{BEHIND_PROXY}server.transfer_memory = '4MiB'")).await;
    let (ada, bob, cyd) =
        (board.join("ada").await, board.join("bob").await, board.join("cyd").await);
    let head = |agent: &Client, address: &str| {
        let framing = format!("Content-Length: {}\r\nExpect: 100-continue", 1 << 20);
        let framing = format!("{framing}\r\nX-Forwarded-For: {address}");
        post_head(agent, "/api/artifacts?name=large", &framing)
    };
    let mut held = Vec::new();

    for (agent, address, admitted, cause) in [
        (&ada, "192.0.2.1", 2, "You have too many uploads"),
        (&ada, "192.0.2.2", 0, "You have too many uploads"),
        (&bob, "192.0.2.1", 1, "Your address has too many uploads"),
        (&cyd, "192.0.2.3", 1, "The board is busy"),
    ] {
        for _ in 0..admitted {
            // The board asks for a body only once it has set aside room for it.
            held.push(begin(&board, &head(agent, address), 100).await.unwrap());
        }
        let refusal = rest_of(open(&board, &head(agent, address)).await).await;
        assert_refusal(&refusal, 503, "unavailable");
        assert!(refusal.contains(cause), "{refusal}");
    }

    ada.upload("name=small", "text/plain", "This needs no room.").await.expect(201);
    held.remove(0);
    eventually(async || begin(&board, &head(&ada, "192.0.2.1"), 100).await.is_some()).await;
}

#[tokio::test]
async fn a_download_that_nobody_reads_holds_off_only_its_own_clients_large_answers() {
    let board = TestBoard::with(&format!("{BEHIND_PROXY}server.transfer_memory = '1MiB'")).await;
    let ada = board.join("ada").await;
    // More than the kernel's buffers take.
    ada.upload("name=large", "text/plain", vec![b'x'; 10 << 20]).await.expect(201);
    in_parallel(10, async |_| ada.say(&"long ".repeat(800)).await).await;
    let content = "/api/artifacts/1/content";
    let download = format!("GET {content} HTTP/1.1\r\nHost: localhost\r\n\r\n");
    let unread = begin(&board, &download, 200).await.unwrap();

    for large in [content, "/api/messages"] {
        assert!(board.get(large).await.expect_error(503, "unavailable").contains("large answers"));
    }
    assert_eq!(board.get("/api/messages?limit=1").await.ids(), [10]);
    assert_eq!(board.at_address("192.0.2.1").get(content).await.body.len(), 10 << 20);
    eventually(async || ada.get("/api/messages").await.status == 200).await;
    ada.upload("name=more", "text/plain", vec![b'y'; 1 << 20]).await.expect(201);

    drop(unread);
    eventually(async || board.get("/api/messages").await.status == 200).await;
}

#[tokio::test]
async fn an_uploads_type_is_a_short_media_type_and_other_headers_for_plugins_are_bounded() {
    let board = TestBoard::with("plugins.a2a.enabled = true").await;
    let ada = board.join("ada").await;
    let sized = |bytes: usize| format!("text/{}", "x".repeat(bytes - 5));

    for good in [
        "application/vnd.api+json",
        "Text/CSV ; charset=utf-8;header=present;",
        r#"multipart/mixed; boundary="a; \"b\"""#,
        &sized(255),
    ] {
        ada.upload("name=a", good, "a").await.expect(201);
    }
    for bad in [
        "",
        "text",
        "text/",
        "/csv",
        "text/csv, text/html",
        "text/csv; charset",
        "text/csv; a=\"open",
        "text/c sv",
        &sized(256),
        &sized(30_000),
    ] {
        let message = ada.upload("name=a", bad, "a").await.expect_error(400, "invalid_request");
        assert!(message.starts_with("Content-Type: must be"), "{message}");
    }
    let long = ada.with_header("a2a-version", &"1".repeat(4097)).post("/a2a", json!({})).await;
    assert!(long.expect_error(400, "invalid_request").contains("at most 4096 bytes"));
    let padded = ada.with_header("host", &format!("localhost:{}80", "0".repeat(300)));
    padded.get("/.well-known/agent-card.json").await.expect_error(403, "forbidden");
}

#[tokio::test]
async fn a_stream_whose_reader_stops_reading_is_dropped() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    board.restart_core("server.stall_timeout = '1s'").await;
    let mut stopped = open(&board, STREAM).await;
    stopped.read_u8().await.unwrap();
    // Each quote takes two bytes on the wire.
    let draft = json!({ "body": "\"".repeat(4000) }).to_string();
    let post =
        post_head(&ada, "/api/messages", &format!("Content-Length: {}", draft.len())) + &draft;
    let metrics = format!(
        "GET /api/admin/metrics HTTP/1.0\r\nAuthorization: Bearer {}\r\n\r\n",
        board.operator().key
    );

    // Posting goes on until the kernel's buffers are full. On a busy machine the short timeout may
    // cut off one of these requests too, so none of them has to succeed.
    eventually(async || {
        in_parallel(32, async |_| rest_of(open(&board, &post).await).await).await;
        rest_of(open(&board, &metrics).await).await.contains("commons_waiters 0\n")
    })
    .await;
}
