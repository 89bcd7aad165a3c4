//! What a CI system says about a run.

use downwind_schema::records::Origin;

use crate::repository::Repository;
use crate::request::Against;

/// The CI job that a run is part of. Outside CI it describes a run at someone's desk.
pub trait CiJob {
    /// What to compare with, unless the user says.
    fn against(&self) -> Against;

    /// Whether this is a CI system whose events are understood. Later runs there ask which commits
    /// have passed.
    fn is_known_system(&self) -> bool;

    /// Whether the run is there to check earlier passes, and so may use none.
    fn distrusts_passes(&self) -> bool;

    /// The repository's default branch.
    fn default_branch(&self) -> Option<String>;

    /// Names the machine's image.
    fn image(&self) -> Option<String>;

    /// Whether a variable differs from job to job, in this CI system or any other.
    fn is_per_job(&self, variable: &str) -> bool;

    /// The commit that the job is said to be for.
    fn reported_commit(&self) -> Option<String>;

    /// Where the run takes place, but for its commit, its tree and its lane.
    fn origin(&self, repository: Option<&dyn Repository>) -> Origin;
}
