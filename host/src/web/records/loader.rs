//! The calls that one page makes to plugins. Together they spend each budget once.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::HashMap;
use serde_json::{Value, json};

use crate::{
    model::{Code, Result},
    plugin::{Fields, Operation, PaidBudgets, PluginSet, manifest::ResponseBody},
    web::{Viewer, no_page},
};

/// Past either of these, a page's links show a record's type and id in place of its title.
const MAX_LOOKUPS: usize = 100;
const MAX_LOOKUP_TIME: Duration = Duration::from_secs(5);

pub struct Loader<'a> {
    pub viewer: &'a Viewer<'a>,
    pub set: &'a PluginSet,
    paid: PaidBudgets,
    /// Whether any of the calls spends a budget of its plugin's own.
    pub is_metered: bool,
    /// By operation and input. A page names the same project or task many times.
    looked_up: HashMap<String, Result<Value>>,
    started_at: Instant,
}

impl<'a> Loader<'a> {
    pub fn new(viewer: &'a Viewer<'a>, set: &'a PluginSet) -> Self {
        let started_at = Instant::now();
        Self {
            viewer,
            set,
            paid: PaidBudgets::default(),
            is_metered: false,
            looked_up: HashMap::default(),
            started_at,
        }
    }

    pub fn operation(&self, id: &str) -> Result<&'a Arc<Operation>> {
        self.set.operation(id).ok_or_else(no_page)
    }

    /// The answer in its envelope. A text is the field `text` of `data`.
    pub async fn call(&mut self, operation: &Arc<Operation>, fields: Fields) -> Result<Value> {
        let Viewer { site, context, reader, origin, .. } = self.viewer;
        let caller = reader.caller().cloned();
        if caller.is_none() && !operation.spec.is_public_read() {
            return Err(Code::Unauthorized.because("Sign in to see this."));
        }
        self.is_metered |= !operation.meters.is_empty();
        let admitted = site.plugins.admit_another(operation, context, caller, &mut self.paid)?;
        let input = operation.input.check(fields)?;
        let answer = admitted.through(origin).call(&input, None).await?;
        match operation.spec.response {
            ResponseBody::Text => {
                Ok(json!({ "data": { "text": String::from_utf8_lossy(&answer.json) } }))
            }
            _ => answer.parse(),
        }
    }

    /// The `data` of a read. `None` once the page has looked up all that it may.
    pub async fn look_up(
        &mut self,
        operation: &Arc<Operation>,
        fields: &Fields,
    ) -> Option<Result<Value>> {
        let key = format!("{} {}", operation.spec.id, json!(fields));
        if !self.looked_up.contains_key(&key) {
            if self.looked_up.len() >= MAX_LOOKUPS || self.started_at.elapsed() > MAX_LOOKUP_TIME {
                return None;
            }
            let data = self.call(operation, fields.clone()).await.map(|mut it| it["data"].take());
            self.looked_up.insert(key.clone(), data);
        }
        self.looked_up.get(&key).cloned()
    }
}

/// Reads texts from a URL as the operation's types.
pub fn input_of<'a>(
    operation: &Operation,
    texts: impl Iterator<Item = (&'a str, impl AsRef<str>)>,
) -> Result<Fields> {
    let mut fields = Fields::new();
    for (name, text) in texts {
        operation.input.add_text(&mut fields, name, text.as_ref())?;
    }
    Ok(fields)
}

/// Adds to a record those of another answer's fields that it lacks.
pub fn merge(record: &mut Value, more: Value) {
    if let (Value::Object(record), Value::Object(more)) = (record, more) {
        for (name, value) in more {
            record.entry(name).or_insert(value);
        }
    }
}
