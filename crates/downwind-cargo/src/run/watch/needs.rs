//! The programs and libraries that tests find by their names, and that so must be built first.

use downwind_schema::steps::StepId;

use crate::graph::Artifact;
use crate::run::call::context::JobContext;
use crate::workspace::{CargoTarget, Package, TargetKind};

/// These start the names of the steps that make such files.
pub(crate) const BINARY: &str = "bin";
pub(crate) const EXAMPLE: &str = "example";
pub(crate) const SHARED_LIBRARY: &str = "shared-lib";
/// The same for a test binary.
pub(crate) const TESTS: &str = "tests";

/// The name of a target's file, if a test could know it.
pub(super) fn file_name(target: &CargoTarget) -> Option<String> {
    match target.kind {
        TargetKind::Binary | TargetKind::Example => Some(target.name.clone()),
        TargetKind::SharedLibrary => Some(format!("lib{}.so", target.name.replace('-', "_"))),
        _ => None,
    }
}

/// A step that stands for making the file with this name, if a full run makes one.
pub(super) fn maker_in_full_run(
    context: &JobContext<'_>,
    name: &str,
    is_example: bool,
) -> Option<StepId> {
    let maker = |package: &Package, target: &CargoTarget| {
        let word = match target.kind {
            _ if target.is_conditional || file_name(target)? != name => return None,
            TargetKind::Example if is_example => EXAMPLE,
            TargetKind::Binary if !is_example && package.has(TargetKind::Test) => BINARY,
            TargetKind::SharedLibrary if !is_example => SHARED_LIBRARY,
            _ => return None,
        };
        Some(StepId::new(&package.name, &format!("{word} {}", target.name)))
    };
    let members = context.unit.members.iter().filter(|_| context.unit.args.selectors.is_empty());
    members
        .flat_map(|package| package.targets.iter().filter_map(|target| maker(package, target)))
        .next()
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
        let artifact = match step.name().split(' ').next()? {
            BINARY if !(is_tested && package.has(TargetKind::Test)) => Artifact::Programs,
            SHARED_LIBRARY if !is_tested => Artifact::Programs,
            EXAMPLE if !is_tested => Artifact::Examples,
            _ => return None,
        };
        Some((&*package.name, artifact))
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
