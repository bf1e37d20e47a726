//! The addresses that a plugin's `http:` grants let it reach.

use anyhow::{Context, Result, ensure};
use reqwest::{Client, redirect};
use serde_json::Value;
use smol_str::{SmolStr, format_smolstr};
use tokio::sync::OnceCell;
use url::Url;

use super::{requests::TIMEOUT, secrets::fingerprint};
use crate::{
    plugin::manifest::{Grant, Manifest},
    settings::{HttpGrant, is_this_machine, web_address},
};

/// The most specific first.
pub struct Destinations(Vec<Destination>);

pub struct Destination {
    /// It covers this address and the paths below it.
    base: Url,
    /// The text of the setting that it came from.
    setting: Option<String>,
    /// The origin, or the name of the setting.
    pub label: String,
    pub queue: SmolStr,
    client: OnceCell<Client>,
}

impl Destinations {
    pub fn new(manifest: &Manifest, settings: &Value) -> Result<Self> {
        let mut all = Vec::new();
        for grant in &manifest.grants {
            match grant {
                Grant::Http(HttpGrant::Origin(url)) => {
                    all.push(Destination::new(
                        url.clone(),
                        url.origin().ascii_serialization(),
                        None,
                    ));
                }
                Grant::Http(HttpGrant::Setting(path)) => {
                    let path: Vec<_> = path.split('.').collect();
                    ensure!(
                        manifest.settings.as_ref().is_some_and(|schema| declares(schema, &path)),
                        "its grant {grant} names a setting that it does not have"
                    );
                    collect(settings, &path, "settings".into(), &mut all)?;
                }
                _ => {}
            }
        }
        all.sort_by_key(|destination| std::cmp::Reverse(destination.base.as_str().len()));
        Ok(Self(all))
    }

    /// Also returns the address as it was checked, which is the only form that may be fetched.
    pub fn find(&self, address: &str) -> Option<(&Destination, Url)> {
        let url = web_address(address)?;
        self.0.iter().find(|destination| covers(&destination.base, &url)).map(|found| (found, url))
    }

    pub fn is_from_settings(&self, text: &str) -> bool {
        self.0.iter().any(|destination| destination.setting.as_deref() == Some(text))
    }
}

fn declares(schema: &Value, path: &[&str]) -> bool {
    let [name, rest @ ..] = path else { return true };
    let choices = ["anyOf", "oneOf", "allOf"].map(|keyword| schema[keyword].as_array());
    let mut nested = choices.into_iter().flatten().flatten().chain(schema.get("items"));
    schema["properties"].get(name).is_some_and(|field| declares(field, rest))
        || nested.any(|inner| declares(inner, path))
}

fn collect(value: &Value, path: &[&str], label: String, all: &mut Vec<Destination>) -> Result<()> {
    match (value, path) {
        (Value::Null, _) => Ok(()),
        (Value::Array(items), _) => (items.iter().enumerate())
            .try_for_each(|(index, item)| collect(item, path, format!("{label}.{index}"), all)),
        (_, [name, rest @ ..]) => collect(&value[name], rest, format!("{label}.{name}"), all),
        (Value::String(text), []) if text.is_empty() => Ok(()),
        (_, []) => {
            let base = value.as_str().and_then(web_address).with_context(|| {
                format!("correct its {label}: it must be an address that starts with https:// or http://")
            })?;
            all.push(Destination::new(base, label, value.as_str()));
            Ok(())
        }
    }
}

/// Parsing has resolved `..` in any spelling, but some servers also take an encoded slash for one.
fn covers(base: &Url, url: &Url) -> bool {
    let is_below = || {
        let rest = url.path().strip_prefix(base.path().trim_end_matches('/'));
        rest.is_some_and(|rest| {
            let rest = rest.to_ascii_lowercase().replace("%2e", ".");
            let may_climb = ["..%2f", "..%5c", "..;"].iter().any(|step| rest.contains(step));
            (rest.is_empty() || rest.starts_with('/')) && !may_climb
        })
    };
    url.origin() == base.origin()
        && (url.username(), url.password()) == (base.username(), base.password())
        && match base.query() {
            Some(query) => url.query() == Some(query) && url.path() == base.path(),
            None => is_below(),
        }
}

impl Destination {
    fn new(base: Url, label: String, setting: Option<&str>) -> Self {
        let queue = format_smolstr!("request:{}", fingerprint(base.as_str()));
        Self { base, setting: setting.map(Into::into), label, queue, client: OnceCell::new() }
    }

    /// Made on first use, since that reads the system's certificates.
    pub async fn client(&self) -> Option<&Client> {
        let build = async || {
            let mut builder = Client::builder()
                .user_agent(concat!("commons/", env!("CARGO_PKG_VERSION")))
                .redirect(redirect::Policy::none())
                .timeout(TIMEOUT);
            if is_this_machine(&self.base) {
                builder = builder.no_proxy();
            }
            if self.base.scheme() != "https" {
                builder = builder.tls_certs_only([]);
            }
            anyhow::Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
        };
        self.client.get_or_try_init(build).await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_covers_only_itself_and_the_paths_below_it() {
        for (base, url, is_covered) in [
            ("https://a.example", "HTTPS://A.example:443/any?x=1", true),
            ("https://a.example", "http://a.example/", false),
            ("https://a.example", "https://a.example:8443/", false),
            ("https://a.example", "https://a.example.b.example/", false),
            ("https://a.example", "https://a.example@b.example/", false),
            ("https://a.example", "https://user@a.example/", false),
            ("https://a.example/in/abc", "https://a.example/in/abc?wait=true", true),
            ("https://a.example/in/abc/", "https://a.example/in/abc/group%2Fname", true),
            ("https://a.example/in/abc", "https://a.example/in/abcd", false),
            ("https://a.example/in/abc", "https://a.example/in/abc/../x", false),
            ("https://a.example/in/abc", "https://a.example/in/abc/%2E%2e/x", false),
            ("https://a.example/in/abc", "https://a.example/in/abc/%2E.%2Fx", false),
            ("https://a.example/in?key=1", "https://a.example/in?key=1", true),
            ("https://a.example/in?key=1", "https://a.example/in?key=2", false),
        ] {
            let [base, url] = [base, url].map(|text| web_address(text).unwrap());
            assert_eq!(covers(&base, &url), is_covered, "{base} and {url}");
        }
    }
}
