//! The bridge to the WIT world. `testing::host` has the same functions for native builds.

pub use generated::*;

use crate::{Failure as Refusal, Plugin};

#[allow(unsafe_code, clippy::too_many_arguments)]
mod generated {
    wit_bindgen::generate!({ path: "../../wit", world: "plugin", pub_export_macro: true });
}

/// What `plugin!` implements to become the component's exports.
pub trait Exported {
    const PLUGIN: &Plugin;
}

impl<T: Exported> Guest for T {
    fn describe(settings: Option<String>) -> String {
        T::PLUGIN.describe(settings)
    }

    fn handle(Request { operation, caller, input, headers }: Request) -> Result<Response, Failure> {
        let request = crate::Request { operation, caller, input, headers };
        let crate::Response { body, meta } = T::PLUGIN.handle(&request)?;
        Ok(Response { body, meta })
    }

    fn before_post(post: String) -> Result<(), Failure> {
        Ok(T::PLUGIN.check_post(&post)?)
    }

    fn handle_events(events: String) -> Result<(), Failure> {
        Ok(T::PLUGIN.handle_events(&events)?)
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { code, message, retry_after }: Refusal) -> Self {
        Self { code, message, retry_after }
    }
}

impl From<Failure> for Refusal {
    fn from(Failure { code, message, retry_after }: Failure) -> Self {
        Self { code, message, retry_after }
    }
}

pub(crate) mod host {
    pub use imports::{
        available, count, delete, emit, get, last_id, next_id, notify, now, public_url, schedule,
        settings, unschedule,
    };

    use super::commons::plugin::host as imports;
    use crate::query::Found;
    use crate::{Blob, Level, Result};

    pub fn log(level: Level, message: &str) {
        let level = match level {
            Level::Debug => imports::Level::Debug,
            Level::Info => imports::Level::Info,
            Level::Warn => imports::Level::Warn,
            Level::Error => imports::Level::Error,
        };
        imports::log(level, message);
    }

    pub fn put(collection: &str, key: &str, value: &str) -> Result<()> {
        Ok(imports::put(collection, key, value)?)
    }

    pub fn find(collection: &str, query: &str) -> Result<Found> {
        let imports::Page { documents, cursor } = imports::find(collection, query)?;
        let documents = documents.into_iter().map(|found| (found.key, found.value)).collect();
        Ok(Found { documents, cursor })
    }

    pub fn create_blob(bytes: &[u8]) -> Blob {
        let imports::Blob { sha256, size } = imports::create_blob(bytes);
        Blob { sha256, size }
    }

    pub fn read_blob(sha256: &str, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(imports::read_blob(sha256, offset, length)?)
    }

    pub fn act(operation: &str, input: &str, options: &str) -> Result<String> {
        Ok(imports::act(operation, input, options)?)
    }

    pub fn send(request: &str, options: &str) -> Result<String> {
        Ok(imports::send(request, options)?)
    }

    pub fn call(operation: &str, input: &str) -> Result<String> {
        Ok(imports::call(operation, input)?)
    }
}
