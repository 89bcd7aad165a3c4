//! The Cargo calls that build what tests need.

use std::path::PathBuf;

use downwind_engine::backend::RunMode;
use downwind_schema::ids::Suite;
use downwind_schema::steps::StepId;

use super::compiler::Compiler;
use crate::error::Error;
use crate::graph::{Artifact, is_always_checked};
use crate::outputs::built::Built;
use crate::outputs::layout::{self, Originals};
use crate::outputs::product::{Product, ProductKind};
use crate::outputs::timings::TIMINGS;
use crate::run::call::build_call::BuildCall;
use crate::run::suite;
use crate::run::watch::needs;
use crate::workspace::{CargoTarget, Package, TargetKind};

/// Builds all that the tests need. If that succeeds, they may run.
pub(crate) fn build<'a>(
    compiler: &mut Compiler<'a>,
    call: &BuildCall<'_>,
    tested: &[&Package],
    started: &[(&str, Artifact)],
    host: &str,
) -> Result<Built<'a>, Error> {
    let mut built = compile(compiler, call, tested, started)?;
    let started: Vec<&str> = started.iter().map(|(name, _)| *name).collect();
    built.succeeded = built.succeeded && compiler.accepts_features(call, tested, &started, &built);
    if built.succeeded {
        compiler.prepare_for_tests(&built, host);
    }
    Ok(built)
}

/// Builds the tests, then the programs that they start and the crates that have no tests.
fn compile<'a>(
    compiler: &mut Compiler<'a>,
    call: &BuildCall<'_>,
    tested: &[&Package],
    started: &[(&str, Artifact)],
) -> Result<Built<'a>, Error> {
    let mut command = call.cargo_build("test");
    command.arg("--no-run").args(&call.selectors.tests);
    if !call.cargo_options().iter().any(|option| option == "--message-format") {
        command.args(call.cargo_options());
    }
    let has_target = |is_meant: &dyn Fn(&CargoTarget) -> bool| {
        call.members
            .iter()
            .flat_map(|package| &package.targets)
            .any(|target| !target.is_conditional && is_meant(target))
    };
    // With `--timings`, Cargo fails if it has nothing at all to build.
    let may_match_nothing =
        |flag: &String| matches!(&**flag, "--bins" | "--examples" | "--benches");
    if has_target(&|target| target.is_tested)
        && !call.selectors.tests.iter().any(may_match_nothing)
        && !command.get_args().any(|argument| argument == TIMINGS)
    {
        command.arg(TIMINGS);
    }
    let mut built = compiler.compile(call, &mut command)?;
    // A call for doctests alone may build libraries that this one has not, or with other settings.
    let is_by_itself = call.nextest.is_some()
        || !call.selectors.tests.is_empty()
        || call.args.doctests_only
        || call.job.mode == RunMode::BuildOnly;
    let is_tested = |suite: &Suite| tested.iter().any(|package| *package.name == *suite.target);
    let has_doctests =
        call.job.suites.iter().any(|suite| suite::is_doctests(suite) && is_tested(suite));
    if built.succeeded && is_by_itself && has_doctests {
        // With `true` for rustdoc, Cargo only builds.
        let mut command = call.cargo_build("test");
        built = built
            .and(compiler.compile(call, command.args(["--doc", TIMINGS]).env("RUSTDOC", "true"))?);
    }

    let is_started = |package: &&&Package| started.contains(&(&package.name, Artifact::Programs));
    let loadable =
        |kind: &TargetKind| matches!(kind, TargetKind::Binary | TargetKind::SharedLibrary);
    let programs = call.members.iter().filter(is_started).flat_map(|package| &package.targets);
    let untested = tested.iter().flat_map(|package| untested_targets(call, package));
    let kinds: Vec<_> = programs
        .map(|target| target.kind)
        .filter(loadable)
        .chain(untested.map(|target| target.kind))
        .collect();
    let mut flags = Vec::new();
    if kinds.contains(&TargetKind::Binary) {
        flags.push("--bins");
    }
    if kinds.iter().any(|kind| kind.is_library()) {
        flags.push("--lib");
    }
    if started.iter().any(|(_, artifact)| *artifact == Artifact::Examples) {
        flags.push("--examples");
    }
    flags.extend(call.selectors.examples.iter().map(String::as_str));
    if built.succeeded && !flags.is_empty() {
        // Only with a test or an example does Cargo apply the features of dev-dependencies.
        if !flags.iter().any(|flag| flag.starts_with("--example")) {
            flags.push(flag_of_built_test(call));
        }
        let builds_binary =
            flags.contains(&"--bins") && has_target(&|target| target.kind == TargetKind::Binary);
        if builds_binary || flags.contains(&"--lib") {
            flags.push(TIMINGS);
        }
        // This call would also replace the programs that have been built for the tests.
        let are_used = !started.is_empty()
            || !call.selectors.examples.is_empty()
            || built.products.iter().any(|product| product.kind == ProductKind::Program);
        let programs = if are_used {
            compiler.compile(call, call.cargo_build("build").args(flags))?
        } else {
            compile_to_unwind(compiler, call, &flags)?
        };
        built.only_compiled = only_compiled(call, &built, &programs, started);
        return Ok(built.and(programs));
    }
    Ok(built)
}

/// What of a crate without tests is compiled all the same. Under a watch, a gate runs on any change to
/// its binary, and would compile that a second time.
fn untested_targets<'p>(call: &BuildCall<'_>, package: &'p Package) -> Vec<&'p CargoTarget> {
    if package.has_tests() || !call.args.selectors.is_empty() {
        return Vec::new();
    }
    let has_gate = |target: &&CargoTarget| {
        call.watches_build() && is_always_checked(call.settings, call.workspace, package, target)
    };
    package.targets.iter().filter(|target| !has_gate(target)).collect()
}

/// A flag that makes `cargo build` apply the features of dev-dependencies, and compile the least for it.
fn flag_of_built_test<'c>(call: &'c BuildCall<'_>) -> &'c str {
    match call.selectors.tests.iter().find(|flag| flag.starts_with("--test=")) {
        Some(test) => test,
        None if call.selectors.tests.is_empty() => "--tests",
        None => "--examples",
    }
}

/// Tests and all that they need are built to unwind, whatever the profile says. A program that aborts
/// would need every dependency compiled a second time, which is of no use if nothing starts it.
fn compile_to_unwind<'a>(
    compiler: &mut Compiler<'a>,
    call: &BuildCall<'_>,
    flags: &[&str],
) -> Result<Built<'a>, Error> {
    let unwinding = format!("--config=profile.{}.panic=\"unwind\"", call.base_profile());
    let built = compiler.compile(call, call.cargo_build("build").args(flags).arg(unwinding))?;
    if !built.cannot_unwind {
        return Ok(built);
    }
    (call.job.progress)(
        "Building again with the profile's own `panic`, since a crate cannot unwind",
    );
    compiler.compile(call, call.cargo_build("build").args(flags))
}

/// The files of `programs` that neither a full run makes nor a test is known to start. Cargo's flags
/// apply to every member of a call.
fn only_compiled(
    call: &BuildCall<'_>,
    tests: &Built<'_>,
    programs: &Built<'_>,
    started: &[(&str, Artifact)],
) -> Vec<PathBuf> {
    let is_extra = |product: &&Product| {
        matches!(product.kind, ProductKind::Program | ProductKind::SharedLibrary)
            && product.step.group() != StepId::OTHERS
            && started.iter().all(|(name, _)| *name != product.step.group())
            && needs::artifact_of_full_run(call.workspace, &product.step).is_none()
    };
    let mut originals = Originals::new(&call.folders);
    let files = programs.products.iter().filter(is_extra).flat_map(Product::paths);
    let names = files.flat_map(|file| originals.of(&file).into_iter().chain([file]));
    names.filter(|file| layout::hash(file).is_none() && !tests.files.contains(file)).collect()
}
