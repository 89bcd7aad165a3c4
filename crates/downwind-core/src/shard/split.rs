//! Splits the checks that are to run over CI jobs.

use super::pieces::{self, Divisibility, Piece, PieceSize};
use downwind_schema::ids::CheckId;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

use downwind_schema::ids::TargetId;
use downwind_schema::plan_file::{PlannedCheck, Shard};
use foldhash::HashMap;

use super::balance;
use super::groups::GroupBy;
use super::times::Times;
use crate::graph::TargetInfo;

/// How the user wants the work split.
#[derive(Clone, Debug, Default)]
pub struct ShardPolicy {
    /// How many shards there are, or with a `duration`, may be at most.
    pub shards: Option<usize>,
    /// How long a shard should take at most.
    pub duration: Option<Duration>,
    /// How many jobs the CI system allows.
    pub most_jobs: Option<usize>,
    /// Whether all checks of a target stay in one shard, however long that then takes.
    pub keeps_targets_whole: bool,
    /// Whether the user vouches that no test of a suite affects another.
    pub has_independent_tests: bool,
    /// Whether a shard's failure is to stop the others.
    pub fails_fast: bool,
    /// What may share a shard.
    pub group_by: GroupBy,
    /// The runner of each group that has its own.
    pub runners: BTreeMap<String, String>,
    /// The runner of the other groups.
    pub runner: Option<String>,
}

/// What is known about the targets.
#[derive(Clone, Copy)]
pub struct ShardHints<'a> {
    /// The recorded times.
    pub times: &'a Times,
    /// What a target can be grouped by.
    pub target_info: &'a dyn Fn(&str) -> TargetInfo,
    /// A target's place in an order in which those that share a build are neighbours.
    pub rank: &'a dyn Fn(&str) -> usize,
    /// How finely a check can be divided from the others of its target.
    pub divisibility: &'a dyn Fn(&CheckId) -> Divisibility,
}

/// Each group needs a job, and the CI system does not allow that many.
#[derive(Debug, thiserror::Error)]
#[error("there are {groups} groups, and the CI system allows {most} jobs")]
pub struct TooManyGroups {
    groups: usize,
    most: usize,
}

/// The checks of one target in one group. They share a build, so they stay together if they can.
struct TargetBatch {
    target: TargetId,
    ms: u64,
    checks: Vec<PlannedCheck>,
}

impl ShardPolicy {
    /// Puts every test into exactly one shard. No shard is empty, and each group has at least one.
    pub fn split(
        &self,
        checks: Vec<PlannedCheck>,
        hints: ShardHints<'_>,
    ) -> Result<Vec<Shard>, TooManyGroups> {
        let groups = self.with_long_batches_divided(self.batches(checks, hints), hints);
        if let Some(most) = self.most_jobs.filter(|&most| groups.len() > most) {
            return Err(TooManyGroups { groups: groups.len(), most });
        }
        let weights =
            |batches: &Vec<TargetBatch>| batches.iter().map(|batch| batch.ms).collect::<Vec<_>>();
        let weights: Vec<_> = groups.values().map(weights).collect();
        let counts = self.counts(&weights);
        let mut shards = Vec::new();
        for (((group, mut batches), weights), count) in groups.into_iter().zip(weights).zip(counts)
        {
            for mut bin in balance::split(&weights, count) {
                bin.sort_by(|&a, &b| batches[a].target.cmp(&batches[b].target));
                let mut targets: Vec<TargetId> =
                    bin.iter().map(|&at| batches[at].target.clone()).collect();
                targets.dedup();
                let checks = bin.iter().flat_map(|&at| std::mem::take(&mut batches[at].checks));
                shards.push(Shard {
                    index: shards.len() + 1,
                    runner: self.runners.get(&group).or(self.runner.as_ref()).cloned(),
                    group: group.clone(),
                    estimate_ms: bin.iter().map(|&at| weights[at]).sum(),
                    targets,
                    checks: pieces::joined(checks),
                });
            }
        }
        pieces::number_parts(&mut shards);
        Ok(shards)
    }

    fn with_long_batches_divided(
        &self,
        groups: BTreeMap<String, Vec<TargetBatch>>,
        hints: ShardHints<'_>,
    ) -> BTreeMap<String, Vec<TargetBatch>> {
        let most = self.most_shards();
        if self.keeps_targets_whole || most == 1 {
            return groups;
        }
        let total: u64 = groups.values().flatten().map(|batch| batch.ms).sum();
        let limit = self.duration.map_or(0, |limit| limit.as_millis() as u64);
        let size = PieceSize { ms: limit.max(total / most as u64), most };
        let divided = |TargetBatch { target, ms, checks }| {
            let whole = Piece { ms, checks };
            let pieces = whole.divided(size, hints.times, hints.divisibility);
            let pieces = pieces.unwrap_or_else(|| vec![whole]).into_iter();
            pieces.map(move |Piece { ms, checks }| TargetBatch {
                target: target.clone(),
                ms,
                checks,
            })
        };
        let of_group = |batches: Vec<TargetBatch>| batches.into_iter().flat_map(divided).collect();
        groups.into_iter().map(|(group, batches)| (group, of_group(batches))).collect()
    }

    fn most_shards(&self) -> usize {
        let unstated = if self.duration.is_some() { usize::MAX } else { 1 };
        self.shards.unwrap_or(unstated).min(self.most_jobs.unwrap_or(usize::MAX)).max(1)
    }

    /// The batches of each group, in the order of their builds.
    fn batches(
        &self,
        checks: Vec<PlannedCheck>,
        hints: ShardHints<'_>,
    ) -> BTreeMap<String, Vec<TargetBatch>> {
        let times = hints.times;
        let mut by_target = HashMap::<TargetId, Vec<PlannedCheck>>::default();
        for check in checks {
            by_target.entry(check.id.target.clone()).or_default().push(check);
        }
        let mut targets: Vec<_> = by_target.into_iter().collect();
        targets.sort_by_cached_key(|(target, _)| ((hints.rank)(target), target.clone()));

        let mut groups = BTreeMap::<String, Vec<TargetBatch>>::new();
        for (target, checks) in targets {
            let whole = times.estimate(&checks);
            let mut parts = BTreeMap::<String, Vec<PlannedCheck>>::new();
            for check in checks {
                let group = self.group_by.group(&check.id, || (hints.target_info)(&target), whole);
                parts.entry(group).or_default().push(check);
            }
            let is_undivided = parts.len() == 1;
            for (group, checks) in parts {
                let ms = if is_undivided { whole } else { times.estimate(&checks) };
                groups.entry(group).or_default().push(TargetBatch {
                    target: target.clone(),
                    ms,
                    checks,
                });
            }
        }
        groups
    }

    /// How many shards each group gets. Each further one goes to the group that would end last.
    fn counts(&self, groups: &[Vec<u64>]) -> Vec<usize> {
        let wanted = |weights: &Vec<u64>| match self.duration {
            Some(limit) => {
                shards_within(weights, u64::try_from(limit.as_millis()).unwrap_or(u64::MAX))
            }
            None => weights.len(),
        };
        let wanted: Vec<_> = groups.iter().map(wanted).collect();
        let total = self.most_shards();
        let sizes = |weights: &Vec<u64>| (weights.iter().sum(), weights.iter().copied().max());
        let sizes: Vec<(u64, Option<u64>)> = groups.iter().map(sizes).collect();
        // Another shard is no help to a group that waits for one long target.
        let need = |group: usize, count: usize| {
            let load = sizes[group].0 / count as u64;
            (count < wanted[group]).then_some((Some(load) > sizes[group].1, load, group))
        };
        let mut counts = vec![1; groups.len()];
        let mut needs: BinaryHeap<_> =
            (0..groups.len()).filter_map(|group| need(group, 1)).collect();
        for _ in groups.len()..total {
            let Some((.., group)) = needs.pop() else { break };
            counts[group] += 1;
            needs.extend(need(group, counts[group]));
        }
        counts
    }
}

/// About the fewest shards of which none takes longer than `limit`, unless one target does.
fn shards_within(weights: &[u64], limit: u64) -> usize {
    let limit = limit.max(1);
    let capped: Vec<_> = weights.iter().map(|&weight| weight.min(limit)).collect();
    let mut count = capped.iter().sum::<u64>().div_ceil(limit).max(1) as usize;
    let fits = |bin: &Vec<usize>| {
        bin.len() == 1 || bin.iter().map(|&at| weights[at]).sum::<u64>() <= limit
    };
    while count < weights.len() && !balance::split(weights, count).iter().all(fits) {
        count += count.div_ceil(20);
    }
    count.min(weights.len())
}
