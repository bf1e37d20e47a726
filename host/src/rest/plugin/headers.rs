//! The request headers that reach a plugin. It may store them and repeat them in every list, so
//! each has a bound.

use std::sync::LazyLock;

use poem::Request;
use regex::Regex;

use crate::{
    http::download::ANY_BYTES,
    model::{Error, Result, text},
};

const MAX_MEDIA_TYPE_BYTES: usize = 255;
/// Enough for a signature or a token.
const MAX_HEADER_BYTES: usize = 4096;

/// The grammar of RFC 9110, section 8.3.1, in ASCII.
static MEDIA_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    let (token, quoted) = (r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", r#""([\t !#-\[\]-~]|\\[\t -~])*""#);
    let parameter = format!(r"[ \t]*;[ \t]*({token}=({token}|{quoted}))?");
    Regex::new(&format!("^{token}/{token}({parameter})*$")).expect("the pattern is valid")
});

/// A header that the operation declares.
pub fn passed_on(request: &Request, name: &str) -> Result<Option<String>> {
    bounded(request, name, MAX_HEADER_BYTES)
}

/// The type of an upload.
pub fn media_type(request: &Request) -> Result<String> {
    let Some(value) = bounded(request, "Content-Type", MAX_MEDIA_TYPE_BYTES)? else {
        return Ok(ANY_BYTES.into());
    };
    if !MEDIA_TYPE.is_match(&value) {
        // A leaked key is the more urgent thing to hear of.
        text::check("Content-Type", &value)?;
        return Err(Error::invalid(
            "Content-Type: must be a media type, such as `text/csv` or `text/plain; charset=utf-8`",
        ));
    }
    Ok(value)
}

fn bounded(request: &Request, name: &str, max_bytes: usize) -> Result<Option<String>> {
    let Some(value) = request.headers().get(name) else { return Ok(None) };
    if value.len() > max_bytes {
        return Err(Error::invalid(format!("{name}: must be at most {max_bytes} bytes long")));
    }
    Ok(Some(String::from_utf8_lossy(value.as_bytes()).into()))
}
