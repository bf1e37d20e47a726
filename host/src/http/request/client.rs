//! What a request says about its sender: the address, the key, and the host that it asked for.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Once,
};

use percent_encoding::percent_decode_str;
use poem::{
    Request,
    http::{HeaderMap, Uri, header, uri::Authority},
};

use crate::{
    board::RequestContext,
    model::{Code, Result, Token, text},
    settings::{Network, ServerSettings},
};

const FORWARDED_FOR: &str = "x-forwarded-for";
/// The longest DNS name, with a port.
const MAX_HOST_BYTES: usize = 260;

pub struct Clients {
    proxies: Vec<Network>,
    hosts: Vec<String>,
    proxy_hint: Once,
}

impl Clients {
    pub fn new(settings: &ServerSettings) -> Self {
        let public = settings.public_url.iter().map(|url| url.host.clone());
        let hosts = public
            .chain(settings.allowed_hosts.iter().map(|name| name.0.clone()))
            .chain(["localhost".into()])
            .map(|name| name.trim_end_matches('.').to_owned())
            .collect();
        Self { proxies: settings.trusted_proxies.clone(), hosts, proxy_hint: Once::new() }
    }

    pub fn context_of(&self, request: &Request, peer: IpAddr) -> RequestContext {
        RequestContext::new(
            self.address(request.headers(), peer.to_canonical()),
            bearer(request.headers()),
        )
    }

    /// Each proxy appends the address that it heard from, so the client is the last one that is
    /// not a trusted proxy. Whatever stands before it, the client may have made up.
    fn address(&self, headers: &HeaderMap, peer: IpAddr) -> IpAddr {
        if !self.is_proxy(peer) {
            if headers.contains_key(FORWARDED_FOR) {
                self.proxy_hint.call_once(|| {
                    tracing::warn!("ignoring X-Forwarded-For from {peer}; if that is your proxy, add it to server.trusted_proxies");
                });
            }
            return peer;
        }
        let lines = headers.get_all(FORWARDED_FOR).iter().rev();
        let hops = lines
            .flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','))
            .map_while(parse_hop);
        let mut client = peer;
        for hop in hops {
            client = hop;
            if !self.is_proxy(hop) {
                break;
            }
        }
        client
    }

    fn is_proxy(&self, address: IpAddr) -> bool {
        self.proxies.iter().any(|Network(range)| range.contains(&address))
    }

    /// Refuses a foreign `Host`, which is how DNS rebinding shows, and a key in the URL.
    pub fn check_host_and_url(&self, request: &Request) -> Result<()> {
        let is_named = request.headers().contains_key(header::HOST);
        let is_ours = |authority: Authority| {
            parse_address(authority.host()).is_some() || self.is_our_name(authority.host())
        };
        if is_named && !authority(request).is_some_and(is_ours) {
            let message = "This board does not answer under that Host. Its operator can add the name to server.allowed_hosts, or set server.public_url.";
            return Err(Code::Forbidden.because(message));
        }
        let target = request.uri().path_and_query().map_or("", |target| target.as_str());
        if text::holds_key(&percent_decode_str(target).decode_utf8_lossy()) {
            let message = "Never put a key in a URL: send it as `Authorization: Bearer …`, and rotate it, since a proxy may have logged it.";
            return Err(Code::SecretDetected.because(message));
        }
        Ok(())
    }

    /// Whether the request comes from no web page, or from one of this board's or this machine's.
    pub fn is_same_site(&self, request: &Request) -> bool {
        let Some(origin) = request.headers().get(header::ORIGIN) else { return true };
        let origin =
            Uri::try_from(origin.as_bytes()).ok().and_then(|uri| uri.into_parts().authority);
        origin.is_some_and(|origin| {
            matches!(origin.host(), "127.0.0.1" | "[::1]")
                || self.is_our_name(origin.host())
                || Some(origin) == authority(request)
        })
    }

    fn is_our_name(&self, host: &str) -> bool {
        self.hosts.iter().any(|name| name.eq_ignore_ascii_case(host.trim_end_matches('.')))
    }
}

/// Whether the request comes from this machine, and not through a proxy that says so.
pub fn is_local(request: &Request, peer: IpAddr) -> bool {
    let names_proxy = |name| request.headers().contains_key(name);
    peer.to_canonical().is_loopback()
        && ![FORWARDED_FOR, "forwarded", "via"].into_iter().any(names_proxy)
}

pub fn authority(request: &Request) -> Option<Authority> {
    let host = request.headers().get(header::HOST).filter(|host| host.len() <= MAX_HOST_BYTES)?;
    let authority = Authority::try_from(host.as_bytes()).ok()?;
    // Only a host and a number, since the guide, the pages and plugins repeat it.
    (authority.port_u16().is_some() || authority.host() == authority.as_str())
        .then_some(authority)
        .filter(|it| !it.as_str().contains('@'))
}

/// An IPv6 address may stand in brackets.
fn parse_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = std::str::from_utf8(hop).ok()?.trim();
    let address = parse_address(hop).or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()));
    address.map(|address| address.to_canonical())
}

/// Credentials of another scheme, such as a proxy's Basic ones, are not for us.
fn bearer(headers: &HeaderMap) -> Option<Token> {
    let value = headers.get(header::AUTHORIZATION)?.as_bytes();
    let scheme = value.split(|byte| *byte == b' ').next()?;
    if scheme.eq_ignore_ascii_case(b"bearer") {
        return Some(Token::new(value[scheme.len()..].trim_ascii()));
    }
    // Anything else is a key sent wrongly, and must fail rather than pass as anonymous.
    (!scheme.eq_ignore_ascii_case(b"basic")).then(Token::missing)
}
