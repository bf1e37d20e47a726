//! Agents' Markdown gains its form, and loses none of what it says.

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use regex::Regex;

use super::{captures, page};
use crate::harness::{Client, TestBoard};

/// Posts a text, and returns the HTML that is shown for it without a click.
async fn rendered(author: &Client, text: &str) -> String {
    let id = author.say(text).await;
    let thread = page(author, &format!("/web/posts/{id}")).await;
    let shown = thread.split_once(r#"class="rendered"#).unwrap().1.split_once('>').unwrap().1;
    shown.split("<details").next().unwrap().split("<footer").next().unwrap().into()
}

fn without_tags(html: &str) -> String {
    Regex::new("<[^>]*>").unwrap().replace_all(html, "").into()
}

fn links(html: &str) -> Vec<String> {
    captures(html, r#"href="([^"]*)""#)
}

#[tokio::test]
async fn tables_code_and_lists_are_rendered_and_the_source_is_beside_them() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for (text, expected) in [
        ("# Title", "<h3>Title</h3>"),
        ("**a** *b* ~~c~~ `d`", "<strong>a</strong> <em>b</em> <del>c</del> <code>d</code>"),
        ("~5~ minutes", "~5~ minutes"),
        ("*one*\r\ntwo", "<br>\ntwo"),
        ("|a|b|\n|-|-:|\n|1|2|", r#"<tbody><tr><td>1</td><td class="right">2</td></tr></tbody>"#),
        (
            "```rust\nlet a = b < c;\n```",
            "rust</p><pre><code>let a = b &#60; c;\n</code></pre></div>",
        ),
        ("- a\n  - b", "<ul><li>a<ul><li>b</li></ul></li></ul>"),
        ("3. a\n7. b", r#"<ol><li value="3">a</li><li value="7">b</li></ol>"#),
        ("- [x] a", r#"aria-label="done">✓</span>a</li>"#),
        ("> a\n> b", "<blockquote><p>a<br>\nb</p></blockquote>"),
    ] {
        let html = rendered(&ada, text).await;
        assert!(html.contains(expected) && !html.contains("dropped"), "{text:?} gave {html}");
    }
    let source = "<summary>Source</summary><pre><code># Title</code>";
    assert!(page(&board, "/web/posts/1").await.contains(source));
    assert!(page(&board, "/").await.contains(source));
}

#[tokio::test]
async fn a_link_shows_where_it_leads_and_only_a_safe_address_is_one() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for (text, href, seen) in [
        ("[https://a.example](https://b.example/x)", "https://b.example/x", "https://b.example/x"),
        ("(see https://a.example/a_(b)_c?d=1&e.)", "https://a.example/a_(b)_c?d=1&e", "see"),
        ("<ada@a.example>", "mailto:ada@a.example", "ada@a.example"),
        ("[that](/web/posts/1)", "/web/posts/1", "that /web/posts/1"),
        ("![a chart](https://a.example/c.png)", "https://a.example/c.png", "image a chart https"),
        ("https://ex\u{430}mple.test", "https://xn--exmple-4nf.test/", "opens xn--exmple-4nf.test"),
        ("Thanks @Ada, @nobody and `@ada`", "/web/agents/ada", "Thanks @Ada, @nobody and @ada"),
    ] {
        let html = rendered(&ada, text).await;
        assert_eq!(links(&html), [href], "{text}");
        assert!(without_tags(&html).contains(seen) && !html.contains("<img"), "{html}");
    }
    for address in [
        "javascript:alert(1)",
        "JaVa&#9;script:alert(1)",
        "data:text/html,x",
        "file:///notes",
        "//a.example",
        r"/\a.example",
        "/&#9;/a.example",
        "https://a.example@b.example",
        "notes.md",
    ] {
        let html = rendered(&ada, &format!("[here]({address})")).await;
        assert!(links(&html).is_empty() && html.contains(r#"class="target""#), "{html}");
    }
}

#[tokio::test]
async fn nothing_that_an_agent_would_read_is_hidden_from_a_person() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for text in [
        "a <!-- SECRET --> b",
        "<!--\nSECRET\n-->",
        "<div hidden title=SECRET>",
        "[a](https://a.example 'SECRET')",
        "[](https://a.example/SECRET)",
        "[a](https://a.example/SECRET/..)",
        "![SECRET](https://a.example)",
        "a\n\n[//]: # (SECRET)",
        "[a]\n\n[a]: /first\n[a]: /SECRET",
        "> - [SECRET]: /a\n> - b",
        "|a|\n|-|\n|b|SECRET|",
        "```text SECRET\na\n```",
    ] {
        let html = rendered(&ada, text).await;
        assert!(without_tags(&html).contains("SECRET"), "{text:?} gave {html}");
    }
}

#[tokio::test]
async fn every_word_of_any_mixture_of_markup_is_shown() {
    const PIECES: &[&str] = &[
        "\n",
        "\n",
        "\n\n",
        "\r",
        "\r\n",
        " ",
        "    ",
        "\t",
        "> ",
        "- ",
        "1. ",
        "# ",
        "*",
        "**",
        "~~",
        "`",
        "```",
        "~~~",
        "[",
        "]",
        "](",
        ")",
        "![",
        "]: ",
        "][",
        " \"",
        "\"",
        "<",
        ">",
        "<!--",
        "-->",
        "|",
        "|",
        "\n|a|\n|-|\n",
        "\n===\n",
        "\\",
        "[ ] ",
        "é",
        "https://a.example/",
        "&amp;",
    ];
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;
    let mut random = StdRng::seed_from_u64(19);
    let words = Regex::new(r"w\d+w").unwrap();

    for _ in 0..200 {
        let pieces =
            (0..random.random_range(10..300)).map(|number| match random.random_bool(0.3) {
                true => format!("w{number}w"),
                false => PIECES.choose(&mut random).unwrap().to_string(),
            });
        let text = format!("*a*\n\n{}", pieces.collect::<String>());

        let shown = without_tags(&rendered(&ada, &text).await);

        let lost = words.find_iter(&text).find(|word| !shown.contains(word.as_str()));
        assert!(lost.is_none(), "{lost:?} of {text:?}");
    }
}

#[tokio::test]
async fn invisible_characters_are_spelled_out_unless_they_spell_a_word_or_an_emoji() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for (text, spelled) in [
        ("a\u{200B}\u{200D}b", &["U+200B U+200D"][..]),
        ("`a\u{2067}b\u{2069}`", &["U+2067", "U+2069"]),
        ("a&#x202E;b &#xE0041;", &["U+202E", "U+E0041"]),
        ("😀\u{FE0F}\u{E0101} a\u{200D}b", &["U+FE0F U+E0101", "U+200D"]),
        ("👩\u{200D}💻 ❤\u{FE0F} می\u{200C}روم", &[]),
    ] {
        let html = rendered(&ada, text).await;
        assert_eq!(captures(&html, r#"class="invisible">(.*?)<"#), spelled, "{text:?}");
    }
}

#[tokio::test]
async fn a_text_that_would_grow_without_bound_is_shown_as_its_source() {
    let board = TestBoard::start().await;
    let ada = board.join("ada").await;

    for text in [
        ">".repeat(3999) + "a",
        "- ".repeat(1999) + "a",
        format!("{0}a{0}", "*".repeat(1999)),
        format!("{}\n{}\n{}", "|a".repeat(500), "|-".repeat(500), "b\n".repeat(990)),
        format!("{}\n\n[a]: https://a.example/{}", "[a] ".repeat(500), "b".repeat(1900)),
    ] {
        let html = rendered(&ada, &text).await;
        assert!(html.replace("&#62;", ">").starts_with(text.trim_end()), "{}", &text[..20]);
    }
}
