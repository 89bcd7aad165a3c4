//! A full run has all checks on one machine, where some meet in a file or at a port. So downwind runs
//! those in one place, whichever units and shards they are in.

use std::collections::BTreeSet;

use downwind_core::step::Step;
use downwind_schema::decisions::Cause;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::{Input, InputKind, Place, StepId};
use foldhash::{HashMap, HashSet};

use super::plan::{DecidedCheck, UnitPlan};
use super::signs::inner_meeting_place;
use super::ties::{Located, Run, Tie, TieKind, runs, ties};
use crate::context::Context;

/// What the ties between checks have changed in a plan.
#[derive(Default)]
pub(crate) struct Tied {
    /// These were not to run here, and now do.
    pub(crate) added: BTreeSet<CheckId>,
    /// Each of these has one of those before it, or beside it. A pass without that proves nothing.
    pub(crate) partners: BTreeSet<CheckId>,
}

/// Makes each check run that shares a file with another. `seen` has the steps that have just been
/// watched, and that the plan lacks. The `late` checks have run after the others of their units.
pub(crate) fn run_tied_checks<'s>(
    context: &Context<'_>,
    units: &mut [UnitPlan],
    seen: impl Fn(&StepId) -> Option<&'s Step>,
    late: &BTreeSet<CheckId>,
) -> Tied {
    let mut tied = Tied::default();
    let Ok(repository) = context.repository() else { return tied };
    // What an earlier run's checks have left in the build's output is hidden from this one's.
    let is_missing = |place: Place, path: &RepoPath| {
        let on_disk = repository.root().join(downwind_os::path_of_bytes(path.as_bytes()));
        place == Place::Output
            || on_disk.symlink_metadata().is_err()
            || context.is_new_file(&on_disk)
    };
    let runs = runs(units, seen);
    let mut all = ties(&runs, is_missing);
    all.retain(|tie| tie.kind != TieKind::Built || lacks_build(context, tie, units));
    for (unit, check) in borrowers_without_lender(&runs, context.assignment().is_some()) {
        if units[unit].run_after_all(&check, Cause::SharedFile) {
            tied.added.insert(check);
        }
    }
    let mut open: Vec<&Tie> = all.iter().collect();
    loop {
        let binding: Vec<&Tie> = open.extract_if(.., |tie| binds(tie, units)).collect();
        if binding.is_empty() {
            break;
        }
        for Tie { writer, reader, kind } in binding {
            if *kind == TieKind::BuiltSince {
                tied.partners.insert(reader.1.clone());
            }
            for (unit, check) in [writer, reader] {
                if units[*unit].run_after_all(check, Cause::SharedFile) {
                    tied.added.insert(check.clone());
                }
            }
        }
    }
    tied.add_partners(&all, late);
    tied
}

impl Tied {
    /// Whatever is tied to an added or a late check must run with it, and so must the partners of that. A unit
    /// before theirs has run at its proper time.
    fn add_partners(&mut self, ties: &BTreeSet<Tie>, late: &BTreeSet<CheckId>) {
        let mut others: HashMap<&CheckId, Vec<&CheckId>> = HashMap::default();
        for Tie { writer, reader, .. } in ties {
            for (check, other) in [(writer, reader), (reader, writer)] {
                if check.0 <= other.0 {
                    others.entry(&check.1).or_default().push(&other.1);
                }
            }
        }
        let mut pending: Vec<&CheckId> = self.added.union(late).collect();
        while let Some(check) = pending.pop() {
            for &other in others.remove(check).iter().flatten() {
                self.partners.insert(other.clone());
                pending.push(other);
            }
        }
    }
}

/// The checks that share a file with another.
pub(crate) fn tied_checks(units: &[UnitPlan]) -> BTreeSet<CheckId> {
    let ties = ties(&runs(units, |_| None), |_, _| true).into_iter();
    ties.filter(|tie| tie.kind != TieKind::Built)
        .flat_map(|tie| [tie.writer.1, tie.reader.1])
        .collect()
}

/// A file or a port at which the tests of one suite may meet each other, by its records.
pub(crate) fn place_shared_by_tests(unit: &UnitPlan, check: &CheckId) -> Option<String> {
    let runs = unit.runs_of(check, |_| None);
    inner_meeting_place(&runs).map(|name| String::from_utf8_lossy(&name).into_owned())
}

/// Whether the reader runs in this shard, and the plan has given the build to another.
fn lacks_build(
    context: &Context<'_>,
    Tie { writer, reader, .. }: &Tie,
    units: &[UnitPlan],
) -> bool {
    let build = units[writer.0].elsewhere.iter().find(|check| *check.id() == writer.1);
    let Some((build, shard)) = build.zip(context.assignment()) else { return false };
    units[reader.0].checks.iter().any(|check| *check.id() == reader.1 && check.runs())
        && shard.plan().skipped.iter().all(|skipped| skipped.id != build.check.full_id)
}

/// Whether both checks must run here.
fn binds(tie: &Tie, units: &[UnitPlan]) -> bool {
    let own = |(unit, id): &Located| units[*unit].checks.iter().find(|check| check.id() == id);
    let pair = [&tie.writer, &tie.reader].map(own);
    let [first, second] = pair.map(|check| Some(&check?.earlier.as_ref()?.run));
    let have_met = first.is_some() && first == second;
    pair.into_iter().flatten().any(|check| tie.kind == TieKind::Sought || check.runs() || !have_met)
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
