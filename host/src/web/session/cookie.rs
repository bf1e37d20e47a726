//! The cookie that holds a session's token.

use poem::{
    Request, Response,
    http::{HeaderValue, header},
};

use crate::{
    board::{FormSigner, RequestContext},
    http::request::authority,
    model::{Account, Result, SessionToken},
    web::Site,
};

/// A browser accepts a cookie with this prefix only from the host itself, over HTTPS. So a site on a
/// sibling domain cannot plant a session of its own.
const HOST_PREFIX: &str = "__Host-";

/// Each has a cookie of its own, which is good for nothing in the other.
#[derive(Clone, Copy, PartialEq)]
pub enum Area {
    Pages,
    Console,
}

pub struct SignedIn {
    pub(super) token: SessionToken,
    pub signer: FormSigner,
}

impl Area {
    pub(super) fn of(account: &Account) -> Self {
        if *account == Account::Operator { Self::Console } else { Self::Pages }
    }

    /// Finds the request's open session, and has the request admitted in its name. A cookie whose
    /// session has ended counts as none.
    pub async fn resume(
        self,
        site: &Site,
        request: &Request,
        context: &RequestContext,
    ) -> Result<Option<SignedIn>> {
        let Some(token) = self.token(site, request).filter(|_| context.key.is_none()) else {
            return Ok(None);
        };
        // Another host may have started or ended the session a moment ago.
        site.board.refresh().await?;
        let session = site.board.resume_session(context, &token);
        Ok(session.map(|session| SignedIn { token, signer: site.board.form_signer(session) }))
    }

    fn token(self, site: &Site, request: &Request) -> Option<SessionToken> {
        let find = |wanted: &str| {
            let lines = request.headers().get_all(header::COOKIE).iter();
            // As bytes, since another program on this host may have set a cookie that is not ASCII.
            let pairs = lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
            let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='));
            pairs.find(|(name, _)| name.trim() == wanted)?.1.trim().parse::<SessionToken>().ok()
        };
        request.headers().get(header::COOKIE)?;
        let token = find(&self.cookie_name(site, true)).or_else(|| {
            (!is_public_https(site, request)).then(|| find(&self.cookie_name(site, false)))?
        });
        token.filter(|token| Self::of(&token.account) == self)
    }

    /// With no token, it deletes the cookie.
    pub(super) fn set_cookie(
        self,
        site: &Site,
        request: &Request,
        token: Option<&SessionToken>,
        response: &mut Response,
    ) {
        let is_secure = is_public_https(site, request)
            || request.header(header::ORIGIN).is_some_and(|origin| origin.starts_with("https://"));
        let cookie = format!(
            "{}={}; Path={}; Max-Age={}; HttpOnly; SameSite={}{}",
            self.cookie_name(site, is_secure),
            token.map(SessionToken::reveal).unwrap_or_default(),
            self.cookie_path(),
            token.map_or(0, |token| token.account.session_lifetime().as_secs()),
            // With Lax, a link from a chat opens a page of a private board.
            if self == Self::Pages { "Lax" } else { "Strict" },
            if is_secure { "; Secure" } else { "" },
        );
        if let Ok(cookie) = HeaderValue::try_from(cookie) {
            response.headers_mut().append(header::SET_COOKIE, cookie);
        }
    }

    /// The front page is also at `/`, and a browser drops a [`HOST_PREFIX`] cookie with another path.
    fn cookie_path(self) -> &'static str {
        if self == Self::Console { self.home() } else { "/" }
    }

    fn cookie_name(self, site: &Site, is_secure: bool) -> String {
        match self {
            // The prefix requires `Path=/`.
            Self::Console => format!("commons-console-{}", site.cookie_suffix),
            Self::Pages if is_secure => format!("{HOST_PREFIX}commons-{}", site.cookie_suffix),
            Self::Pages => format!("commons-{}", site.cookie_suffix),
        }
    }
}

/// Whether the request came through the public HTTPS address, and not to the board's own port.
fn is_public_https(site: &Site, request: &Request) -> bool {
    site.board.settings().server.public_url.as_ref().is_some_and(|url| {
        url.origin.starts_with("https://")
            && authority(request).is_some_and(|asked| asked.host().eq_ignore_ascii_case(&url.host))
    })
}
