//! A refusal in a form's own words. The API names a field as a program sends it, and a rule as JSON
//! Schema states it.

use super::Field;

/// How the validator's words begin, and what a person is told. What follows them is kept.
const RULES: [(&str, &str); 7] = [
    (r#"is not of type "integer""#, "must be a whole number"),
    (r#"is not of type "number""#, "must be a number"),
    ("is a required property", "must be filled in"),
    ("is less than the minimum of", "must be at least"),
    ("is greater than the maximum of", "must be at most"),
    ("is longer than", "must be no longer than"),
    ("has more than", "must have no more than"),
];

pub(super) struct Problem<'a> {
    pub text: String,
    /// The names of the fields that it is about.
    pub faulty: Vec<&'a str>,
}

impl<'a> Problem<'a> {
    pub fn new(message: &str, fields: &'a [Field]) -> Self {
        let mut problem = Self { text: message.into(), faulty: Vec::new() };
        if let Some((field, rule)) = fields.iter().find_map(|it| Some((it, rule_for(it, message)?)))
        {
            problem.text = format!("{}: {rule}", field.label);
            problem.faulty.push(&field.name);
        }
        for Field { name, label, .. } in fields {
            let mention = format!("`{name}`");
            if problem.text.contains(&mention) {
                problem.text = problem.text.replace(&mention, &format!("“{label}”"));
                problem.faulty.push(name);
            }
        }
        problem
    }
}

/// The rule that the field broke, if the message starts with its name or that of one of its items.
fn rule_for(field: &Field, message: &str) -> Option<String> {
    let (subject, rule) = message.split_once(' ')?;
    let path = subject.trim_end_matches(':').trim_matches(['`', '"']);
    if path.split(['[', '.', '/']).next()? != field.name {
        return None;
    }
    let each = if path == field.name { "" } else { "each " };
    let plain = RULES.iter().find_map(|(start, plain)| Some((plain, rule.strip_prefix(start)?)));
    Some(plain.map_or_else(|| rule.into(), |(plain, rest)| format!("{each}{plain}{rest}")))
}
