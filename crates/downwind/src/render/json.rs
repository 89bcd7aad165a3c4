//! Fills in the JSON documents of `affected` and `test`.

use downwind_core::graph::{RULES_VERSION, Target};
use downwind_core::select::{ObstacleKind, Reason, Verdict};
use downwind_engine::decide::{CheckSummary, DecidedCheck, UnitPlan};
use downwind_engine::pipeline::Tested;
use downwind_engine::selected::{Evidence, Selected};
use downwind_schema::decisions::InputEvidence;
use downwind_schema::documents::{
    AffectedBody, AffectedEntry, BaseEntry, CheckEntry, DOCUMENT_SCHEMA, DecisionEntry, Document,
    InvalidatorEntry, ReasonEntry, TargetEntry, TestedBody, UnitEntry,
};
use downwind_schema::ids::{CheckKind, UnitName};
use downwind_schema::path::RepoPath;
use downwind_schema::records::{Ending, UnitRecord};
use downwind_schema::results::Status;
use std::collections::BTreeSet;

use super::decision::hole;
use super::tested::is_worth_showing;
use super::{probe_text, reason};

pub(crate) fn affected<'a>(
    selected: &'a Selected,
    config_folder: &RepoPath,
) -> Document<'a, AffectedBody<'a>> {
    let entry = |(target, reasons): (&'a Target, &'a [Reason])| AffectedEntry {
        id: &target.id,
        reasons: reason_entries(&target.id, reasons),
        evidence: selected.evidence_for(&target.id),
        configurations: selected.selection.configurations.get(&target.id),
        only_other_branches: selected.selection.only_other_branches.contains(&target.id),
    };
    let units = selected.units.iter().filter(|(_, verdict)| verdict.is_affected());
    let body = AffectedBody {
        affected: selected.affected().map(entry).collect(),
        units: units.map(|(unit, verdict)| entry((unit, verdict.reasons()))).collect(),
    };
    document(selected, selected.input_evidence(), config_folder, body)
}

pub(crate) fn tested<'a>(
    tested: &'a Tested,
    config_folder: &RepoPath,
) -> Document<'a, TestedBody<'a>> {
    let Tested { selected, plan, .. } = tested;
    let mut suites = plan.by_target(CheckKind::Test);
    for (target, checks) in plan.by_target(CheckKind::Task) {
        suites.entry(target).or_default().extend(checks);
    }
    // A shard has only some of the targets. A task for the whole repository is a target of its own.
    let verdicts = selected.selection.verdicts.iter().chain(&selected.tasks);
    let targets = verdicts.filter_map(|(target, verdict)| {
        Some(target_entry(selected, target, verdict, &suites.remove(&*target.id)?))
    });
    // Every workspace has the units that config does not name.
    let mut names = BTreeSet::new();
    let units = plan.units.iter().filter(|unit| names.insert(&unit.unit.name));
    let body = TestedBody {
        run: &tested.run,
        succeeded: tested.ending == Ending::Passed,
        targets: targets.collect(),
        units: units.filter_map(|unit| unit_entry(tested, unit)).collect(),
        gates: plan
            .by_target(CheckKind::Compile)
            .into_values()
            .flatten()
            .map(check_entry)
            .collect(),
        built: tested.built,
        first_failure_ms: tested.first_failure_ms,
    };
    document(selected, tested.evidence, config_folder, body)
}

fn document<'a, Body>(
    selected: &'a Selected,
    evidence: InputEvidence,
    config_folder: &RepoPath,
    body: Body,
) -> Document<'a, Body> {
    let invalidators = selected.selection.invalidators.iter().map(|invalidator| InvalidatorEntry {
        id: invalidator.rule.id,
        path: invalidator.path.to_text(),
        boundary: invalidator.boundary.to_string(),
        detail: invalidator.detail.as_deref(),
        hint: reason::hint(invalidator, config_folder),
    });
    let base = selected.base.as_ref().map(|base| BaseEntry {
        name: &base.name,
        commit: base.commit.map(|commit| commit.to_string()),
    });
    Document {
        schema: DOCUMENT_SCHEMA,
        outcome: selected.selection.outcome,
        evidence,
        total: selected.selection.verdicts.len(),
        body,
        invalidators: invalidators.collect(),
        registry_version: RULES_VERSION,
        base,
        notes: selected.probe().map_or_else(|| selected.notes.clone(), probe_text::notes),
        lookups: selected.probe().map(|probe| &probe.lookups),
    }
}

fn target_entry<'a>(
    selected: &Selected,
    target: &'a Target,
    verdict: &'a Verdict,
    checks: &[&'a DecidedCheck],
) -> TargetEntry<'a> {
    let mut entry = TargetEntry {
        id: &target.id,
        decided: decision_entry(CheckSummary::of(checks)),
        reasons: reason_entries(&target.id, verdict.reasons()),
        suites: Vec::new(),
        failed_tests: None,
    };
    match selected.evidence {
        Evidence::Graphs => entry.suites = checks.iter().copied().map(check_entry).collect(),
        // A cached test is its target's only suite.
        Evidence::Cache(_) => {
            entry.failed_tests =
                Some(checks.iter().copied().flat_map(DecidedCheck::failed_tests).collect());
        }
    }
    entry
}

fn unit_entry<'a>(tested: &'a Tested, plan: &'a UnitPlan) -> Option<UnitEntry<'a>> {
    let name = &*plan.unit.name;
    let record = tested.units.iter().find(|record| record.name == name);
    if name == UnitName::COMPILE_CHECKS
        || !is_worth_showing(tested, record.unwrap_or(&UnitRecord::default()))
    {
        return None;
    }
    let commands = plan.checks.iter().filter(|check| check.id().kind() == CheckKind::Command);
    Some(UnitEntry {
        name,
        result: match record {
            None => "not-run",
            Some(record) if record.failed => "failed",
            Some(_) => "passed",
        },
        timed_out: record.is_some_and(|record| record.timed_out),
        blamed: record.map_or(&[], |record| &record.blamed),
        reruns: record.map_or(0, |record| record.reruns),
        commands: commands.map(check_entry).collect(),
    })
}

fn check_entry(check: &DecidedCheck) -> CheckEntry<'_> {
    let id = &check.check.full_id;
    CheckEntry {
        id: &id.target,
        name: &id.suite,
        unit: &id.unit,
        decided: decision_entry(CheckSummary::of(&[check])),
        key: check.key().map(|key| key.digest),
        binary_key: check.binary_key().map(|key| key.digest),
        same_reads: check.same_reads(),
        unwatched: hole(check),
        earlier_run: check.earlier.as_ref().map(|earlier| &*earlier.run),
        failed_tests: check.failed_tests().collect(),
    }
}

fn decision_entry(summary: CheckSummary) -> DecisionEntry {
    match summary {
        CheckSummary::Run { status, cause, would_skip } => DecisionEntry {
            decision: "run",
            result: Some(if status == Status::Flaky { Status::Passed } else { status }),
            flaky: status == Status::Flaky,
            proof: None,
            cause: Some(cause),
            would_skip,
        },
        CheckSummary::Skip(proof) => {
            DecisionEntry { decision: "skip", proof: Some(proof), ..DecisionEntry::default() }
        }
        CheckSummary::Capped => DecisionEntry { decision: "unchecked", ..DecisionEntry::default() },
    }
}

fn reason_entries<'a>(id: &str, reasons: &'a [Reason]) -> Vec<ReasonEntry<'a>> {
    reasons.iter().map(|reason| reason_entry(id, reason)).collect()
}

fn reason_entry<'a>(id: &str, reason: &'a Reason) -> ReasonEntry<'a> {
    let plain = |kind, detail| ReasonEntry {
        kind,
        path: None,
        via: Vec::new(),
        target: None,
        mnemonic: None,
        detail,
    };
    match reason {
        Reason::InputChanged(trace) => ReasonEntry {
            path: Some(trace.change.path.to_text()),
            via: trace.via(id),
            ..plain("input-changed", trace.change.detail.as_deref())
        },
        Reason::NewTarget => plain("new-target", None),
        Reason::Invalidator(invalidator) => ReasonEntry {
            path: Some(invalidator.path.to_text()),
            ..plain("invalidator", Some(invalidator.rule.id))
        },
        Reason::Unmodelled(cause) => plain("gap", Some(cause)),
        Reason::Uncached(obstacle) => ReasonEntry {
            target: Some(&obstacle.target),
            mnemonic: obstacle.mnemonic.as_deref(),
            ..plain(obstacle_name(obstacle.kind), obstacle.detail.as_deref())
        },
        Reason::Unknown(cause) => plain("unknown", Some(cause)),
        Reason::All(why) => plain("all", Some(why)),
    }
}

fn obstacle_name(kind: ObstacleKind) -> &'static str {
    match kind {
        ObstacleKind::Broken => "broken",
        ObstacleKind::Uncacheable => "uncacheable",
        ObstacleKind::Miss => "cache-miss",
        ObstacleKind::Unusable => "cache-entry-unusable",
        ObstacleKind::Unexplained => "not-cached",
    }
}
