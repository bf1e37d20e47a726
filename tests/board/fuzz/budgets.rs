//! Budgets, as settings and manifests write them.

use agent_commons::{
    limits::{Budget, Meter, Subject},
    model::Clock,
    settings::Percent,
};
use regex::Regex;

use super::mutator;

#[test]
fn a_budget_means_what_it_says_prints_as_it_parses_and_can_be_spent() {
    let samples = ["30/1m", "1000/1d", "10/60s", " 5 / 1h 30m", "999999999999999/36500d", "1/1.5h"];
    let words =
        ["/", "s", "m", "h", "d", "ms", "ns", "M", "y", "w", "+", "1", "99999", ".5", ".000000001"];
    let plain = Regex::new("^([1-9][0-9]{0,14})/([1-9][0-9]{0,3})([smhd])$").unwrap();

    let mut accepted = 0;
    for text in mutator::texts(20_000, &samples, &words) {
        let parsed = text.parse::<Budget>();
        if let Some((_, [quota, count, unit])) = plain.captures(&text).map(|it| it.extract()) {
            let unit = [1, 60, 3600, 86_400]["smhd".find(unit).unwrap()];
            let meant = (quota.parse().unwrap(), count.parse::<u64>().unwrap() * unit);
            assert_eq!(parsed.map(|it| (it.quota, it.window.as_secs())), Ok(meant), "{text:?}");
        }
        let Ok(budget) = parsed else { continue };
        accepted += 1;
        assert_eq!(budget.to_string().parse(), Ok(budget), "{text:?}");
        assert_eq!(budget.share(Percent(100)), budget, "{text:?}");
        let now = Clock::default().now();
        let first = Meter::new("a", Some(budget)).spend(&Subject::Everyone, 1, None, now).unwrap();
        assert!(!first.refused && first.resets_at > now, "{text:?}");
    }
    assert!(accepted > 100);
}
