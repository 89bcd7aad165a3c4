//! Says what built suites are, without running any test.

use downwind_engine::backend::JobReport;
use downwind_schema::ids::Suite;
use downwind_schema::results::Status;
use downwind_trace::Stamp;

use super::identity;
use crate::error::Error;
use crate::graph::Part;
use crate::outputs::built::Built;
use crate::run::call::build_call::BuildCall;
use crate::run::call::roles::Roles;
use crate::run::runner::libtest;

pub(crate) fn identify<'s>(
    call: &BuildCall<'_>,
    built: &Built<'_>,
    suites: impl Iterator<Item = &'s Suite>,
    report: &mut JobReport,
) {
    let stamped =
        suites.filter_map(|suite| Some((suite, Stamp::at(built.executables.get(suite)?)?)));
    report.binaries.extend(identity::of_binaries(call, built, stamped.collect()));
}

/// Whether telling a suite by its binary is likely to save time, by how long its tests last took.
pub(crate) fn is_worth_identifying(call: &BuildCall<'_>, built: &Built<'_>, suite: &Suite) -> bool {
    built
        .executables
        .get(suite)
        .is_some_and(|binary| identity::pays(binary, || (call.job.recorded_ms)(suite)))
}

/// Passes the crates of which rustdoc lists no doctest. Listing takes about as long as building
/// them, so it is not asked where a code block is in plain sight.
pub(crate) fn pass_empty_doctests(
    call: &BuildCall<'_>,
    mut suites: Vec<&Suite>,
    roles: Option<&Roles>,
    report: &mut JobReport,
) -> Result<(), Error> {
    let snapshot = call.job.snapshot;
    let shows_doctest = |suite: &Suite| {
        let package = *call.workspace.members_named([&*suite.target].into_iter()).first()?;
        let files = &snapshot.nodes()[snapshot.find(&Part::Library.key(package))?].files;
        let paths = files.iter().map(|&file| snapshot.tree()[file].path.to_text());
        let mut texts = paths
            .filter(|path| path.ends_with(".rs"))
            .flat_map(|path| std::fs::read_to_string(call.checkout.join(&*path)));
        Some(texts.any(|text| opens_rust_block(&text)))
    };
    suites.retain(|suite| shows_doctest(suite) == Some(false));
    if !suites.is_empty() {
        let listed = libtest::list_doctests(call, &suites, roles)?.into_iter();
        report.results.extend(
            listed.filter(|(_, result)| result.status == Status::Passed && result.tests.is_empty()),
        );
    }
    Ok(())
}

fn opens_rust_block(source: &str) -> bool {
    let docs = source
        .lines()
        .map(str::trim)
        .filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
    let mut openings = docs.filter_map(|line| line.trim().strip_prefix("```")).step_by(2);
    openings.any(|language| matches!(language, "" | "rust" | "no_run"))
}
