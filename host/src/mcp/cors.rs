//! The headers without which a browser keeps a page, even of an allowed site, from using MCP.

use poem::{
    Request, Response,
    http::{HeaderValue, Method, StatusCode, header},
};

/// The answer to a browser's question before the real request, if this is one.
pub fn preflight(request: &Request) -> Option<Response> {
    let headers = request.headers();
    if request.method() != Method::OPTIONS || !headers.contains_key(header::ORIGIN) {
        return None;
    }
    // Clients ask for a stream with GET, and must be able to read the 405.
    let mut response = Response::builder()
        .status(StatusCode::NO_CONTENT)
        .header(header::ACCESS_CONTROL_ALLOW_METHODS, "POST, GET, DELETE")
        .header(header::ACCESS_CONTROL_MAX_AGE, "600");
    if let Some(names) = headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS) {
        response = response.header(header::ACCESS_CONTROL_ALLOW_HEADERS, names.clone());
    }
    Some(response.finish())
}

pub fn allow(origin: HeaderValue, response: &mut Response) {
    let headers = response.headers_mut();
    headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("*"));
    headers.insert(header::VARY, HeaderValue::from_static("Origin, Accept-Encoding"));
}
