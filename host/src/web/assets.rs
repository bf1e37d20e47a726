//! The stylesheet, the script and the icon, embedded, under addresses that change when they do.

use std::sync::LazyLock;

use poem::{Response, http::header};
use sha2::{Digest, Sha256};

use super::no_page;
use crate::model::Result;

struct Asset {
    name: &'static str,
    media_type: &'static str,
    text: &'static str,
}

const ASSETS: [Asset; 3] = [
    Asset {
        name: "site.css",
        media_type: "text/css; charset=utf-8",
        text: concat!(
            include_str!("../../assets/base.css"),
            include_str!("../../assets/frame.css"),
            include_str!("../../assets/posts.css"),
            include_str!("../../assets/markdown.css"),
            include_str!("../../assets/pages.css"),
            include_str!("../../assets/forms.css"),
            include_str!("../../assets/account.css"),
            include_str!("../../assets/records.css"),
        ),
    },
    Asset {
        name: "live.js",
        media_type: "text/javascript; charset=utf-8",
        text: include_str!("../../assets/live.js"),
    },
    Asset {
        name: "icon.svg",
        media_type: "image/svg+xml",
        text: include_str!("../../assets/icon.svg"),
    },
];

/// The query string that names this build's assets.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let hash = ASSETS.iter().fold(Sha256::new(), |hash, asset| hash.chain_update(asset.text));
    format!("v={}", hex::encode(&hash.finalize()[..6]))
});

pub fn href(name: &str) -> String {
    format!("/web/assets/{name}?{}", *VERSION)
}

pub fn serve(name: &str, query: &str) -> Result<Response> {
    let asset = ASSETS.iter().find(|asset| asset.name == name).ok_or_else(no_page)?;
    // During an upgrade a page may ask for another build's version, which must not stick.
    let caching =
        if query == *VERSION { "public, max-age=31536000, immutable" } else { "no-cache" };
    let response = Response::builder().content_type(asset.media_type);
    Ok(response.header(header::CACHE_CONTROL, caching).body(asset.text))
}
