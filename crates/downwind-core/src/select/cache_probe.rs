//! Selection by what a build cache already holds: every test, less the proven hits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_schema::decisions::Outcome;
use downwind_schema::digest::Digest;
use downwind_schema::documents::Lookups;
use downwind_schema::ids::TargetId;

use super::obstacle::{Obstacle, ObstacleKind};
use super::verdict::{Reason, Unaffected, Verdict};
use crate::graph::{SnapshotBuilder, Target, TargetInfo};
use crate::repo::Difference;

/// The share of cacheable tests, in percent, from which misses point to the baseline.
const NEARLY_ALL: usize = 90;

/// What a build tool said when it was asked to take every test from its cache, and run nothing.
#[derive(Clone, Debug, Default)]
pub struct Probe {
    /// One for each test that a full run has, sorted by id.
    pub answers: Vec<CacheAnswer>,
    /// Why no answer can be believed, if that is so.
    pub evidence_lost: Option<EvidenceLost>,
    /// How the cache replied.
    pub lookups: Lookups,
    /// What a plan can group the analysed tests by. Their folders start at the workspace.
    pub target_info: BTreeMap<Arc<str>, TargetInfo>,
}

/// Evidence that was lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EvidenceLost {
    /// What went wrong.
    pub cause: String,
    /// What the user can do about it.
    pub fix: String,
}

/// What the cache holds for one test.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheAnswer {
    /// The test's label.
    pub id: TargetId,
    /// How many shards a run of it has; 0 if the probe did not get that far.
    pub shards: usize,
    /// How many of them passed from the cache.
    pub cached_passes: usize,
    /// What stood between the test and a cached pass.
    pub obstacles: Vec<Obstacle>,
}

/// What most likely lies behind a probe in which nearly every test missed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MassMiss {
    /// One dependency stands before them all, so it may be a real change.
    SharedDependency(Arc<str>),
    /// Their builds are cached and their runs are not.
    TestsOnly,
    /// The cache is empty, or was filled with other flags.
    Baseline,
}

impl CacheAnswer {
    /// The answer for a test that was not looked up.
    pub fn none(id: TargetId) -> Self {
        Self { id, shards: 0, cached_passes: 0, obstacles: Vec::new() }
    }

    /// Whether every shard passed from the cache, and nothing stood in the way.
    pub fn is_hit(&self) -> bool {
        self.shards > 0 && self.cached_passes == self.shards && self.obstacles.is_empty()
    }

    fn misses(&self) -> impl Iterator<Item = &Obstacle> {
        self.obstacles.iter().filter(|obstacle| obstacle.kind == ObstacleKind::Miss)
    }
}

impl Probe {
    /// A graph of the tests alone, with no inputs, so that they take the same way as any targets.
    pub fn graph(&self) -> SnapshotBuilder {
        let mut builder = SnapshotBuilder::default();
        for answer in &self.answers {
            let (node, _) = builder.node(&answer.id);
            builder.targets.push(Target { id: answer.id.clone(), node });
        }
        builder
    }

    /// A probe has no invalidators, so it is never broadened.
    pub fn outcome(&self) -> Outcome {
        if self.evidence_lost.is_some() { Outcome::Unknown } else { Outcome::Mapped }
    }

    /// The verdict on each test.
    pub fn verdicts(&self) -> impl Iterator<Item = (TargetId, Verdict)> {
        self.answers.iter().map(|answer| (answer.id.clone(), self.verdict(answer)))
    }

    /// The tests without a proof, with their reasons.
    pub fn affected(&self) -> impl Iterator<Item = (&str, Vec<Reason>)> {
        self.answers.iter().filter_map(|answer| match self.verdict(answer) {
            Verdict::Affected(reasons) => Some((&*answer.id, reasons)),
            Verdict::Unaffected(_) => None,
        })
    }

    /// The verdict rests on the hit alone. Obstacles only describe it.
    fn verdict(&self, answer: &CacheAnswer) -> Verdict {
        if let Some(evidence_lost) = &self.evidence_lost {
            return Verdict::Affected(vec![Reason::Unknown(evidence_lost.cause.as_str().into())]);
        } else if answer.is_hit() {
            return Verdict::Unaffected(Unaffected::cache_hit(&answer.id));
        }
        let unexplained = answer.obstacles.is_empty().then(|| Obstacle {
            kind: ObstacleKind::Unexplained,
            target: answer.id.to_shared(),
            mnemonic: None,
            detail: None,
        });
        let obstacles = answer.obstacles.iter().cloned().chain(unexplained);
        Verdict::Affected(obstacles.map(Reason::Uncached).collect())
    }

    /// The likely cause, if nearly every test that could have hit has missed.
    pub fn mass_miss(&self) -> Option<MassMiss> {
        let hits = self.answers.iter().filter(|answer| answer.is_hit()).count();
        let missed: Vec<_> =
            self.answers.iter().filter(|answer| answer.misses().next().is_some()).collect();
        let is_nearly_all = 100 * missed.len() >= NEARLY_ALL * (hits + missed.len());
        if self.evidence_lost.is_some() || missed.len() < 2 || !is_nearly_all {
            return None;
        }
        let mut dependencies = missed.iter().flat_map(|answer| {
            answer.misses().map(|miss| &miss.target).filter(|target| ***target != *answer.id)
        });
        let Some(first) = dependencies.next() else {
            let has_entries = self.lookups.hits > 0;
            return Some(if has_entries { MassMiss::TestsOnly } else { MassMiss::Baseline });
        };
        let blocks = |answer: &&CacheAnswer| answer.misses().all(|miss| miss.target == *first);
        if missed.iter().all(blocks) {
            Some(MassMiss::SharedDependency(first.clone()))
        } else {
            Some(MassMiss::Baseline)
        }
    }
}

/// How the hashed options of a run differ from those of the run that filled the cache.
pub fn option_differences<'a>(
    baseline: &'a BTreeMap<String, Digest>,
    current: &'a BTreeMap<String, Digest>,
) -> Vec<(&'a str, Difference)> {
    let names: BTreeSet<_> = baseline.keys().chain(current.keys()).collect();
    let difference = |name: &'a String| match (baseline.get(name), current.get(name)) {
        (None, _) => Some((&**name, Difference::Added)),
        (_, None) => Some((&**name, Difference::Removed)),
        (old, new) => (old != new).then_some((&**name, Difference::Modified)),
    };
    names.into_iter().filter_map(difference).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(id: &str, shards: usize, cached_passes: usize, missed: &[&str]) -> CacheAnswer {
        let miss = |&target: &&str| Obstacle {
            kind: ObstacleKind::Miss,
            target: target.into(),
            mnemonic: None,
            detail: None,
        };
        CacheAnswer {
            id: id.into(),
            shards,
            cached_passes,
            obstacles: missed.iter().map(miss).collect(),
        }
    }

    fn probe(answers: impl Into<Vec<CacheAnswer>>) -> Probe {
        Probe { answers: answers.into(), ..Probe::default() }
    }

    #[test]
    fn only_a_pass_of_every_shard_with_no_evidence_lost_is_a_proof() {
        let mut probe = probe([
            answer("hit", 2, 2, &[]),
            answer("half", 2, 1, &[]),
            answer("silent", 0, 0, &[]),
            answer("blocked", 1, 1, &["lint"]),
        ]);
        let affected: Vec<_> = probe.affected().map(|(id, reasons)| (id, reasons.len())).collect();
        assert_eq!(affected, [("half", 1), ("silent", 1), ("blocked", 1)]);
        let is_proven = |(_, verdict)| matches!(verdict, Verdict::Unaffected(_));
        assert_eq!(
            probe.verdicts().map(is_proven).collect::<Vec<_>>(),
            [true, false, false, false]
        );

        probe.evidence_lost = Some(EvidenceLost { cause: String::new(), fix: String::new() });
        assert_eq!((probe.outcome(), probe.affected().count()), (Outcome::Unknown, 4));
    }

    #[test]
    fn a_mass_miss_is_told_by_where_the_misses_are() {
        let two = |a, b| probe([answer("a", 0, 0, &[a]), answer("b", 0, 0, &[b])]);
        assert_eq!(two("x", "y").mass_miss(), Some(MassMiss::Baseline));
        assert_eq!(two("x", "x").mass_miss(), Some(MassMiss::SharedDependency("x".into())));
        let mut own = two("a", "b");
        own.lookups.hits = 1;
        assert_eq!(own.mass_miss(), Some(MassMiss::TestsOnly));
        own.answers.push(answer("c", 1, 1, &[]));
        assert_eq!(own.mass_miss(), None);
        assert_eq!(probe([answer("a", 0, 0, &["a"])]).mass_miss(), None);
        assert_eq!(two("a", "b").mass_miss(), Some(MassMiss::Baseline));
    }

    #[test]
    fn only_options_that_differ_are_named() {
        let options = |values: [(&str, u8); 3]| {
            BTreeMap::from(values.map(|(name, value)| (name.to_owned(), Digest([value; 32]))))
        };
        let old = options([("a", 0), ("b", 0), ("c", 0)]);
        let new = options([("b", 0), ("c", 1), ("d", 0)]);
        let expected =
            [("a", Difference::Removed), ("c", Difference::Modified), ("d", Difference::Added)];
        assert_eq!(option_differences(&old, &new), expected);
    }
}
