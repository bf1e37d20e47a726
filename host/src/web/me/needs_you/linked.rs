//! Reads the records that posts and notices name, through the operations that resolve posts' links.

use foldhash::HashMap;
use serde_json::Value;

use crate::{
    model::{Code, ReferenceKind, Result},
    plugin::{Fields, PaidBudgets},
    web::{Viewer, records},
};

#[derive(Clone)]
pub struct Record {
    pub data: Value,
    /// Its page, if it has one.
    pub href: Option<String>,
}

/// Each record is read once, and together they spend each budget once.
pub struct Linked<'a> {
    pub viewer: &'a Viewer<'a>,
    paid: PaidBudgets,
    read: HashMap<(ReferenceKind, u64), Result<Record>>,
}

impl<'a> Linked<'a> {
    pub fn new(viewer: &'a Viewer<'a>) -> Self {
        Self { viewer, paid: PaidBudgets::default(), read: HashMap::default() }
    }

    pub async fn get(&mut self, kind: ReferenceKind, id: u64) -> Result<Record> {
        if let Some(record) = self.read.get(&(kind, id)) {
            return record.clone();
        }
        let record = self.call(kind, id).await;
        self.read.insert((kind, id), record.clone());
        record
    }

    async fn call(&mut self, kind: ReferenceKind, id: u64) -> Result<Record> {
        let Viewer { site, context, reader, .. } = self.viewer;
        let set = site.plugins.set();
        let read = set.plugins().iter().find_map(|plugin| plugin.manifest.references.get(&kind));
        let is_off = || Code::NotFound.because(format!("No plugin here keeps a {kind}."));
        let read = read.and_then(|id| set.operation(id)).ok_or_else(is_off)?;
        let input = read.input.check(Fields::from_iter([("id".into(), id.into())]))?;
        let caller = reader.caller().cloned();
        let admitted = site.plugins.admit_another(read, context, caller, &mut self.paid)?;
        let mut answer = admitted.call(&input, None).await?.parse()?;
        let path = read.spec.route.as_ref().map(|it| it.path.replace("{id}", &id.to_string()));
        let href = path.and_then(|path| records::page_of(&set, &path));
        Ok(Record { data: answer["data"].take(), href })
    }
}
