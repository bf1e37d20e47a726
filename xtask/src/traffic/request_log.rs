//! The record of what each write was answered, and its comparison with what a board holds.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use super::follower::Follower;
use super::workload::Agent;
use crate::http::Request;

/// What a board holds: a description of each write, with the id of each record that matches it.
pub type Facts = HashMap<String, Vec<Option<u64>>>;

pub struct Write {
    pub kind: &'static str,
    /// The description that the snapshot will find if the write exists. No other write has it.
    pub fact: String,
    pub request: Request,
    pub evidence: Evidence,
    /// The refusals that the board's rules allow. Nothing in the traffic can undo their causes, so
    /// each also rules out an earlier attempt that is still on its way.
    pub allowed_errors: &'static [&'static str],
    /// For a write that takes no idempotency key: the refusal of a retry that means it exists.
    pub duplicate_error: Option<&'static str>,
    pub outcome: Outcome,
    pub was_unknown: bool,
    pub was_dropped: bool,
}

/// Where the snapshot must look.
pub enum Evidence {
    Listed,
    /// A retracted post leaves the lists, so its tombstone stands for the `post` too.
    Tombstone {
        id: u64,
        post: String,
    },
    Keys {
        old: String,
        new: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// With the answer's `data.id`, if that is a number.
    Acknowledged(Option<u64>),
    /// With the error's code.
    Refused(String),
    Unknown,
}

/// Refusals that any write may get during a fault. Each promises that this attempt stored nothing.
pub const TRANSIENT_ERRORS: [&str; 2] = ["unavailable", TRUNCATED];
/// Stands for a refusal of a request whose end was never sent.
pub const TRUNCATED: &str = "truncated";

impl Outcome {
    pub fn is_acknowledged(&self) -> bool {
        matches!(self, Self::Acknowledged(_))
    }
}

impl Write {
    pub fn new(kind: &'static str, fact: String, request: Request) -> Self {
        Self {
            kind,
            fact,
            request,
            evidence: Evidence::Listed,
            allowed_errors: &[],
            duplicate_error: None,
            outcome: Outcome::Unknown,
            was_unknown: false,
            was_dropped: false,
        }
    }

    fn check(&self, found: &[Option<u64>]) -> Option<String> {
        let is_allowed =
            |code| TRANSIENT_ERRORS.contains(&code) || self.allowed_errors.contains(&code);
        let violation = match (&self.outcome, found) {
            (_, [_, _, ..]) => format!("doubled, as {found:?}"),
            (Outcome::Acknowledged(_), []) => "lost".into(),
            (Outcome::Acknowledged(id @ Some(_)), [stored]) if id != stored => {
                format!("acknowledged as {id:?} but stored as {stored:?}")
            }
            (Outcome::Refused(code), [_]) => format!("refused with {code} but present"),
            (Outcome::Refused(code), []) if !is_allowed(code) => {
                format!("wrongly refused with {code}")
            }
            _ => return None,
        };
        Some(format!("{violation}: {}", self.fact))
    }
}

#[derive(Default)]
pub struct RequestLog {
    pub(super) agents: Vec<Agent>,
    pub(super) writes: Vec<Write>,
    pub(super) followers: Vec<Follower>,
}

impl RequestLog {
    pub(super) fn check(&self, facts: &Facts) -> Vec<String> {
        let found = |write: &Write| facts.get(&write.fact).map_or(&[][..], Vec::as_slice);
        let mut violations: Vec<_> =
            self.writes.iter().filter_map(|write| write.check(found(write))).collect();
        let sent: HashSet<_> = self.writes.iter().map(|write| &write.fact).collect();
        let unsent = facts.keys().filter(|fact| !sent.contains(fact));
        violations.extend(unsent.map(|fact| format!("never sent: {fact}")));
        violations
    }
}

impl fmt::Display for RequestLog {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (mut kinds, mut codes) = (BTreeMap::new(), BTreeMap::new());
        for write in &self.writes {
            match &write.outcome {
                Outcome::Refused(code) => *codes.entry(code.as_str()).or_insert(0) += 1,
                _ => *kinds.entry(write.kind).or_insert(0) += 1,
            }
        }
        for (name, counts) in
            [("acknowledged, each there once", kinds), ("refused, none there", codes)]
        {
            let parts: Vec<_> = counts.iter().map(|(name, n)| format!("{name} {n}")).collect();
            let total: usize = counts.values().sum();
            writeln!(formatter, "  {total} {name}: {}", parts.join(", "))?;
        }
        let count = |is: fn(&Write) -> bool| self.writes.iter().filter(|write| is(write)).count();
        let (unknown, dropped) = (count(|it| it.was_unknown), count(|it| it.was_dropped));
        writeln!(formatter, "  {unknown} of those were unknown until a retry")?;
        writeln!(formatter, "  {dropped} clients left in mid-request")?;
        write!(formatter, "  {} followers saw every post once and in order", self.followers.len())
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome::{Acknowledged, Refused, Unknown};
    use super::*;

    /// The violations of a board that holds the one write under `ids`.
    fn violations(outcome: Outcome, ids: &[u64]) -> Vec<String> {
        let write = Write::new("claim", "it".into(), Request::get("/"));
        let write = Write { outcome, allowed_errors: &["already_claimed"], ..write };
        let facts = Facts::from([("it".into(), ids.iter().copied().map(Some).collect())]);
        RequestLog { writes: vec![write], ..RequestLog::default() }.check(&facts)
    }

    #[test]
    fn a_board_that_agrees_with_its_answers_passes() {
        assert!(violations(Acknowledged(Some(7)), &[7]).is_empty());
        assert!(violations(Refused("already_claimed".into()), &[]).is_empty());
        assert!(violations(Refused("unavailable".into()), &[]).is_empty());
        assert!(violations(Unknown, &[]).is_empty());
        assert!(violations(Unknown, &[7]).is_empty());
    }

    #[test]
    fn a_lost_or_renumbered_write_is_a_violation() {
        assert_eq!(violations(Acknowledged(Some(7)), &[]), ["lost: it"]);
        assert_eq!(
            violations(Acknowledged(Some(7)), &[8]),
            ["acknowledged as Some(7) but stored as Some(8): it"]
        );
    }

    #[test]
    fn a_doubled_write_is_a_violation_whatever_its_answer() {
        for outcome in [Acknowledged(Some(7)), Unknown] {
            assert_eq!(violations(outcome, &[7, 8]), ["doubled, as [Some(7), Some(8)]: it"]);
        }
    }

    #[test]
    fn a_refusal_must_be_true_and_have_a_cause() {
        assert_eq!(
            violations(Refused("unavailable".into()), &[7]),
            ["refused with unavailable but present: it"]
        );
        assert_eq!(
            violations(Refused("not_found".into()), &[]),
            ["wrongly refused with not_found: it"]
        );
    }

    #[test]
    fn a_record_that_nobody_sent_is_a_violation() {
        let facts = Facts::from([("it".into(), vec![Some(7)])]);
        assert_eq!(RequestLog::default().check(&facts), ["never sent: it"]);
    }
}
