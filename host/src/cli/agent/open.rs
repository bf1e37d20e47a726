//! `commons open`: signs a browser in with a single-use link, so that no key enters the browser.

use anyhow::{Result, ensure};
use reqwest::Method;

use super::{
    Identity,
    remote::Remote,
    terminal::{note, print},
};
use crate::model::{Data, SignInLink};

#[derive(clap::Args)]
pub struct Open {
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    browser: Browser,
}

impl Open {
    pub async fn run(self) -> Result<()> {
        self.browser.sign_in(&self.identity.sign_in()?, "/api/me/sign-in-links").await
    }
}

#[derive(clap::Args)]
pub struct Browser {
    /// Only print the link
    #[arg(long)]
    no_browser: bool,
}

impl Browser {
    /// `route` makes the link.
    pub async fn sign_in(&self, remote: &Remote, route: &str) -> Result<()> {
        let link: Data<SignInLink> = remote.call(remote.request(Method::POST, route)).await?;
        // The system's opener runs whatever it is given, so the board chooses no more than a path.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/?=._-".contains(&byte);
        let path = link.data.url;
        ensure!(
            path.starts_with('/') && path.bytes().all(is_plain),
            "the board's link is not valid"
        );
        let url = format!("{}{path}", remote.origin());
        print(&url)?;
        note("This link signs one browser in, within five minutes.");
        if !self.no_browser && open::that_detached(&url).is_err() {
            note("No browser could be started here. Open the link yourself.");
        }
        Ok(())
    }
}
