//! Forwarding headers. The read budget's count shows whose request the board took one to be.

use reqwest::{Method, header::HeaderValue};

use super::mutator;
use crate::harness::{Answer, BEHIND_PROXY, Client, TestBoard};

const FORWARDED_FOR: &str = "x-forwarded-for";

fn claims() -> impl Iterator<Item = HeaderValue> {
    const SAMPLES: &[&str] = &[
        "192.0.2.1",
        "203.0.113.9:4711, 127.0.0.1",
        "[2001:db8::1]:4711, ::ffff:192.0.2.1",
        r#"for="[2001:db8::1]";proto=https, for=unknown"#,
    ];
    mutator::headers(250, SAMPLES, &[",", ":", "::", "[", "]", "255", "256", "%eth0", ",127.0.0.1"])
}

async fn remaining(board: &Client, headers: &[(&str, &HeaderValue)]) -> u64 {
    let request = board.request(Method::GET, "/api/agents");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let answer = Answer::to(request).await;
    answer.expect_ok();
    answer.header("x-ratelimit-remaining").unwrap().parse().unwrap()
}

#[tokio::test]
async fn no_header_from_an_untrusted_peer_changes_who_is_counted() {
    let board = TestBoard::core("server.trusted_proxies = ['192.0.2.0/24']").await;
    let mut left = remaining(&board, &[]).await;

    for claim in claims() {
        left -= 1;
        let headers = [FORWARDED_FOR, "forwarded", "x-real-ip"].map(|name| (name, &claim));
        assert_eq!(remaining(&board, &headers).await, left, "{claim:?}");
    }
}

#[tokio::test]
async fn nothing_that_a_client_claims_hides_the_address_that_its_proxy_adds() {
    let board = TestBoard::core(BEHIND_PROXY).await;
    let real = HeaderValue::from_static("198.51.100.77");
    let mut left = remaining(&board, &[(FORWARDED_FOR, &real)]).await;

    for claim in claims() {
        // A proxy that adds nothing passes the claim on as it is, and then it is another's count.
        remaining(&board, &[(FORWARDED_FOR, &claim)]).await;
        let appended =
            HeaderValue::from_bytes(&[claim.as_bytes(), b", ", real.as_bytes()].concat());
        let (one_line, two_lines) = ([&appended.unwrap()], [&claim, &real]);
        for lines in [&one_line[..], &two_lines] {
            left -= 1;
            let headers = Vec::from_iter(lines.iter().map(|line| (FORWARDED_FOR, *line)));
            assert_eq!(remaining(&board, &headers).await, left, "{claim:?}");
        }
    }
}
