//! How a trial of damage ended, and whether that is acceptable.

use super::super::audit::Audit;
use super::super::dataset::RecordId;
use super::fault::Fault;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Right,
    RefusedToStart,
    RefusedReads,
    AnnouncedLoss,
    /// Only the last posts before a kill are gone, which looks like a crash before they were written.
    HiddenLoss {
        posts: usize,
    },
    UnexplainedRefusal,
    Wrong,
}

pub const COLUMNS: [&str; 7] = [
    "Right answers",
    "Refused to start",
    "Refused some reads",
    "Announced loss",
    "Hidden loss at the log's end",
    "Unexplained refusal",
    "Wrong answers",
];

impl Outcome {
    /// `last_posts` are those written just before the board was killed, if it was. `log` is the
    /// output of the board that was audited.
    pub fn of(audit: &Audit, fault: &Fault, last_posts: &[RecordId], log: &str) -> Self {
        let is_current = audit.missing.is_empty() && audit.undeleted.is_empty();
        let first_lost = last_posts.len().saturating_sub(audit.missing.len());
        let lost_only_last = audit.undeleted.is_empty()
            && audit.missing.iter().all(|id| last_posts[first_lost..].contains(id));
        let is_excused = is_current || audit.has_new_epoch || (fault.is_in_log() && lost_only_last);
        let is_explained = |error: &String| fault.is_named_in(log) || fault.is_named_in(error);

        if !audit.altered.is_empty() || !is_excused {
            Self::Wrong
        } else if !audit.errors.iter().all(is_explained) {
            Self::UnexplainedRefusal
        } else if audit.has_new_epoch {
            Self::AnnouncedLoss
        } else if !is_current {
            Self::HiddenLoss { posts: audit.missing.len() }
        } else if audit.errors.is_empty() {
            Self::Right
        } else {
            Self::RefusedReads
        }
    }

    pub fn is_acceptable(self) -> bool {
        !matches!(self, Self::UnexplainedRefusal | Self::Wrong)
    }

    /// Its place in [`COLUMNS`].
    pub fn column(self) -> usize {
        match self {
            Self::Right => 0,
            Self::RefusedToStart => 1,
            Self::RefusedReads => 2,
            Self::AnnouncedLoss => 3,
            Self::HiddenLoss { .. } => 4,
            Self::UnexplainedRefusal => 5,
            Self::Wrong => 6,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::dataset::Kind;
    use super::super::fault::Change;
    use super::*;

    fn posts(ids: &[u32]) -> Vec<RecordId> {
        ids.iter().map(|id| (Kind::Post, id.to_string())).collect()
    }

    /// The outcome of deleting `file` from a board that was killed just after posts 8 and 9.
    fn outcome(file: &str, log: &str, audit: Audit) -> Outcome {
        let fault = Fault { file: file.into(), length: 1, change: Change::Delete };
        Outcome::of(&audit, &fault, &posts(&[8, 9]), log)
    }

    #[test]
    fn a_loss_must_be_announced_unless_it_is_the_very_end_of_the_log() {
        let lost = |ids| Audit { missing: posts(ids), ..Audit::default() };
        assert_eq!(outcome("1.wal", "", lost(&[])), Outcome::Right);
        assert_eq!(outcome("1.wal", "", lost(&[9])), Outcome::HiddenLoss { posts: 1 });
        assert_eq!(outcome("1.wal", "", lost(&[8])), Outcome::Wrong);
        assert_eq!(outcome("1.wal", "", lost(&[7, 8, 9])), Outcome::Wrong);
        assert_eq!(outcome("1.sst", "", lost(&[9])), Outcome::Wrong);
        let announced = Audit { has_new_epoch: true, ..lost(&[1]) };
        assert_eq!(outcome("1.sst", "", announced), Outcome::AnnouncedLoss);
    }

    #[test]
    fn nothing_excuses_an_altered_record() {
        let audit = Audit { altered: posts(&[1]), has_new_epoch: true, ..Audit::default() };
        assert_eq!(outcome("1.sst", "damaged", audit), Outcome::Wrong);
    }

    #[test]
    fn a_failed_read_must_be_explained() {
        let failed = || Audit { errors: vec!["status 503".into()], ..Audit::default() };
        assert_eq!(outcome("1.sst", "1.sst is unreadable", failed()), Outcome::RefusedReads);
        assert_eq!(outcome("1.sst", "unexpected EOF", failed()), Outcome::UnexplainedRefusal);
    }
}
