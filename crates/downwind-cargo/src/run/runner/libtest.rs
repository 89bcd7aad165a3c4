//! Runs test binaries and doctests with `cargo test`.
//!
//! Cargo cannot build a package without running its tests, and reports no results. So it starts
//! each binary, and rustdoc, through a [`shim`](super::shim) that does both.

use std::collections::BTreeMap;
use std::process::Command;

use downwind_engine::backend::Stop;
use downwind_schema::ids::Suite;
use downwind_schema::results::SuiteResult;

use super::report::RunnerReport;
use super::shim::{ShimTarget, Shims};
use crate::error::Error;
use crate::outputs::built::Built;
use crate::run::call::build_call::BuildCall;
use crate::run::call::roles::Roles;
use crate::run::suite;
use crate::tool::{self, config_error};

/// Cargo's exit code for arguments that it does not know. It has 101 for everything else.
const BAD_ARGUMENTS: i32 = 1;

/// Whether [`run_suites`] also runs doctests.
///
/// Its call must name the same targets as the build did. With any others, Cargo may compile a build
/// dependency with other settings, and then all that comes after it.
pub(crate) fn includes_doctests(call: &BuildCall<'_>) -> bool {
    call.selectors.tests.is_empty() && !call.args.doctests_only
}

pub(crate) fn run_suites(
    call: &BuildCall<'_>,
    host: &str,
    built: &Built<'_>,
    suites: &[&Suite],
    roles: Option<&Roles>,
) -> Result<RunnerReport, Error> {
    let config = &call.config;
    let mut targets = vec![rustdoc(call)];
    for (triple, platform) in tool::platforms(config, call.args, host)? {
        let runner = config.runner(&platform).map_err(config_error)?;
        let command = runner
            .into_iter()
            .flat_map(|runner| [vec![runner.path.into_os_string()], runner.args].concat());
        let variable =
            format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace(['-', '.'], "_"));
        targets.push(ShimTarget::for_runner(variable, command.collect(), &call.unit.env));
    }
    let name = |suite: &Suite| {
        if suite::is_doctests(suite) {
            return Some(suite.target.to_string());
        }
        Some(built.executables.get(suite)?.file_name()?.to_string_lossy().into_owned())
    };
    let wanted: BTreeMap<_, _> =
        suites.iter().filter_map(|suite| Some((name(suite)?, *suite))).collect();
    let packages = call.members.iter().map(|package| package.name.clone());
    let all = built.executables.keys().filter_map(name).chain(packages);
    let left_out = all.filter(|name| !wanted.contains_key(name));
    let mut command = call.cargo("test");
    command.args(&call.selectors.tests);
    let parts = wanted
        .iter()
        .filter_map(|(name, suite)| Some((name.clone(), call.job.parts.get(suite)?.clone())));
    let shims = Shims::new(targets, left_out.collect(), parts.collect(), call)?;
    run(call, command, &shims, &wanted, roles)
}

fn rustdoc(call: &BuildCall<'_>) -> ShimTarget {
    let program = call.config.build.rustdoc.clone().unwrap_or_else(|| "rustdoc".into());
    ShimTarget::for_rustdoc(program, &call.unit.env)
}

pub(crate) fn run_doctests(
    call: &BuildCall<'_>,
    suites: &[&Suite],
    roles: Option<&Roles>,
) -> Result<RunnerReport, Error> {
    let (command, shims, wanted) = for_doctests(call, suites)?;
    run(call, command, &shims, &wanted, roles)
}

/// The doctests of each suite, none of which is run.
pub(crate) fn list_doctests(
    call: &BuildCall<'_>,
    suites: &[&Suite],
    roles: Option<&Roles>,
) -> Result<BTreeMap<Suite, SuiteResult>, Error> {
    let (mut command, shims, wanted) = for_doctests(call, suites)?;
    command.args(["--no-fail-fast", "--", "--list"]).envs(shims.variables());
    call.watched(&mut command, roles, |command| downwind_os::capture(command, &[]))?;
    Ok(results(&shims, &wanted))
}

fn for_doctests<'s>(
    call: &BuildCall<'_>,
    suites: &[&'s Suite],
) -> Result<(Command, Shims, BTreeMap<String, &'s Suite>), Error> {
    let wanted: BTreeMap<_, _> =
        suites.iter().map(|suite| (suite.target.to_string(), *suite)).collect();
    let left_out = call
        .members
        .iter()
        .map(|package| package.name.clone())
        .filter(|name| !wanted.contains_key(name));
    let shims = Shims::new(vec![rustdoc(call)], left_out.collect(), BTreeMap::new(), call)?;
    let mut command = call.cargo("test");
    command.arg("--doc");
    Ok((command, shims, wanted))
}

fn run(
    call: &BuildCall<'_>,
    mut command: Command,
    shims: &Shims,
    wanted: &BTreeMap<String, &Suite>,
    roles: Option<&Roles>,
) -> Result<RunnerReport, Error> {
    if call.args.stop_early.is_empty() {
        command.arg("--no-fail-fast");
    }
    command.args(call.cargo_options());
    command.arg("--").args(&call.args.names).args(&call.args.harness).envs(shims.variables());
    let on_failure = call.job.on_failure;
    let report = |name: &str| {
        if let Some(suite) = wanted.get(name)
            && !roles.is_some_and(|roles| roles.is_disturbed(suite))
        {
            on_failure(suite);
        }
    };
    let status = shims.reporting_failures(report, || call.stream(&mut command, roles, None))?;
    let results = results(shims, wanted);
    if results.is_empty() && status.and_then(|status| status.code()) == Some(BAD_ARGUMENTS) {
        call.stop.set(Some(Stop::Refused));
    }
    Ok(RunnerReport {
        succeeded: status.is_some_and(|status| status.success()),
        results,
        ..RunnerReport::default()
    })
}

fn results(shims: &Shims, wanted: &BTreeMap<String, &Suite>) -> BTreeMap<Suite, SuiteResult> {
    let results = shims.results().into_iter();
    results.filter_map(|(name, result)| Some(((*wanted.get(&name)?).clone(), result))).collect()
}
