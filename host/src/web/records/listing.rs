//! A listing's own page: all its items, with filters and paging.

use askama::Template;
use serde_json::Value;

use super::{
    actions, all_listings,
    filters::Filters,
    href,
    loader::{Loader, input_of},
    menu_entry,
    section::Section,
};
use crate::{
    model::Result,
    plugin::manifest::pages::Layout,
    web::{
        Viewer,
        form::{Form, Pager},
        frame::{Frame, Screen},
        no_page,
        parts::Prose,
    },
};

#[derive(Template)]
#[template(path = "web/records/listing.html")]
struct ListingPage<'a> {
    frame: Frame,
    description: &'a str,
    filters: Filters,
    is_filtered: bool,
    section: Section<'a>,
    pager: Pager,
}

pub async fn page(viewer: &Viewer<'_>, name: &str) -> Result<Screen> {
    let set = viewer.site.plugins.set();
    // Of several that share an address, the one in the menu has it.
    let named = all_listings(&set).filter(|listing| listing.name().as_str() == name);
    let listing = named.min_by_key(|listing| listing.on.is_some()).ok_or_else(no_page)?;
    let mut loader = Loader::new(viewer, &set);
    let operation = loader.operation(&listing.operation)?;
    let known: Vec<_> = operation.input.fields().map(|(name, _)| name).collect();
    let form = Form::read(&href(listing), viewer.query, &known)?;
    // The pages write an agent as `@id`, so people type that.
    let typed = form.fields().map(|(name, text)| match name {
        "q" => (name, text),
        _ => (name, text.trim_start_matches('@')),
    });
    let filtered = input_of(operation, typed)?;

    let (mut section, mut input) = (Section::new(listing), filtered.clone());
    section.has_heading = false;
    if listing.on.is_none() {
        input.extend(listing.input.clone());
        section.actions = actions::for_listing(&loader, listing, &Value::Null);
    }
    if section.layout == Layout::Facts {
        section.layout = Layout::Table;
    }
    section.problem = loader.fill_section(&mut section, input, false).await.err();
    let only_group = section.groups.first().filter(|_| !section.is_board());
    let page = ListingPage {
        frame: viewer.frame(&menu_entry(operation)),
        description: &operation.plugin.manifest.description,
        filters: Filters::of(&mut loader, listing, operation, &form, &filtered).await,
        is_filtered: form.is_filtered(),
        pager: form.pager(only_group.and_then(|group| group.next_cursor.as_deref())),
        section,
    };
    Ok(Screen::of(&page).refusing(page.section.problem))
}
