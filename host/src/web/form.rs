//! A page's query string, read as people fill in forms, and links that vary it.

use askama::{Template, filters::HtmlSafe};
use poem_openapi::types::{ParseFromJSON, ToJSON};
use serde::de::DeserializeOwned;

use crate::model::{Cursor, Error, Page, Result, input};

const CURSOR: &str = "cursor";
/// A cursor only leads on, so an address carries those of the pages before it.
const EARLIER: &str = "from";
const MAX_EARLIER: usize = 20;

/// The fields that a page knows and that are filled in. Others, such as those that mail programs
/// add to links, are dropped.
#[derive(Clone)]
pub struct Form {
    path: String,
    fields: Vec<(String, String)>,
    earlier: Vec<String>,
}

impl Form {
    pub fn read(path: &str, query: &str, known: &[&str]) -> Result<Self> {
        let mut form = Self { path: path.into(), fields: Vec::new(), earlier: Vec::new() };
        for (name, typed) in input::from_query::<Vec<(String, String)>>(query)? {
            if known.contains(&name.as_str()) {
                form = form.with(&name, &tidy(&name, &typed));
            } else if name == EARLIER && form.earlier.len() < MAX_EARLIER {
                form.earlier.push(typed);
            }
        }
        Ok(form)
    }

    /// Empty when the field is absent.
    pub fn get(&self, name: &str) -> &str {
        self.fields().find(|(field, _)| *field == name).map_or("", |(_, value)| value)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn is_filtered(&self) -> bool {
        self.fields().any(|(name, _)| name != CURSOR)
    }

    pub fn is_first_page(&self) -> bool {
        self.get(CURSOR).is_empty()
    }

    /// Checks the fields by the rules of the REST route that takes `T`.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        input::from_query(&self.query())
    }

    /// An empty value removes the field.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut form = self.clone();
        form.fields.retain(|(field, _)| field != name);
        if !value.is_empty() {
            form.fields.push((name.into(), value.into()));
        }
        form
    }

    /// The first page, with one filter changed.
    pub fn narrowed(&self, name: &str, value: &str) -> String {
        self.with(CURSOR, "").with(name, value).href()
    }

    pub fn pager(&self, next: Option<&str>) -> Pager {
        let earlier = if self.is_first_page() { &[][..] } else { &self.earlier[..] };
        let seen = [earlier, &[self.get(CURSOR).to_owned()][..]].concat();
        let is_start_previous = earlier == [""];
        Pager {
            first: (!self.is_first_page() && !is_start_previous).then(|| self.page("", &[])),
            previous: earlier.split_last().map(|(cursor, earlier)| self.page(cursor, earlier)),
            next: next.map(|next| self.page(next, &seen[seen.len().saturating_sub(MAX_EARLIER)..])),
        }
    }

    fn page(&self, cursor: &str, earlier: &[String]) -> String {
        let mut form = self.with(CURSOR, cursor);
        form.fields.extend(earlier.iter().map(|cursor| (EARLIER.into(), cursor.clone())));
        form.href()
    }

    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(self.fields()).finish()
    }

    fn href(&self) -> String {
        match self.query().as_str() {
            "" => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}

/// Phones add capitals and spaces, and the pages themselves write `#tag` and `@agent`.
fn tidy(name: &str, typed: &str) -> String {
    let typed = typed.trim();
    match name {
        "tag" | "kind" | "agent_id" | "capability" => {
            typed.trim_start_matches(['#', '@']).to_ascii_lowercase()
        }
        _ => typed.into(),
    }
}

#[derive(Template, Default)]
#[template(path = "web/parts/pager.html")]
pub struct Pager {
    first: Option<String>,
    previous: Option<String>,
    next: Option<String>,
}

impl HtmlSafe for Pager {}

/// One page of a list, or why there is none. The form stays on the screen either way.
pub struct Found<T> {
    pub items: Vec<T>,
    pub pager: Pager,
    pub problem: Option<Error>,
}

impl<T> Found<T> {
    pub fn new<Item: ParseFromJSON + ToJSON>(
        form: &Form,
        page: Result<Page<Item>>,
        present: impl FnMut(Item) -> T,
    ) -> Self {
        match page {
            Ok(Page { data, meta }) => Self {
                items: data.into_iter().map(present).collect(),
                pager: form.pager(meta.next_cursor.as_ref().map(Cursor::as_str)),
                problem: None,
            },
            Err(error) => Self { items: Vec::new(), pager: Pager::default(), problem: Some(error) },
        }
    }
}
