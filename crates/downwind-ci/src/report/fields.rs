//! The form into which each system's variables are read.

use super::source::Source;
use crate::context::Context;

/// All that a CI system says about the run.
pub(crate) struct Report {
    pub context: Context,
    pub source: Source,
    /// The run's page.
    pub link: Option<String>,
    /// The last commit of the pull request. The checkout may be a merge of it.
    pub head: Option<String>,
    /// Is higher in each retry of the job.
    pub attempt: Option<u64>,
}
