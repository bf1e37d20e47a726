//! Forms that run an operation as the person who is signed in.
//!
//! A page describes an [`Action`] and prints it. The form posts to that page's own address, where
//! `submit` runs it. If it is refused, the page is rendered again, and the same `Action` then shows
//! the error and what was typed.

mod arguments;
mod field;
mod posted;
mod problem;
mod submit;

use std::{fmt, sync::Arc};

use askama::{Template, filters::HtmlSafe};
use serde::{Deserialize, Serialize};

use self::{field::Control, problem::Problem};
pub use self::{
    field::Field,
    posted::{Posted, Refusal, Submission, redirect},
    submit::submit,
};
use super::{parts::Prose, session::SignedIn};
use crate::board::FormSigner;

/// What all the forms of one page share. It is empty when nobody is signed in.
#[derive(Clone, Default)]
pub struct Forms(Option<Arc<Shared>>);

struct Shared {
    signer: FormSigner,
    /// The page's own address.
    target: String,
    refusal: Option<Arc<Refusal>>,
}

impl Forms {
    pub fn new(signed_in: Option<&SignedIn>, target: &str, refusal: Option<Arc<Refusal>>) -> Self {
        Self(signed_in.map(|signed_in| {
            Arc::new(Shared { signer: signed_in.signer.clone(), target: target.into(), refusal })
        }))
    }

    /// `operation` is the id of a plugin's operation, or the name of one of the core's tools.
    pub fn action(&self, operation: &str, label: &str) -> Action {
        Action {
            forms: self.clone(),
            call: Call { operation: operation.into(), ..Call::default() },
            label: label.into(),
            fields: Vec::new(),
            summary: None,
            style: "",
        }
    }
}

/// The part of a form that the page decides. It travels in a hidden field, signed.
#[derive(Default, Serialize, Deserialize)]
struct Call {
    operation: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fixed: Vec<(String, String)>,
    /// The fields that are sent even when they are empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keep_blank: Vec<String>,
    /// The fields that are refused when they are emptied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    refuse_blank: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    then: Option<String>,
    /// Tells apart the forms of a page that are otherwise alike.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    about: Option<String>,
}

/// One form. It prints nothing for a visitor who is not signed in.
pub struct Action {
    forms: Forms,
    call: Call,
    label: String,
    fields: Vec<Field>,
    summary: Option<String>,
    style: &'static str,
}

impl Action {
    /// An argument that the person cannot change.
    pub fn fixed(mut self, name: &str, value: impl ToString) -> Self {
        self.call.fixed.push((name.into(), value.to_string()));
        self
    }

    pub fn field(mut self, field: Field) -> Self {
        self.call.keep_blank.extend(field.keeps_blank.then(|| field.name.clone()));
        self.call.refuse_blank.extend(field.refuses_blank.then(|| field.name.clone()));
        self.fields.push(field);
        self
    }

    /// Shows only `summary` until that is clicked.
    pub fn folded(self, summary: &str) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    pub fn unfolded(self) -> Self {
        Self { summary: None, ..self }
    }

    pub fn quiet(self) -> Self {
        Self { style: "secondary", ..self }
    }

    pub fn dangerous(self) -> Self {
        Self { style: "danger", ..self }
    }

    /// Where success leads, if not back to the page. `{name}` stands for that field of the answer.
    pub fn then(mut self, address: &str) -> Self {
        self.call.then = Some(address.into());
        self
    }

    /// Names what it stands beside, so that a refusal returns to this form and not to its twin.
    pub fn about(mut self, subject: impl ToString) -> Self {
        self.call.about = Some(subject.to_string());
        self
    }

    /// Makes it print nothing, unless the condition holds.
    pub fn only_if(self, condition: bool) -> Self {
        if condition { self } else { Self { forms: Forms::default(), ..self } }
    }

    pub fn is_offered(&self) -> bool {
        self.forms.0.is_some()
    }
}

#[derive(Template)]
#[template(path = "web/forms/action.html")]
struct Printed<'a> {
    action: &'a Action,
    target: &'a str,
    call: &'a str,
    token: String,
    refusal: Option<&'a Refusal>,
    problem: Option<Problem<'a>>,
}

impl Printed<'_> {
    fn value<'a>(&'a self, field: &'a Field) -> &'a str {
        self.refusal.map_or(&field.value, |refusal| refusal.typed.get(&field.name))
    }

    fn is_at_fault(&self, field: &Field) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.faulty.contains(&field.name.as_str()))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Some(Shared { signer, target, refusal }) = self.forms.0.as_deref() else {
            return Ok(());
        };
        let call = serde_json::to_string(&self.call).map_err(|_| fmt::Error)?;
        let refusal = refusal.as_deref().filter(|refusal| refusal.claim(&call));
        let token = posted::token(signer, &call);
        let problem = refusal.map(|refusal| Problem::new(&refusal.error.message, &self.fields));
        Printed { action: self, target, call: &call, token, refusal, problem }.fmt(formatter)
    }
}

impl HtmlSafe for Action {}
