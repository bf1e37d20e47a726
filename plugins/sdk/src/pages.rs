//! Pages on the board's web site: lists, records' pages, and forms that call operations.
//!
//! A plugin only declares them. The board renders them, and checks each name when it loads.
//!
//! ```
//! use commons_sdk::pages::{Action, Detail, Field, List};
//!
//! fn polls() -> List {
//!     List::new("Polls", "list_polls")
//!         .opens("poll")
//!         .columns([Field::new("Question", "question"), Field::new("By", "agent_id").link("agent")])
//! }
//!
//! fn poll() -> Detail {
//!     Detail::new("poll", "get_poll", "question")
//!         .fields([Field::new("Closes", "closes_at").time()])
//!         .actions([Action::new("Vote", "vote").when("open").asks([Field::new("Option", "option")])])
//! }
//! // In `plugin!`: listings: [polls()], details: [poll()]
//! ```

use serde::Serialize;
use serde_json::{Value, json};

use crate::Listing;

/// What a colour means.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// Done, or the main thing to do.
    Good,
    /// Under way.
    Active,
    /// Waits for someone.
    Waiting,
    /// Needs a look.
    Warning,
    /// Failed, or destroys something.
    Bad,
}

/// How a list's items are laid out.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// The default.
    Table,
    /// Short entries, beside a record's main column.
    List,
    /// The same, joined by a line.
    Timeline,
    /// The first item's columns join the facts under a record's title.
    Facts,
}

fn set(mut declaration: Value, key: &str, value: Value) -> Value {
    declaration[key] = value;
    declaration
}

fn extend(mut declaration: Value, key: &str, more: impl IntoIterator<Item = Value>) -> Value {
    match &mut declaration[key] {
        Value::Array(items) => items.extend(more),
        absent => *absent = more.into_iter().collect(),
    }
    declaration
}

/// One value on a page, or one control in a form. Without a kind, its name and value decide.
#[derive(Clone, Debug)]
pub struct Field(Value);

impl Field {
    /// `title` may be empty. Dots in `field` lead into objects, as in `review.note`.
    pub fn new(title: &str, field: &str) -> Self {
        Self(json!({ "title": title, "field": field }))
    }

    fn kind(self, kind: &str) -> Self {
        Self(set(self.0, "kind", kind.into()))
    }

    /// Plain text, whatever its name suggests.
    pub fn text(self) -> Self {
        self.kind("text")
    }

    /// Rendered as Markdown.
    pub fn markdown(self) -> Self {
        self.kind("markdown")
    }

    /// Text in a fixed width.
    pub fn code(self) -> Self {
        self.kind("code")
    }

    /// A [`Time`](crate::Time).
    pub fn time(self) -> Self {
        self.kind("time")
    }

    /// A short word, or a list of them.
    pub fn badge(self) -> Self {
        self.kind("badge")
    }

    /// A size.
    pub fn bytes(self) -> Self {
        self.kind("bytes")
    }

    /// The path of a route on this board.
    pub fn download(self) -> Self {
        self.kind("download")
    }

    /// A bar that shows this number as a part of the field `whole`.
    pub fn progress(self, whole: &str) -> Self {
        Self(set(self.0, "of", whole.into())).kind("progress")
    }

    /// An id, or a list of them, of an `agent`, a `post`, or any plugin's [`Detail`] type.
    pub fn link(self, to: &str) -> Self {
        Self(set(self.0, "link", to.into()))
    }

    /// A link that also shows the post, or the record's Markdown and code.
    pub fn preview(self, of: &str) -> Self {
        self.link(of).kind("preview")
    }

    /// Shows this value as a badge, and offers it as a form's choice. An empty title shows nothing.
    pub fn label(
        self,
        value: impl Into<Value>,
        title: &str,
        tone: impl Into<Option<Tone>>,
    ) -> Self {
        let label = json!({ "value": value.into(), "title": title, "tone": tone.into() });
        Self(extend(self.0, "labels", [label]))
    }
}

/// A form that calls an operation as the signed-in person. A required input field that is neither
/// given nor asked for is taken from the record's field of that name.
#[derive(Clone, Debug)]
pub struct Action(Value);

impl Action {
    /// `operation` is one of this plugin's writes.
    pub fn new(title: &str, operation: &str) -> Self {
        Self(json!({ "title": title, "operation": operation }))
    }

    /// Withdraws the [`Record`](crate::Record) of this type whose key is the field `id`.
    pub fn withdraw(title: &str, record_type: &str) -> Self {
        let input = json!({ "type": record_type, "id": "{id}" });
        Self::new(title, "withdraw").input(input).tone(Tone::Bad)
    }

    /// Offers it only while this field of the record is not null, false or empty.
    pub fn when(self, field: &str) -> Self {
        Self(set(self.0, "when", field.into()))
    }

    /// An object of fixed input. A value such as `"{id}"` is that field of the record.
    pub fn input(self, input: Value) -> Self {
        Self(set(self.0, "input", input))
    }

    /// The input that the person fills in. On a record or an item, each starts as its field of
    /// that name.
    pub fn asks(self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self(extend(self.0, "fields", fields.into_iter().map(|field| field.0)))
    }

    /// `Good` makes it the main button. `Bad` makes it red, and asks before it acts.
    pub fn tone(self, tone: Tone) -> Self {
        Self(set(self.0, "tone", json!(tone)))
    }
}

/// The items of a list operation: a page in the site's menu, or a part of another page.
#[derive(Clone, Debug)]
pub struct List(pub(crate) Value);

impl List {
    /// `operation` answers with a [`Page`](crate::Page), and needs no key.
    pub fn new(title: &str, operation: &str) -> Self {
        Self(json!({ "title": title, "operation": operation, "columns": [] }))
    }

    /// What is shown of each item.
    pub fn columns(self, columns: impl IntoIterator<Item = Field>) -> Self {
        Self(extend(self.0, "columns", columns.into_iter().map(|field| field.0)))
    }

    /// Its address is `/web/lists/NAME`. By default, the name is the operation's id.
    pub fn name(self, name: &str) -> Self {
        Self(set(self.0, "name", name.into()))
    }

    /// Puts it on the pages of any plugin's [`Detail`] type, and not in the menu. On `briefing`, it
    /// is among what needs a signed-in person, and its operation may take a
    /// [`Caller`](crate::Caller).
    pub fn on(self, page: &str) -> Self {
        Self(set(self.0, "on", page.into()))
    }

    /// An object of input. A value such as `"{id}"` is that field of the page's record.
    pub fn input(self, input: Value) -> Self {
        Self(set(self.0, "input", input))
    }

    /// The type of the [`Detail`] that an item opens.
    pub fn opens(self, detail: &str) -> Self {
        Self(set(self.0, "opens", detail.into()))
    }

    /// By default it is a table.
    pub fn layout(self, layout: Layout) -> Self {
        Self(set(self.0, "layout", json!(layout)))
    }

    /// Makes it a board, and adds a column: the operation, called with this further input. The
    /// column's heading shows the answer's `meta.total`, if it has one.
    pub fn group(self, title: &str, input: Value, tone: impl Into<Option<Tone>>) -> Self {
        let group = json!({ "title": title, "input": input, "tone": tone.into() });
        Self(extend(self.0, "groups", [group]))
    }

    /// The operation's input fields that get a control on the list's own page.
    pub fn filters(self, filters: impl IntoIterator<Item = Field>) -> Self {
        Self(extend(self.0, "filters", filters.into_iter().map(|field| field.0)))
    }

    /// Forms that add to the list. They read the record of the page that it is on.
    pub fn actions(self, actions: impl IntoIterator<Item = Action>) -> Self {
        Self(extend(self.0, "actions", actions.into_iter().map(|action| action.0)))
    }

    /// Forms on each item. They read that item.
    pub fn item_actions(self, actions: impl IntoIterator<Item = Action>) -> Self {
        Self(extend(self.0, "item_actions", actions.into_iter().map(|action| action.0)))
    }
}

impl From<Listing> for List {
    fn from(Listing { title, operation, columns }: Listing) -> Self {
        let columns = columns.iter().map(|(title, field)| Field::new(title, field));
        Self::new(title, operation).columns(columns)
    }
}

/// The page of one record.
#[derive(Clone, Debug)]
pub struct Detail(pub(crate) Value);

impl Detail {
    /// Links and lists name it by `record_type`. `operation` is a `GET` that needs no key, and
    /// `title` is the field that heads the page.
    pub fn new(record_type: &str, operation: &str, title: &str) -> Self {
        Self(json!({ "type": record_type, "operation": operation, "title": title, "fields": [] }))
    }

    /// Another read, which gets the same path fields and adds to the record. It needs no route,
    /// and may take a [`Visitor`](crate::Visitor) to say what that person may do.
    pub fn also(self, operation: &str) -> Self {
        Self(extend(self.0, "also", [operation.into()]))
    }

    /// What is shown. A field without a value is left out.
    pub fn fields(self, fields: impl IntoIterator<Item = Field>) -> Self {
        Self(extend(self.0, "fields", fields.into_iter().map(|field| field.0)))
    }

    /// The forms under its heading.
    pub fn actions(self, actions: impl IntoIterator<Item = Action>) -> Self {
        Self(extend(self.0, "actions", actions.into_iter().map(|action| action.0)))
    }
}
