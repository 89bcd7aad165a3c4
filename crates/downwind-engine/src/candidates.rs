//! The suites, commands and gates that are in scope, each with its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::{Gate, NodeId, Suite, Unit, Verdict};

use crate::keys::Subject;
use crate::{Failure, Kind, Tester};

/// A check before its decision.
pub(crate) struct Candidate<'a> {
    pub(crate) kind: Kind,
    pub(crate) suite: Suite,
    pub(crate) subject: Subject,
    pub(crate) verdict: &'a Verdict,
}

pub(crate) type UnitCandidates<'a> = (Arc<Unit>, Vec<Candidate<'a>>);

impl<'a> Tester<'a> {
    /// Everything in scope, by unit. Targets that no unit owns form one of their own.
    pub(crate) fn candidates(&self) -> Result<Vec<UnitCandidates<'a>>, Failure> {
        let (selected, snapshot) = (self.selected, &self.selected.snapshot);
        let candidate = |kind, suite: Suite, node: NodeId, verdict| {
            let subject = (suite.target.clone(), snapshot.nodes()[node].key.clone());
            Candidate { kind, suite, subject, verdict }
        };
        let verdicts =
            selected.selection.verdicts.iter().chain(&selected.units).chain(&selected.gates);
        let verdicts =
            BTreeMap::from_iter(verdicts.map(|(target, verdict)| (target.node, verdict)));
        let tests = |unit: &Unit, is_member: &dyn Fn(&Arc<str>) -> bool| {
            let targets = Vec::from_iter(
                selected
                    .selection
                    .verdicts
                    .iter()
                    .map(|(target, _)| target)
                    .filter(|target| is_member(&target.id)),
            );
            let suites = if targets.is_empty() {
                Vec::new()
            } else {
                self.system.suites(&selected.head, unit, &targets)?
            };
            let place = |suite: Suite| {
                let node = snapshot.target(&suite.target)?.node;
                Some(candidate(Kind::Tests, suite, node, *verdicts.get(&node)?))
            };
            Ok::<_, Failure>(Vec::from_iter(suites.into_iter().filter_map(place)))
        };

        let mut groups = Vec::new();
        for placed in snapshot.units() {
            let members = BTreeSet::from_iter(&placed.members);
            let mut candidates = tests(&placed.unit, &|id| members.contains(id))?;
            if let Some(verdict) = verdicts.get(&placed.target.node) {
                let suites = placed
                    .unit
                    .commands()
                    .map(|(name, _)| Suite { target: placed.target.id.clone(), name: name.into() });
                candidates.extend(
                    suites
                        .map(|suite| candidate(Kind::Command, suite, placed.target.node, verdict)),
                );
            }
            groups.push((placed.unit.clone(), candidates));
        }
        let (rest, owned) = (
            Unit::catch_all(),
            BTreeSet::from_iter(snapshot.units().iter().flat_map(|placed| &placed.members)),
        );
        let unowned = tests(&rest, &|id| !owned.contains(id))?;
        groups.push((Arc::new(rest), unowned));
        let gates = snapshot.gates().iter().filter_map(|gate| {
            Some(candidate(
                Kind::Gate,
                gate.suite.clone(),
                gate.node,
                verdicts.get(&gate.trigger.node)?,
            ))
        });
        groups
            .push((Arc::new(Unit { name: Gate::UNIT.into(), ..Unit::default() }), gates.collect()));
        groups.retain(|(_, candidates)| !candidates.is_empty());
        Ok(groups)
    }
}
