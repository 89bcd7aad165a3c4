//! Divides the checks of a target that would otherwise keep one shard busy long after the others.

use std::collections::BTreeMap;

use downwind_schema::ids::CheckId;
use downwind_schema::parts::SuitePart;
use downwind_schema::plan_file::{PlannedCheck, Shard};

use super::balance;
use super::test_times::LEAST_GAIN_MS;
use super::times::Times;

/// Every piece compiles its target again. Its tests must take at least this fraction of that time.
const BUILDS_PER_TEST_TIME: u64 = 4;

/// How finely a check can be divided from the others of its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divisibility {
    /// It stays with them.
    WithTarget,
    /// It can go to any shard, as a whole.
    BySuite,
    /// So can each of its tests.
    ByTest,
}

/// Some checks of one target that go to the same shard.
pub(super) struct Piece {
    pub(super) ms: u64,
    pub(super) checks: Vec<PlannedCheck>,
}

/// How long a piece should take, and how many there may be of one target.
#[derive(Clone, Copy)]
pub(super) struct PieceSize {
    pub(super) ms: u64,
    pub(super) most: usize,
}

/// A check, or some of its tests.
struct Item<'a> {
    check: &'a PlannedCheck,
    range: Option<(u32, u32)>,
    ms: u64,
}

impl Piece {
    /// Smaller pieces, if that shortens the run by enough. [`number_parts`] completes their parts.
    pub(super) fn divided(
        &self,
        size: PieceSize,
        times: &Times,
        divisibility: &dyn Fn(&CheckId) -> Divisibility,
    ) -> Option<Vec<Self>> {
        let least_gain = LEAST_GAIN_MS.max(self.ms / 10);
        if self.ms < size.ms.saturating_add(least_gain) {
            return None;
        }
        let (builds, others): (Vec<&PlannedCheck>, Vec<&PlannedCheck>) =
            self.checks.iter().partition(|check| check.id.is_build_of_tests());
        let build_ms: u64 = builds.iter().filter_map(|check| times.of_check(&check.id)).sum();
        let mut items = Vec::new();
        for check in others {
            items.extend(items_of(check, times, divisibility(&check.id))?);
        }
        let weights: Vec<u64> = items.iter().map(|item| item.ms).collect();
        let tests_ms: u64 = weights.iter().sum();

        let wanted = tests_ms.div_ceil(size.ms.saturating_sub(build_ms).max(1));
        let affordable = tests_ms / (build_ms / BUILDS_PER_TEST_TIME).max(LEAST_GAIN_MS / 4);
        let count = (wanted.min(affordable) as usize).min(size.most).min(items.len());
        if count < 2 {
            return None;
        }
        let piece = |bin: Vec<usize>| Self {
            ms: build_ms + bin.iter().map(|&at| weights[at]).sum::<u64>(),
            checks: joined(bin.iter().map(|&at| items[at].to_check())),
        };
        let mut pieces: Vec<Self> =
            balance::split(&weights, count).into_iter().map(piece).collect();
        pieces.first_mut()?.checks.splice(0..0, builds.into_iter().cloned());
        pieces.iter().all(|piece| piece.ms + least_gain <= build_ms + tests_ms).then_some(pieces)
    }
}

fn items_of<'a>(
    check: &'a PlannedCheck,
    times: &Times,
    divisibility: Divisibility,
) -> Option<Vec<Item<'a>>> {
    Some(match (divisibility, times.of_tests().ranges(&check.id)) {
        (Divisibility::WithTarget, _) => return None,
        (Divisibility::ByTest, Some(ranges)) => {
            ranges.into_iter().map(|(range, ms)| Item { check, range: Some(range), ms }).collect()
        }
        _ => vec![Item { check, range: None, ms: times.of_check(&check.id).unwrap_or(0) }],
    })
}

impl Item<'_> {
    fn to_check(&self) -> PlannedCheck {
        let part = self.range.map(|range| SuitePart { index: 0, count: 0, ranges: vec![range] });
        PlannedCheck { part, ..self.check.clone() }
    }
}

/// The checks, with all parts of one suite as one.
pub(super) fn joined(checks: impl Iterator<Item = PlannedCheck>) -> Vec<PlannedCheck> {
    let mut joined: Vec<PlannedCheck> = Vec::new();
    for check in checks {
        let known = check.part.as_ref().and_then(|part| {
            let known = joined.iter_mut().find(|known| known.id == check.id)?;
            Some((known.part.as_mut()?, part))
        });
        match known {
            Some((known, part)) => known.ranges.extend(&part.ranges),
            None => joined.push(check),
        }
    }
    joined
}

/// Gives each part its index. A suite whose tests have all come to one shard has no parts.
pub(super) fn number_parts(shards: &mut [Shard]) {
    let mut suites: BTreeMap<CheckId, Vec<&mut Option<SuitePart>>> = BTreeMap::new();
    for check in shards.iter_mut().flat_map(|shard| &mut shard.checks) {
        if check.part.is_some() {
            suites.entry(check.id.clone()).or_default().push(&mut check.part);
        }
    }
    for parts in suites.into_values() {
        let count = parts.len();
        for (index, part) in (1..).zip(parts) {
            let ranges = part.take().filter(|_| count > 1).map(|part| part.ranges);
            *part = ranges.map(|ranges| SuitePart { index, count, ranges: fewest_ranges(ranges) });
        }
    }
}

fn fewest_ranges(mut ranges: Vec<(u32, u32)>) -> Vec<(u32, u32)> {
    ranges.sort_unstable();
    let mut fewest: Vec<(u32, u32)> = Vec::new();
    for (first, last) in ranges {
        match fewest.last_mut() {
            Some((_, end)) if end.checked_add(1) == Some(first) => *end = last,
            _ => fewest.push((first, last)),
        }
    }
    fewest
}
