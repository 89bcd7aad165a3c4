//! Says what built suites are, without running any test.

use downwind_engine::backend::JobReport;
use downwind_schema::ids::Suite;
use downwind_schema::results::Status;
use downwind_trace::Stamp;

use super::call::Call;
use super::compiler::Built;
use super::{identity, libtest};
use crate::error::Error;
use crate::graph::Part;

pub(super) fn identify<'s>(
    call: &Call<'_>,
    built: &Built<'_>,
    suites: impl Iterator<Item = &'s Suite>,
    report: &mut JobReport,
) {
    let stamped =
        suites.filter_map(|suite| Some((suite, Stamp::at(built.executables.get(suite)?)?)));
    report.binaries.extend(identity::of_binaries(call, built, stamped.collect()));
}

/// Passes the crates of which rustdoc lists no doctest. Listing takes about as long as building
/// them, so it is not asked where a code block is in plain sight.
pub(super) fn pass_empty_doctests(
    call: &Call<'_>,
    mut suites: Vec<&Suite>,
    report: &mut JobReport,
) -> Result<(), Error> {
    let snapshot = call.job.snapshot;
    let shows_doctest = |suite: &Suite| {
        let package = *call.workspace.members_named([&*suite.target].into_iter()).first()?;
        let files = &snapshot.nodes()[snapshot.find(&Part::Library.key(package))?].files;
        let paths = files.iter().map(|&file| snapshot.tree()[file].path.to_text());
        let mut texts = paths
            .filter(|path| path.ends_with(".rs"))
            .flat_map(|it| std::fs::read_to_string(call.checkout.join(&*it)));
        Some(texts.any(|text| opens_rust_block(&text)))
    };
    suites.retain(|suite| shows_doctest(suite) == Some(false));
    if !suites.is_empty() {
        let listed = libtest::list_doctests(call, &suites)?.into_iter();
        report
            .results
            .extend(listed.filter(|(_, it)| it.status == Status::Passed && it.tests.is_empty()));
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
