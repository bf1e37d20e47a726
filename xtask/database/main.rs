//! SurrealDB's own command line.

// The server's start-up is one deeply nested future.
#![recursion_limit = "256"]

fn main() -> std::process::ExitCode {
    surrealdb_server::init(surrealdb_server::core::CommunityComposer())
}
