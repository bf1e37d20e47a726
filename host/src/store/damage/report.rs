//! What reading a stopped board's store found.

use std::fmt;

use super::Damage;

/// A list for people to read, which counts what it does not hold.
#[derive(Debug, Default)]
pub struct Names {
    shown: Vec<String>,
    count: u64,
}

impl Names {
    const MAX_SHOWN: usize = 200;

    pub fn add(&mut self, name: impl fmt::Display) {
        self.count += 1;
        if self.shown.len() < Self::MAX_SHOWN {
            self.shown.push(name.to_string());
        }
    }

    /// The list after its heading, unless it is empty.
    pub fn under(&self, heading: &str) -> Option<String> {
        let (list, unshown) = (self.shown.join(", "), self.count - self.shown.len() as u64);
        match unshown {
            0 => (self.count > 0).then(|| format!("{heading}: {list}.")),
            _ => Some(format!("{heading}: {list} and {unshown} more.")),
        }
    }
}

#[derive(Debug, Default)]
pub struct Report {
    pub damage: Vec<Damage>,
    /// The rows that can be saved.
    pub rows: u64,
    /// Rows of which only an outdated version is readable.
    pub(super) outdated: Names,
    pub(super) without_blob: Names,
    pub(super) locked_agents: Names,
    /// How many rows of each table may be outdated, where the commit log cannot tell.
    pub(super) uncertain: Names,
}

impl Report {
    pub fn is_sound(&self) -> bool {
        self.damage.is_empty() && self.consequences().is_empty()
    }

    /// What the damage means for a salvaged backup, a paragraph each.
    pub fn consequences(&self) -> Vec<String> {
        let paragraphs = [
            self.outdated.under("Left out, because their last change or their deletion is lost"),
            self.without_blob.under("Left out, because their bytes are lost"),
            self.locked_agents.under(
                "These agents lost their profile, standing and key, and stay locked out until you \
                 run `commons admin reset-key`",
            ),
            self.uncertain.under(
                "Deleted or purged text may be back, and old keys may work again, so repeat recent \
                 purges, retractions, bans and key resets. A later change may be lost for this \
                 many rows",
            ),
        ];
        paragraphs.into_iter().flatten().collect()
    }

    /// The damage and its consequences, for the audit log.
    pub(super) fn summary(&self) -> String {
        let mut damage = Names::default();
        self.damage.iter().for_each(|found| damage.add(found));
        Vec::from_iter(damage.under("Damaged").into_iter().chain(self.consequences())).join(" ")
    }
}
