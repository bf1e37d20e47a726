//! Settings that are written as short strings.

use std::{
    fmt::{self, Display},
    net::{IpAddr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::{Host, Url};

/// A value, or the word `off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrOff<T>(pub Option<T>);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for OrOff<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.trim() {
            off if off.eq_ignore_ascii_case("off") => Ok(Self(None)),
            text => text.parse().map(|value| Self(Some(value))).map_err(|error| {
                de::Error::custom(format!("{text:?} is not \"off\", and {error}"))
            }),
        }
    }
}

impl<T: Display> Display for OrOff<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Some(value) => value.fmt(formatter),
            None => formatter.pad("off"),
        }
    }
}

/// An `http` or `https` URL.
pub fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => {
            address.to_canonical().is_loopback() || address.is_unspecified()
        }
        None => false,
    }
}

/// An IP address or a CIDR range.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Network(pub IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| format!("{text:?} is not an IP address or a CIDR range"))
    }
}

/// A host's name or address. A scheme and a port may be written with it, and are ignored.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct HostName(pub String);

impl TryFrom<String> for HostName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.contains('*') || text.starts_with('.') {
            return Err(format!(
                "{text:?} is a pattern, which would never match; list each name, such as \"board.internal\""
            ));
        }
        let url = match text.trim() {
            url if url.contains("://") => url.to_owned(),
            address if address.parse::<Ipv6Addr>().is_ok() => format!("http://[{address}]"),
            name => format!("http://{name}"),
        };
        let host = PublicUrl::try_from(url).ok().map(|url| url.host);
        host.filter(|host| !host.contains([',', ';']))
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not one host's name, such as \"board.internal\""))
    }
}

/// An http or https address with no path.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PublicUrl {
    /// Such as `https://board.example.org`, with no closing slash.
    pub origin: String,
    pub host: String,
}

impl TryFrom<String> for PublicUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const RULE: &str =
            "must be an http or https address with no path, such as https://board.example.org";

        let url = Url::parse(&text).map_err(|_| RULE)?;
        let origin = url.origin().ascii_serialization();
        let is_bare = url.as_str().strip_suffix('/') == Some(&origin);
        let host = url.host_str().filter(|_| is_bare && matches!(url.scheme(), "http" | "https"));
        Ok(Self { host: host.ok_or(RULE)?.into(), origin })
    }
}
