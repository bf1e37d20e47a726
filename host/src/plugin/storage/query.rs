//! Answers `find` and `count`: walks the narrowest index, and checks the rest document by document.

use std::sync::Arc;

use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    Collection, Document, StorageError,
    plan::{Condition, Plan},
    search_index::Candidates,
};
use crate::model::text::fold;

const DEFAULT_LIMIT: usize = 30;
const MAX_LIMIT: usize = 1000;
/// A scan cannot be interrupted, so these keep one to some tens of milliseconds.
const MAX_EXAMINED: usize = 100_000;
const MAX_SEARCHED_BYTES: usize = 16 << 20;
const MAX_PAGE_BYTES: usize = 1 << 20;
/// How many documents a scan may pass over before it asks the search index for candidates.
const FIRST_MISSES: usize = 32;
/// Listing a candidate costs about this much less than searching a document's text does.
const CANDIDATES_PER_SEARCH: usize = 4;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    #[serde(rename = "where")]
    pub(super) equal: Option<Map<String, Value>>,
    search: Option<String>,
    pub(super) order_by: Option<String>,
    pub(super) descending: Option<bool>,
    pub(super) from: Option<Value>,
    pub(super) to: Option<Value>,
    limit: Option<usize>,
    pub(super) cursor: Option<String>,
}

pub struct Found {
    pub documents: Vec<Arc<Document>>,
    pub cursor: Option<String>,
    /// Whether the scan was long, and so [`Collection::update_search_index`] now has work to do.
    pub wants_index: bool,
}

impl Collection {
    /// Walking an index is quick when matches are many, and asking the search index is quick when they
    /// are few. So the walk goes on, twice as far each time, until asking would be the less work.
    pub fn find(&self, query: &Query) -> Result<Found, StorageError> {
        let limit = query.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(StorageError::misuse(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        if query.search.is_some() && self.layout.spec.search.is_empty() {
            return Err(StorageError::misuse("the collection declares no search fields"));
        }
        let plan = self.plans(query)?.min_by_key(Plan::len).ok_or_else(|| {
            StorageError::misuse(
                "order_by needs an index that ends in that field, after where fields only",
            )
        })?;
        let plan = plan.resumed(query)?;
        let needle = query.search.as_deref().map(fold).unwrap_or_default();
        let finder = Finder::new(&needle);
        let meets_conditions = |document: &Document| {
            let holds =
                |(field, wanted): &Condition| document.values(*field).any(|has| has == wanted);
            plan.unchecked().all(holds)
        };
        let new_page = || Page::new(limit, (!needle.is_empty()).then_some(&finder));

        let (mut walk, mut page, mut wants_index) = (plan.walk(), new_page(), false);
        let (mut examined, mut stretch) = (0, limit + FIRST_MISSES);
        loop {
            let is_full = page.fill(walk.by_ref().take(stretch), meets_conditions);
            examined += stretch;
            let rest = plan.len().saturating_sub(examined);
            if is_full || rest == 0 || examined == MAX_EXAMINED {
                return Ok(page.finish(&plan, is_full || rest > 0, wants_index));
            }
            stretch = examined.min(MAX_EXAMINED - examined);
            if rest <= stretch || wants_index {
                continue;
            }
            let most = if needle.is_empty() { stretch } else { stretch * CANDIDATES_PER_SEARCH };
            let most = most.min(MAX_EXAMINED);
            match self.search_index.candidates(&self.by_key, &needle, &plan.conditions, most) {
                Candidates::TooLong => {}
                Candidates::Unprepared => wants_index = true,
                Candidates::Of(documents) => {
                    let index =
                        plan.index_of(documents.into_iter().filter(|it| meets_conditions(it)));
                    let (plan, mut page) = (plan.over(&index), new_page());
                    let is_full = page.fill(plan.walk(), |_| true);
                    return Ok(page.finish(&plan, is_full, false));
                }
            }
        }
    }

    /// Takes time for each document that has changed since the last call, so no request waits for it.
    pub fn update_search_index(&self) {
        self.search_index.update(&self.by_key);
    }

    pub fn count(&self, query: &Query) -> Result<usize, StorageError> {
        let is_exact = |plan: &Plan| plan.unchecked().next().is_none() && query.search.is_none();
        self.plans(query)?.find(is_exact).map(|plan| plan.len()).ok_or_else(|| {
            StorageError::misuse(
                "count needs an index of exactly the where fields (then order_by) and no search",
            )
        })
    }
}

struct Page<'a> {
    limit: usize,
    /// What a document's text must hold, if anything.
    needle: Option<&'a Finder<'a>>,
    documents: Vec<Arc<Document>>,
    bytes: usize,
    searched_bytes: usize,
    /// The last entry that the page took or passed over.
    last: &'a [u8],
}

impl<'a> Page<'a> {
    fn new(limit: usize, needle: Option<&'a Finder<'a>>) -> Self {
        Self { limit, needle, documents: Vec::new(), bytes: 0, searched_bytes: 0, last: &[] }
    }

    /// True if it met a match that it has no room for, or has searched as much text as it may.
    fn fill(
        &mut self,
        entries: impl Iterator<Item = (&'a [u8], &'a Arc<Document>)>,
        meets_conditions: impl Fn(&Document) -> bool,
    ) -> bool {
        for (entry, document) in entries {
            if self.searched_bytes >= MAX_SEARCHED_BYTES {
                return true;
            }
            if meets_conditions(document) && self.finds_needle_in(document) {
                if self.documents.len() == self.limit || self.bytes >= MAX_PAGE_BYTES {
                    return true;
                }
                self.bytes += document.size();
                self.documents.push(document.clone());
            }
            self.last = entry;
        }
        false
    }

    fn finds_needle_in(&mut self, document: &Document) -> bool {
        self.needle.is_none_or(|needle| {
            self.searched_bytes += document.size();
            needle.find(&document.folded_text()).is_some()
        })
    }

    fn finish(self, plan: &Plan, has_more: bool, wants_index: bool) -> Found {
        let cursor = has_more.then(|| plan.cursor_after(self.last));
        Found { documents: self.documents, cursor, wants_index }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};
    use serde_json::json;

    use super::*;
    use crate::plugin::storage::Storage;

    #[test]
    fn paging_any_query_gives_what_filtering_and_sorting_would() {
        let declared = json!({"items": {"search": ["text"], "indexes": [
            {"fields": ["color"]}, {"fields": ["tags"]}, {"fields": ["rank"]}, {"fields": ["color", "rank"]}
        ]}});
        let mut storage = Storage::default().reindexed(&serde_json::from_value(declared).unwrap());
        let mut random = StdRng::seed_from_u64(2);
        let mut pick = |below: u64| random.random_range(0..below);
        let mut model = std::collections::BTreeMap::new();
        for _ in 0..900 {
            let id = pick(400);
            let item = json!({"color": pick(3), "tags": [pick(4), pick(4)], "rank": pick(20), "text": format!("Ab{}", pick(10))});
            if pick(5) == 0 {
                assert_eq!(storage.delete("items", &id.to_string()), model.remove(&id).is_some());
            } else {
                storage.restore("items", &id.to_string(), item.to_string().into(), None);
                model.insert(id, item);
            }

            let (color, tag, from) = (pick(5), pick(8), pick(15));
            let (by_rank, descending, search) = (pick(2) == 0, pick(2) == 0, pick(3) == 0);
            let mut query = json!({"where": {}, "from": from, "to": from * 9, "descending": descending, "limit": 1 + pick(9),
                "order_by": by_rank.then_some("rank"), "search": search.then_some("B1")});
            for (field, value, values) in [("color", color, 3), ("tags", tag, 4)] {
                if value < values {
                    query["where"][field] = json!(value);
                }
            }
            let mut expected: Vec<_> = (model.iter())
                .filter(|(_, item)| color >= 3 || item["color"] == color)
                .filter(|(_, item)| tag >= 4 || item["tags"][0] == tag || item["tags"][1] == tag)
                .filter(|(_, item)| !search || item["text"] == "Ab1")
                .map(|(&id, item)| (if by_rank { item["rank"].as_u64().unwrap() } else { id }, id))
                .filter(|(place, _)| (from..=from * 9).contains(place))
                .collect();
            expected.sort_by(|a, b| if descending { b.cmp(a) } else { a.cmp(b) });

            let items = storage.collection("items").unwrap();
            let mut query: Query = serde_json::from_value(query).unwrap();
            if !search && tag >= 4 {
                assert_eq!(items.count(&query).unwrap(), expected.len());
            }
            let mut found = Vec::<u64>::new();
            loop {
                let page = items.find(&query).unwrap();
                if pick(30) == 0 {
                    items.update_search_index();
                }
                found.extend(page.documents.iter().map(|item| item.key.parse::<u64>().unwrap()));
                query.cursor = page.cursor;
                if query.cursor.is_none() {
                    break;
                }
            }
            assert_eq!(found, expected.iter().map(|(_, id)| *id).collect::<Vec<_>>());
        }
    }
}
