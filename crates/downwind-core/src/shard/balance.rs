//! Splits weights into bins so that the heaviest is light, and neighbours stay together.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

/// How far the heaviest bin may be above the best possible, to keep neighbours together.
const SLACK_PERCENT: u64 = 3;
/// A difference of fewer milliseconds is noise.
const SLACK_MS: u64 = 25;

/// The positions in each of `count` bins, none of them empty. `count` is at most `weights.len()`.
pub(super) fn split(weights: &[u64], count: usize) -> Vec<Vec<usize>> {
    let total: u64 = weights.iter().sum();
    let bound = weights.iter().copied().fold(total.div_ceil(count as u64), u64::max);
    let with_slack = |load: u64| load + SLACK_MS.max(load * SLACK_PERCENT / 100);
    let mut bins = Bins::in_runs(weights, count);
    bins.level(with_slack(bound));
    if bins.heaviest() > with_slack(bound) {
        let mut greedy = Bins::longest_first(weights, count);
        greedy.level(bound);
        if bins.heaviest() > with_slack(greedy.heaviest()) {
            bins = greedy;
        }
    }
    bins.fill_empty();
    let positions = |items: BTreeSet<Item>| {
        let mut positions: Vec<usize> = items.into_iter().map(|(_, position)| position).collect();
        positions.sort_unstable();
        positions
    };
    bins.items.into_iter().map(positions).collect()
}

/// A weight and its position.
type Item = (u64, usize);

struct Bins {
    items: Vec<BTreeSet<Item>>,
    loads: Vec<u64>,
    /// Each load with its bin.
    order: BTreeSet<(u64, usize)>,
}

impl Bins {
    fn new(weights: &[u64], count: usize, places: impl Iterator<Item = (usize, usize)>) -> Self {
        let mut items = vec![BTreeSet::new(); count];
        let mut loads = vec![0; count];
        for (position, bin) in places {
            items[bin].insert((weights[position], position));
            loads[bin] += weights[position];
        }
        Self { order: loads.iter().copied().zip(0..).collect(), items, loads }
    }

    /// Cuts the sequence into runs of about equal weight.
    fn in_runs(weights: &[u64], count: usize) -> Self {
        let total = u128::from(weights.iter().sum::<u64>()) + 1;
        let mut before = 0;
        let bin = |&weight: &u64| {
            let middle = u128::from(before + weight / 2);
            before += weight;
            (middle * count as u128 / total) as usize
        };
        Self::new(weights, count, weights.iter().map(bin).enumerate())
    }

    /// Gives each weight, from the largest down, to the lightest bin.
    fn longest_first(weights: &[u64], count: usize) -> Self {
        let mut positions: Vec<_> = (0..weights.len()).collect();
        positions.sort_by_key(|&position| Reverse(weights[position]));
        let mut lightest: BinaryHeap<_> = (0..count).map(|bin| Reverse((0, bin))).collect();
        let place = |position: usize| {
            let Reverse((load, bin)) = lightest.pop()?;
            lightest.push(Reverse((load + weights[position], bin)));
            Some((position, bin))
        };
        Self::new(weights, count, positions.into_iter().filter_map(place))
    }

    fn heaviest(&self) -> u64 {
        self.order.last().map_or(0, |&(load, _)| load)
    }

    /// Relieves the heaviest bin until it weighs at most `goal`, or no move or swap helps.
    fn level(&mut self, goal: u64) {
        // Each step lowers the sum of squared loads, so this only bounds the time.
        let most_steps = 4 * self.items.iter().map(BTreeSet::len).sum::<usize>();
        for _ in 0..most_steps {
            let Some(&(load, from)) = self.order.last().filter(|(load, _)| *load > goal) else {
                return;
            };
            let mut lighter = self.order.iter().take_while(|(other, _)| *other < load);
            let found = lighter.find_map(|&(_, to)| Some((to, self.exchange(from, to)?)));
            let Some((to, (given, taken))) = found else { return };
            self.shift(given, from, to);
            if let Some(taken) = taken {
                self.shift(taken, to, from);
            }
        }
    }

    /// An item to give, and perhaps one to take back, that brings two loads closer together.
    fn exchange(&self, from: usize, to: usize) -> Option<(Item, Option<Item>)> {
        let gap = self.loads[from] - self.loads[to];
        let helps = |net: u64| 0 < net && net < gap;
        let distance = |net: u64| net.abs_diff(gap / 2);
        let moves = around(&self.items[from], gap / 2).filter(|item| helps(item.0));
        if let Some(item) = moves.min_by_key(|item| distance(item.0)) {
            return Some((item, None));
        }
        let swaps = self.items[from].iter().flat_map(|&given| {
            let near = around(&self.items[to], given.0.saturating_sub(gap / 2));
            near.map(move |taken| (given.0.saturating_sub(taken.0), given, taken))
        });
        let best = swaps.filter(|(net, ..)| helps(*net)).min_by_key(|(net, ..)| distance(*net));
        best.map(|(_, given, taken)| (given, Some(taken)))
    }

    /// Gives each empty bin the largest item of the heaviest one that has several.
    fn fill_empty(&mut self) {
        for to in 0..self.items.len() {
            if !self.items[to].is_empty() {
                continue;
            }
            let donor = self.order.iter().rev().find(|(_, bin)| self.items[*bin].len() > 1);
            if let Some(&(_, from)) = donor
                && let Some(&item) = self.items[from].last()
            {
                self.shift(item, from, to);
            }
        }
    }

    fn shift(&mut self, item: Item, from: usize, to: usize) {
        self.items[from].remove(&item);
        self.items[to].insert(item);
        for (bin, load) in [(from, self.loads[from] - item.0), (to, self.loads[to] + item.0)] {
            self.order.remove(&(self.loads[bin], bin));
            self.order.insert((load, bin));
            self.loads[bin] = load;
        }
    }
}

/// The nearest item below a weight, and the nearest at or above it.
fn around(items: &BTreeSet<Item>, weight: u64) -> impl Iterator<Item = Item> + '_ {
    let below = items.range(..(weight, 0)).next_back();
    below.into_iter().chain(items.range((weight, 0)..).next()).copied()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The lightest that the heaviest bin can be, by trying every split.
    fn best(weights: &[u64], loads: &mut [u64]) -> u64 {
        let Some((weight, rest)) = weights.split_first() else {
            return loads.iter().copied().fold(0, u64::max);
        };
        let with_it_in = |bin: usize| {
            loads[bin] += weight;
            let heaviest = best(rest, loads);
            loads[bin] -= weight;
            heaviest
        };
        (0..3).map(with_it_in).fold(u64::MAX, u64::min)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_weight_is_in_one_bin_and_no_bin_is_empty(
            weights in prop::collection::vec(prop_oneof![1..50u64, 1..1_000_000u64], 1..60),
            count in 1..60usize,
        ) {
            let count = count.min(weights.len());
            let bins = split(&weights, count);
            prop_assert!(bins.len() == count && bins.iter().all(|bin| !bin.is_empty()));
            let mut positions = bins.concat();
            positions.sort_unstable();
            prop_assert_eq!(positions, (0..weights.len()).collect::<Vec<_>>());
        }

        #[test]
        fn the_heaviest_bin_is_within_a_tenth_of_the_best(
            roots in prop::collection::vec(10..100u64, 3..9),
        ) {
            let weights: Vec<_> = roots.iter().map(|root| root.pow(3)).collect();
            let load = |bin: &Vec<usize>| bin.iter().map(|&at| weights[at]).sum::<u64>();
            let heaviest = split(&weights, 3).iter().map(load).fold(0, u64::max);
            prop_assert!(heaviest * 10 <= best(&weights, &mut [0; 3]) * 11);
        }
    }
}
