//! Keeping the best matches of a search, counted by the hits that they will become.

use super::Key;

/// The texts that make one hit, such as the posts of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Group(pub u64);

#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub key: Key,
    pub group: Group,
    pub score: f32,
}

/// What one search may return.
pub trait Scope {
    /// A quick test that rules out most of what the filters do.
    fn may_hold(&self, key: Key) -> bool;

    /// `None` for a text that must not be returned. It may take a lock or read the text.
    fn group_of(&self, key: Key) -> Option<Group>;
}

pub struct TopGroups {
    limit: usize,
    /// Each group's best, in falling order.
    best: Vec<Candidate>,
    /// The other texts of those groups.
    others: Vec<Candidate>,
}

impl TopGroups {
    pub fn new(limit: usize) -> Self {
        Self { limit, best: Vec::with_capacity(limit + 1), others: Vec::new() }
    }

    /// The score that a text must pass to be kept.
    pub fn threshold(&self) -> f32 {
        self.best.get(self.limit.saturating_sub(1)).map_or(f32::MIN, |last| last.score)
    }

    pub fn offer(&mut self, key: Key, score: f32, scope: &dyn Scope) {
        if score <= self.threshold() || !scope.may_hold(key) {
            return;
        }
        let Some(group) = scope.group_of(key) else { return };
        let offered = Candidate { key, group, score };
        if let Some(place) = self.best.iter().position(|best| best.group == group) {
            // Two indexes can hold the same text for a moment.
            if self.best[place].key == key {
                return;
            } else if self.best[place].score >= score {
                return self.others.push(offered);
            }
            self.others.push(self.best.remove(place));
        }
        self.best.insert(self.best.partition_point(|best| best.score >= score), offered);
        if self.best.len() > self.limit
            && let Some(dropped) = self.best.pop()
        {
            self.others.retain(|other| other.group != dropped.group);
        }
    }

    /// Each group's best text, best first.
    pub fn into_sorted(self) -> Vec<Candidate> {
        self.best
    }

    /// The same, scored so that a second match in a group adds to the first. `weight` scales a text's
    /// own score.
    pub fn into_combined(self, weight: impl Fn(&Candidate) -> f32) -> Vec<Candidate> {
        /// How much of its score a group's second text adds.
        const SECOND: f32 = 0.4;

        // Whether a text under the threshold was seen depends on the order of the offers.
        let threshold = self.threshold();
        let others: Vec<_> =
            self.others.iter().filter(|it| it.score > threshold).copied().collect();
        let mut groups = self.into_sorted();
        for best in &mut groups {
            let members = others.iter().filter(|other| other.group == best.group).chain([&*best]);
            let weighted = members.map(|it| Candidate { score: it.score * weight(it), ..*it });
            let mut members: Vec<_> = weighted.collect();
            sort(&mut members);
            let second = members.iter().find(|other| other.key != members[0].key);
            let score = members[0].score + SECOND * second.map_or(0.0, |second| second.score);
            *best = Candidate { score, ..members[0] };
        }
        sort(&mut groups);
        groups
    }
}

/// Best first, and of equal posts the newest.
fn sort(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.key.cmp(&a.key)));
}
