//! Why each suite runs or is skipped, down to the earlier run, for `why`.

use std::collections::BTreeMap;

use downwind_core::decide::Decision;
use downwind_core::step::Gap;
use downwind_engine::context::Context;
use downwind_engine::decide::{DecidedCheck, MissingPass, Plan, missing_pass};
use downwind_schema::abridge::abridged_list;
use downwind_schema::decisions::{Cause, InputEvidence, ProofKind};
use downwind_schema::ids::{CheckId, CheckKind, UnitName};
use downwind_schema::reads::Reads;
use downwind_schema::records::StoredResult;
use downwind_schema::steps::{Hole, StepId};

/// How many changed inputs a sentence names.
const MOST_INPUTS: usize = 5;

/// For each target, a line for each set of its checks that share a decision.
pub(crate) fn by_target(context: &Context<'_>, plan: &Plan) -> BTreeMap<String, Vec<String>> {
    let mut targets: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let kinds = [CheckKind::Test, CheckKind::Command, CheckKind::Compile, CheckKind::Task];
    for (target, checks) in kinds.into_iter().flat_map(|kind| plan.by_target(kind)) {
        let mut alike: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for check in checks {
            let sentence = (subject(&check.check.full_id), decision(context, plan, check));
            alike.entry(sentence).or_default().push(&check.id().suite);
        }
        let lines = targets.entry(target.to_owned()).or_default();
        for ((subject, (what, why)), suites) in alike {
            lines.push(format!("{subject} {what} ({}): {why}", suites.join(", ")));
        }
    }
    targets
}

fn subject(id: &CheckId) -> String {
    match id.kind() {
        CheckKind::Compile => format!("The binary build of {}", id.target),
        CheckKind::Task if *id.target == *id.unit => "The task".to_owned(),
        CheckKind::Task => format!("For {}, the task", id.target),
        CheckKind::Test if id.unit != UnitName::CATCH_ALL => {
            format!("In the unit {}, {}", id.unit, id.target)
        }
        CheckKind::Test | CheckKind::Command => id.target.to_string(),
    }
}

/// What is decided, and why.
fn decision(context: &Context<'_>, plan: &Plan, check: &DecidedCheck) -> (&'static str, String) {
    let earlier = check.earlier.as_ref().map(run).unwrap_or_default();
    let cause = match &check.decision {
        Decision::Capped { .. } => {
            return ("is unchecked", "`max` under `[gates]` leaves it out".to_owned());
        }
        Decision::Skip(proof) if proof.kind() == ProofKind::Green => {
            return ("is skipped", green(check, &earlier));
        }
        Decision::Skip(proof)
            if check.earlier.is_some() && context.evidence() == InputEvidence::Observed =>
        {
            return ("is skipped", format!("it is as in the base, and passed in {earlier}"));
        }
        Decision::Skip(proof) => return ("is skipped", format!("it is {}", proof.kind())),
        Decision::Run { cause, .. } => cause,
    };
    let why = match cause {
        Cause::Red => format!("it failed with these inputs in {earlier}{}", failed_tests(check)),
        Cause::Flaky => format!("it needed a retry in {earlier}"),
        Cause::NoKey if let Some(hole) = hole(check) => {
            format!("not all that it uses can be watched: {hole}")
        }
        Cause::NoKey => {
            let reason = check.no_key_reason().map(ToString::to_string).unwrap_or_default();
            format!("its inputs cannot be known: {reason}")
        }
        Cause::NoGreen => no_green(missing_pass(context, plan, check)),
        Cause::SharedFile => "it meets another test in a file or at a port, so both run".to_owned(),
        Cause::NoHit => "the cache holds no pass for it".to_owned(),
        Cause::Expired => format!("its last pass is too old; that was in {earlier}"),
        Cause::Exempt => "it is never skipped on an earlier pass".to_owned(),
        Cause::NoCache => format!("earlier passes are turned off; it passed in {earlier}"),
        Cause::Unknown => format!(
            "no pass counts, since the changes could not be followed; it passed in {earlier}"
        ),
        Cause::Recheck => format!("it is among this week's spot checks; it passed in {earlier}"),
        Cause::Shadow => "this is shadow mode; otherwise it would be skipped".to_owned(),
    };
    ("runs", why)
}

/// The lines that name the tests of a stored failure.
fn failed_tests(check: &DecidedCheck) -> String {
    let names = check.earlier.iter().flat_map(|earlier| &earlier.failed_tests);
    names.map(|name| format!("\n  failed: {}", name.escape_debug())).collect()
}

/// Why no pass of a check counts, and what would change that.
pub(super) fn hole(check: &DecidedCheck) -> Option<String> {
    let Gap::Hole(step, hole) = check.gap()? else { return None };
    Some(hole_in(Some(step).filter(|step| !step.is_of_run()), hole))
}

/// `step` is the one with the hole, unless that is the check's own.
pub(super) fn hole_in(step: Option<&StepId>, hole: &Hole) -> String {
    let Some(step) = step else { return hole.to_string() };
    let what = match (step.group(), step.name()) {
        (StepId::OTHERS, name) => name.rsplit_once(" of ").map_or(name, |(_, package)| package),
        (group, _) => group,
    };
    format!("in the build of {}, {hole}", what.escape_debug())
}

fn green(check: &DecidedCheck, earlier: &str) -> String {
    if let Some(count) = check.same_reads() {
        let files = if count == 1 { "file" } else { "files" };
        return format!(
            "rebuilt, identical binary, same {count} {files} read; it passed in {earlier}"
        );
    }
    if check.earlier.is_none() {
        return "it has just been built, and holds no tests".to_owned();
    }
    match check.blind_spot() {
        Some(cause) => format!(
            "it passed with these inputs in {earlier}; it is judged by its sources, since {}",
            cause.escape_debug()
        ),
        None => format!("it passed with these inputs in {earlier}"),
    }
}

fn no_green(missing: MissingPass<'_>) -> String {
    match missing {
        MissingPass::ReadChanged(path) => changed_read(path),
        MissingPass::InputsDiffer(inputs) => {
            format!(
                "no pass is on record with what it uses now, which differs in {}",
                abridged_list(inputs, MOST_INPUTS)
            )
        }
        MissingPass::NotBuilt => {
            "it did not build, or its sources were written meanwhile".to_owned()
        }
        MissingPass::NoneOnRecord => "no pass is on record".to_owned(),
        MissingPass::NoneAtKey => "no pass is on record with these inputs".to_owned(),
        MissingPass::Untrusted(pass) => {
            format!(
                "it passed in {}, but this run does not trust the passes of that branch",
                run(&pass)
            )
        }
        MissingPass::BinaryDiffers(pass) => {
            format!("rebuilt, and the binary differs from that of {}", run(&pass))
        }
        MissingPass::PartsDiffer(pass, parts) => {
            format!("it differs in {} from its last pass, in {}", parts.join(", "), run(&pass))
        }
    }
}

fn changed_read(path: &str) -> String {
    let in_output = path.strip_prefix(Reads::OUTPUT);
    let place = match in_output {
        Some(path) => format!("{path} in the target folder"),
        None if path.is_empty() => "the repository's root".to_owned(),
        None => path.to_owned(),
    };
    let in_deps = in_output.and_then(|path| path.rsplit_once("/deps/"));
    let is_test_binary = in_deps.is_some_and(|(_, name)| !name.contains('.'));
    let hint = if is_test_binary {
        "; a backtrace reads its own binary, which RUST_BACKTRACE=0 avoids"
    } else {
        ""
    };
    let place = place.replace(char::is_control, "?");
    format!("rebuilt, identical binary, but it reads {place}, which has changed{hint}")
}

/// Names the run that has left a result.
fn run(result: &StoredResult) -> String {
    let commit =
        result.commit.as_ref().map(|commit| format!(" at {commit:.10}")).unwrap_or_default();
    let link =
        result.link.as_ref().map(|link| format!(", {}", link.escape_debug())).unwrap_or_default();
    let id = result.run.escape_debug();
    format!("run {id} on {}{commit}, {:.0}{link}", result.scope.escape_debug(), result.at)
}
