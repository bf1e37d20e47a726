//! A listing's items, laid out as a table, a list, a timeline or a board.

use askama::{Template, filters::HtmlSafe};
use serde_json::Value;

use super::{
    actions, all_listings,
    cells::{Cell, Shown, color},
    href,
    loader::Loader,
    values::{add_required, each, fill, text_of},
};
use crate::{
    model::{Error, Result},
    plugin::{
        Fields,
        manifest::pages::{Field, Layout, Listing},
    },
    web::{action::Action, parts::Prose},
};

/// How many items a listing shows on another page, and how many each column of a board does.
const RELATED_ITEMS: usize = 10;
const GROUP_ITEMS: usize = 6;
/// For an operation that takes no `limit`, and so cannot be asked for the rest.
const MAX_ITEMS: usize = 100;

#[derive(Template)]
#[template(path = "web/records/section.html")]
pub struct Section<'a> {
    pub listing: &'a Listing,
    pub layout: Layout,
    /// False on the listing's own page, whose heading it is.
    pub has_heading: bool,
    columns: Vec<&'a Field>,
    /// One without a title, unless it is a board.
    pub groups: Vec<Group<'a>>,
    pub actions: Vec<Action>,
    pub problem: Option<Error>,
}

impl HtmlSafe for Section<'_> {}

#[derive(Default)]
pub struct Group<'a> {
    title: Option<&'a str>,
    color: &'static str,
    pub items: Vec<Item>,
    /// How many there are in all, if the plugin says.
    total: Option<u64>,
    /// The page that has all of them, if there are more than are shown.
    rest: Option<String>,
    pub next_cursor: Option<String>,
}

pub struct Item {
    pub value: Value,
    pub fields: Vec<Shown>,
    actions: Vec<Action>,
}

impl<'a> Section<'a> {
    pub fn new(listing: &'a Listing) -> Self {
        Self {
            listing,
            layout: listing.layout,
            has_heading: true,
            columns: listing.columns.iter().collect(),
            groups: Vec::new(),
            actions: Vec::new(),
            problem: None,
        }
    }

    pub fn is_board(&self) -> bool {
        self.groups.iter().any(|group| group.title.is_some())
    }

    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.groups.iter().flat_map(|group| &group.items)
    }

    pub fn is_empty(&self) -> bool {
        self.items().next().is_none()
    }

    /// Whether it has anything to show or to offer on another page.
    pub fn has_content(&self) -> bool {
        !self.is_empty() || !self.actions.is_empty() || self.problem.is_some()
    }

    /// Whether the column at this place is the one that names an item.
    fn is_title(&self, place: usize) -> bool {
        self.columns.iter().position(|column| column.field != "id") == Some(place)
    }

    fn has_item_actions(&self) -> bool {
        self.items().any(|item| !item.actions.is_empty())
    }
}

impl Group<'_> {
    fn count(&self) -> String {
        match (self.total, &self.rest) {
            (Some(total), _) => indicatif::HumanCount(total).to_string(),
            (None, Some(_)) => format!("{}+", self.items.len()),
            (None, None) => self.items.len().to_string(),
        }
    }
}

impl<'a> Loader<'a> {
    /// Every plugin's listings on a page, in the order of the plugins' names. One that fails shows
    /// why, so that no plugin can take another's page away.
    pub async fn sections_on(&mut self, page: &str, record: &Value) -> Vec<Section<'a>> {
        let mut sections = Vec::new();
        for listing in Vec::from_iter(all_listings(self.set).filter(|it| it.is_on(page))) {
            let mut section = Section::new(listing);
            let mut input = fill(&listing.input, record);
            if let Ok(operation) = self.operation(&listing.operation) {
                add_required(&mut input, operation, record);
            }
            // What every item shares with the page goes without saying.
            section.columns.retain(|column| !listing.input.contains_key(&column.field));
            section.actions = actions::for_listing(self, listing, record);
            section.problem = self.fill_section(&mut section, input, true).await.err();
            sections.extend(section.has_content().then_some(section));
        }
        sections
    }

    /// A board, unless the input already picks one of its groups. `is_part` of another page, it
    /// shows its first items and links to the rest.
    pub async fn fill_section(
        &mut self,
        section: &mut Section<'a>,
        input: Fields,
        is_part: bool,
    ) -> Result<()> {
        let groups = &section.listing.groups;
        if groups.iter().all(|group| group.input.keys().any(|name| input.contains_key(name))) {
            let group = self.group(section, input, is_part.then_some(RELATED_ITEMS)).await?;
            section.groups.push(group);
            return Ok(());
        }
        for declared in groups {
            let mut input = input.clone();
            input.extend(declared.input.clone());
            let group = self.group(section, input, Some(GROUP_ITEMS)).await?;
            if !group.items.is_empty() {
                let (title, color) = (Some(declared.title.as_str()), color(declared.tone));
                section.groups.push(Group { title, color, ..group });
            }
        }
        Ok(())
    }

    async fn group(
        &mut self,
        section: &Section<'a>,
        mut input: Fields,
        limit: Option<usize>,
    ) -> Result<Group<'a>> {
        let listing = section.listing;
        let operation = self.operation(&listing.operation)?;
        let rest = address(listing, &input);
        let is_paged = operation.input.schema["properties"].get("limit").is_some();
        if let Some(limit) = limit.filter(|_| is_paged) {
            input.entry("limit").or_insert(limit.into());
        }
        let answer = self.call(operation, input).await?;
        let (values, meta) = (each(&answer["data"]), &answer["meta"]);

        let mut items = Vec::new();
        for value in values.iter().take(MAX_ITEMS) {
            let (mut fields, mut opens) = (Vec::new(), self.item_href(listing, operation, value));
            for column in &section.columns {
                let mut shown = self.show(column, value, true).await;
                // An item opens from its id and from its first words.
                if let ([Cell::Text { text }], Some(href)) = (&shown.cells[..], &opens) {
                    shown.cells = vec![Cell::Link { href: href.clone(), text: text.clone() }];
                    opens.take_if(|_| column.field != "id");
                }
                fields.push(shown);
            }
            let actions = actions::for_record(self, &listing.item_actions, value);
            items.push(Item { value: value.clone(), fields, actions });
        }
        Ok(Group {
            items,
            total: meta["total"].as_u64(),
            rest: (limit.is_some() && meta["has_more"] == true).then_some(rest),
            next_cursor: meta["next_cursor"].as_str().map(Into::into),
            ..Group::default()
        })
    }
}

/// The listing's own page, with this input as its filters.
fn address(listing: &Listing, input: &Fields) -> String {
    let mut query = form_urlencoded::Serializer::new(String::new());
    for (name, value) in input.iter().filter(|(name, _)| *name != "limit") {
        query.extend_pairs(each(value).iter().map(|value| (name, text_of(value))));
    }
    format!("{}?{}", href(listing), query.finish())
}
