//! The programs and libraries that tests find by their names, and that so must be built first.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use downwind_engine::watch::Products;
use downwind_schema::steps::StepId;

use crate::args::CargoArgs;
use crate::graph::Artifact;
use crate::run::call::context::JobContext;
use crate::workspace::{CargoTarget, Package, TargetKind, Workspace};

/// These start the names of the steps that make such files.
pub(crate) const BINARY: &str = "bin";
pub(crate) const EXAMPLE: &str = "example";
pub(crate) const SHARED_LIBRARY: &str = "shared-lib";
/// The same for the program of a build script.
pub(crate) const SCRIPT: &str = "script";
/// The same for a test binary.
pub(crate) const TESTS: &str = "tests";
/// The folder of a profile that holds the examples.
pub(super) const EXAMPLES_FOLDER: &str = "examples";

/// The name of a target's file, if a test could know it.
pub(super) fn file_name(target: &CargoTarget) -> Option<String> {
    match target.kind {
        TargetKind::Binary | TargetKind::Example => Some(target.name.clone()),
        TargetKind::SharedLibrary => Some(format!("lib{}.so", target.name.replace('-', "_"))),
        _ => None,
    }
}

/// The files with plain names that a full run makes, by their paths from the profile's folder. Each
/// has a step that stands for making it.
pub(super) fn makers_in_full_run(
    workspace: &Workspace,
    args: &CargoArgs,
) -> BTreeMap<PathBuf, StepId> {
    let mut makers = BTreeMap::new();
    for package in workspace.members().filter(|_| args.selectors.is_empty()) {
        for target in package.targets.iter().filter(|target| package.is_built_for_tests(target)) {
            let (word, folder) = match target.kind {
                TargetKind::Example => (EXAMPLE, EXAMPLES_FOLDER),
                TargetKind::Binary => (BINARY, ""),
                _ => (SHARED_LIBRARY, ""),
            };
            let step = StepId::new(&package.name, &format!("{word} {}", target.name));
            makers.extend(file_name(target).map(|name| (Path::new(folder).join(name), step)));
        }
    }
    makers
}

/// The same files, each with its package.
pub(crate) fn products(workspace: &Workspace, args: &CargoArgs) -> Products {
    let makers = makers_in_full_run(workspace, args).into_iter();
    Products(makers.map(|(path, step)| (path, step.group().into())).collect())
}

/// What the job's suites have used before, of all that a build of the `tested` packages would leave out.
pub(crate) fn started_before<'a>(
    context: &JobContext<'a>,
    tested: &[&Package],
) -> Vec<(&'a str, Artifact)> {
    let needed = context.job.watch.into_iter().flat_map(|watch| watch.needed);
    let artifact = |step: &StepId| {
        let package = context.workspace.members().find(|package| package.name == step.group())?;
        let is_tested = tested.iter().any(|tested| tested.name == package.name);
        let mut words = step.name().split(' ');
        let (kind, artifact) = match words.next()? {
            BINARY => (TargetKind::Binary, Artifact::Programs),
            SHARED_LIBRARY => (TargetKind::SharedLibrary, Artifact::Programs),
            EXAMPLE => (TargetKind::Example, Artifact::Examples),
            _ => return None,
        };
        let name = words.next()?;
        let mut targets = package.targets.iter();
        let target = targets.find(|target| target.kind == kind && target.name == name)?;
        // What was built for an earlier run must not make up for what a full run now leaves out.
        let is_made = package.is_built_for_tests(target) || target.is_conditional;
        (is_made && !is_tested).then_some((&*package.name, artifact))
    };
    needed.filter_map(artifact).collect()
}

/// Whether the job's suites have used a file of a package that a build of only these targets leaves out.
pub(crate) fn has_left_out_program(
    context: &JobContext<'_>,
    package: &Package,
    targets: &[&CargoTarget],
) -> bool {
    let builds_binaries = targets.iter().any(|target| target.kind == TargetKind::Test);
    let needed = context.job.watch.into_iter().flat_map(|watch| watch.needed);
    needed.filter(|step| step.group() == package.name).any(|step| {
        match step.name().split(' ').next() {
            Some(BINARY | SHARED_LIBRARY) => !builds_binaries,
            word => word == Some(EXAMPLE),
        }
    })
}

/// Whether a step makes a binary or an example.
pub(super) fn makes_program(step: &StepId) -> bool {
    matches!(step.name().split(' ').next(), Some(BINARY | EXAMPLE))
}
