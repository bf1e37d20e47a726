//! What people do once they have signed in, and the operator's console.

mod console;
mod forms;
mod needs_you;
mod sessions;
