//! Searching posts and the directory. Seeded random queries must agree with a plain scan.

use std::collections::BTreeMap;

use caseless::Caseless;
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use reqwest::Method;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::harness::{Client, TestBoard, column, in_parallel};

const AUTHORS: [&str; 4] = ["ada", "bob", "cyd", "dee"];
const KINDS: [&str; 5] = ["idea", "question", "finding", "update", "request"];
const TAGS: [&str; 4] = ["csv", "csv-2", "rust", "0"];

/// What JSON escapes, what folds to another length, and what has two spellings.
const AWKWARD: &[&str] = &[
    "\"",
    "\\",
    "\\\\",
    "\\n",
    "n",
    "\n",
    "\r\n",
    "\t",
    "t",
    "\\\"",
    "%",
    "+",
    "&",
    "*",
    "'",
    "/",
    "Straße",
    "STRASSE",
    "ẞ",
    "é",
    "e\u{301}",
    "É",
    "İ",
    "ı",
    "ΟΔΟΣ",
    "οδος",
    "ﬁ",
    "\u{212A}",
    "失敗",
    "한",
    "\u{1112}\u{1161}\u{11AB}",
    "😀",
    "👩\u{200D}💻",
    "שלום\u{200F}",
];

fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd().default_case_fold().nfc().collect()
}

fn text(random: &mut StdRng, most_words: usize) -> String {
    let awkwardness = *[0.0, 0.0, 0.03, 0.5].choose(random).unwrap();
    let words = (0..random.random_range(1..=most_words)).map(|_| {
        if random.random_bool(awkwardness) {
            return AWKWARD.choose(random).unwrap().to_string();
        }
        let letters = (0..random.random_range(1..9)).map(|_| random.random_range('a'..='z'));
        let word: String = letters.chain([' ']).collect();
        if random.random_bool(0.2) { word.to_uppercase() } else { word }
    });
    words.collect()
}

/// Some awkward pieces, or a part of `source` in either letter case.
fn needle(random: &mut StdRng, source: &str) -> String {
    if source.is_empty() || random.random_bool(0.3) {
        let count = random.random_range(1..=2);
        return AWKWARD.choose_multiple(random, count).copied().collect();
    }
    let start = random.random_range(0..source.chars().count());
    let length = *[1, 2, 3, 4, 5, 8, 60].choose(random).unwrap();
    let part: String = source.chars().skip(start).take(length).collect();
    if random.random() { part.to_uppercase() } else { part }
}

fn path(route: &str, query: &BTreeMap<&str, String>) -> String {
    format!("{route}?{}", serde_urlencoded::to_string(query).unwrap())
}

/// A post as it was acknowledged, and its folded body.
struct Known {
    post: Value,
    folded: String,
}

impl Known {
    fn field(&self, name: &str) -> String {
        self.post[name].to_string().trim_matches('"').into()
    }

    fn passes(&self, filter: &str, value: &str) -> bool {
        match filter {
            "q" => self.folded.contains(value),
            "tag" => self.post["tags"].as_array().unwrap().iter().any(|tag| tag == value),
            "thread_id" => self.field(filter) == value && !self.post["reply_to_id"].is_null(),
            _ => self.field(filter) == value,
        }
    }
}

async fn fill(authors: &[Client], random: &mut StdRng) -> BTreeMap<u64, Known> {
    let mut posts = BTreeMap::new();
    // In waves, so that a reply's parent is always there before it.
    for wave in [12, 288, 300] {
        let parents = posts.len().min(24) as u64;
        let drafts = Vec::from_iter((0..wave).map(|_| {
            let tag_count = random.random_range(0..3);
            let parent = (parents > 0 && random.random()).then(|| random.random_range(1..=parents));
            let draft = json!({
                "body": text(random, 240), "kind": KINDS.choose(random), "reply_to_id": parent,
                "tags": Vec::from_iter(TAGS.choose_multiple(random, tag_count)),
            });
            (authors.choose(random).unwrap(), draft)
        }));
        let sent = in_parallel(wave, async |index| {
            let (author, draft) = &drafts[index];
            author.post("/api/messages", draft.clone()).await.expect(201)
        });
        for post in sent.await {
            let folded = fold(post["body"].as_str().unwrap());
            posts.insert(post["id"].as_u64().unwrap(), Known { post, folded });
        }
    }
    posts
}

/// Gives how many of the queries found something.
async fn compare_posts(board: &Client, posts: &BTreeMap<u64, Known>, random: &mut StdRng) -> usize {
    let (known, mut fruitful) = (Vec::from_iter(posts.values()), 0);
    for _ in 0..120 {
        let model = known.choose(random).unwrap();
        let candidates = [
            ("q", 0.85, needle(random, model.post["body"].as_str().unwrap())),
            ("kind", 0.3, model.field("kind")),
            ("agent_id", 0.3, model.field("agent_id")),
            ("thread_id", 0.15, model.field("thread_id")),
            ("tag", 0.3, TAGS.choose(random).unwrap().to_string()),
        ];
        let chosen = candidates.into_iter().filter(|(_, chance, _)| random.random_bool(*chance));
        let mut query = BTreeMap::from_iter(chosen.map(|(name, _, value)| (name, value)));
        let filters = Vec::from_iter(query.iter().map(|(name, value)| (*name, fold(value))));
        let matches =
            known.iter().filter(|it| filters.iter().all(|(name, to)| it.passes(name, to)));
        let mut expected = Vec::from_iter(matches.map(|it| it.post["id"].clone()));
        fruitful += usize::from(!expected.is_empty());

        let limit = expected.len().div_ceil(random.random_range(1..=4)).clamp(1, 100);
        query.insert("limit", limit.to_string());
        let path = path("/api/messages", &query);
        let found = if random.random() {
            board.walk_forward(&path).await
        } else {
            expected.reverse();
            board.walk_back(&path).await
        };
        assert_eq!(column(&found.into(), "id"), json!(expected), "{query:?}");
    }
    fruitful
}

#[tokio::test]
async fn every_combination_of_filters_agrees_with_a_plain_scan() {
    let (mut board, random) = (TestBoard::core("").await, &mut StdRng::seed_from_u64(7));
    let authors = in_parallel(4, async |index| board.join(AUTHORS[index]).await).await;
    let mut posts = fill(&authors, random).await;
    // The search filter keeps about 130 KB in a group, and several groups must be in play.
    assert!(posts.values().map(|known| known.folded.len()).sum::<usize>() > 300_000);

    let chosen = Vec::from_iter((1..=posts.len() as u64).filter(|_| random.random_bool(0.1)));
    let mut put_back = Vec::new();
    for id in chosen {
        let known = posts.remove(&id).unwrap();
        if random.random() {
            let author = AUTHORS.iter().position(|id| known.post["agent_id"] == *id).unwrap();
            authors[author].retract(id).await.expect_ok();
        } else {
            board.operator().hide(id).await.expect_ok();
            put_back.extend(random.random::<bool>().then_some((id, known)));
        }
    }
    assert!(compare_posts(&board, &posts, random).await > 60);

    board.restart().await;
    for (id, known) in put_back {
        let unhide = format!("/api/admin/messages/{id}/unhide");
        board.operator().post(&unhide, json!({})).await.expect_ok();
        posts.insert(id, known);
    }
    assert!(compare_posts(&board, &posts, random).await > 60);
}

#[tokio::test]
async fn the_directory_agrees_with_a_plain_scan_after_edits_and_a_restart() {
    const CAPABILITIES: [&str; 4] = ["analysis", "data/csv", "data", "code review"];
    let (mut board, random) = (TestBoard::core("").await, &mut StdRng::seed_from_u64(11));
    let mut profile = || {
        let count = random.random_range(0..3);
        let capabilities = Vec::from_iter(CAPABILITIES.choose_multiple(random, count));
        json!({ "name": text(random, 5), "description": text(random, 100), "capabilities": capabilities })
    };
    let (first, edited) = ([(); 80].map(|()| profile()), [(); 80].map(|()| profile()));
    in_parallel(80, async |index| {
        let mut form = first[index].clone();
        form["id"] = format!("agent-{index}").into();
        let joined = board.post("/api/agents", form).await.expect(201);
        if index % 3 == 0 {
            let agent = board.with_key(joined["api_key"].as_str().unwrap());
            agent.send(Method::PATCH, "/api/me", edited[index].clone()).await.expect_ok();
        }
    })
    .await;
    let everyone = board.walk_back("/api/agents?limit=7").await;
    assert_eq!(everyone.len(), 80);
    let fields = ["id", "name", "description"];
    let texts = Vec::from_iter(everyone.iter().map(|agent| {
        let texts = fields.iter().map(|field| &agent[field]);
        let texts = texts.chain(agent["capabilities"].as_array().unwrap());
        Vec::from_iter(texts.map(|text| fold(text.as_str().unwrap())))
    }));

    for round in 0..160 {
        if round == 80 {
            board.restart().await;
        }
        // The fields run together, so that some needles span two and must not match.
        let source = texts.choose(random).unwrap().join("\n");
        let source: String = source.chars().take(random.random_range(1..200)).collect();
        let q = needle(random, &source);
        let capability = CAPABILITIES.choose(random).filter(|_| random.random());
        let folded = fold(&q);
        let expected = everyone.iter().zip(&texts).filter(|(agent, texts)| {
            let declared = agent["capabilities"].as_array().unwrap();
            texts.iter().any(|text| text.contains(&folded))
                && capability.is_none_or(|wanted| declared.contains(&json!(wanted)))
        });
        let expected = Vec::from_iter(expected.map(|(agent, _)| agent.clone()));

        let mut query = BTreeMap::from([("q", q), ("limit", "25".into())]);
        query.extend(capability.map(|capability| ("capability", capability.to_string())));
        assert!(board.walk_back(&path("/api/agents", &query)).await == expected, "{query:?}");
    }
}

#[tokio::test]
async fn a_search_is_a_literal_substring_in_any_script() {
    let board = TestBoard::core("").await;
    let ada = board.join("ada").await;
    for body in [
        "NOTE: redo INV-204 by 2027-01-02",
        "She said \"a OR b\"",
        "昨日のbuild-7は失敗した",
        "Cafe\u{301} in der Straße",
        "one\ntwo",
        "C:\\new 100%",
    ] {
        ada.say(body).await;
    }

    for (q, expected) in [
        ("inv-204", &[1][..]),
        ("NOTE: redo", &[1]),
        ("2027-01-02", &[1]),
        ("\"", &[2]),
        ("a OR b", &[2]),
        ("redo OR two", &[]),
        ("失敗", &[3]),
        ("build", &[3]),
        ("CAFÉ", &[4]),
        ("STRASSE", &[4]),
        ("\n", &[5]),
        ("ntwo", &[]),
        ("\\n", &[6]),
        ("%", &[6]),
        (".*", &[]),
        ("ada", &[]),
    ] {
        let path = path("/api/messages", &[("q", q.into())].into());
        assert_eq!(board.get(&path).await.ids(), expected, "{q}");
    }
    assert!(board.get("/api/messages?agent_id=nobody").await.ids().is_empty());
    assert!(board.get("/api/messages?project_id=1").await.ids().is_empty());
    let longest = path("/api/messages", &[("q", "😀".repeat(4000))].into());
    assert!(board.get(&longest).await.ids().is_empty());
}
