//! A check may leave a file where another one looks, or works. A full run has both, so downwind runs
//! both in one place, whichever units and shards they are in.
//!
//! If one looks for the other's file, they always run: a fresh checkout lacks the file, and elsewhere
//! it is whatever an earlier run has left. If one only claims the path, both are skipped once they have
//! passed in one run, and neither runs without the other. One that has put its files into a folder of
//! another's making runs whenever that may no longer make the folder.

use std::collections::BTreeSet;

use downwind_core::step::{InputSet, Step};
use downwind_schema::decisions::Cause;
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckId, CheckKind, SuiteName};
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use foldhash::{HashMap, HashSet};

use super::plan::{DecidedCheck, UnitPlan};
use crate::context::Context;

/// Two checks that share a file.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Tie {
    writer: Located,
    reader: Located,
    /// Whether the reader has looked for the file, and not only claimed its place.
    is_sought: bool,
}

/// The position of a check's unit, and its id.
type Located = (usize, CheckId);
type Run<'a> = (usize, &'a DecidedCheck, &'a Step);

/// What the ties between checks have changed in a plan.
#[derive(Default)]
pub(crate) struct Tied {
    /// These were not to run here, and now do.
    pub(crate) added: BTreeSet<CheckId>,
    /// Each of these has one of those before it, or beside it. A pass without that proves nothing.
    pub(crate) partners: BTreeSet<CheckId>,
}

/// Makes each check run that shares a file with another. `seen` has the steps that have just been
/// watched, and that the plan lacks.
pub(crate) fn run_tied_checks<'s>(
    context: &Context<'_>,
    units: &mut [UnitPlan],
    seen: impl Fn(&StepId) -> Option<&'s Step>,
) -> Tied {
    let mut tied = Tied::default();
    let Ok(repository) = context.repository() else { return tied };
    // What an earlier run's checks have left in the build's output is hidden from this one's.
    let is_missing = |place: Place, path: &RepoPath| {
        let on_disk = repository.root().join(downwind_os::path_of_bytes(path.as_bytes()));
        place == Place::Output || on_disk.symlink_metadata().is_err()
    };
    let runs = runs(units, seen);
    let mut ties = Vec::from_iter(ties(&runs, is_missing));
    for (unit, check) in borrowers_without_lender(&runs, context.assignment().is_some()) {
        if units[unit].run_after_all(&check, Cause::SharedFile) {
            tied.added.insert(check);
        }
    }
    while let Some(position) = ties.iter().position(|tie| tie.binds(units)) {
        let Tie { writer, reader, .. } = ties.swap_remove(position);
        for (check, other) in [(&writer, &reader), (&reader, &writer)] {
            if units[check.0].run_after_all(&check.1, Cause::SharedFile) {
                tied.added.insert(check.1.clone());
            }
            if tied.added.contains(&check.1) && check.0 <= other.0 {
                tied.partners.insert(other.1.clone());
            }
        }
    }
    tied
}

/// The checks that share a file with another.
pub(crate) fn tied_checks(units: &[UnitPlan]) -> BTreeSet<CheckId> {
    let ties = ties(&runs(units, |_| None), |_, _| true).into_iter();
    ties.flat_map(|tie| [tie.writer.1, tie.reader.1]).collect()
}

impl Tie {
    /// Whether both must run here.
    fn binds(&self, units: &[UnitPlan]) -> bool {
        let own = |(unit, id): &Located| units[*unit].checks.iter().find(|check| check.id() == id);
        let pair = [&self.writer, &self.reader].map(own);
        let [first, second] = pair.map(|check| Some(&check?.earlier.as_ref()?.run));
        let have_met = first.is_some() && first == second;
        pair.into_iter().flatten().any(|check| self.is_sought || check.runs() || !have_met)
    }
}

/// Each step that runs a check, with the position of the check's unit.
fn runs<'a, 's: 'a>(
    units: &'a [UnitPlan],
    seen: impl Fn(&StepId) -> Option<&'s Step>,
) -> Vec<Run<'a>> {
    let mut runs = Vec::new();
    for (position, unit) in units.iter().enumerate() {
        let Some(steps) = &unit.steps else { continue };
        let all = unit.checks.iter().chain(&unit.elsewhere);
        for check in all.filter(|check| is_part_of_full_run(check.id())) {
            let id = StepId::of_check(check.id());
            let recorded = || steps.graph.runs_of(&id).into_iter().map(|(_, step)| step).collect();
            let own: Vec<&Step> = seen(&id).map_or_else(recorded, |step| vec![step]);
            runs.extend(own.into_iter().map(|step| (position, check, step)));
        }
    }
    runs
}

/// The skipped checks that have used a folder of another's making, unless one that is known to make it is
/// as it was.
fn borrowers_without_lender(runs: &[Run<'_>], is_shard: bool) -> Vec<Located> {
    let is_steady = |check: &DecidedCheck| {
        check.check.planned.is_none() && is_shard
            || check.decision.cause().is_none_or(|cause| cause == Cause::SharedFile)
    };
    let mut lent = HashSet::default();
    let mut examined = HashSet::default();
    for (_, check, step) in runs {
        if is_steady(check) && examined.insert(step.shared.digest()) {
            lent.extend(
                step.left_files()
                    .map(|(_, path)| Input::from(InputKind::Borrowed(path.as_bytes().to_vec()))),
            );
        }
    }
    let mut lacks_lender = HashMap::default();
    let mut borrowers = Vec::new();
    for (unit, check, step) in runs.iter().filter(|(_, check, _)| !check.runs()) {
        let mut inputs = step.shared.states().keys();
        let is_unlent = |input: &Input| input.is_borrowed() && !lent.contains(input);
        if *lacks_lender.entry(step.shared.digest()).or_insert_with(|| inputs.any(is_unlent)) {
            borrowers.push((*unit, check.id().clone()));
        }
    }
    borrowers
}

fn ties(runs: &[Run<'_>], is_missing: impl Fn(Place, &RepoPath) -> bool) -> BTreeSet<Tie> {
    // By each input that would show a left file, the runs that leave one.
    let mut writers: HashMap<Input, Vec<usize>> = HashMap::default();
    let mut left_by_set: HashMap<Digest, Vec<Input>> = HashMap::default();
    for (run, (.., step)) in runs.iter().enumerate() {
        let signs = left_by_set.entry(step.shared.digest()).or_insert_with(|| {
            step.left_files().flat_map(|(place, path)| signs(place, &path, &is_missing)).collect()
        });
        signs.iter().for_each(|sign| writers.entry(sign.clone()).or_default().push(run));
    }
    let mut ties = BTreeSet::new();
    if writers.is_empty() {
        return ties;
    }
    let mut signs_by_set: HashMap<Digest, Vec<&Input>> = HashMap::default();
    for &(unit, reader, step) in runs {
        for set in [&step.own, &*step.shared] {
            let signs_in = |set: &InputSet| {
                set.states()
                    .keys()
                    .filter_map(|input| Some(writers.get_key_value(input)?.0))
                    .collect()
            };
            for sign in signs_by_set.entry(set.digest()).or_insert_with(|| signs_in(set)).iter() {
                let is_sought = !matches!(sign.kind(), Some(InputKind::Claim(_)));
                for &(of_writer, writer, _) in writers[*sign].iter().map(|&run| &runs[run]) {
                    // A test that reads what a build has left rests on that build already.
                    let is_build = writer.id().kind() == CheckKind::Test
                        && *writer.id().suite == *SuiteName::BUILD;
                    if is_other_check(writer.id(), reader.id()) && !(is_build && is_sought) {
                        let writer = (of_writer, writer.id().clone());
                        ties.insert(Tie { writer, reader: (unit, reader.id().clone()), is_sought });
                    }
                }
            }
        }
    }
    ties
}

/// Whether a run of all tests has it. Tasks and binary builds are runs of their own.
pub(super) fn is_part_of_full_run(check: &CheckId) -> bool {
    matches!(check.kind(), CheckKind::Test | CheckKind::Command)
}

/// One suite in two units meets only what a second run of it would.
fn is_other_check(first: &CheckId, second: &CheckId) -> bool {
    (&first.target, &first.suite) != (&second.target, &second.suite)
}

/// The inputs of a step that would notice a left file. Of one that is there in any case, only the
/// content can differ.
fn signs(
    place: Place,
    path: &RepoPath,
    is_missing: impl Fn(Place, &RepoPath) -> bool,
) -> Vec<Input> {
    let mut signs = if is_missing(place, path) {
        Input::showing(place, path).to_vec()
    } else {
        vec![Input::path(place, Look::Content, path.as_bytes())]
    };
    if place != Place::Checkout {
        let places = downwind_os::path_of_bytes(path.as_bytes()).ancestors();
        signs.extend(
            places
                .map(|path| InputKind::Claim(path.as_os_str().as_encoded_bytes().to_vec()).into()),
        );
    }
    signs
}
