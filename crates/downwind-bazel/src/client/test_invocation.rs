//! Runs tests with the user's own settings, and reads what came of each.

use std::sync::Arc;
use std::time::Instant;

use downwind_engine::backend::{Job, JobReport, Purpose, Stop};
use downwind_os::Error::{Cancelled, Interrupted, TimedOut};
use downwind_os::Stdout;
use downwind_schema::ids::{Suite, SuiteName};

use super::bazel::Bazel;
use super::events::Events;
use super::invocation::{Invocation, Targets};
use super::preflight::Preflight;
use super::test_results::suite_result;
use super::{exit, failures};
use crate::error::Error;

/// The suite of a test where no configuration is declared.
pub(crate) const PLAIN_SUITE: &str = "test";

/// One `bazel test`, in the user's sight, for those suites of a job that have one name.
#[derive(Clone, Copy)]
pub(crate) struct TestInvocation<'a> {
    pub(crate) bazel: &'a Bazel,
    pub(crate) preflight: &'a Preflight,
    pub(crate) suite: &'a SuiteName,
    /// Whether targets that are no tests are among them, so that there may be no test at all.
    pub(crate) builds_all: bool,
}

impl TestInvocation<'_> {
    /// Adds the results to `report`, and says there if the job must stop.
    pub(crate) fn run(self, job: &Job<'_>, report: &mut JobReport) -> Result<(), Error> {
        let stop = match self.stream(job, report) {
            Ok(Some(exit::SUCCESS)) => return Ok(()),
            Ok(Some(exit::NO_TESTS)) if self.builds_all => return Ok(()),
            Ok(Some(exit::BUILD_FAILED | exit::TESTS_FAILED)) => None,
            Ok(Some(exit::INTERRUPTED)) => Some(Stop::Interrupted),
            // The other codes are about Bazel or the machine, and say nothing of any target.
            Ok(_) => Some(Stop::Refused),
            Err(error) => Some(stop_for(error)?),
        };
        report.succeeded = false;
        report.stop = stop;
        Ok(())
    }

    /// Gives Bazel's exit code.
    fn stream(self, job: &Job<'_>, report: &mut JobReport) -> Result<Option<i32>, Error> {
        self.preflight.options.hide_variables();
        let invocation = Invocation::new(self.bazel)?;
        let mut flags = Vec::new();
        if job.forces_execution {
            flags.push("--nocache_test_results".to_owned());
        }
        // Bazel writes one such file, and the user's other tools may wait for theirs.
        let events = self.preflight.own_events_file.clone().unwrap_or_else(|| {
            flags.push("--nobuild_event_json_file_path_conversion".to_owned());
            invocation.file("events.json")
        });
        flags.push(format!("--build_event_json_file={}", events.display()));
        if events.is_file() {
            // An earlier run's events must not pass for this one's.
            std::fs::write(&events, "")?;
        }

        let suites: Vec<&Suite> =
            job.suites.iter().filter(|suite| suite.name == *self.suite).collect();
        let labels: Vec<Arc<str>> = suites.iter().map(|suite| suite.target.to_shared()).collect();
        let mut command = invocation.command(&flags, Targets::Labels(&labels))?;
        if let Purpose::Tests(unit) = job.purpose {
            command.envs(&unit.env);
        }
        let stdout = if job.quiet_stdout { Stdout::ToStderr } else { Stdout::Inherit };
        let limit = job.deadline.map(|end| end.saturating_duration_since(Instant::now()));
        let record_failure = job.on_failure;
        let on_failure = |label: &str| {
            if let Some(suite) = suites.iter().find(|suite| suite.target == label) {
                record_failure(suite);
            }
        };
        let run = || downwind_os::stream(&mut command, stdout, limit);
        let status = failures::follow(self.bazel, &events, &on_failure, run)?;

        // Without events, every suite counts as unfinished.
        let events = if events.is_file() { Events::read(&events).ok() } else { None };
        let events = events.unwrap_or_default();
        self.bazel.check_origin(&events)?;
        for (label, target) in events.targets {
            let suite = Suite { target: label.into(), name: self.suite.clone() };
            report.results.insert(suite, suite_result(&target));
        }
        Ok(status.code())
    }
}

/// Why a job has stopped, if the error is only that it was told to.
pub(crate) fn stop_for(error: Error) -> Result<Stop, Error> {
    match error {
        Error::Process(TimedOut { .. }) => Ok(Stop::TimedOut),
        Error::Process(Interrupted { .. } | Cancelled) => Ok(Stop::Interrupted),
        error => Err(error),
    }
}
