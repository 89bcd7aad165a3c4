//! What a runner hands back.

use std::collections::BTreeMap;

use downwind_schema::ids::Suite;
use downwind_schema::results::SuiteResult;

/// The outcome of one call of a runner.
pub(crate) struct RunnerReport {
    pub(crate) succeeded: bool,
    pub(crate) results: BTreeMap<Suite, SuiteResult>,
}
