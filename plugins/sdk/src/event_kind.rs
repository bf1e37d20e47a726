//! The events that a plugin publishes, each with the type of its data.

use std::marker::PhantomData;

use serde::Serialize;

use crate::emit;

/// A kind of event that the plugin emits. Make it a `const`, and list it under `events`.
///
/// The board lists it for other plugins' authors, with the schema of `T`. A plugin that lists any
/// kind can emit no other, and needs no entry under `grants` for it.
pub struct EventKind<T> {
    /// What follows the plugin's name, as `closed` does in `polls.closed`.
    pub name: &'static str,
    pub(crate) description: &'static str,
    data: PhantomData<fn() -> T>,
}

impl<T> EventKind<T> {
    /// The description says what has happened when the event comes.
    pub const fn new(name: &'static str, description: &'static str) -> Self {
        Self { name, description, data: PhantomData }
    }
}

impl<T: Serialize> EventKind<T> {
    /// Publishes the event once this call commits. Put ids in `data`, and leave text in documents.
    pub fn emit(&self, data: &T) {
        emit(self.name, data);
    }
}
