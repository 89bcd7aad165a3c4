//! From a selection to a decision for every suite, command and gate.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::plan_file::{CheckId, PlannedCheck};
use downwind_core::records::Mark;
use downwind_core::{Case, Decision, Digest, Gate, Suite, Trust, Unit, Verdict};

use crate::candidates::{Candidate, UnitCandidates};
use crate::keys::Keyed;
use crate::plan::purpose;
use crate::{Check, Failure, Group, Kind, Plan, Tester};

impl<'a> Tester<'a> {
    /// Decides everything. It runs nothing but the `ready` commands of units and, in precise mode, the build.
    pub fn plan(&self) -> Result<Plan, Failure> {
        let (head, now) = (&self.selected.head, (self.clock)());
        // An unchanged target needs a key only to see whether a red stands at it.
        let reds = BTreeSet::from_iter(self.store.red_targets());
        let needs_key = |candidate: &Candidate<'_>| {
            matches!(candidate.verdict, Verdict::Affected(_))
                || self.options.trust.shadow
                || reds.contains(&*candidate.suite.target)
        };
        let mut complete = None;
        let mut keyed = Vec::new();
        for (unit, candidates) in self.assigned(self.candidates()?)? {
            let subjects = || {
                candidates
                    .iter()
                    .filter(|candidate| needs_key(candidate))
                    .map(|candidate| &candidate.subject)
            };
            let keys = match subjects().next().map(|_| self.check_ready(&unit)) {
                None => BTreeMap::new(),
                Some(Err(refusal)) => {
                    subjects().map(|subject| (subject.clone(), Err(refusal.clone()))).collect()
                }
                Some(Ok(())) => {
                    let snapshot = complete.get_or_insert_with(|| self.complete_snapshot(head));
                    let purpose = candidates.first().and_then(|first| purpose(&unit, first.kind));
                    self.keys(head, snapshot, &unit, purpose, subjects())
                }
            };
            keyed.push((unit, candidates, keys));
        }

        let digests =
            keyed.iter().flat_map(|(.., keys)| keys.values().flatten().map(|key| key.digest));
        let mut marks: BTreeMap<Digest, Vec<Mark>> = BTreeMap::new();
        for mark in self.store.marks(digests.collect()) {
            marks.entry(mark.key).or_default().push(mark);
        }
        let (trust, mut groups) = (self.trust(), Vec::new());
        for (unit, candidates, keys) in keyed {
            let decide = |Candidate { kind, suite, subject, verdict }| {
                let key: Option<Keyed> = keys.get(&subject).cloned();
                let digest = key.iter().flatten().next().map(|key| key.digest);
                let case = Case {
                    target: &suite.target,
                    suite: &suite.name,
                    verdict,
                    key: digest,
                    marks: digest.and_then(|digest| marks.get(&digest)).map_or(&[], Vec::as_slice),
                    is_exempt: unit.is_exempt() || kind == Kind::Command && &*suite.name == "build",
                };
                let planned = self.planned(&unit, &suite);
                // A shard has no base, so only its plan knows what runs in spite of a proof.
                let decision = match planned.filter(|planned| planned.proof.is_some()) {
                    Some(planned) => Decision::as_planned(planned),
                    None => trust.decide(case, now),
                };
                let change = match planned {
                    Some(planned) => [planned.changed.clone(), planned.changed_in.clone()],
                    None => verdict.nearest_change(&suite.target),
                };
                Check {
                    kind,
                    suite,
                    decision,
                    is_unchecked: false,
                    result: None,
                    inspected: None,
                    is_affected: matches!(verdict, Verdict::Affected(_)),
                    subject,
                    key,
                    change,
                }
            };
            let mut checks = Vec::from_iter(candidates.into_iter().map(decide));
            if let [.., build, smoke] = &mut checks[..]
                && (&*build.suite.name, &*smoke.suite.name, smoke.kind)
                    == ("build", "smoke", Kind::Command)
                && build.kind == Kind::Command
            {
                build.decision.run_with(&smoke.decision);
            }
            groups.push(Group { unit, checks, is_watched: false, inspection: None });
        }
        groups
            .iter_mut()
            .filter(|group| &*group.unit.name == Gate::UNIT && self.options.assignment.is_none())
            .for_each(|gates| self.cap(gates));
        let mut plan = Plan { groups, complete, lessons: BTreeSet::new() };
        self.refine(&mut plan).map(|()| plan)
    }

    /// A shard has no base, so its plan's outcome counts.
    pub(crate) fn trust(&self) -> Trust {
        let planned = self.options.assignment.as_ref().map(|it| it.plan().outcome);
        self.options.trust.under(planned.unwrap_or(self.selected.selection.outcome))
    }

    pub(crate) fn planned(&self, unit: &Unit, suite: &Suite) -> Option<&PlannedCheck> {
        self.options.assignment.as_ref()?.check(&CheckId::new(unit, suite))
    }

    /// Those of the candidates that are this job's.
    fn assigned(
        &self,
        mut units: Vec<UnitCandidates<'a>>,
    ) -> Result<Vec<UnitCandidates<'a>>, Failure> {
        let Some(assignment) = &self.options.assignment else { return Ok(units) };
        for (unit, candidates) in &mut units {
            candidates.retain(|candidate| self.planned(unit, &candidate.suite).is_some());
        }
        units.retain(|(_, candidates)| !candidates.is_empty());
        assignment.verify_count(units.iter().map(|(_, candidates)| candidates.len()).sum())?;
        Ok(units)
    }

    fn cap(&self, group: &mut Group) {
        let snapshot = &self.selected.snapshot;
        let gates = BTreeMap::from_iter(snapshot.gates().iter().map(|gate| (&gate.suite, gate)));
        let decided =
            Vec::from_iter(group.checks.iter().map(|check| (gates[&check.suite], &check.decision)));
        let dropped = self.options.gates.unchecked(snapshot, &decided);
        group
            .checks
            .iter_mut()
            .zip(dropped)
            .for_each(|(check, is_dropped)| check.is_unchecked = is_dropped);
    }
}
