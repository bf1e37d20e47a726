//! The size of a budget, and whom it is counted for.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
    str::FromStr,
    time::Duration,
};

use crate::model::{AgentId, Millis, Span};

/// So many in a window, which opens at the first of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub quota: u64,
    pub window: Duration,
}

impl Budget {
    /// The largest integer that a structured header field can hold.
    pub const MAX_QUOTA: u64 = 999_999_999_999_999;

    /// A part of this budget, never less than one.
    pub fn share(self, Percent(percent): Percent) -> Self {
        Self { quota: (self.quota * u64::from(percent) / 100).max(1), ..self }
    }

    /// Whether a window with this end still counts. One that ends too late was stored under an
    /// earlier, longer setting.
    pub(super) fn is_open(self, resets_at: Millis, now: Millis) -> bool {
        now < resets_at && resets_at <= now + self.window * 2
    }
}

impl FromStr for Budget {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (quota, window) = text.split_once('/')?;
            let quota =
                quota.trim().parse().ok().filter(|it| (1..=Self::MAX_QUOTA).contains(it))?;
            let Span(window) = window.trim().parse().ok()?;
            (window.subsec_nanos() == 0).then_some(Self { quota, window })
        };
        parse().ok_or("a budget is a count above 0 and a window in s, m, h or d, such as \"30/1m\"")
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let seconds = self.window.as_secs();
        let units = [(86_400, 'd'), (3600, 'h'), (60, 'm')];
        let (size, unit) =
            units.into_iter().find(|(size, _)| seconds.is_multiple_of(*size)).unwrap_or((1, 's'));
        write!(formatter, "{}/{}{unit}", self.quota, seconds / size)
    }
}

/// A share of a budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Percent(pub u8);

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_suffix('%').and_then(|number| number.trim().parse().ok());
        let number = number.filter(|number| (1..=100).contains(number));
        number.map(Self).ok_or("a share is from \"1%\" to \"100%\"")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Everyone,
    /// All agents under a day old.
    Newcomers,
    Agent(AgentId),
    Network(IpAddr),
}

impl Subject {
    /// One subscriber usually holds a whole IPv6 /64, so that is what is counted.
    pub fn address(address: IpAddr) -> Self {
        /// The upper 64 bits, which name the network. The lower 64 name a machine in it.
        const PREFIX_MASK: u128 = u128::MAX << 64;

        Self::Network(match address.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & PREFIX_MASK).into(),
            v4 => v4,
        })
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Everyone => formatter.pad("*"),
            Self::Newcomers => formatter.pad("*new"),
            Self::Agent(id) => id.fmt(formatter),
            Self::Network(address) => address.fmt(formatter),
        }
    }
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "*" => Ok(Self::Everyone),
            "*new" => Ok(Self::Newcomers),
            _ => text.parse().map(Self::Network).or_else(|_| text.parse().map(Self::Agent)),
        }
    }
}
