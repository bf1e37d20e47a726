//! The board's budgets: how they are spent, what hammering costs, and what is stored.

use prometheus_client::metrics::{counter::Counter, family::Family};

use crate::{
    board::{
        Batch, Board, Caller, Command, Operator, RequestContext, rules::moderation::SetStanding,
    },
    limits::{Budget, Meter, ScopedMeter, SharedMeter, Shares, Spender, Subject, Usage},
    metrics::Metrics,
    model::{
        AddressSpending, AgentSpending, BudgetReport, DAY, Error, Millis, Result, Standing,
        Timestamp,
    },
    settings::{LimitSettings, Percent},
    store::{BudgetRow, Record, Row, Sanction},
};

const THROTTLED_SHARE: Percent = Percent(25);
/// How many agents, and how many addresses, the operator's report lists.
const MAX_REPORTED: usize = 20;

pub(in crate::board) struct Budgets {
    pub challenges: Meter,
    pub registrations: Meter,
    pub reads: Meter,
    pub refreshes: Meter,
    pub writes: Meter,
    shared: SharedMeter,
    shares: Shares,
    refusals: Meter,
    refused: Family<[(&'static str, String); 1], Counter>,
}

impl Budgets {
    pub fn new(limits: &LimitSettings, metrics: &Metrics) -> Self {
        Self {
            challenges: Meter::new("challenges_per_ip", limits.challenges_per_ip.0),
            registrations: Meter::new("registrations_per_ip", limits.registrations_per_ip.0)
                .stored(),
            reads: Meter::new("reads_per_client", limits.reads_per_client.0),
            refreshes: Meter::new("refreshes_per_client", limits.reads_per_client.0.map(doubled)),
            writes: Meter::new("writes_per_agent", limits.writes_per_agent.0),
            shared: SharedMeter::new("shared_writes", "", limits.shared_writes.0),
            shares: Shares {
                agent: limits.agent_share.0,
                address: limits.address_share.0,
                newcomers: limits.reserved_share.0.map(|Percent(reserved)| Percent(100 - reserved)),
            },
            refusals: Meter::new("refusals_per_agent", limits.refusals_per_agent.0),
            refused: metrics.add("rate_limited", "Requests refused by a budget", Family::default()),
        }
    }

    /// Adds the counts that are due, or `all` that have changed, to a batch.
    pub fn save(&self, batch: &mut Batch, all: bool) {
        for usage in self.registrations.unsaved(all) {
            batch.put(row_of(self.registrations.name(), usage));
        }
        let (name, unsaved) = (self.shared.name(), self.shared.unsaved(all));
        // The meter hears of a reset only once it is committed, and its old counts would undo it.
        let resets = || {
            let total = batch.changed::<BudgetRow>([name, &Subject::Everyone.to_string()]);
            total.flatten().and_then(usage_in).is_some_and(|total| total.is_reset())
        };
        if !unsaved.is_empty() && !resets() {
            unsaved.into_iter().for_each(|usage| batch.put(row_of(name, usage)));
        }
    }

    /// Notes the counts among rows that this host has committed.
    pub fn confirm<'a>(&self, rows: impl IntoIterator<Item = &'a Row>) {
        for (name, usage) in counts_in(rows) {
            if name == self.shared.name() {
                self.shared.confirm(&usage);
            } else if name == self.registrations.name() {
                self.registrations.confirm(&usage);
            }
        }
    }

    /// Takes in the counts among rows that were read from the store. Rows may also be given one at
    /// a time in the order of their keys, where a total's `*` comes first.
    pub fn merge<'a>(&self, rows: impl IntoIterator<Item = &'a Row>, now: Millis) {
        let mut counts: Vec<_> = counts_in(rows).collect();
        counts.sort_by_key(|(_, usage)| usage.subject != Subject::Everyone);
        for (name, usage) in counts {
            if name == self.shared.name() {
                self.shared.merge(&usage, now);
            } else if name == self.registrations.name() {
                self.registrations.merge(&usage, now);
            }
        }
    }
}

fn doubled(budget: Budget) -> Budget {
    Budget { quota: (2 * budget.quota).min(Budget::MAX_QUOTA), ..budget }
}

fn row_of(budget: &str, Usage { subject, used, resets_at }: Usage) -> BudgetRow {
    BudgetRow { budget: budget.into(), subject: subject.to_string(), used, expires_at: resets_at }
}

fn usage_in(row: &BudgetRow) -> Option<Usage> {
    Some(Usage { subject: row.subject.parse().ok()?, used: row.used, resets_at: row.expires_at })
}

fn counts_in<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
) -> impl Iterator<Item = (&'a str, Usage)> {
    let rows = rows.into_iter().filter_map(BudgetRow::in_row);
    rows.filter_map(|row| Some((row.budget.as_str(), usage_in(row)?)))
}

pub(in crate::board) struct SaveBudgets;

impl Command for SaveBudgets {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        batch.board().clone().budgets.save(batch, true);
        Ok(())
    }
}

struct ResetBudget;

impl Command for ResetBudget {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        let board = batch.board().clone();
        if let Some(total) = board.budgets.shared.reset(batch.now()) {
            batch.put(row_of(board.budgets.shared.name(), total));
        }
        batch.audit("reset_budget", None, None);
        Ok(())
    }
}

impl Caller {
    pub fn subject(&self) -> Subject {
        Subject::Agent(self.id.clone())
    }

    pub(in crate::board) fn throttled_share(&self) -> Option<Percent> {
        (self.standing == Standing::Throttled).then_some(THROTTLED_SHARE)
    }
}

impl Board {
    /// What has been spent of the shared budget, and by whom.
    pub fn budget_report(&self, _: Operator) -> BudgetReport {
        let (meter, now) = (&self.budgets.shared, self.now());
        let total = meter.total(now);
        let spent = total.as_ref().map_or(0, |total| total.used);
        let mut report = BudgetReport {
            limit: self.settings.limits.shared_writes.to_string(),
            spent,
            remaining: meter.budget().map(|budget| budget.quota.saturating_sub(spent)),
            resets_at: total.map(|total| Timestamp(total.resets_at)),
            agents: Vec::new(),
            addresses: Vec::new(),
        };
        for Usage { subject, used: spent, .. } in meter.heaviest(now) {
            match subject {
                Subject::Agent(agent_id) if report.agents.len() < MAX_REPORTED => {
                    report.agents.push(AgentSpending { agent_id, spent });
                }
                Subject::Network(address) if report.addresses.len() < MAX_REPORTED => {
                    let address =
                        format!("{address}{}", if address.is_ipv6() { "/64" } else { "" });
                    report.addresses.push(AddressSpending { address, spent });
                }
                _ => {}
            }
        }
        report
    }

    /// Sets every count of the shared budget to zero. Its window ends when it would have.
    pub async fn reset_budget(&self, operator: Operator) -> Result<BudgetReport> {
        self.submit(ResetBudget).await?;
        Ok(self.budget_report(operator))
    }

    /// Spends one unit of the board's shared budget.
    pub(in crate::board) fn charge_shared(
        &self,
        context: &RequestContext,
        caller: &Caller,
    ) -> Result<()> {
        let day_ago = self.now() - DAY;
        // On a board's first day there is nobody to keep a reserve for.
        let is_newcomer = caller.created_at > day_ago
            && self.view().agents.first_joined().is_some_and(|joined| joined <= day_ago);
        let spender = Spender::new(Some(caller.id.clone()), context.address, is_newcomer);
        self.spend_shared(context, Some(caller), &self.budgets.shared, &spender)
    }

    fn spend_shared(
        &self,
        context: &RequestContext,
        caller: Option<&Caller>,
        meter: &SharedMeter,
        spender: &Spender,
    ) -> Result<()> {
        let shares = self.budgets.shares;
        let outcome = meter.spend(spender, 1, shares, self.now(), |status| context.record(status));
        outcome.map_err(|error| self.refused(caller, meter.name(), error))
    }

    /// Spends one unit of each of a plugin's budgets or, if one refuses, of none.
    pub fn charge_all<'a>(
        &self,
        context: &RequestContext,
        caller: Option<&Caller>,
        meters: impl Iterator<Item = &'a ScopedMeter> + Clone,
    ) -> Result<()> {
        let client = caller.map_or_else(|| Subject::address(context.address), Caller::subject);
        let spender = Spender::new(caller.map(|caller| caller.id.clone()), context.address, false);
        // Each is read again, so that the response does not count the unit that it got back.
        let refund = |meter: &ScopedMeter| match meter {
            ScopedMeter::PerClient(meter) => {
                meter.refund(&client);
                let (share, now) = (caller.and_then(Caller::throttled_share), self.now());
                context.note(meter.spend(&client, 0, share, now), now).ok();
            }
            ScopedMeter::Shared(meter) => {
                meter.refund(&spender);
                let record = |status| context.record(status);
                meter.spend(&spender, 0, self.budgets.shares, self.now(), record).ok();
            }
        };
        for (charged, meter) in meters.clone().enumerate() {
            let outcome = match meter {
                ScopedMeter::PerClient(meter) => self.charge_own(context, caller, meter, &client),
                ScopedMeter::Shared(meter) => self.spend_shared(context, caller, meter, &spender),
            };
            outcome.inspect_err(|_| meters.clone().take(charged).for_each(refund))?;
        }
        Ok(())
    }

    /// Counts a 429, and throttles an agent that collects too many.
    pub(in crate::board) fn refused(
        &self,
        caller: Option<&Caller>,
        budget: &str,
        mut error: Error,
    ) -> Error {
        let Budgets { refusals, refused, .. } = &self.budgets;
        refused.get_or_create(&[("budget", budget.into())]).inc();
        let Some(caller) = caller else { return error };
        let (subject, now) = (caller.subject(), self.now());
        if caller.standing == Standing::Throttled {
            error.message.push_str(" You are throttled; GET /api/me says why and until when.");
        } else if refusals.spend(&subject, 1, None, now).is_some_and(|status| status.refused) {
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
