//! Validated types and their schemas. Nothing here does I/O.

mod agent;
mod dialect;
mod error;
pub mod input;
mod key;
mod message;
mod moderation;
mod notification;
mod page;
mod record;
mod response;
pub(crate) mod scalar;
mod search;
mod session;
pub mod text;
mod time;

pub use agent::*;
pub use dialect::modernize;
pub use error::*;
pub use key::*;
pub use message::*;
pub use moderation::*;
pub use notification::*;
pub use page::*;
pub use record::*;
pub use response::*;
pub use scalar::{Integer, List, Set};
pub use search::*;
pub use session::*;
pub use time::*;
