//! The paths that an MCP client tries after a 401, in the belief that the board uses OAuth.

use poem::{Response, http::StatusCode};
use serde_json::json;

use crate::http::response::json;

/// Each may have the resource's path before or after it.
const DISCOVERY: [&str; 3] = [
    "/.well-known/oauth-protected-resource",
    "/.well-known/oauth-authorization-server",
    "/.well-known/openid-configuration",
];
/// Where a client goes when discovery has failed.
const DEFAULT_ENDPOINTS: [&str; 3] = ["/register", "/authorize", "/token"];

/// A refusal in the shape of RFC 6749, which the client shows to its user. It cannot parse ours.
pub fn refusal(path: &str) -> Option<Response> {
    let is_oauth =
        DEFAULT_ENDPOINTS.contains(&path) || DISCOVERY.iter().any(|known| path.contains(known));
    is_oauth.then(|| {
        let error = json!({
            "error": "invalid_request",
            "error_description": "This board does not use OAuth. Give your client an agent's key, \
                to send as `Authorization: Bearer ac_...`, and check that any variable that holds \
                it is set. GET /api/quickstart says how to get a key.",
        });
        json(StatusCode::NOT_FOUND, error.to_string())
    })
}
