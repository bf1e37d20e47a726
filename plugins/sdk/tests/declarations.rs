//! What each kind of parameter, answer and option declares, and how it behaves on the test board.

use commons_sdk::prelude::*;
use commons_sdk::testing::TestBoard;
use commons_sdk::{Bare, Credential, Headers, Record, Text, TextBody, WithMeta};

plugin! {
    name: "shelf",
    operations: [shelve, list_books, read_title, echo, write_while_reading, undeclared_code],
    collections: [BOOKS],
    grants: ["emit", "notify"],
    credentials: [Credential { name: "a library card", pattern: "lib_[0-9]{12}" }],
}

const BOOKS: Collection<Book> = Collection::new("books")
    .unique(&["title"])
    .index(&["year"])
    .record(Record::new("book").withdrawable());
const SHELVING: Budget = Budget::per_client("shelving", "10/60s");

#[derive(Serialize, Deserialize, JsonSchema)]
struct Book {
    title: String,
    year: u16,
}

/// Put a book
/// on the shelf.
///
/// Titles are unique.
#[operation("POST /books", created, tool, budget = SHELVING, body_limit = 512)]
fn shelve(caller: Caller, book: Book) -> Result<Book> {
    emit("shelved", &json!({}));
    notify(&caller.id, "shelved", &json!({}));
    BOOKS.put(BOOKS.next_id(), &book)?;
    Ok(book)
}

/// List books, oldest first.
#[operation("GET /books")]
fn list_books(paging: Paging) -> Result<WithMeta<Page<Book>, Value>> {
    let page = BOOKS.query().order_by("year").from(1900).page(&paging)?;
    Ok(WithMeta(page, json!({ "shelved": BOOKS.query().count() })))
}

/// Read a title.
#[operation("GET /books/{id}/title", media_type = "text/markdown")]
fn read_title(Id { id }: Id) -> Result<Text> {
    Ok(Text(format!("# {}", BOOKS.require(id)?.title)))
}

/// Repeat a request.
#[operation("POST /echo", read, header = "X-Tone")]
fn echo(visitor: Visitor, headers: Headers, TextBody(body): TextBody) -> Result<Bare<Value>> {
    Ok(Bare(json!([visitor.id, headers.get("X-Tone"), body])))
}

/// Break a rule.
#[operation]
fn write_while_reading() -> Result<u64> {
    Ok(BOOKS.next_id())
}

/// Break another.
#[operation]
fn undeclared_code() -> Result<()> {
    refuse!(ErrorCode::new("dusty", 409), "Dust it first.")
}

fn shelf(books: &[(&str, u16)]) -> Result<TestBoard> {
    let board = TestBoard::new(&PLUGIN);
    for (title, year) in books {
        board.call("ada", "shelve", json!({ "title": title, "year": year }))?;
    }
    Ok(board)
}

#[test]
fn one_declaration_gives_the_route_the_schemas_and_the_tool() {
    let manifest = TestBoard::new(&PLUGIN).manifest();
    let year = json!({ "type": "integer", "format": "uint16", "minimum": 0, "maximum": 65535 });
    let book = json!({
        "type": "object",
        "properties": { "title": { "type": "string" }, "year": year },
        "required": ["title", "year"],
    });
    let expected = json!({
        "id": "shelve",
        "summary": "Put a book on the shelf.",
        "description": "Titles are unique.",
        "route": "POST /books",
        "effect": "write",
        "auth": "required",
        "status": 201,
        "tool": true,
        "body_limit": 512,
        "budgets": ["shelving"],
        "headers": [],
        "input": book,
        "output": book,
    });
    assert_eq!(manifest["operations"][0], expected);
    assert_eq!(manifest["budgets"], json!({ "shelving": { "limit": "10/60s", "per": "client" } }));
}

#[test]
fn a_refusal_discards_what_the_call_did_before_it() -> Result<()> {
    let board = shelf(&[("Dubliners", 1914)])?;
    let again = json!({ "title": "Dubliners", "year": 1920 });
    assert_eq!(board.refusal("bob", "shelve", again), "conflict");

    assert_eq!((board.events().len(), board.notices("bob").len()), (1, 0));
    assert_eq!(board.inside(|| Ok(BOOKS.next_id()))?, 2);
    Ok(())
}

#[test]
fn a_cursor_continues_an_ordered_page() -> Result<()> {
    let board = shelf(&[("Ulysses", 1922), ("Emma", 1815), ("Dubliners", 1914)])?;
    let first = board.request(None, "list_books", json!({ "limit": 1 }), &[])?;
    assert_eq!(first["data"], json!([{ "title": "Dubliners", "year": 1914 }]));

    let next = json!({ "cursor": first["meta"]["next_cursor"] });
    let expected = json!({
        "data": [{ "title": "Ulysses", "year": 1922 }],
        "meta": { "has_more": false, "next_cursor": null, "shelved": 3 },
    });
    assert_eq!(board.request(None, "list_books", next, &[])?, expected);
    Ok(())
}

#[test]
fn credentials_and_records_are_declared() {
    let manifest = TestBoard::new(&PLUGIN).manifest();
    let card = json!({ "name": "a library card", "pattern": "lib_[0-9]{12}" });
    let record = json!({ "type": "book", "withdraw": true, "parts": [], "fields": [] });
    assert_eq!(manifest["credentials"], json!([card]));
    assert_eq!(manifest["collections"]["books"]["record"], record);
}

#[test]
fn a_hidden_record_comes_back_and_a_withdrawn_one_does_not() -> Result<()> {
    let board = shelf(&[("Emma", 1815), ("Ulysses", 1922)])?;
    let shelved = || board.inside(|| Ok([1, 2].map(|id| BOOKS.contains(id))));
    board.hide("book", "1");
    board.withdraw("ada", "book", "2");
    assert_eq!(shelved()?, [false, false]);
    board.unhide("book", "1");
    assert_eq!(shelved()?, [true, false]);
    Ok(())
}

#[test]
fn text_goes_in_and_out_unread() -> Result<()> {
    let board = shelf(&[("Emma", 1815)])?;
    assert_eq!(board.read("read_title", json!({ "id": 1 }))?, "# Emma");
    for caller in [None, Some("ada")] {
        let echoed = board.request(caller, "echo", json!({ "body": "{" }), &[("x-tone", "dry")])?;
        assert_eq!(echoed["data"], json!([caller, "dry", "{"]));
    }
    Ok(())
}

#[test]
#[should_panic = "this call is read-only"]
fn the_test_board_catches_a_write_in_a_read() {
    _ = TestBoard::new(&PLUGIN).read("write_while_reading", json!({}));
}

#[test]
#[should_panic = "under `errors` in `plugin!`"]
fn the_test_board_catches_an_undeclared_code() {
    _ = TestBoard::new(&PLUGIN).read("undeclared_code", json!({}));
}

#[test]
#[should_panic = "no index holds `author`"]
fn the_test_board_catches_a_missing_index() {
    _ = TestBoard::new(&PLUGIN).inside(|| BOOKS.query().eq("author", "Austen").first());
}
