//! One input of a form.

use serde_json::Value;

/// A string that may be longer than this gets several lines.
const MAX_LINE_CHARACTERS: u64 = 300;

pub struct Field {
    pub(super) name: String,
    pub(super) label: String,
    pub(super) control: Control,
    /// Each value with its label.
    pub(super) options: Vec<(String, String)>,
    pub(super) value: String,
    pub(super) hint: String,
    pub(super) placeholder: String,
    pub(super) is_required: bool,
    pub(super) keeps_blank: bool,
    pub(super) refuses_blank: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Control {
    Line,
    Number,
    Text,
    Checkbox,
    Select,
}

impl Field {
    fn new(control: Control, name: &str, label: &str) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            control,
            options: Vec::new(),
            value: String::new(),
            hint: String::new(),
            placeholder: String::new(),
            is_required: false,
            keeps_blank: false,
            refuses_blank: false,
        }
    }

    pub fn line(name: &str, label: &str) -> Self {
        Self::new(Control::Line, name, label)
    }

    /// Text of several lines.
    pub fn text(name: &str, label: &str) -> Self {
        Self::new(Control::Text, name, label)
    }

    pub fn number(name: &str, label: &str) -> Self {
        Self::new(Control::Number, name, label)
    }

    /// A browser sends nothing for a box that is not ticked, which then counts as false.
    pub fn checkbox(name: &str, label: &str) -> Self {
        Self::new(Control::Checkbox, name, label).keep_blank()
    }

    pub fn select(name: &str, label: &str, options: impl Options) -> Self {
        Self { options: options.into_pairs(), ..Self::new(Control::Select, name, label) }
    }

    /// The input that fits a property of a JSON Schema.
    pub fn from_schema(name: &str, schema: &Value) -> Self {
        let words = name.trim_end_matches("_id").replace('_', " ");
        let mut letters = words.chars();
        let first = letters.next().into_iter().flat_map(char::to_uppercase);
        let label: &String = &first.chain(letters).collect();
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let field = match (schema["enum"].as_array(), schema["type"].as_str()) {
            (Some(words), _) => {
                Self::select(name, label, words.iter().map(|word| (text(word), text(word))))
            }
            (_, Some("boolean")) => Self::checkbox(name, label),
            (_, Some("integer")) => Self::number(name, label),
            (_, Some("object")) => Self::text(name, label),
            _ if schema["maxLength"].as_u64() > Some(MAX_LINE_CHARACTERS) => {
                Self::text(name, label)
            }
            _ => Self::line(name, label),
        };
        match &schema["default"] {
            Value::Null | Value::Array(_) | Value::Object(_) => field,
            default => field.value(text(default)),
        }
    }

    pub fn label(self, label: &str) -> Self {
        Self { label: label.into(), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub fn placeholder(self, placeholder: &str) -> Self {
        Self { placeholder: placeholder.into(), ..self }
    }

    /// What it holds at first.
    pub fn value(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
    }

    /// Sends it even when it is empty, which is how a value is cleared. Otherwise it is left out.
    pub fn keep_blank(self) -> Self {
        Self { keeps_blank: true, ..self }
    }

    /// For a value that the operation cannot clear, and would keep if the field were left out.
    pub fn refuse_blank(self) -> Self {
        Self { refuses_blank: true, ..self.required() }
    }

    /// A list with no initial value must not choose one for the person.
    pub(super) fn needs_blank_option(&self) -> bool {
        self.value.is_empty() && !self.options.iter().any(|(value, _)| value.is_empty())
    }
}

/// Values, each with its label.
pub trait Options {
    fn into_pairs(self) -> Vec<(String, String)>;
}

impl<I: IntoIterator<Item = (V, L)>, V: ToString, L: ToString> Options for I {
    fn into_pairs(self) -> Vec<(String, String)> {
        self.into_iter().map(|(value, label)| (value.to_string(), label.to_string())).collect()
    }
}
