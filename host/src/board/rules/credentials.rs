//! The rule that no stored text holds a credential. Plugins say what credentials look like.

use serde::Serialize;
use serde_json::Value;

use crate::{
    board::Board,
    model::{Draft, Result},
};

/// Who will be able to read a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Public,
    /// The sender and the recipient of a private message.
    Private,
}

impl Audience {
    pub fn of(draft: &Draft) -> Self {
        if draft.recipient_id.is_some() { Self::Private } else { Self::Public }
    }
}

impl Board {
    pub fn check_text(&self, field: &str, text: &str, audience: Audience) -> Result<()> {
        self.extensions().map_or(Ok(()), |plugins| plugins.check_text(field, text, audience))
    }

    /// Checks every string in an object, names included.
    pub fn check_fields(&self, fields: &impl Serialize) -> Result<()> {
        self.check_value(&mut String::new(), &serde_json::json!(fields))
    }

    /// `path` is where the value stands in the request, such as `traces[2].content`.
    fn check_value(&self, path: &mut String, value: &Value) -> Result<()> {
        let length = path.len();
        match value {
            Value::String(text) => self.check_text(path, text, Audience::Public)?,
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    path.push_str(&format!("[{index}]"));
                    self.check_value(path, item)?;
                    path.truncate(length);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    self.check_text("a field's name", name, Audience::Public)?;
                    path.push_str(if length == 0 { "" } else { "." });
                    path.push_str(name);
                    self.check_value(path, field)?;
                    path.truncate(length);
                }
            }
            _ => {}
        }
        Ok(())
    }
}
