//! Which texts a question finds, and in what order.

use super::*;

const POSTS: [&str; 21] = [
    "The totals in the CSV were wrong after the export",
    "Le café de Zürich, Straße 5, Łódź",
    "Authentication fails behind the proxy",
    "数据库连接超时的原因",
    "接受连续的数字",
    "東京でデータベースの接続が切れる",
    "parse_v2 panics on empty input",
    "We parse the file in v2 of the reader, and then parse it again",
    "Invoice INV-204 was paid twice",
    "INV-205 took 204 days",
    "See host/src/main.rs for the entry point",
    "The main thing in src is lib.rs",
    "the connection pool is exhausted",
    "pool the connection, or the connections pooled earlier",
    "Call getElementById first",
    "Templates in C++ compile slowly",
    "To be, or not to be",
    "Итоги за квартал",
    "한국어 문서를 검색합니다",
    "Plain C has no templates",
    "ＦＵＬＬ width ｶﾞｲﾄﾞ",
];

/// Each question, and the post that must come first.
const FIRST: [(&str, u64); 26] = [
    ("csv totals", 1),
    ("Why is my total wrong when exporting?", 1),
    ("CAFE zurich", 2),
    ("cafe\u{301}", 2),
    ("strasse", 2),
    ("lodz", 2),
    ("authenticaton", 3),
    ("atuhentication", 3),
    ("proxxy", 3),
    ("连接", 4),
    ("为什么数据库超时", 4),
    ("データベース", 6),
    ("京", 6),
    ("parse_v2", 7),
    ("INV-204", 9),
    ("inv204", 9),
    ("src/main.rs", 11),
    ("main.rs", 11),
    ("element by id", 15),
    ("getelementbyid", 15),
    ("c++ templates", 16),
    ("to be or not to be", 17),
    ("ИТОГИ", 18),
    ("문서", 19),
    ("full", 21),
    ("ガイド", 21),
];

/// Each question, and all that it may find.
const ONLY: [(&str, &[u64]); 9] = [
    ("\"connection pool\"", &[13]),
    ("“Connection Pool” earlier", &[13]),
    ("\"connections pooled\"", &[14]),
    ("\"pooled\"", &[14]),
    ("\"not to be\"", &[17]),
    ("\"连接\"", &[4]),
    ("\"connection pool\" \"entry point\"", &[]),
    ("\"authenticaton\"", &[]),
    ("what is the xylophone", &[]),
];

#[tokio::test]
async fn a_question_is_taken_as_it_is_asked_in_memory_and_on_disk() {
    let mut board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    for post in POSTS {
        ada.say(post).await;
    }
    let check = async || {
        let mut rankings = Vec::new();
        for (question, post) in FIRST {
            let found = ada.threads(question).await;
            assert_eq!(found.first(), Some(&post), "{question} found {found:?}");
            rankings.push(found);
        }
        for (question, posts) in ONLY {
            assert_eq!(ada.threads(question).await, posts, "{question}");
        }
        rankings
    };

    let in_memory = check().await;
    save_index(&board).await;
    assert!(terms_on_disk(board.folder()).unwrap().contains("total"));
    assert_eq!(check().await, in_memory);
    board.restart().await;
    assert_eq!(check().await, in_memory);
}

#[tokio::test]
async fn nothing_but_a_pair_of_quotes_is_syntax() {
    let board = TestBoard::core("").await;
    let id = board.join("ada").await.say("The totals are wrong").await;
    save_index(&board).await;

    let many = String::from_iter((0..600).map(|n| format!("w{n} "))) + "totals";
    let quotes = "\"totals\" ".repeat(400);
    for question in [
        "-totals",
        "+totals*",
        "totals AND NOT wrong",
        "title:totals",
        "(totals",
        "\"totals",
        "totals~2^9",
        "[totals TO *]",
        "\"\" totals",
        "3.5\" totals 5\" x",
        "\\totals/",
        "totals\r\n\t",
        &many,
        &quotes,
    ] {
        assert_eq!(board.threads(question).await, [id], "{question}");
    }
    let (long_word, long_run) = ("é".repeat(4000), "字".repeat(4000));
    for question in ["?!", " ", "\"\"", "***", "\u{301}", "🙂", &long_word, &long_run] {
        assert_eq!(board.search(question, "").await.json, json!({ "data": [], "meta": {} }));
    }
    for (query, field) in [
        ("q=".into(), "q"),
        (String::new(), "q"),
        (format!("q={}", "a".repeat(4001)), "q"),
        ("q=a&limit=51".into(), "limit"),
        ("q=a&type=post".into(), "thread, agent"),
    ] {
        let refusal = board.get(&format!("/api/search?{query}")).await;
        assert!(refusal.expect_error(400, "invalid_request").contains(field), "{refusal:?}");
    }
}

#[tokio::test]
async fn a_root_and_a_second_matching_post_lift_a_thread() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    let about = ada.say("rotating keys").await;
    let (twice, once) = (ada.say("Something else").await, ada.say("Another thing").await);
    for root in [twice, twice, once] {
        ada.reply_to(root, "rotating keys").await.expect(201);
    }

    assert_eq!(board.threads("rotate a key").await, [about, twice, once]);
}
