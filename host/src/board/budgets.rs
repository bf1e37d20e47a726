//! The board's own budgets: how the shared one is divided, what hammering costs, and what is stored.

use prometheus_client::metrics::{counter::Counter, family::Family};

use super::{Batch, Board, Caller, Command, Visit, moderation::SetStanding};
use crate::{
    limits::{Meter, Subject, Usage, charge_all},
    metrics::Metrics,
    model::{DAY, Error, Millis, Result, Standing},
    settings::{LimitSettings, Percent},
    store::{BudgetRow, Record, Row, Sanction},
};

const THROTTLED_SHARE: Percent = Percent(25);

pub(super) struct Budgets {
    pub challenges: Meter,
    pub registrations: Meter,
    pub reads: Meter,
    pub writes: Meter,
    agent_share: Meter,
    newcomer_share: Meter,
    shared: Meter,
    refusals: Meter,
    refused: Family<[(&'static str, String); 1], Counter>,
}

impl Budgets {
    pub fn new(limits: &LimitSettings, metrics: &Metrics) -> Self {
        let shared = limits.shared_writes.0;
        let part = |share: Option<Percent>| Some(shared?.share(share?));
        let unreserved = limits.reserved_share.0.map(|Percent(reserved)| Percent(100 - reserved));
        Self {
            challenges: Meter::new("challenges_per_ip", limits.challenges_per_ip.0),
            registrations: Meter::new("registrations_per_ip", limits.registrations_per_ip.0)
                .stored(),
            reads: Meter::new("reads_per_client", limits.reads_per_client.0),
            writes: Meter::new("writes_per_agent", limits.writes_per_agent.0),
            agent_share: Meter::new("agent_share", part(limits.agent_share.0)).stored(),
            newcomer_share: Meter::new("newcomer_share", part(unreserved)).stored(),
            shared: Meter::new("shared_writes", shared).stored(),
            refusals: Meter::new("refusals_per_agent", limits.refusals_per_agent.0),
            refused: metrics.add("rate_limited", "Requests refused by a budget", Family::default()),
        }
    }

    fn stored(&self) -> [&Meter; 4] {
        [&self.registrations, &self.agent_share, &self.newcomer_share, &self.shared]
    }

    /// Adds the counts that are due, or `all` that have changed, to a batch.
    pub fn save(&self, batch: &mut Batch, all: bool) {
        for meter in self.stored() {
            for Usage { subject, used, resets_at } in meter.unsaved(all) {
                let (budget, subject) = (meter.name().into(), subject.to_string());
                batch.put(BudgetRow { budget, subject, used, expires_at: resets_at });
            }
        }
    }

    /// Notes the counts among rows that this host has committed.
    pub fn confirm<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) {
        let counts = rows.into_iter().filter_map(|row| self.count_in(row));
        counts.for_each(|(meter, usage)| meter.confirm(&usage));
    }

    /// Takes in the counts among rows that were read from the store.
    pub fn merge<'a>(&self, rows: impl IntoIterator<Item = &'a Row>, now: Millis) {
        let counts = rows.into_iter().filter_map(|row| self.count_in(row));
        counts.for_each(|(meter, usage)| meter.merge(&usage, now));
    }

    fn count_in(&self, row: &Row) -> Option<(&Meter, Usage)> {
        let BudgetRow { budget, subject, used, expires_at } = BudgetRow::in_row(row)?;
        let meter = self.stored().into_iter().find(|meter| meter.name() == budget)?;
        Some((meter, Usage { subject: subject.parse().ok()?, used: *used, resets_at: *expires_at }))
    }
}

pub(super) struct SaveBudgets;

impl Command for SaveBudgets {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        batch.board().clone().budgets.save(batch, true);
        Ok(())
    }
}

impl Caller {
    pub fn subject(&self) -> Subject {
        Subject::Agent(self.id.clone())
    }

    pub(super) fn throttled_share(&self) -> Option<Percent> {
        (self.standing == Standing::Throttled).then_some(THROTTLED_SHARE)
    }
}

impl Board {
    /// Spends the shared budget and the caller's parts of it: all of them, or none.
    pub(super) fn charge_shared(&self, visit: &Visit, caller: &Caller) -> Result<()> {
        let Budgets { agent_share, newcomer_share, shared, .. } = &self.budgets;
        let day_ago = self.now() - DAY;
        // On a board's first day there is nobody to keep a reserve for.
        let has_elders =
            || self.view().agents.first_joined().is_some_and(|joined| joined <= day_ago);
        let own = caller.subject();
        let mut charges = vec![(agent_share, &own), (shared, &Subject::Everyone)];
        if caller.created_at > day_ago && has_elders() {
            charges.push((newcomer_share, &Subject::Everyone));
        }
        charge_all(charges.into_iter(), |meter, subject| {
            self.charge(visit, Some(caller), meter, subject)
        })
    }

    /// Counts a 429, and throttles an agent that collects too many.
    pub(super) fn refused(
        &self,
        caller: Option<&Caller>,
        meter: &Meter,
        mut error: Error,
    ) -> Error {
        let Budgets { refusals, refused, .. } = &self.budgets;
        refused.get_or_create(&[("budget", meter.name().into())]).inc();
        let Some(caller) = caller else { return error };
        let (subject, now) = (caller.subject(), self.now());
        if caller.standing == Standing::Throttled {
            error.message.push_str(" You are throttled; GET /api/me says why and until when.");
        } else if refusals.spend(&subject, 1, None, now).is_some_and(|reading| reading.refused) {
            refusals.reset(&subject);
            let sanction = Sanction {
                standing: Standing::Throttled,
                reason: "It kept sending requests instead of waiting for Retry-After.".into(),
                until: Some(now + self.settings.limits.throttle_time.0),
            };
            // The command is queued at once, and nobody needs its answer.
            drop(self.enqueue(SetStanding {
                agent_id: caller.id.clone(),
                sanction,
                only_if_active: true,
            }));
        }
        error
    }
}
