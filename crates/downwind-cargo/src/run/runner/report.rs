//! What a runner hands back.

use std::collections::BTreeMap;

use downwind_schema::ids::Suite;
use downwind_schema::results::SuiteResult;

/// The outcome of one call of a runner.
#[derive(Default)]
pub(crate) struct RunnerReport {
    pub(crate) succeeded: bool,
    pub(crate) results: BTreeMap<Suite, SuiteResult>,
    /// Why the passes of some suites may leave no green.
    pub(crate) unverified: BTreeMap<Suite, String>,
}
