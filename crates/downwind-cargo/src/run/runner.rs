//! Chooses between cargo-nextest and `cargo test`.

use std::path::Path;

use super::nextest;
use crate::Runner;
use crate::error::Error;
use crate::unit_call::UnitCall;

/// The version of nextest if that is the runner, and `None` if `cargo test` is.
pub(crate) fn nextest_version(
    runner: Runner,
    folder: &Path,
    unit: &UnitCall<'_>,
) -> Result<Option<String>, Error> {
    if runner != Runner::Cargo
        && let Some(version) = nextest::version(folder, &unit.env)?
    {
        return Ok(Some(version));
    }
    let args = &unit.args;
    let needs_nextest = !args.filtersets.is_empty()
        || !args.test_choice.is_empty()
        || args.nextest_profile.is_some();
    let cause = match runner {
        Runner::Nextest => "config asks for cargo-nextest, which is not installed",
        _ if needs_nextest => "these arguments are cargo-nextest's, and the runner is `cargo test`",
        _ => return Ok(None),
    };
    let fix = "install it with `cargo install --locked cargo-nextest`, and check `runner` under `[cargo]`";
    Err(Error::Usage(cause.to_owned(), fix))
}
