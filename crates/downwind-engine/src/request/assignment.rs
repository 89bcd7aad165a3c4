//! One shard's part of a plan.

use std::collections::HashMap;

use downwind_os::fits_redacted_arguments;
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::plan_file::{PlanFile, PlannedCheck, Shard};
use downwind_schema::records::{Origin, RunPart, RunStart};

use crate::failure::Failure;

/// The checks that this job is to run.
#[derive(Debug)]
pub struct Assignment {
    plan: PlanFile,
    /// The shard's position in the plan.
    at: usize,
    positions: HashMap<CheckId, usize>,
    attempt: Option<u64>,
}

impl Assignment {
    /// The shard `index` of a plan.
    pub fn new(plan: PlanFile, index: usize) -> Result<Self, Failure> {
        let Some(at) = plan.shards.iter().position(|shard| shard.index == index) else {
            let fix = match plan.shards.len() {
                0 => "it has nothing to run, so go straight to `downwind gate`".to_owned(),
                count => format!("its shards are counted from 1 to {count}"),
            };
            return Err(Failure::usage(format!("the plan has no shard {index}"), fix));
        };
        let ids = plan.shards[at].checks.iter().map(|check| check.id.clone());
        Ok(Self { positions: ids.zip(0..).collect(), plan, at, attempt: None })
    }

    /// Sets the CI system's number for this attempt at the shard. Each CI run numbers its attempts
    /// anew, so the number counts only in the run that made the plan.
    #[must_use]
    pub fn with_attempt(self, ci_run: Option<&str>, attempt: Option<u64>) -> Self {
        if ci_run == self.plan.origin.pipeline.as_deref() { Self { attempt, ..self } } else { self }
    }

    /// That number, if it counts.
    pub fn attempt(&self) -> Option<u64> {
        self.attempt
    }

    /// The whole plan.
    pub fn plan(&self) -> &PlanFile {
        &self.plan
    }

    /// This job's shard.
    pub fn shard(&self) -> &Shard {
        &self.plan.shards[self.at]
    }

    /// The arguments for the build tool, of which this job was `given` either none or the plan's.
    pub fn arguments(&self, given: &[String]) -> Result<Vec<String>, Failure> {
        let call = &self.plan.call;
        if call.has_credentials {
            if fits_redacted_arguments(given, &call.args) {
                return Ok(given.to_vec());
            }
            return Err(Failure::usage(
                "the plan does not keep those of its arguments that may be credentials",
                format!(
                    "repeat them after `--` or in DOWNWIND_SHARD_ARGS, or move them to the build \
                     tool's own config: {}",
                    call.args.join(" ")
                ),
            ));
        }
        if given.is_empty() || given == call.args {
            return Ok(call.args.clone());
        }
        Err(Failure::usage(
            "the arguments after `--` differ from those that the plan was made with",
            "leave them out, since a shard takes them from its plan",
        ))
    }

    /// It is an error if this job's config is not the plan's.
    pub fn verify_config(&self, digest: Digest) -> Result<(), Failure> {
        if digest == self.plan.call.config_digest {
            return Ok(());
        }
        Err(Failure::usage(
            "the config differs from the one that the plan was made with",
            "check out the plan's commit, and give both jobs the same `--config`",
        ))
    }

    pub(crate) fn part(&self) -> RunPart {
        RunPart::Shard {
            plan: self.plan.id.clone(),
            index: self.shard().index,
            attempt: self.attempt,
        }
    }

    /// What the plan says of a check, if it is one of this shard's.
    pub(crate) fn check(&self, id: &CheckId) -> Option<&PlannedCheck> {
        self.positions.get(id).map(|&at| &self.shard().checks[at])
    }

    /// The plan's proofs hold only for what it was made from.
    pub(crate) fn verify_files(&self, start: &RunStart) -> Result<(), Failure> {
        let planned = &self.plan.origin;
        let own = &start.origin;
        let name = |origin: &Origin| format!("{:.10}", origin.commit.as_deref().unwrap_or("none"));
        let (cause, fix) = if planned.commit != own.commit {
            (
                format!(
                    "the plan is for the commit {}, and the checkout has {}",
                    name(planned),
                    name(own)
                ),
                "check out the plan's commit, or plan again",
            )
        } else if planned.tree != own.tree {
            (
                "the files in this checkout differ from those that the plan was made from"
                    .to_owned(),
                "compare `git status` in both jobs, and have git ignore what only one of them writes",
            )
        } else {
            return Ok(());
        };
        Err(Failure::usage(cause, fix))
    }

    pub(crate) fn verify_toolchain(
        &self,
        workspace: Option<usize>,
        own: Digest,
    ) -> Result<(), Failure> {
        if self.plan.workspace(workspace).toolchain == own {
            return Ok(());
        }
        Err(Failure::usage(
            "the toolchain differs from the one that the plan was made with",
            "pin it for all jobs, and make one plan for each platform",
        ))
    }

    /// How many of the shard's checks are in one workspace.
    pub(crate) fn count_in(&self, workspace: Option<usize>) -> usize {
        self.shard().checks.iter().filter(|check| check.workspace == workspace).count()
    }

    /// It is an error if `found` of the shard's checks exist in a workspace, and that is not all of them.
    pub(crate) fn verify_count(
        &self,
        workspace: Option<usize>,
        found: usize,
    ) -> Result<(), Failure> {
        match self.count_in(workspace).saturating_sub(found) {
            0 => Ok(()),
            lost => Err(Failure::usage(
                format!("{lost} of the checks that the plan gives this shard do not exist here"),
                "run the plan and its shards with the same downwind and the same settings",
            )),
        }
    }
}
