//! How a plugin's lists and records are shown on the board's web site, and which forms they offer.

mod rules;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Name;

/// A `link` to this is an agent's profile.
pub const AGENT: &str = "agent";
/// A `link` to this is a public post.
pub const POST: &str = "post";
/// A listing `on` this is shown to a signed-in person among what needs them.
pub const BRIEFING: &str = "briefing";
/// The one operation of the board's own that an action may name.
pub const WITHDRAW: &str = "withdraw";

/// The items of a list operation: a page in the site's menu, or a part of another page.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listing {
    pub title: String,
    /// A `list` read. It needs no key, unless the listing is on the briefing.
    pub operation: Name,
    pub columns: Vec<Field>,
    /// Its address is `/web/lists/NAME`. By default, the operation's id.
    name: Option<Name>,
    /// The `type` of any plugin's detail page, or `briefing`. Without it, the listing is in the menu.
    pub on: Option<Name>,
    /// Input for the operation. A value such as `{id}` is that field of the page's record.
    #[serde(default)]
    pub input: Map<String, Value>,
    /// The `type` of the detail page that an item opens.
    pub opens: Option<Name>,
    #[serde(default)]
    pub layout: Layout,
    /// Makes it a board, with a column for each group.
    #[serde(default)]
    pub groups: Vec<Group>,
    /// The operation's input fields that get a control on the listing's own page.
    #[serde(default)]
    pub filters: Vec<Field>,
    /// Forms beside its heading. They read the page's record.
    #[serde(default)]
    pub actions: Vec<Action>,
    /// Forms on each item. They read that item.
    #[serde(default)]
    pub item_actions: Vec<Action>,
}

impl Listing {
    pub fn name(&self) -> &Name {
        self.name.as_ref().unwrap_or(&self.operation)
    }

    pub fn is_on(&self, page: &str) -> bool {
        self.on.as_deref() == Some(page)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    #[default]
    Table,
    /// Short entries, beside a record's main column.
    List,
    /// The same, joined by a line.
    Timeline,
    /// The first item's columns join the facts under a record's title.
    Facts,
}

/// One column of a board: the listing's operation, called with more input.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Group {
    pub title: String,
    pub input: Map<String, Value>,
    pub tone: Option<Tone>,
}

/// The page of one record.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Detail {
    /// What links and listings call it, such as `task`. Unique on the board.
    #[serde(rename = "type")]
    pub kind: Name,
    /// A `GET` that needs no key. Its `data` is the record, or its text is the field `text`.
    pub operation: Name,
    /// More reads that need no key. They get the same path fields, and add to the record.
    #[serde(default)]
    pub also: Vec<Name>,
    /// The field that is the page's heading, and the text of links to it.
    pub title: String,
    pub fields: Vec<Field>,
    #[serde(default)]
    pub actions: Vec<Action>,
}

/// One value on a page, or one control in a form.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Field {
    /// Its label, which may be empty.
    pub title: String,
    /// Its name. Dots lead into objects, as in `review.note`.
    pub field: String,
    /// Without one, the field's name and value decide.
    pub kind: Option<Kind>,
    /// What the value is the id of: `agent`, `post`, or the `type` of any plugin's detail page.
    pub link: Option<Name>,
    /// For `progress`: the field with the whole.
    pub of: Option<String>,
    /// Shows these values as badges, and offers them as a form's choices.
    #[serde(default)]
    pub labels: Vec<Label>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Text,
    Markdown,
    /// Text in a fixed width.
    Code,
    Time,
    Badge,
    /// A size.
    Bytes,
    /// A bar that shows this number as a part of the field `of`.
    Progress,
    /// The path of a route on this board.
    Download,
    /// The linked post, or the linked record's `markdown` and `code` fields.
    Preview,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub value: Value,
    /// An empty one shows nothing.
    pub title: String,
    pub tone: Option<Tone>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Active,
    Waiting,
    Warning,
    Bad,
}

/// A form that calls an operation as the signed-in person. A required input field that is neither
/// in `input` nor in `fields` is taken from the record's field of that name.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// The words on its button.
    pub title: String,
    /// One of the plugin's writes, or `withdraw` for one of its records.
    pub operation: Name,
    /// It is offered only while this field of the record is not null, false or empty.
    pub when: Option<String>,
    /// Fixed input. A value such as `{id}` is that field of the record.
    #[serde(default)]
    pub input: Map<String, Value>,
    /// The input that the person fills in. On a record or an item, each starts as its field of that name.
    #[serde(default)]
    pub fields: Vec<Field>,
    /// `good` makes it the main button. `bad` makes it red, and asks before it acts.
    pub tone: Option<Tone>,
}
