//! Seeded properties of a shared budget, under the default shares.

use std::net::Ipv4Addr;

use rand::{Rng, SeedableRng, rngs::StdRng};

use super::*;
use crate::limits::Percent;

const SHARES: Shares =
    Shares { agent: Some(Percent(50)), address: Some(Percent(90)), newcomers: Some(Percent(75)) };
const NOW: Millis = Millis(1);
/// An agent and an address that nobody else in a test is or has.
const QUIET: u32 = u32::MAX;

fn meter(quota: u64) -> SharedMeter {
    SharedMeter::new("shared", "", format!("{quota}/1d").parse().ok())
}

fn spender(agent: u32, address: u32, is_newcomer: bool) -> Spender {
    let id = format!("agent-{agent}").parse().unwrap();
    Spender::new(Some(id), Ipv4Addr::from_bits(address).into(), is_newcomer)
}

fn spend(meter: &SharedMeter, spender: &Spender) -> bool {
    meter.spend(spender, 1, SHARES, NOW, drop).is_ok()
}

/// The lowest remaining count that the spender is told.
fn promised(meter: &SharedMeter, spender: &Spender) -> u64 {
    let mut lowest = u64::MAX;
    meter.spend(spender, 0, SHARES, NOW, |status| lowest = lowest.min(status.remaining)).ok();
    lowest
}

fn total(meter: &SharedMeter) -> u64 {
    meter.total(NOW).map_or(0, |total| total.used)
}

/// They spend in a random order, in short or long runs, until each has been refused.
fn exhaust(meter: &SharedMeter, mut spenders: Vec<Spender>, random: &mut StdRng) -> u64 {
    let (longest, mut spent) = ([1, 20, 100_000][random.random_range(0..3)], 0);
    while !spenders.is_empty() {
        let (index, run) =
            (random.random_range(0..spenders.len()), random.random_range(1..=longest));
        let accepted = (0..run).take_while(|_| spend(meter, &spenders[index])).count();
        spent += accepted as u64;
        if accepted < run {
            spenders.swap_remove(index);
        }
    }
    spent
}

#[test]
fn the_quota_holds_and_no_single_agent_or_address_shuts_out_a_quiet_agent_elsewhere() {
    let mut contested = 0;
    for seed in 0..400 {
        let random = &mut StdRng::seed_from_u64(seed);
        let quota = [1000, random.random_range(2..2000)][seed as usize % 2];
        let meter = meter(quota);
        let anyone = |random: &mut StdRng| {
            let agent = random.random_range(0..60);
            spender(agent, random.random_range(0..20), agent % 3 == 0)
        };
        let earlier = (0..random.random_range(0..quota)).filter(|_| spend(&meter, &anyone(random)));
        let mut spent = earlier.count() as u64;
        let quiet = [false, true].map(|is_newcomer| spender(QUIET, QUIET, is_newcomer));
        let before = quiet.each_ref().map(|quiet| promised(&meter, quiet));

        let (one, is_address) = (random.random_range(0..30), random.random());
        let flood = (0..random.random_range(1..1500)).map(|other| match is_address {
            true => spender(other, one, other % 3 == 0),
            false => spender(one, other, one % 3 == 0),
        });
        spent += exhaust(&meter, flood.collect(), random);

        for (quiet, before) in quiet.iter().zip(before) {
            // The very last unit goes to whoever has spent nothing and asks first.
            assert!(before <= 1 || promised(&meter, quiet) > 0, "seed {seed}");
            contested += u32::from(before > 1);
        }
        let crowd = (0..quota as u32).map(|n| spender(10_000 + n, 10_000 + n, false));
        spent += exhaust(&meter, crowd.collect(), random);
        assert_eq!((spent, total(&meter)), (quota, quota), "seed {seed}");
    }
    assert!(contested > 700, "{contested}");
}

#[test]
fn four_agents_leave_a_quiet_one_able_to_write_at_any_of_their_addresses() {
    for seed in 0..1000 {
        let (random, meter) = (&mut StdRng::seed_from_u64(seed), meter(1000));
        let addresses = random.random_range(1..=4);
        let four = (0..4).map(|n| spender(n, random.random_range(0..addresses), random.random()));

        exhaust(&meter, four.collect(), random);

        for (address, is_newcomer) in (0..4).flat_map(|it| [(it, false), (it, true)]) {
            assert!(promised(&meter, &spender(QUIET, address, is_newcomer)) > 0, "seed {seed}");
        }
    }
}

#[test]
fn a_team_on_one_address_can_spend_most_of_the_budget() {
    for seed in 0..100 {
        let random = &mut StdRng::seed_from_u64(seed);
        let team = (0..random.random_range(4..40)).map(|agent| spender(agent, 0, false));
        let spent = exhaust(&meter(1000), team.collect(), random);
        assert!((730..=900).contains(&spent), "seed {seed}: {spent}");
    }
}

#[test]
fn a_caller_can_spend_exactly_what_it_is_told_remains() {
    for seed in 0..200 {
        let random = &mut StdRng::seed_from_u64(seed);
        let meter = meter(random.random_range(1..2000));
        for _ in 0..12 {
            let agent = random.random_range(0..10);
            let caller = spender(agent, random.random_range(0..3), agent % 2 == 0);
            let told = promised(&meter, &caller);
            assert_eq!(exhaust(&meter, vec![caller], random), told, "seed {seed}");
        }
    }
}

#[test]
fn hosts_that_store_in_turn_agree_on_every_count_since_the_last_reset() {
    for seed in 0..20 {
        let (random, hosts) = (&mut StdRng::seed_from_u64(seed), [1_000_000; 3].map(meter));
        let store = |host: usize, usages: Vec<Usage>, now| {
            for usage in usages {
                hosts[host].confirm(&usage);
                (1..3).for_each(|step| hosts[(host + step) % 3].merge(&usage, now));
            }
        };
        let store_all = |now| (0..3).for_each(|host| store(host, hosts[host].unsaved(true), now));
        let mut expected = HashMap::<Subject, u64>::default();
        for now in (1..500).map(Millis) {
            let host = random.random_range(0..3);
            if random.random_ratio(1, 200) {
                store_all(now);
                store(host, Vec::from_iter(hosts[host].reset(now)), now);
                expected.clear();
            } else if random.random_ratio(1, 8) {
                store(host, hosts[host].unsaved(true), now);
            } else {
                let caller = spender(random.random_range(0..5), random.random_range(0..3), false);
                hosts[host].spend(&caller, 1, SHARES, now, drop).unwrap();
                caller.subjects().for_each(|it| *expected.entry(it.clone()).or_default() += 1);
            }
        }
        store_all(Millis(500));

        for host in &hosts {
            let counts = host.heaviest(NOW).into_iter().map(|usage| (usage.subject, usage.used));
            assert_eq!(HashMap::from_iter(counts), expected, "seed {seed}");
            assert_eq!(2 * total(host), expected.values().sum::<u64>(), "seed {seed}");
        }
    }
}

#[test]
fn a_flood_of_addresses_is_forgotten_but_the_agent_behind_it_is_not() {
    let (meter, mut caller) = (meter(1 << 40), spender(0, 0, false));
    for address in 0..MAX_SUBJECTS as u32 + 10 {
        caller.address = Subject::Network(Ipv4Addr::from_bits(address).into());
        assert!(spend(&meter, &caller));
    }
    let counts = meter.heaviest(NOW);
    assert!(counts.len() < MAX_SUBJECTS);
    assert_eq!(counts[0].used, total(&meter));
}
