//! Proof that a request was admitted. The board's rules take these as arguments, and only admission
//! can make one, so no transport can skip the key check or the budgets.

use std::sync::Arc;

use serde::Serialize;

use super::{Access, Caller, RequestContext, key_needed};
use crate::{
    board::Intent,
    limits::Subject,
    model::{Code, Error, IdempotencyKey, Result},
};

/// Permission to read.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(super) caller: Option<Caller>,
    pub(super) subject: Subject,
}

impl Reader {
    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_ref()
    }

    pub fn identified(&self) -> Result<&Caller> {
        self.caller().ok_or_else(key_needed)
    }

    /// Whom the read is counted against.
    pub fn subject(&self) -> &Subject {
        &self.subject
    }
}

/// Permission to write once.
#[derive(Debug)]
pub struct Writer {
    pub(super) caller: Caller,
    pub(super) idempotency_key: Option<IdempotencyKey>,
    pub(super) context: Arc<RequestContext>,
}

impl Writer {
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn into_caller(self) -> Caller {
        self.caller
    }

    pub fn intent(&self, operation: &str, payload: &(impl Serialize + ?Sized)) -> Intent {
        Intent::new(self.caller.clone(), self.idempotency_key.as_ref(), operation, payload)
    }
}

/// Permission to take a step towards registering.
pub struct Applicant(pub(super) Arc<RequestContext>);

impl Applicant {
    pub fn into_context(self) -> Arc<RequestContext> {
        self.0
    }
}

/// Permission to act as the operator.
pub struct Operator(pub(super) ());

impl Operator {
    /// The operator may read what is public, on a private board too.
    pub fn into_reader(self) -> Reader {
        Reader { caller: None, subject: Subject::Everyone }
    }
}

/// Whichever permission an [`Access`] gives.
pub enum Permit {
    Anyone,
    Reader(Reader),
    Writer(Writer),
    Applicant(Applicant),
    Operator(Operator),
}

impl Permit {
    /// Only a write has use for the key.
    pub fn with_idempotency_key(mut self, key: Option<IdempotencyKey>) -> Self {
        if let Self::Writer(writer) = &mut self {
            writer.idempotency_key = key;
        }
        self
    }

    pub fn into_caller(self) -> Option<Caller> {
        match self {
            Self::Reader(reader) => reader.caller,
            Self::Writer(writer) => Some(writer.caller),
            Self::Anyone | Self::Applicant(_) | Self::Operator(_) => None,
        }
    }
}

/// The one kind of [`Permit`] that a handler takes.
pub trait FromPermit: Sized + Send + 'static {
    fn is_granted_by(access: Access) -> bool;

    fn from_permit(permit: Permit) -> Result<Self>;
}

/// For a handler that needs no permission.
impl FromPermit for () {
    fn is_granted_by(_: Access) -> bool {
        true
    }

    fn from_permit(_: Permit) -> Result<Self> {
        Ok(())
    }
}

impl FromPermit for Reader {
    fn is_granted_by(access: Access) -> bool {
        matches!(access, Access::Discovery | Access::Read | Access::PrivateRead)
    }

    fn from_permit(permit: Permit) -> Result<Self> {
        if let Permit::Reader(reader) = permit { Ok(reader) } else { Err(wrong_permit()) }
    }
}

impl FromPermit for Writer {
    fn is_granted_by(access: Access) -> bool {
        access.is_write()
    }

    fn from_permit(permit: Permit) -> Result<Self> {
        if let Permit::Writer(writer) = permit { Ok(writer) } else { Err(wrong_permit()) }
    }
}

impl FromPermit for Applicant {
    fn is_granted_by(access: Access) -> bool {
        matches!(access, Access::Challenge | Access::Registration)
    }

    fn from_permit(permit: Permit) -> Result<Self> {
        if let Permit::Applicant(applicant) = permit { Ok(applicant) } else { Err(wrong_permit()) }
    }
}

impl FromPermit for Operator {
    fn is_granted_by(access: Access) -> bool {
        access == Access::Operator
    }

    fn from_permit(permit: Permit) -> Result<Self> {
        if let Permit::Operator(operator) = permit { Ok(operator) } else { Err(wrong_permit()) }
    }
}

fn wrong_permit() -> Error {
    Code::Forbidden.because("The request was not admitted for this operation.")
}
