//! How high a rate can be, given how seldom it has shown.

/// The chance that the true rate is above the bound.
const RISK: f64 = 0.05;
pub(crate) const CONFIDENCE_PERCENT: u8 = 95;

/// The one-sided Clopper-Pearson bound: the rate at which so few events have a chance of `RISK`.
pub(crate) fn upper_bound(events: u64, trials: u64) -> f64 {
    let mut low = 0.0;
    let mut high = 1.0_f64;
    for _ in 0..50 {
        let rate = high.midpoint(low);
        if events >= trials || chance_of_at_most(events, trials, rate) > RISK {
            low = rate;
        } else {
            high = rate;
        }
    }
    high
}

/// How many trials with no event bring the bound down to a rate.
pub(crate) fn trials_needed(rate: f64) -> u64 {
    (RISK.ln() / (-rate).ln_1p()).ceil() as u64
}

fn chance_of_at_most(events: u64, trials: u64, rate: f64) -> f64 {
    // In logarithms, since the first terms underflow.
    let odds = rate.ln() - (-rate).ln_1p();
    let mut term = trials as f64 * (-rate).ln_1p();
    let mut sum = term.exp();
    for count in 1..=events {
        term += ((trials - count + 1) as f64 / count as f64).ln() + odds;
        sum += term.exp();
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_equal_their_closed_forms() {
        // With no event the chance is (1 - p)^n, and with all but one it is 1 - p^n.
        for trials in [1, 2, 30, 100_000] {
            let root = |chance: f64| chance.powf(1.0 / trials as f64);
            assert!((upper_bound(0, trials) - (1.0 - root(0.05))).abs() < 1e-9);
            assert!((upper_bound(trials - 1, trials) - root(0.95)).abs() < 1e-6);
        }
        assert_eq!([upper_bound(0, 0), upper_bound(3, 3)], [1.0, 1.0]);
    }

    #[test]
    fn the_trials_needed_are_the_fewest_that_reach_the_rate() {
        assert_eq!(trials_needed(0.01), 299);
        assert!(upper_bound(0, 299) <= 0.01 && upper_bound(0, 298) > 0.01);
    }
}
