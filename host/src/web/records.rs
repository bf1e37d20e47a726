//! Plugins' pages, built from what their manifests declare: listings, records and their forms.

mod actions;
mod cells;
mod detail;
mod filters;
mod links;
mod listing;
mod loader;
mod needs;
mod section;
mod values;

pub use self::{
    detail::page as record,
    listing::page as listing,
    needs::{Needs, needs},
};
use crate::plugin::{
    Operation, PluginSet,
    manifest::{
        Method, ResponseBody,
        pages::{Detail, Listing},
    },
};

/// A plugin's route, appended to this, is the address of its record's page.
pub const PREFIX: &str = "/web/records";

/// Those that are in the menu.
pub fn listings(set: &PluginSet) -> impl Iterator<Item = &Listing> {
    all_listings(set).filter(|listing| listing.on.is_none())
}

fn all_listings(set: &PluginSet) -> impl Iterator<Item = &Listing> {
    set.plugins().iter().flat_map(|plugin| &plugin.manifest.listings)
}

pub fn href(listing: &Listing) -> String {
    format!("/web/lists/{}", listing.name())
}

/// The page that shows what a plugin's route answers, if there is one.
pub fn page_of(set: &PluginSet, path: &str) -> Option<String> {
    let has_page = set.route(path)?.value.iter().any(|operation| has_page(operation));
    has_page.then(|| format!("{PREFIX}{path}"))
}

/// Any public read of one record has a page, even if its plugin declares none.
fn has_page(operation: &Operation) -> bool {
    detail_of(operation).is_some()
        || (operation.method() == Some(&Method::GET)
            && operation.spec.is_public_read()
            && operation.spec.response == ResponseBody::Data)
}

fn detail_of(operation: &Operation) -> Option<&Detail> {
    operation.plugin.manifest.details.iter().find(|detail| detail.operation == operation.spec.id)
}

/// The address of the menu entry that an operation's pages belong under, or else nothing.
fn menu_entry(operation: &Operation) -> String {
    let listings = &operation.plugin.manifest.listings;
    listings.iter().find(|listing| listing.on.is_none()).map(href).unwrap_or_default()
}
