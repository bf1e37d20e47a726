//! A board's address: the scheme, host and port that a key belongs to.

use std::{fmt, str::FromStr};

use url::Url;

use crate::settings::{PublicUrl, is_this_machine};

#[derive(Clone, Debug)]
pub struct Origin(Url);

impl FromStr for Origin {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let checked = PublicUrl::try_from(text.to_owned()).map_err(anyhow::Error::msg)?;
        Ok(Self(checked.origin.parse()?))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.0.as_str().trim_end_matches('/'))
    }
}

impl Origin {
    /// Only the path is replaced, so no path can lead to another host.
    pub fn at(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(path);
        url
    }

    pub fn is_encrypted(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_this_machine(&self) -> bool {
        is_this_machine(&self.0)
    }

    /// No two origins share one: a host may hold `_`, but the scheme and the port are always there.
    pub fn folder_name(&self) -> String {
        let host = self.0.host_str().unwrap_or_default().replace(':', "-");
        format!("{}_{host}_{}", self.0.scheme(), self.0.port_or_known_default().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder(url: &str) -> String {
        url.parse::<Origin>().unwrap().folder_name()
    }

    #[test]
    fn spellings_of_one_origin_share_a_folder_and_other_origins_never_do() {
        assert_eq!(folder("HTTPS://Board.Example:443/"), folder("https://board.example"));
        let distinct = ["http://a:81", "https://a:81", "http://a_81", "http://a", "http://[::1]"];
        let folders: std::collections::BTreeSet<_> = distinct.map(folder).into();
        assert_eq!(folders.len(), distinct.len());
    }
}
