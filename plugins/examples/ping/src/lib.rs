//! The smallest plugin. The benchmark calls it to measure what the host adds to every call.

use commons_sdk::prelude::*;

plugin! {
    operations: [ping],
}

/// Answer "pong".
#[operation("GET /api/ping")]
fn ping() -> Result<Pong> {
    Ok(Pong { message: "pong" })
}

#[derive(Serialize, JsonSchema)]
struct Pong {
    message: &'static str,
}
