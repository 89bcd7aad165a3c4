//! Lists the checks that are in scope.

use std::sync::Arc;

use downwind_core::graph::{NodeId, PlacedTask, PlacedUnit, Target, Unit};
use downwind_core::select::Verdict;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::ids::{CheckId, CheckKind, Suite, TargetId, UnitName};
use foldhash::{HashMap, HashSet};

use super::check::{Check, KeySubject, Reuse, UnitChecks};
use crate::context::Context;
use crate::failure::Failure;
use crate::selected::{Evidence, Selected};

/// The checks of each unit, of the targets that no unit owns, the compile checks, and last the tasks.
pub(crate) fn list_checks(
    context: &Context<'_>,
    selected: &Selected,
) -> Result<Vec<UnitChecks>, Failure> {
    let verdicts = selected.verdicts().map(|(target, verdict)| (target.node, verdict)).collect();
    let listing = Listing { context, selected, verdicts };
    let mut units = if context.request.work.has_tests() { units(&listing)? } else { Vec::new() };
    for task in selected.snapshot.tasks() {
        let checks = listing.task(task);
        units.push(UnitChecks {
            unit: task.unit.clone(),
            checks,
            suite_kind: Some(CheckKind::Task),
        });
    }
    units.retain(|unit| !unit.checks.is_empty());
    Ok(units)
}

fn units(listing: &Listing<'_>) -> Result<Vec<UnitChecks>, Failure> {
    let placed_units = listing.selected.snapshot.units();
    let mut units = Vec::new();
    for placed in placed_units {
        let members: HashSet<&TargetId> = placed.members.iter().collect();
        let mut checks = listing.tests(&placed.unit, |target| members.contains(target))?;
        checks.extend(listing.commands(placed));
        let suite_kind = (!members.is_empty()).then_some(CheckKind::Test);
        units.push(UnitChecks { unit: placed.unit.clone(), checks, suite_kind });
    }

    let owned: HashSet<&TargetId> =
        placed_units.iter().flat_map(|placed| &placed.members).collect();
    let unit = Arc::new(Unit::catch_all());
    let checks = listing.tests(&unit, |target| !owned.contains(target))?;
    units.push(UnitChecks { unit, checks, suite_kind: Some(CheckKind::Test) });

    let unit = Arc::new(Unit { name: UnitName::COMPILE_CHECKS.into(), ..Unit::default() });
    let checks = listing.compile_checks(&unit);
    units.push(UnitChecks { unit, checks, suite_kind: Some(CheckKind::Compile) });
    Ok(units)
}

struct Listing<'a> {
    context: &'a Context<'a>,
    selected: &'a Selected,
    /// Whatever has no verdict is out of scope.
    verdicts: HashMap<NodeId, &'a Verdict>,
}

impl Listing<'_> {
    fn tests(
        &self,
        unit: &Unit,
        is_member: impl Fn(&TargetId) -> bool,
    ) -> Result<Vec<Check>, Failure> {
        let in_scope = self.selected.selection.verdicts.iter().map(|(target, _)| target);
        let members: Vec<&Target> = in_scope.filter(|target| is_member(&target.id)).collect();
        if members.is_empty() {
            return Ok(Vec::new());
        }
        let suites = self.context.workspace.suites(&self.selected.head, unit, &members)?;
        let checks = suites.into_iter().filter_map(|suite| {
            let node = self.selected.snapshot.target(&suite.target)?.node;
            self.check(unit, suite, node, node)
        });
        Ok(checks.collect())
    }

    fn commands(&self, placed: &PlacedUnit) -> Vec<Check> {
        let mut checks: Vec<Check> = Vec::new();
        for (name, _) in placed.unit.commands() {
            let suite = Suite { target: placed.target.id.clone(), name: name.into() };
            let node = placed.target.node;
            let Some(check) = self.check(&placed.unit, suite, node, node) else { continue };
            // Only the smoke test comes after the build, and it checks what that has made.
            let build = checks.iter().find(|earlier| earlier.id.is_build_command());
            checks.push(Check { needs: build.map(|build| build.id.clone()), ..check });
        }
        checks
    }

    fn compile_checks(&self, unit: &Unit) -> Vec<Check> {
        let binaries = self.selected.snapshot.compile_checks().iter();
        binaries
            .filter_map(|binary| {
                self.check(unit, binary.suite.clone(), binary.trigger.node, binary.node)
            })
            .collect()
    }

    fn task(&self, PlacedTask { unit, targets }: &PlacedTask) -> Vec<Check> {
        let check = |target: &Target| {
            let suite = Suite { target: target.id.clone(), name: unit.name.task()?.into() };
            self.check(unit, suite, target.node, target.node)
        };
        targets.iter().filter_map(check).collect()
    }

    /// The verdict on `trigger` selects the check, and `inputs` reaches all that it depends on.
    fn check(&self, unit: &Unit, suite: Suite, trigger: NodeId, inputs: NodeId) -> Option<Check> {
        let of_target = *self.verdicts.get(&trigger)?;
        let id = CheckId::new(&unit.name, suite);
        let verdict = self.selected.check_verdicts.get(&id).unwrap_or(of_target).clone();
        let is_watched = self.context.evidence() == InputEvidence::Observed
            && (id.kind() == CheckKind::Command || self.context.observer().is_some())
            && self.selected.probe().is_none();
        let node = self.selected.snapshot.nodes()[inputs].key.clone();
        let subject = KeySubject { target: id.target.clone(), node };
        let reuse = match self.selected.evidence {
            Evidence::Cache(_) => Reuse::ByBuildTool,
            Evidence::Graphs if unit.is_exempt() || id.is_build_command() => Reuse::Never(subject),
            Evidence::Graphs => Reuse::ByKey(subject),
        };
        let config = self.context.config;
        let full_id = config.prefix().qualify_check(&id);
        Some(Check {
            id,
            full_id,
            workspace: config.position(),
            verdict,
            reuse,
            is_watched,
            needs: None,
            planned: None,
        })
    }
}
