//! The plugins that are on, and the way from a URL or an id to an operation. A reload makes a new
//! set, and a request keeps the one that it began with.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;

use crate::{
    model::{self, ReferenceKind},
    plugin::{
        Operation, Plugin,
        manifest::{Auth, Name, Route, pages::Detail},
        records::RecordType,
        sandbox::scope::PLUGIN_ONLY_CALLS,
    },
};

/// What the core serves, which no plugin may shadow.
pub struct Reserved {
    /// Templates, with `{parameters}`.
    pub paths: Vec<String>,
    /// Everything below these paths.
    pub prefixes: Vec<String>,
    /// Operation ids and tool names.
    pub names: Vec<String>,
}

#[derive(Default)]
pub struct PluginSet {
    pub(in crate::plugin) plugins: Vec<Arc<Plugin>>,
    operations: Vec<Arc<Operation>>,
    by_id: HashMap<Name, Arc<Operation>>,
    router: matchit::Router<Vec<Arc<Operation>>>,
    resolvers: BTreeMap<ReferenceKind, Arc<Operation>>,
    record_types: BTreeMap<Name, RecordType>,
}

impl PluginSet {
    pub(in crate::plugin) fn new(
        plugins: Vec<(Arc<Plugin>, Vec<Operation>)>,
        core: &Reserved,
    ) -> Result<Self> {
        let mut set = Self::default();
        for (plugin, operations) in plugins {
            let name = plugin.name().clone();
            set.add(plugin, operations, core)
                .with_context(|| format!("cannot load the plugin {name}"))?;
        }
        Ok(set)
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    /// In the order of plugins' names, then of their manifests.
    pub fn operations(&self) -> &[Arc<Operation>] {
        &self.operations
    }

    pub fn operation(&self, id: &str) -> Option<&Arc<Operation>> {
        self.by_id.get(id)
    }

    /// The operations at a path, one for each method, and the path's undecoded parameters.
    pub fn route<'p>(&self, path: &'p str) -> Option<matchit::Match<'_, 'p, &Vec<Arc<Operation>>>> {
        self.router.at(path.strip_suffix('/').unwrap_or(path)).ok()
    }

    /// The types of hit that plugins add to the board's search.
    pub fn searchable_types(&self) -> impl Iterator<Item = &str> {
        self.plugins.iter().flat_map(|plugin| plugin.manifest.searchable_types())
    }

    /// Records' pages on the web site.
    pub fn details(&self) -> impl Iterator<Item = &Detail> {
        self.plugins.iter().flat_map(|plugin| &plugin.manifest.details)
    }

    pub(in crate::plugin) fn resolver(&self, kind: ReferenceKind) -> Option<&Arc<Operation>> {
        self.resolvers.get(&kind)
    }

    /// By the name that a plugin declares, or by `PLUGIN.COLLECTION`.
    pub(in crate::plugin) fn record_type(&self, name: &str) -> model::Result<RecordType> {
        let undeclared = || {
            let (plugin, collection) = name.split_once('.')?;
            let plugin = self.plugins.iter().find(|known| known.name().as_str() == plugin)?;
            let (collection, _) = plugin.manifest.collections.get_key_value(collection)?;
            Some(RecordType { plugin: plugin.clone(), collection: collection.clone() })
        };
        self.record_types.get(name).cloned().or_else(undeclared).ok_or_else(|| {
            let known: Vec<_> = self.record_types.keys().map(Name::as_str).collect();
            model::Error::invalid(format!("type: must be one of [{}]", known.join(", ")))
        })
    }

    fn add(
        &mut self,
        plugin: Arc<Plugin>,
        operations: Vec<Operation>,
        core: &Reserved,
    ) -> Result<()> {
        let mut by_path = BTreeMap::<_, Vec<Arc<Operation>>>::new();
        let earlier = self.operations.len();
        for operation in operations.into_iter().map(Arc::new) {
            let id = &operation.spec.id;
            ensure!(
                !core.names.iter().any(|name| name == id.as_str())
                    && !PLUGIN_ONLY_CALLS.contains(&id.as_str()),
                "the operation id {id} belongs to the board; rename the plugin's"
            );
            if let Some(other) = self.by_id.insert(id.clone(), operation.clone()) {
                let other = other.plugin.name();
                bail!(
                    "the operation id {id} is already used by the plugin {other}; rename one, or turn one off"
                );
            }
            if let Some(route) = &operation.spec.route {
                check_route(route, operation.spec.auth(), core, &self.operations[..earlier])?;
                let siblings = by_path.entry(route.routed_path().to_owned()).or_default();
                let is_repeat = siblings.iter().any(|other| other.method() == Some(&route.method));
                ensure!(!is_repeat, "it declares the route {route} twice; change one");
                siblings.push(operation.clone());
            }
            self.operations.push(operation);
        }
        for (path, operations) in by_path {
            let advice =
                || format!("its path {path} repeats another of its own; name the parameters alike");
            self.router.insert(&path, operations).with_context(advice)?;
        }
        for (kind, id) in &plugin.manifest.references {
            let resolver = self.by_id.get(id).context("its resolver is not declared")?;
            if let Some(other) = self.resolvers.insert(*kind, resolver.clone()) {
                bail!(
                    "the plugin {} already resolves {kind} links; turn one off",
                    other.plugin.name()
                );
            }
        }
        for (collection, spec) in &plugin.manifest.collections {
            let Some(record) = &spec.record else { continue };
            let record_type = RecordType { plugin: plugin.clone(), collection: collection.clone() };
            if let Some(other) = self.record_types.insert(record.kind.clone(), record_type) {
                let (kind, other) = (&record.kind, other.plugin.name());
                bail!("the plugin {other} already has the record type {kind}; rename one");
            }
        }
        let mut types = BTreeSet::from_iter(self.searchable_types());
        if let Some(kind) = plugin.manifest.searchable_types().find(|kind| !types.insert(kind)) {
            bail!("the searchable type {kind} is declared twice on this board; rename one");
        }
        for Detail { kind, .. } in &plugin.manifest.details {
            let is_free = self.details().all(|other| other.kind != *kind);
            ensure!(is_free, "the detail type {kind} is declared twice on this board; rename one");
        }
        let others = self.plugins.iter().flat_map(|other| &other.manifest.listings);
        let taken = BTreeSet::from_iter(others.map(|listing| listing.name()));
        if let Some(listing) = plugin.manifest.listings.iter().find(|it| taken.contains(it.name()))
        {
            bail!("another plugin has a listing with the name {}; rename one", listing.name());
        }
        self.plugins.push(plugin);
        Ok(())
    }
}

fn check_route(
    route: &Route,
    auth: Auth,
    core: &Reserved,
    others: &[Arc<Operation>],
) -> Result<()> {
    let depth = route.routed_path().matches('/').count();
    // The manifest's rules have put an operator's route in the part that is set aside for it.
    let below = core.prefixes.iter().filter(|_| auth != Auth::Operator).map(|prefix| {
        prefix.clone() + &"/{any}".repeat(depth.saturating_sub(prefix.matches('/').count()))
    });
    if let Some(path) = core.paths.iter().cloned().chain(below).find(|path| route.overlaps(path)) {
        bail!("its route {route} overlaps the board's own {path}; give it another path");
    }
    for other in others {
        if let Some(taken) = other.spec.route.as_ref().filter(|taken| route.overlaps(&taken.path)) {
            let other = other.plugin.name();
            bail!(
                "its route {route} overlaps {taken} of the plugin {other}; change one, or turn one off"
            );
        }
    }
    Ok(())
}
