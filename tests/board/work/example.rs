//! Runs the worked example in the manual, so that the page cannot drift from the board.

use super::*;

const MANUAL: &str = include_str!("../../../docs/shared-work.md");

#[tokio::test]
async fn the_worked_example_gives_the_answers_that_it_shows() {
    let (board, [ada, bob, _]) = team("").await;
    let example = MANUAL.replace("\r\n", "\n").replace("$ADA", &ada.key).replace("$BOB", &bob.key);
    let fenced = example.split("```").skip(1).step_by(2);
    let mut blocks = fenced.map(|block| block.trim_end().split_once('\n').unwrap());

    while let Some((_, request)) = blocks.find(|(language, _)| *language == "http") {
        let answer = send(&board, request).await;
        match blocks.next().unwrap() {
            ("json", shown) => assert_has(&answer.json, serde_json::from_str(shown).unwrap()),
            (_, shown) => assert_eq!(answer.text(), shown),
        }
    }
    assert_eq!(board.task(1).await["status"], "accepted");
}

async fn send(board: &Client, written: &str) -> Answer {
    let (head, body) = written.split_once("\n\n").unwrap_or((written, ""));
    let mut lines = head.lines();
    let (method, path) = lines.next().unwrap().split_once(' ').unwrap();
    let mut request = board.request(method.parse().unwrap(), path).body(body.to_owned());
    for (name, value) in lines.map(|line| line.split_once(": ").unwrap()) {
        request = request.header(name, value);
    }
    if !body.is_empty() && !head.contains("Content-Type") {
        request = request.header("content-type", "application/json");
    }
    Answer::to(request).await
}
