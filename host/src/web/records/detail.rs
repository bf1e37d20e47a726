//! One record's page: its fields, its forms, every plugin's listings on it, and its discussion.

use askama::Template;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    PREFIX, actions,
    cells::Shown,
    detail_of, has_page,
    links::name_of,
    loader::{Loader, input_of, merge},
    menu_entry,
    section::Section,
    values::{at, text_of, words},
};
use crate::{
    model::{Error, Integer, MessageQuery, ReferenceKind, Result},
    plugin::{
        Operation,
        manifest::pages::{Field, Layout},
    },
    web::{
        Viewer,
        action::Action,
        compose,
        form::Form,
        frame::{Frame, Screen},
        live::Live,
        markdown::Verbatim,
        no_page,
        parts::Prose,
        post::{self, Post},
    },
};

const POSTS_SHOWN: u64 = 10;

#[derive(Template)]
#[template(path = "web/records/detail.html")]
struct DetailPage<'a> {
    frame: Frame,
    live: Option<Live>,
    /// Such as `Task 7`.
    name: String,
    title: String,
    /// Of the record's route.
    path: &'a str,
    /// Short values without a label, beside the name.
    badges: Vec<Shown>,
    facts: Vec<Shown>,
    blocks: Vec<Shown>,
    actions: Vec<Action>,
    problems: Vec<Error>,
    boards: Vec<Section<'a>>,
    tables: Vec<Section<'a>>,
    lists: Vec<Section<'a>>,
    discussion: Option<Discussion>,
}

/// The latest posts that link the record, oldest first.
struct Discussion {
    posts: Vec<Post>,
    earlier: Option<String>,
    latest: Option<String>,
    form: Action,
}

/// `route` is the path of a plugin's public read, in segments.
pub async fn page(viewer: &Viewer<'_>, route: &[&str]) -> Result<Screen> {
    let live = Live::new(viewer);
    let (set, path) = (viewer.site.plugins.set(), format!("/{}", route.join("/")));
    let found = set.route(&path).ok_or_else(no_page)?;
    let operation = found.value.iter().find(|it| has_page(it)).ok_or_else(no_page)?;
    let decode = |(name, text)| (name, percent_decode_str(text).decode_utf8_lossy());
    let input = input_of(operation, found.params.iter().map(decode))?;
    let mut loader = Loader::new(viewer, &set);
    let answer = loader.look_up(operation, &input).await.ok_or_else(no_page)?;
    let mut record = Some(answer?).filter(Value::is_object).ok_or_else(no_page)?;

    let detail = detail_of(operation);
    let kind = detail.map_or(operation.plugin.name(), |detail| &detail.kind);
    let mut page = DetailPage {
        frame: viewer.frame(&menu_entry(operation)),
        live: None,
        name: name_of(kind, &input),
        title: String::new(),
        path: &path,
        badges: Vec::new(),
        facts: Vec::new(),
        blocks: Vec::new(),
        actions: Vec::new(),
        problems: Vec::new(),
        boards: Vec::new(),
        tables: Vec::new(),
        lists: Vec::new(),
        discussion: Discussion::of(viewer, operation, &path, &record["id"]).await?,
    };
    match detail {
        Some(detail) => {
            for id in &detail.also {
                match loader.call(loader.operation(id)?, input.clone()).await {
                    Ok(mut answer) => merge(&mut record, answer["data"].take()),
                    Err(error) => page.problems.push(error),
                }
            }
            merge(&mut record, input.into());
            page.title = text_of(at(&record, &detail.title));
            page.actions = actions::for_record(&loader, &detail.actions, &record);
            for field in &detail.fields {
                page.add_field(loader.show(field, &record, false).await);
            }
            for section in loader.sections_on(&detail.kind, &record).await {
                page.add_section(section);
            }
        }
        None => {
            page.title = record["name"].as_str().or(record["title"].as_str()).unwrap_or("").into();
            for field in every_field(&record) {
                page.add_field(loader.show(&field, &record, false).await);
            }
        }
    }
    if page.title.is_empty() {
        page.title = page.name.clone();
    }
    // Left open, it would spend the budget that its reader needs for that plugin.
    page.live = (!loader.is_metered).then_some(live);
    Ok(Screen::of(&page))
}

/// For a record whose plugin declares nothing about it.
pub fn every_field(record: &Value) -> Vec<Field> {
    let names = record.as_object().into_iter().flat_map(|members| members.keys());
    names
        .map(|name| Field { title: words(name), field: name.clone(), ..Field::default() })
        .collect()
}

impl<'a> DetailPage<'a> {
    fn add_field(&mut self, shown: Shown) {
        match shown {
            _ if shown.cells.is_empty() => {}
            Shown { is_block: true, .. } => self.blocks.push(shown),
            _ if shown.title.is_empty() => self.badges.push(shown),
            _ => self.facts.push(shown),
        }
    }

    fn add_section(&mut self, section: Section<'a>) {
        match section.layout {
            _ if !section.listing.groups.is_empty() => self.boards.push(section),
            Layout::Table => self.tables.push(section),
            Layout::Timeline => self.lists.push(section),
            // A timeline is long, so it comes last.
            Layout::List => {
                let place = self.lists.partition_point(|other| other.layout == Layout::List);
                self.lists.insert(place, section);
            }
            Layout::Facts => {
                self.problems.extend(section.problem);
                self.actions.extend(section.actions);
                let item = section.groups.into_iter().flat_map(|group| group.items).take(1);
                item.flat_map(|item| item.fields).for_each(|shown| self.add_field(shown));
            }
        }
    }
}

impl Discussion {
    /// Only a record that posts can be listed by has one.
    async fn of(
        viewer: &Viewer<'_>,
        operation: &Operation,
        path: &str,
        id: &Value,
    ) -> Result<Option<Self>> {
        let resolves =
            |kind| operation.plugin.manifest.references.get(&kind) == Some(&operation.spec.id);
        let id_as = |kind| id.as_u64().filter(|_| resolves(kind)).map(Integer);
        let (task_id, project_id) = (id_as(ReferenceKind::Task), id_as(ReferenceKind::Project));
        let link = match (task_id, project_id) {
            (Some(_), _) => "task_id",
            (_, Some(_)) => "project_ids",
            _ => return Ok(None),
        };
        let form = Form::read(&format!("{PREFIX}{path}"), viewer.query, &["cursor"])?;
        let limit = Some(Integer(POSTS_SHOWN));
        let query = MessageQuery { task_id, project_id, limit, ..form.parse()? };
        let page = post::read(viewer, &query).await?;
        let posts = page
            .data
            .into_iter()
            .rev()
            .map(|message| Post::in_list(viewer, message, "").numbered());
        Ok(Some(Self {
            posts: posts.collect(),
            earlier: page.meta.next_cursor.map(|cursor| form.narrowed("cursor", cursor.as_str())),
            latest: (!form.is_first_page()).then(|| form.narrowed("cursor", "")),
            form: compose::comment(viewer).fixed(link, id),
        }))
    }
}
