//! What tests find in the target folder without depending on it, and what so must be built first.

use std::path::{Path, PathBuf};

use downwind_engine::watch::Products;
use downwind_schema::steps::StepId;

use crate::args::CargoArgs;
use crate::graph::Artifact;
use crate::run::call::context::JobContext;
use crate::workspace::{CargoTarget, Origin, Package, TargetKind, Workspace};

/// These start the names of the steps that make such files.
pub(crate) const BINARY: &str = "bin";
pub(crate) const EXAMPLE: &str = "example";
pub(crate) const SHARED_LIBRARY: &str = "shared-lib";
/// The same for the program of a build script.
pub(crate) const SCRIPT: &str = "script";
/// The same for a test binary.
pub(crate) const TESTS: &str = "tests";
/// The name of the step that runs a member's build script.
pub(crate) const SCRIPT_RUN: &str = "build script";
/// The name of a step that stands for all that a full run builds.
const WHOLE_BUILD: &str = "whole build";
/// The folder of a profile that holds the libraries.
pub(super) const LIBRARIES_FOLDER: &str = "deps";
/// The folder of a profile that holds the examples.
pub(super) const EXAMPLES_FOLDER: &str = "examples";
/// The folder that holds what build scripts make.
pub(super) const SCRIPTS_FOLDER: &str = "build";
/// `CARGO_TARGET_TMPDIR`, from the folder of a profile.
pub(super) const TEMPORARY_FOLDER: &str = "../tmp";
/// Where a target has a shared library, its other forms have plain names too.
pub(super) const LIBRARY_ENDINGS: [&str; 3] = ["a", "rlib", "so"];

/// The names that a target's file may have, if a test could know them. An example may be a library.
pub(super) fn file_names(target: &CargoTarget) -> Vec<String> {
    let stem = format!("lib{}", target.name.replace('-', "_"));
    let libraries = LIBRARY_ENDINGS.iter().map(|ending| format!("{stem}.{ending}"));
    match target.kind {
        TargetKind::Binary => vec![target.name.clone()],
        TargetKind::Example => libraries.chain([target.name.clone()]).collect(),
        TargetKind::SharedLibrary => libraries.collect(),
        _ => Vec::new(),
    }
}

/// The files with plain names that a full run may make, by their paths from the profile's folder. Each
/// has a step that stands for making it. A member's name in [`SCRIPTS_FOLDER`] or [`LIBRARIES_FOLDER`]
/// stands for all that it has there.
pub(super) fn makers_in_full_run(
    workspace: &Workspace,
    args: &CargoArgs,
) -> Vec<(PathBuf, StepId)> {
    let mut makers = Vec::new();
    for package in workspace.members() {
        let library = StepId::new(&package.name, "lib");
        makers.push((Path::new(LIBRARIES_FOLDER).join(&package.name), library));
        if package.has(TargetKind::BuildScript) {
            let step = StepId::new(&package.name, SCRIPT_RUN);
            makers.push((Path::new(SCRIPTS_FOLDER).join(&package.name), step));
        }
        let is_made = |target: &&CargoTarget| is_made(workspace, package, target);
        for target in package.targets.iter().filter(|_| args.selectors.is_empty()).filter(is_made) {
            let (word, folder) = match target.kind {
                TargetKind::Example => (EXAMPLE, EXAMPLES_FOLDER),
                TargetKind::Binary => (BINARY, ""),
                _ => (SHARED_LIBRARY, ""),
            };
            let step = StepId::new(&package.name, &format!("{word} {}", target.name));
            for name in file_names(target) {
                makers.push((Path::new(folder).join(name), step.clone()));
            }
        }
    }
    makers
}

/// The same files, each with its package, and the folder for the files of tests.
pub(crate) fn products(workspace: &Workspace, args: &CargoArgs) -> Products {
    let makers = makers_in_full_run(workspace, args).into_iter();
    let files = makers.map(|(path, step)| (path, step.group().into()));
    let folder = temporary_folder_maker(workspace)
        .map(|package| (TEMPORARY_FOLDER.into(), package.name.as_str().into()));
    Products(files.chain(folder).collect())
}

/// A member for whose tests Cargo makes `CARGO_TARGET_TMPDIR`.
pub(crate) fn temporary_folder_maker(workspace: &Workspace) -> Option<&Package> {
    let gets_folder = |target: &CargoTarget| {
        target.is_tested && matches!(target.kind, TargetKind::Test | TargetKind::Bench)
    };
    workspace.members().find(|package| package.targets.iter().any(gets_folder))
}

/// Whether a full run builds a target as a program or a shared library, if it has the features for it.
fn is_made(workspace: &Workspace, package: &Package, target: &CargoTarget) -> bool {
    let has_dependent = || {
        let origin = Origin::Folder(package.folder.clone());
        let mut dependencies = workspace.packages.iter().flat_map(|other| &other.dependencies);
        dependencies.any(|dependency| dependency.origin == origin)
    };
    package.is_built_for_tests(target)
        || target.kind == TargetKind::SharedLibrary && has_dependent()
}

/// The member and what of it a step builds, if that is a program or a shared library of a full run.
pub(crate) fn artifact_of_full_run<'a>(
    workspace: &'a Workspace,
    step: &StepId,
) -> Option<(&'a Package, Artifact)> {
    let mut words = step.name().split(' ');
    let (kind, artifact) = match words.next()? {
        BINARY => (TargetKind::Binary, Artifact::Programs),
        SHARED_LIBRARY => (TargetKind::SharedLibrary, Artifact::Programs),
        EXAMPLE => (TargetKind::Example, Artifact::Examples),
        _ => return None,
    };
    let name = words.next()?;
    let package = workspace.members().find(|package| package.name == step.group())?;
    let target =
        package.targets.iter().find(|target| target.kind == kind && target.name == name)?;
    is_made(workspace, package, target).then_some((package, artifact))
}

/// The programs that the job's suites have used before, of all that a build of the `tested` packages
/// would leave out and a full run would not.
pub(crate) fn started_before<'a>(
    context: &JobContext<'a>,
    tested: &[&Package],
) -> Vec<(&'a str, Artifact)> {
    let artifacts = needed(context, tested)
        .into_iter()
        .filter_map(|step| artifact_of_full_run(context.workspace, step));
    let is_left_out = |(package, _): &(&Package, Artifact)| {
        tested.iter().all(|tested| tested.name != package.name)
    };
    artifacts.filter(is_left_out).map(|(package, artifact)| (&*package.name, artifact)).collect()
}

/// The other members whose build scripts have made something that the job's suites have used before.
pub(crate) fn scripts_used_before<'a>(
    context: &JobContext<'a>,
    tested: &[&Package],
) -> Vec<&'a Package> {
    let names = needed(context, tested)
        .into_iter()
        .filter(|step| step.name() == SCRIPT_RUN)
        .map(StepId::group);
    let others = names.filter(|name| tested.iter().all(|tested| tested.name != *name));
    context.workspace.members_named(others)
}

/// Whether the job's suites have used a file of a package that a build of only these targets leaves out.
pub(crate) fn has_left_out_program(
    context: &JobContext<'_>,
    package: &Package,
    targets: &[&CargoTarget],
) -> bool {
    let builds_binaries = targets.iter().any(|target| target.kind == TargetKind::Test);
    let needed = context.job.watch.into_iter().flat_map(|watch| watch.needed.values().flatten());
    needed.filter(|step| step.group() == package.name).any(|step| {
        match step.name().split(' ').next() {
            Some(BINARY | SHARED_LIBRARY) => !builds_binaries,
            word => word == Some(EXAMPLE),
        }
    })
}

/// What a suite lacks if it has listed a folder that any crate may add to.
pub(super) fn whole_build() -> StepId {
    StepId::new(StepId::OTHERS, WHOLE_BUILD)
}

/// Whether a suite of the `tested` packages has asked for that.
pub(crate) fn needs_whole_build(context: &JobContext<'_>, tested: &[&Package]) -> bool {
    needed(context, tested).contains(&&whole_build())
}

/// Whether a step makes a binary or an example.
pub(super) fn makes_program(step: &StepId) -> bool {
    matches!(step.name().split(' ').next(), Some(BINARY | EXAMPLE))
}

/// The steps whose outputs the suites of the `tested` packages have used before.
fn needed<'a>(context: &JobContext<'a>, tested: &[&Package]) -> Vec<&'a StepId> {
    let Some(watch) = context.job.watch else { return Vec::new() };
    tested.iter().filter_map(|package| watch.needed.get(&*package.name)).flatten().collect()
}
