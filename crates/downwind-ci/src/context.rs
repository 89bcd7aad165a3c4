//! What started a run, and how it stands to other runs.

use downwind_engine::request::Against;

/// What the CI system says about this run. Outside CI, it says nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// What started it.
    pub event: Option<Event>,
    /// The repository's default branch.
    pub default_branch: Option<String>,
    /// Names the pull request, if a newer run of it makes this one useless.
    pub series: Option<String>,
    /// Is higher in each newer pipeline of the series.
    pub order: Option<u64>,
    /// Is equal in all jobs of one pipeline, and in their retries.
    pub pipeline: Option<String>,
}

/// What started a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A pull or merge request.
    PullRequest {
        /// The name of the branch that it targets.
        base: String,
    },
    /// An entry of a merge queue or train.
    Queue {
        /// The commit that it is stacked on, else the target branch. It need not have passed.
        base: Option<String>,
    },
    /// A push to a branch.
    Push {
        /// The branch's earlier commit, which need not have passed or be an ancestor.
        before: Option<String>,
    },
    /// A timer.
    Schedule,
    /// Something on a CI system that is known only by the variable `CI`.
    Unreported,
    /// Anything else, and whatever could not be read. Every target is a candidate.
    Other,
}

impl Context {
    /// What to compare with, unless the user says.
    pub fn against(&self) -> Against {
        match self.event.clone() {
            None => Against::DefaultBranch,
            Some(Event::PullRequest { base }) => Against::Target(Some(base)),
            Some(Event::Queue { base } | Event::Push { before: base }) => {
                Against::Passed(base.or_else(|| self.default_branch.clone()))
            }
            Some(Event::Unreported) => Against::Target(None),
            Some(Event::Schedule) => Against::Withheld("this is a scheduled run"),
            Some(Event::Other) => Against::Withheld("the CI event names no base"),
        }
    }

    /// Whether this is a CI system whose events are read.
    pub fn has_known_system(&self) -> bool {
        self.event.as_ref().is_some_and(|event| *event != Event::Unreported)
    }

    /// Whether the run is there to check earlier passes, and so may use none.
    pub fn distrusts_passes(&self) -> bool {
        self.event == Some(Event::Schedule)
    }
}
