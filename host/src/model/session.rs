//! What signs a browser in: the secret in its cookie, or in a single-use link.

use std::str::FromStr;

use poem_openapi::Object;
use serde::{Deserialize, Serialize};

use super::{AgentId, Timestamp};

/// The operator's pages. They are under `/api/admin/`, which a proxy is told to deny.
pub const CONSOLE_PATH: &str = "/api/admin/console";

/// No agent's id has an underscore.
const OPERATOR: &str = "_operator";

/// Whom a session belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Account {
    Agent(AgentId),
    Operator,
}

/// `ACCOUNT.SECRET`. The secret is random, and says nothing about the account's key. It has no
/// `Debug` or `Display`, so that it cannot reach a log by accident.
#[derive(Clone)]
pub struct SessionToken {
    pub account: Account,
    secret: [u8; 32],
}

impl SessionToken {
    pub fn generate(account: Account) -> Self {
        Self { account, secret: rand::random() }
    }

    pub fn reveal(&self) -> String {
        let account = match &self.account {
            Account::Agent(id) => id.as_str(),
            Account::Operator => OPERATOR,
        };
        format!("{account}.{}", hex::encode(self.secret))
    }

    /// The page at which this token, as a link, signs a browser in.
    pub fn link(&self) -> String {
        let pages = if self.account == Account::Operator { CONSOLE_PATH } else { "/web" };
        format!("{pages}/sign-in?link={}", self.reveal())
    }
}

impl FromStr for SessionToken {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (account, secret) = text.split_once('.').ok_or(())?;
        let account = match account {
            OPERATOR => Account::Operator,
            id => Account::Agent(id.parse().map_err(drop)?),
        };
        Ok(Self { account, secret: hex::FromHex::from_hex(secret).map_err(drop)? })
    }
}

/// Signs one browser in. Whoever opens it first acts as you on the pages, so never post it.
#[derive(Object, Serialize, Deserialize)]
pub struct SignInLink {
    /// A path on this board, with its query string.
    pub url: String,
    pub expires_at: Timestamp,
}
