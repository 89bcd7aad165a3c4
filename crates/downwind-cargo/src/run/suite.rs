//! The suites of a package: its build, each test binary, and its doctests.

use downwind_schema::ids::{Suite, SuiteName};

use crate::args::CargoArgs;
use crate::workspace::{Package, TargetKind};

const BUILD: &str = SuiteName::BUILD;
const DOCTESTS: &str = "doctests";
const LIBRARY: &str = "lib";

/// Every suite that these arguments can run.
pub(crate) fn suites(package: &Package, args: &CargoArgs) -> Vec<Suite> {
    let mut suites = vec![Suite { target: package.name.as_str().into(), name: BUILD.into() }];
    if args.no_run {
        return suites;
    }
    if !args.doctests_only {
        let tested =
            package.targets.iter().filter(|target| target.is_tested || !args.selectors.is_empty());
        suites.extend(tested.filter_map(|target| binary(&package.name, target.kind, &target.name)));
    }
    if args.selectors.is_empty()
        && package.targets.iter().any(|target| target.has_doctests && target.kind.is_library())
    {
        suites.push(doctests(&package.name));
    }
    suites
}

/// Whether a successful build is all that a suite needs, since its features or the arguments can
/// leave it out.
pub(super) fn may_have_no_binary(suite: &Suite, package: &Package, args: &CargoArgs) -> bool {
    let conditional = package.targets.iter().filter(|target| target.is_conditional);
    &*suite.name == BUILD
        || !args.selectors.is_empty()
        || conditional
            .filter_map(|target| binary(&package.name, target.kind, &target.name))
            .any(|other| other == *suite)
}

/// The suites of a package that have `harness = false`.
pub(super) fn with_own_harness(package: &Package) -> impl Iterator<Item = Suite> {
    let targets = package.targets.iter().filter(|target| target.has_own_harness);
    targets.filter_map(|target| binary(&package.name, target.kind, &target.name))
}

/// The suite of a target that is built as a test.
pub(super) fn binary(package: &str, kind: TargetKind, target: &str) -> Option<Suite> {
    let name = match kind {
        TargetKind::BuildScript => return None,
        TargetKind::Library | TargetKind::SharedLibrary | TargetKind::ProcMacro => {
            LIBRARY.to_owned()
        }
        TargetKind::Binary => format!("bin/{target}"),
        TargetKind::Example => format!("example/{target}"),
        TargetKind::Test => format!("test/{target}"),
        TargetKind::Bench => format!("bench/{target}"),
    };
    Some(Suite { target: package.into(), name: name.into() })
}

pub(crate) fn is_binary(suite: &Suite) -> bool {
    !matches!(&*suite.name, BUILD | DOCTESTS)
}

pub(super) fn doctests(package: &str) -> Suite {
    Suite { target: package.into(), name: DOCTESTS.into() }
}

pub(super) fn is_build(suite: &Suite) -> bool {
    &*suite.name == BUILD
}

pub(super) fn is_doctests(suite: &Suite) -> bool {
    &*suite.name == DOCTESTS
}

/// What nextest calls a test binary.
pub(super) fn binary_id(suite: &Suite) -> String {
    match &*suite.name {
        LIBRARY => suite.target.to_string(),
        name => format!("{}::{}", suite.target, name.strip_prefix("test/").unwrap_or(name)),
    }
}

/// Whether a shard can name some of a suite's tests. That takes Rust's own harness, and no other
/// way of choosing tests that the names would be added to.
pub(crate) fn can_split(suite: &Suite, package: &Package, args: &CargoArgs) -> bool {
    const HARMLESS: &[&str] = &[
        "--color",
        "--ignored",
        "--include-ignored",
        "--no-capture",
        "--nocapture",
        "--show-output",
        "--test-threads",
    ];
    let is_harmless = |argument: &String| {
        HARMLESS.contains(&argument.split_once('=').map_or(&**argument, |(flag, _)| flag))
    };
    is_binary(suite)
        && with_own_harness(package).all(|other| other != *suite)
        && args.names.is_empty()
        && args.platforms.len() <= 1
        && args.harness.iter().all(is_harmless)
        && !args.test_choice.iter().any(|argument| argument.starts_with("--partition"))
}

/// Whether it is a target of its own under `tests` or `benches`.
pub(super) fn is_integration_test(suite: &Suite) -> bool {
    suite.name.starts_with("test/") || suite.name.starts_with("bench/")
}
