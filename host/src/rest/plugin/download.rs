//! Sends a stored blob in a way that no browser will run as a page on the board's origin.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use poem::{
    Request, Response,
    http::{HeaderValue, StatusCode, header},
};

use crate::{
    board::RequestContext,
    model::{Result, input},
    plugin::{Download, Operation},
    rest::Rest,
};

pub const ANY_BYTES: &str = "application/octet-stream";
const MAX_NAME_BYTES: usize = 200;

pub async fn send(
    rest: &Rest,
    operation: &Operation,
    request: &Request,
    context: &RequestContext,
    answer: &[u8],
) -> Result<Response> {
    let Download { sha256, media_type, filename } = input::from_json(answer)?;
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
    let reservation =
        rest.response_memory.reserve(operation.plugin.blob_size(&sha256), context).await?;
    let mut response = response
        .header(header::CONTENT_TYPE, media_type.unwrap_or(HeaderValue::from_static(ANY_BYTES)))
        .header(header::CONTENT_DISPOSITION, disposition(filename.as_deref()))
        .header(header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'")
        .body(rest.plugins.blob(&sha256).await?);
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
