//! Builds the tested packages, goes on past those that break, and hands the rest to a runner.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::EdgeKind;
use downwind_engine::backend::{Job, JobReport, JobWatch, RunMode};
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::results::Status;
use foldhash::HashSet;

use super::suite;
use crate::error::Error;
use crate::graph::Part;
use crate::model::Side;
use crate::outputs::built::Built;
use crate::outputs::product::ProductKind;
use crate::run::build::choice::BuildChooser;
use crate::run::build::compiler::Compiler;
use crate::run::build::test_build;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::call::nextest_config::NextestConfig;
use crate::run::call::roles::Roles;
use crate::run::observe::learning::InputLearner;
use crate::run::observe::{inspection, reads};
use crate::run::runner::choice::RunnerChoice;
use crate::run::runner::report::RunnerReport;
use crate::run::runner::{libtest, nextest};
use crate::tool::{self, CargoVersion};
use crate::workspace::Package;

/// How often a build is started again without the crates that broke it.
const MOST_BUILDS: usize = 4;

/// Whether running these targets before the job's others would build nothing twice, and lose no report.
pub(super) fn can_run_first(
    side: &Side<'_>,
    context: &JobContext<'_>,
    first: &BTreeSet<TargetId>,
) -> Result<bool, Error> {
    let (_, nextest) = runner(context)?;
    if nextest.as_ref().is_some_and(|config| config.junit.is_some()) {
        return Ok(false);
    }
    let version = side.cargo_version_with(&context.unit.env)?;
    let tested =
        context.workspace.members_named(context.job.suites.iter().map(|suite| &*suite.target));
    let (early, late): (Vec<&Package>, Vec<&Package>) =
        tested.into_iter().partition(|package| first.contains(&*package.name));
    for part in [early, late] {
        if !BuildChooser::new(side, context, (nextest.as_ref(), &version), &part)?.shares_outputs()
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The runner, with its config if it is nextest.
fn runner(context: &JobContext<'_>) -> Result<(RunnerChoice, Option<NextestConfig>), Error> {
    let runner = RunnerChoice::new(context.settings.runner, &context.folder, &context.unit)?;
    let config = runner.is_nextest().then(|| NextestConfig::read(&context.folder, &context.unit));
    Ok((runner, config))
}

pub(super) fn run_tests<'a>(
    side: &Side<'_>,
    context: &'a JobContext<'a>,
    compiler: &mut Compiler<'a>,
    report: &mut JobReport,
) -> Result<(), Error> {
    let job = context.job;
    let unit = &context.unit;
    let (runner, nextest) = runner(context)?;
    if job.mode != RunMode::BuildOnly {
        runner.confirm(&context.folder, unit, job.progress)?;
    }
    let version = side.cargo_version_with(&unit.env)?;
    let mut tested = context.workspace.members_named(job.suites.iter().map(|suite| &*suite.target));
    for attempt in 0..MOST_BUILDS {
        let chooser = BuildChooser::new(side, context, (nextest.as_ref(), &version), &tested)?;
        let choice = chooser.choose(&|package| attempt == 0 && compiler.has_tests_of(package))?;
        report.built = report.built.or(choice.share);
        let call = BuildCall::new(context, &choice.scope, nextest.as_ref());
        let mut built =
            test_build::build(compiler, &call, &tested, &chooser.started, &version.host)?;
        built.has_optimising_flags = has_optimising_flags(&call, &version.host);
        report.learned_inputs.extend(InputLearner::new(context).of_build(&built));
        if built.succeeded {
            return run_built(compiler, &call, &version, &built, &tested, report);
        } else if context.redo.borrow().of_build.is_some() {
            return Ok(());
        }
        let is_needed = |package: &&Package| needs_any(job, package, &built.broken);
        if choice.relies_on_built && !built.broken.is_empty() && !tested.iter().any(is_needed) {
            (job.progress)("Building again without the other crates, since one of those is broken");
            continue;
        }

        report.succeeded = false;
        let is_broken =
            |suite: &&Suite| built.broken.iter().any(|(package, _)| *package.name == *suite.target);
        report.results.extend(
            job.suites.iter().filter(is_broken).map(|suite| (suite.clone(), Status::Failed.into())),
        );
        report.broken.extend(built.broken.iter().map(|(package, _)| package.name.as_str().into()));
        let count = tested.len();
        let blocked = tested.extract_if(.., |package| needs_any(job, package, &built.broken));
        report.blocked.extend(blocked.map(|package| package.name.as_str().into()));
        // The other crates' tests come next, and may hang.
        for suite in job.suites {
            if is_broken(&suite) || report.blocked.contains(&suite.target) {
                (job.on_failure)(suite);
            }
        }
        if tested.is_empty()
            || tested.len() == count
            || !unit.args.stop_early.is_empty()
            || context.stop.get().is_some()
        {
            break;
        }
        (job.progress)(&format!(
            "Going on with the {} crates that do not need what failed",
            tested.len()
        ));
    }
    Ok(())
}

/// Whether a package's tests are built from one of these parts.
fn needs_any(job: &Job<'_>, package: &Package, parts: &[(&Package, Part)]) -> bool {
    let snapshot = job.snapshot;
    let mut pending: Vec<_> = snapshot.find(&Part::Tests.key(package)).into_iter().collect();
    let mut seen: HashSet<_> = pending.iter().copied().collect();
    while let Some(node) = pending.pop() {
        let edges = snapshot.nodes()[node]
            .edges
            .iter()
            .filter(|edge| !matches!(edge.kind, EdgeKind::Folder(_) | EdgeKind::NamedPath(_)));
        pending.extend(edges.map(|edge| edge.to).filter(|to| seen.insert(*to)));
    }
    parts.iter().any(|(broken, part)| {
        snapshot.find(&part.key(broken)).is_some_and(|node| seen.contains(&node))
    })
}

fn run_built(
    compiler: &mut Compiler<'_>,
    call: &BuildCall<'_>,
    version: &CargoVersion,
    built: &Built<'_>,
    tested: &[&Package],
    report: &mut JobReport,
) -> Result<(), Error> {
    let packages: BTreeMap<_, _> =
        tested.iter().map(|package| (&*package.name, *package)).collect();
    let suites: Vec<&Suite> =
        call.job.suites.iter().filter(|suite| packages.contains_key(&*suite.target)).collect();
    let (mut doctests, others): (Vec<&Suite>, _) =
        suites.iter().partition(|suite| suite::is_doctests(suite));
    let (binaries, unbuilt): (Vec<&Suite>, _) =
        others.into_iter().partition(|suite| built.executables.contains_key(suite));
    for suite in unbuilt {
        if !suite::may_have_no_binary(suite, packages[&*suite.target], call.args) {
            let cause = format!("it names no test binary for {} of {}", suite.name, suite.target);
            return Err(Error::Output { command: "test --no-run", cause });
        }
        report.results.insert(suite.clone(), Status::Passed.into());
    }
    let roles = call.job.watch.map(|watch| roles(watch, built, &binaries));
    let of_doctests = roles.as_ref().filter(|_| call.watches_build());
    if call.job.mode == RunMode::BuildOnly {
        let is_worthwhile = |suite: &&Suite| inspection::is_worth_identifying(call, built, suite);
        inspection::identify(call, built, binaries.iter().copied().filter(is_worthwhile), report);
        inspection::pass_empty_doctests(call, doctests, of_doctests, report)?;
    } else {
        let mut passed = true;
        let mut first = binaries.clone();
        if call.nextest.is_none() && libtest::includes_doctests(call) {
            first.append(&mut doctests);
        }
        for (suites, roles) in by_watch(call, &first, roles.as_ref()) {
            if passed || call.args.stop_early.is_empty() {
                passed &= run_with_runner(call, &version.host, built, &suites, roles, report)?;
            }
        }
        for (suites, roles) in by_watch(call, &doctests, of_doctests) {
            if passed || call.args.stop_early.is_empty() {
                let outcome = libtest::run_doctests(call, &suites, roles)?;
                passed &= outcome.succeeded;
                report.results.extend(outcome.results);
            }
        }
        report.succeeded &= passed;
    }

    let traces = roles.map(|roles| roles.take_traces()).unwrap_or_default();
    compiler.report_steps(built, &suites, &traces, report);
    if call.job.mode == RunMode::Trace {
        reads::report(call, built, &binaries, &traces, report);
    }
    Ok(())
}

fn roles(watch: JobWatch<'_>, built: &Built<'_>, suites: &[&Suite]) -> Roles {
    let suites: HashSet<&Suite> = suites.iter().copied().collect();
    let mut roles = Roles::new(watch.covers_build);
    // A suite has a binary for each platform.
    for product in &built.products {
        if let ProductKind::Test(suite) = &product.kind
            && suites.contains(suite)
        {
            product.files.iter().for_each(|(file, _)| roles.add_binary(suite, file));
        }
    }
    roles
}

/// The suites that are watched, and then those that are not. An empty group is left out.
fn by_watch<'s, 'r>(
    call: &BuildCall<'_>,
    suites: &[&'s Suite],
    roles: Option<&'r Roles>,
) -> impl Iterator<Item = (Vec<&'s Suite>, Option<&'r Roles>)> + use<'s, 'r> {
    let is_unwatchable =
        |suite: &&Suite| call.job.watch.is_some_and(|watch| watch.unwatchable.contains(suite));
    let (unwatchable, others): (Vec<&Suite>, Vec<&Suite>) =
        suites.iter().copied().partition(is_unwatchable);
    [(others, roles), (unwatchable, None)].into_iter().filter(|(suites, _)| !suites.is_empty())
}

/// Runs suites with the chosen runner, and gives whether all of them passed.
fn run_with_runner(
    call: &BuildCall<'_>,
    host: &str,
    built: &Built<'_>,
    suites: &[&Suite],
    roles: Option<&Roles>,
    report: &mut JobReport,
) -> Result<bool, Error> {
    let RunnerReport { succeeded, results, unverified } = match call.nextest {
        Some(config) => {
            let (outcome, unlisted) = nextest::run(call, config, built, suites, roles)?;
            with_unlisted(call, host, built, &unlisted, roles, outcome)?
        }
        None => libtest::run_suites(call, host, built, suites, roles)?,
    };
    // Doctests come next, and may hang.
    for (suite, _) in results.iter().filter(|(_, result)| result.status == Status::Failed) {
        if !roles.is_some_and(|roles| roles.is_disturbed(suite)) {
            (call.job.on_failure)(suite);
        }
    }
    if call.job.mode != RunMode::Trace {
        // An earlier pass of the same binary in precise mode must not outlive a failure.
        let failed = results
            .iter()
            .filter(|(_, result)| matches!(result.status, Status::Failed | Status::Flaky));
        inspection::identify(call, built, failed.map(|(suite, _)| suite), report);
    }
    report.results.extend(results);
    report.unverified.extend(unverified);
    Ok(succeeded)
}

/// Has `cargo test` run those of `suites` in which nextest found nothing to run.
fn with_unlisted(
    call: &BuildCall<'_>,
    host: &str,
    built: &Built<'_>,
    unlisted: &[&Suite],
    roles: Option<&Roles>,
    mut outcome: RunnerReport,
) -> Result<RunnerReport, Error> {
    if unlisted.is_empty() || !outcome.succeeded && !call.args.stop_early.is_empty() {
        return Ok(outcome);
    }
    (call.job.progress)("Running with `cargo test` each harness that lists no test for nextest");
    let rest = libtest::run_suites(call, host, built, unlisted, roles)?;
    outcome.results.extend(rest.results);
    Ok(RunnerReport { succeeded: outcome.succeeded && rest.succeeded, ..outcome })
}

/// Cargo's messages tell only what the profile says.
fn has_optimising_flags(call: &BuildCall<'_>, host: &str) -> bool {
    let optimises = |platform| {
        let flags = call.config.rustflags(&platform).map(|flags| flags.unwrap_or_default().flags);
        flags.map_or(true, |flags| {
            flags.iter().any(|flag| flag == "-O" || flag.contains("opt-level"))
        })
    };
    call.args.global.iter().any(|argument| argument.starts_with("--config"))
        || tool::platforms(&call.config, call.args, host)
            .map_or(true, |all| all.into_values().any(optimises))
}
