//! Finds the pairs of checks that meet in a file or at a port.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::step::{InputSet, Step};
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckId, CheckKind};
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Place, StepId};
use foldhash::HashMap;

use super::plan::{DecidedCheck, UnitPlan};
use super::signs::{signs, signs_of_build};

/// The position of a check's unit, and its id.
pub(super) type Located = (usize, CheckId);
/// A step that runs a check, with the position of the check's unit.
pub(super) type Run<'a> = (usize, &'a DecidedCheck, &'a Step);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Tie {
    pub(super) writer: Located,
    pub(super) reader: Located,
    pub(super) kind: TieKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum TieKind {
    /// The reader has looked for a file that the writer leaves. Both always run: a fresh checkout
    /// lacks the file, and elsewhere it is whatever an earlier run has left.
    Sought,
    /// They use the same place. Both are skipped once they have passed in one run, and neither runs
    /// without the other.
    Shared,
    /// The same, and the writer is a build that has changed the file since the reader ran.
    BuiltSince,
    /// The writer is a build, and the reader a test. That only matters if another shard has the build.
    Built,
}

/// Whether a run of all tests has it. Tasks and binary builds are runs of their own.
pub(super) fn is_part_of_full_run(check: &CheckId) -> bool {
    matches!(check.kind(), CheckKind::Test | CheckKind::Command)
}

/// `seen` has the steps that have just been watched, and that the plan lacks.
pub(super) fn runs<'a, 's: 'a>(
    units: &'a [UnitPlan],
    seen: impl Fn(&StepId) -> Option<&'s Step>,
) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for (position, unit) in units.iter().enumerate() {
        if unit.steps.is_none() {
            continue;
        }
        let all = unit.checks.iter().chain(&unit.elsewhere);
        for check in all.filter(|check| is_part_of_full_run(check.id())) {
            let own = unit.runs_of(check.id(), &seen);
            runs.extend(own.into_iter().map(|step| (position, check, step)));
        }
    }
    runs
}

pub(super) fn ties(
    runs: &[Run<'_>],
    is_missing: impl Fn(Place, &RepoPath) -> bool,
) -> BTreeSet<Tie> {
    // By each input that would show what a run does, the positions of those runs.
    let mut writers: HashMap<Input, Vec<usize>> = HashMap::default();
    let mut signs_of_set: HashMap<Digest, Vec<Input>> = HashMap::default();
    for (position, (_, check, step)) in runs.iter().enumerate() {
        let signs = signs_of_set
            .entry(step.shared.digest())
            .or_insert_with(|| signs(step, &is_missing).into_keys().collect());
        let built =
            if check.id().is_build_of_tests() { signs_of_build(step) } else { BTreeMap::new() };
        for sign in signs.iter().chain(built.keys()) {
            writers.entry(sign.clone()).or_default().push(position);
        }
    }
    let mut ties = BTreeSet::new();
    if writers.is_empty() {
        return ties;
    }
    let mut signs_in_set: HashMap<Digest, Vec<&Input>> = HashMap::default();
    let signs_in = |set: &InputSet| {
        set.states().keys().filter_map(|input| Some(writers.get_key_value(input)?.0)).collect()
    };
    for reader @ (_, _, step) in runs {
        for set in [&step.own, &*step.shared] {
            for sign in signs_in_set.entry(set.digest()).or_insert_with(|| signs_in(set)).iter() {
                ties.extend(writers[*sign].iter().filter_map(|&at| tie(&runs[at], reader, sign)));
            }
        }
    }
    ties
}

fn tie(
    &(of_writer, writer, written): &Run<'_>,
    &(of_reader, reader, read): &Run<'_>,
    sign: &Input,
) -> Option<Tie> {
    if writer.id().to_suite() == reader.id().to_suite() {
        // One suite in two units meets only what a second run would, and the gate judges the parts of one.
        return None;
    }
    let is_outdated = || {
        writer.result.is_some()
            && written.state_of(sign).is_some_and(|now| read.state_of(sign) != Some(now))
    };
    let kind = match (sign.kind()?, writer.id().is_build_of_tests(), reader.id().kind()) {
        (
            InputKind::Claim(_)
            | InputKind::Port(_)
            | InputKind::Provided(_)
            | InputKind::Library(_),
            ..,
        ) => TieKind::Shared,
        (_, false, _) => TieKind::Sought,
        (_, true, CheckKind::Command) if is_outdated() => TieKind::BuiltSince,
        (_, true, CheckKind::Command) => TieKind::Shared,
        (_, true, _) if reader.id().is_build_of_tests() => return None,
        (_, true, _) => TieKind::Built,
    };
    let [writer, reader] =
        [(of_writer, writer), (of_reader, reader)].map(|(unit, check)| (unit, check.id().clone()));
    Some(Tie { writer, reader, kind })
}
