//! The job that downwind runs in, as the engine sees it.

use downwind_engine::ports::{CiJob, Environment};
use downwind_engine::repository::Repository;
use downwind_engine::request::Against;
use downwind_schema::records::Origin;

use crate::context::Context;
use crate::job::{context, reported_commit};
use crate::origin::{image, origin};
use crate::per_job::is_per_job;

/// What the environment says about the CI job, if there is one.
pub struct CurrentJob {
    context: Context,
    environment: Environment,
}

impl CurrentJob {
    /// Reads the variables of whichever CI system has set some.
    pub fn new(environment: Environment) -> Self {
        Self { context: context(&|name| environment.get(name)), environment }
    }
}

impl CiJob for CurrentJob {
    fn against(&self) -> Against {
        self.context.against()
    }

    fn is_known_system(&self) -> bool {
        self.context.has_known_system()
    }

    fn distrusts_passes(&self) -> bool {
        self.context.distrusts_passes()
    }

    fn default_branch(&self) -> Option<String> {
        self.context.default_branch.clone()
    }

    fn image(&self) -> Option<String> {
        image(&|name| self.environment.get(name))
    }

    fn is_per_job(&self, variable: &str) -> bool {
        is_per_job(variable)
    }

    fn reported_commit(&self) -> Option<String> {
        reported_commit(&|name| self.environment.get(name))
    }

    fn origin(&self, repository: Option<&dyn Repository>) -> Origin {
        let branch = || repository?.branch();
        let commit = || Some(repository?.checked_out()?.to_string());
        Origin {
            pipeline: self.context.pipeline.clone(),
            series: self.context.series.clone(),
            order: self.context.order,
            ..origin(&|name| self.environment.get(name), branch, commit)
        }
    }
}
