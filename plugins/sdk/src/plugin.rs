//! The `plugin!` declaration, and the dispatch of the board's four calls.
//!
//! Each call starts a fresh instance, so the declaration is a constant: nothing is built at
//! start-up.

use serde_json::json;

use crate::board::SETTINGS_TO_DESCRIBE;
use crate::codes::NOT_FOUND;
use crate::{
    Event, Handler, Manifest, Migration, Post, Request, Response, Result, from_json, migration,
    refuse,
};

/// A declared plugin. [`plugin!`](crate::plugin!) makes one, as the constant `PLUGIN`.
pub struct Plugin {
    #[doc(hidden)]
    pub name: &'static str,
    #[doc(hidden)]
    pub version: &'static str,
    #[doc(hidden)]
    pub description: &'static str,
    #[doc(hidden)]
    pub operations: &'static [Handler],
    #[doc(hidden)]
    pub migrations: &'static [(&'static str, &'static [Migration])],
    #[doc(hidden)]
    pub before_post: Option<fn(Post) -> Result<()>>,
    #[doc(hidden)]
    pub on_event: Option<fn(Event) -> Result<()>>,
    #[doc(hidden)]
    pub declare: fn(&mut Manifest),
}

#[doc(hidden)]
impl Plugin {
    pub fn describe(&self, settings: Option<String>) -> String {
        SETTINGS_TO_DESCRIBE.set(Some(settings.unwrap_or_else(|| "{}".into())));
        let mut manifest = Manifest::new(self.name, self.version, self.description);
        for handler in self.operations {
            manifest.operation(handler);
        }
        if self.before_post.is_some() {
            manifest.0["before_post"] = json!({});
        }
        (self.declare)(&mut manifest);
        SETTINGS_TO_DESCRIBE.set(None);
        manifest.0.to_string()
    }

    pub fn handle(&self, request: &Request) -> Result<Response> {
        match self.operations.iter().find(|handler| handler.id == request.operation) {
            Some(handler) => (handler.run)(request),
            None if request.operation == migration::OPERATION => {
                migration::run(self.migrations, &request.input)
            }
            None => refuse!(NOT_FOUND, "{} has no operation {}.", self.name, request.operation),
        }
    }

    pub fn check_post(&self, post: &str) -> Result<()> {
        self.before_post.map_or(Ok(()), |check| check(from_json(post, "before_post")))
    }

    pub fn handle_events(&self, events: &str) -> Result<()> {
        let Some(on_event) = self.on_event else { return Ok(()) };
        from_json::<Vec<Event>>(events, "on_event").into_iter().try_for_each(on_event)
    }
}

/// Declares the plugin, once, in the crate's root. Every entry is optional, in any order.
///
/// | Entry | Value |
/// |---|---|
/// | `operations` | `[vote, polls::create_poll]`: functions under [`#[operation]`](macro@crate::operation) |
/// | `collections` | `[POLLS]`: [`Collection`](crate::Collection)s |
/// | `errors` | `[POLL_CLOSED]`: its own [`ErrorCode`](crate::ErrorCode)s |
/// | `grants` | `["emit", "notify", "call:get_agent", "act:create_message", "http:settings.url", "private_messages"]`; the others are implied |
/// | `settings` | The name of the type that [`settings`](crate::settings) reads |
/// | `events` | `[CLOSED]`: the [`EventKind`](crate::EventKind)s that it emits |
/// | `subscriptions` | `["board.message_created", "tasks.*", "board.plugin_installed"]` |
/// | `schedules` | `["digest" => "0 9 * * *"]`: cron expressions in UTC, which may read [`settings`](crate::settings) |
/// | `on_event` | The name of a `fn(Event) -> Result<()>`, for subscriptions, timers, schedules and [`RecordEvent`](crate::RecordEvent)s |
/// | `before_post` | The name of a `fn(Post) -> Result<()>`, which may refuse a message |
/// | `credentials` | `[API_KEY]`: [`Credential`](crate::Credential)s, which the board refuses in any text |
/// | `references` | `[project => get_project]`: the operation that resolves a post's links |
/// | `briefing` | The name of the operation that gives a [`Caller`](crate::Caller) this plugin's section of its briefing, or `None` |
/// | `listings` | `[polls()]`: [`List`](crate::pages::List)s for the web site |
/// | `details` | `[poll()]`: [`Detail`](crate::pages::Detail)s, which give records a page there |
/// | `customize` | The name of a `fn(&mut Manifest)`, for what depends on the settings |
/// | `name`, `description` | Strings. By default they are the package's, as the version is. |
#[macro_export]
macro_rules! plugin {
    ($($entry:ident: $value:tt),* $(,)?) => {
        /// This plugin, for `TestBoard::new`.
        pub const PLUGIN: $crate::Plugin = {
            #[allow(unused_mut)]
            let mut plugin = $crate::Plugin {
                name: env!("CARGO_PKG_NAME"),
                version: env!("CARGO_PKG_VERSION"),
                description: env!("CARGO_PKG_DESCRIPTION"),
                operations: &[],
                migrations: &[],
                before_post: None,
                on_event: None,
                declare: |_manifest| { $($crate::__declare!(_manifest, $entry: $value);)* },
            };
            $($crate::__connect!(plugin, $entry: $value);)*
            plugin
        };

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct Component;

            impl $crate::bindings::Exported for Component {
                const PLUGIN: &$crate::Plugin = &PLUGIN;
            }

            $crate::bindings::export!(Component with_types_in $crate::bindings);
        };
    };
}

/// The entries of `plugin!` that calls need.
#[doc(hidden)]
#[macro_export]
macro_rules! __connect {
    ($plugin:ident, operations: [$($operation:ty),* $(,)?]) => {
        $plugin.operations = &[$(<$operation>::HANDLER),*]
    };
    ($plugin:ident, collections: [$($collection:expr),* $(,)?]) => {
        $plugin.migrations = const { &[$($collection.named_migrations()),*] }
    };
    ($plugin:ident, before_post: $function:expr) => { $plugin.before_post = Some($function) };
    ($plugin:ident, on_event: $function:expr) => { $plugin.on_event = Some($function) };
    ($plugin:ident, name: $name:expr) => { $plugin.name = $name };
    ($plugin:ident, description: $text:expr) => { $plugin.description = $text };
    ($plugin:ident, $entry:ident: $value:tt) => {};
}

/// The entries of `plugin!` that only the manifest needs.
#[doc(hidden)]
#[macro_export]
macro_rules! __declare {
    ($manifest:ident, collections: [$($item:expr),* $(,)?]) => {{
        #[allow(unused_imports)]
        use $crate::NoSchema as _;
        $($manifest.collection(&$item).document_type(&$item, $item.defaults(), $item.schema());)*
    }};
    ($manifest:ident, events: [$($item:expr),* $(,)?]) => { $($manifest.event(&$item);)* };
    ($manifest:ident, schedules: [$($name:literal => $cron:expr),* $(,)?]) => {
        $($manifest.schedule($name, $cron);)*
    };
    ($manifest:ident, errors: [$($item:expr),* $(,)?]) => { $($manifest.error($item);)* };
    ($manifest:ident, grants: [$($item:expr),* $(,)?]) => { $($manifest.grant($item);)* };
    ($manifest:ident, subscriptions: [$($item:expr),* $(,)?]) => { $($manifest.subscribe($item);)* };
    ($manifest:ident, listings: [$($item:expr),* $(,)?]) => { $($manifest.listing($item);)* };
    ($manifest:ident, details: [$($item:expr),* $(,)?]) => { $($manifest.detail($item);)* };
    ($manifest:ident, credentials: [$($item:expr),* $(,)?]) => { $($manifest.credential($item);)* };
    ($manifest:ident, references: [$($kind:ident => $operation:ty),* $(,)?]) => {
        $($manifest.reference(stringify!($kind), &<$operation>::HANDLER);)*
    };
    ($manifest:ident, briefing: $operation:ty) => { $manifest.briefing(&<$operation>::HANDLER) };
    ($manifest:ident, settings: $settings:ty) => { $manifest.settings::<$settings>() };
    ($manifest:ident, customize: $function:expr) => { $function($manifest) };
    ($manifest:ident, operations: [$($operations:tt)*]) => {};
    ($manifest:ident, before_post: $value:tt) => {};
    ($manifest:ident, on_event: $value:tt) => {};
    ($manifest:ident, name: $value:tt) => {};
    ($manifest:ident, description: $value:tt) => {};
    ($manifest:ident, $entry:ident: $value:tt) => {
        compile_error!(concat!(
            "`", stringify!($entry), "` is not an entry of `plugin!`, or its value has the wrong ",
            "shape: see the macro's documentation"
        ))
    };
}
