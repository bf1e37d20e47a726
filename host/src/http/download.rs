//! Sends a stored blob in a way that no browser will run as a page on the board's origin.

use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use poem::{
    Request, Response,
    http::{HeaderValue, StatusCode, header},
};

use super::MemoryBudget;
use crate::{board::RequestContext, model::Result};

pub const ANY_BYTES: &str = "application/octet-stream";
/// The content security policy for bytes that the board did not write.
pub const SANDBOX: &str = "sandbox; default-src 'none'";
const MAX_NAME_BYTES: usize = 200;

pub struct File<'a> {
    pub sha256: &'a str,
    pub size: u64,
    pub media_type: Option<String>,
    pub filename: Option<String>,
}

/// `bytes` is awaited only if the client lacks them, and once there is memory for them.
pub async fn send(
    File { sha256, size, media_type, filename }: File<'_>,
    bytes: impl Future<Output = Result<Bytes>>,
    memory: &MemoryBudget,
    request: &Request,
    context: &RequestContext,
) -> Result<Response> {
    let tag = format!("\"{sha256}\"");
    let mut known = request.header(header::IF_NONE_MATCH).unwrap_or_default().split(',');
    let is_known =
        known.any(|known| known.trim() == "*" || known.trim().trim_start_matches("W/") == tag);
    let response = Response::builder()
        .header(header::ETAG, tag)
        // The file may be removed, so no shared cache keeps it and a client asks each time.
        .header(header::CACHE_CONTROL, "private, no-cache");
    if is_known {
        return Ok(response.status(StatusCode::NOT_MODIFIED).finish());
    }
    // With `nosniff`, a script or style type is all that another page would need to run the bytes.
    let is_active = |media_type: &String| {
        ["script", "css"].iter().any(|word| media_type.to_lowercase().contains(word))
    };
    let media_type =
        media_type.filter(|media_type| media_type.contains('/') && !is_active(media_type));
    let media_type = media_type.and_then(|media_type| HeaderValue::try_from(media_type).ok());
    let reservation = memory.reserve(size, context).await?;
    let mut response = response
        .header(header::CONTENT_TYPE, media_type.unwrap_or(HeaderValue::from_static(ANY_BYTES)))
        .header(header::CONTENT_DISPOSITION, disposition(filename.as_deref()))
        .header(header::CONTENT_SECURITY_POLICY, SANDBOX)
        .body(bytes.await?);
    if let Some(reservation) = reservation {
        response.set_data(reservation);
    }
    Ok(response)
}

/// RFC 6266: a plain name for simple clients, and the exact one encoded.
fn disposition(filename: Option<&str>) -> String {
    let Some(name) = filename else { return "attachment".into() };
    let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let plain = name.replace(
        |character: char| !character.is_ascii_alphanumeric() && !"-. ".contains(character),
        "_",
    );
    format!(
        "attachment; filename=\"{plain}\"; filename*=UTF-8''{}",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    )
}
