//! The shell commands of units.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use downwind_core::{Refusal, Status, SuiteResult, Unit};
use downwind_process::{Error, Stdout};

use crate::early_reds::EarlyReds;
use crate::{Check, Group, Kind, Stop, Tester};

/// How long a `ready` command may take, unless its unit has a time limit.
const READY_LIMIT: Duration = Duration::from_secs(60);

impl Tester<'_> {
    /// Without its service a unit's tests may pass by doing nothing, so they get no key.
    pub(crate) fn check_ready(&self, unit: &Unit) -> Result<(), Refusal> {
        let Some(script) = &unit.ready else { return Ok(()) };
        match self.shell(unit, script, Stdout::ToStderr, unit.timeout.or(Some(READY_LIMIT))) {
            Ok(true) => Ok(()),
            _ => {
                Err(Refusal(format!("the `ready` command of the unit {} failed", unit.name).into()))
            }
        }
    }

    /// Runs those of a unit's commands that are to run. A smoke test needs its build.
    pub(crate) fn run_commands(
        &self,
        group: &mut Group,
        deadline: Option<Instant>,
        reds: &EarlyReds<'_>,
    ) -> Option<Stop> {
        let (unit, mut is_built) = (&group.unit, true);
        for (name, script) in unit.commands() {
            let is_meant = |check: &&mut Check| {
                check.kind == Kind::Command && *check.suite.name == *name && check.runs()
            };
            let Some(check) = group.checks.iter_mut().find(is_meant) else { continue };
            if !is_built {
                break;
            }
            (self.progress)(&format!("Running the {name} command of {}", unit.name));
            let stdout = if self.options.quiet_stdout { Stdout::ToStderr } else { Stdout::Inherit };
            let start = Instant::now();
            let ended = self.shell(
                unit,
                script,
                stdout,
                deadline.map(|deadline| deadline.saturating_duration_since(start)),
            );
            let status = match &ended {
                Ok(true) => Status::Passed,
                Err(Error::Interrupted { .. } | Error::Withdrawn) => {
                    return Some(Stop::Interrupted);
                }
                _ => Status::Failed,
            };
            if status == Status::Failed {
                reds.report(&check.suite);
            }
            check.result =
                Some(SuiteResult { ms: start.elapsed().as_millis() as u64, ..status.into() });
            is_built = name != "build" || status == Status::Passed;
            match ended {
                Err(Error::TimedOut { .. }) => return Some(Stop::TimedOut),
                Err(error) => (self.progress)(&format!("error: {error}")),
                Ok(_) => {}
            }
        }
        None
    }

    fn shell(
        &self,
        unit: &Unit,
        script: &str,
        stdout: Stdout<'_>,
        limit: Option<Duration>,
    ) -> Result<bool, Error> {
        let mut command = Command::new("sh");
        // With `-e`, a script of several lines fails at the first that does.
        command
            .args(["-e", "-c", script])
            .envs(&unit.env)
            .current_dir(self.source.on_disk(&unit.folder));
        Ok(downwind_process::stream(command.stdin(Stdio::null()), stdout, limit)?.success())
    }
}
