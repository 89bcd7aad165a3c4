//! Whether a check runs or is skipped.

mod bisect;
mod compile_cap;
mod decision;
mod proof;
mod scopes;
mod trust;

pub use bisect::{MOST_RERUNS, Rerun, bisect};
pub use compile_cap::CompileCap;
pub use decision::Decision;
pub use proof::{EmptySuite, Proof};
pub use scopes::{FORK_SCOPE, PULL_REQUEST_SCOPE, TrustedScopes, job_scope};
pub use trust::{DecisionInput, ReadsMatch, Ruling, Trust};
