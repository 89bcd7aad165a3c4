//! Runs the shell commands of units.

use std::process::Stdio;
use std::time::Duration;

use downwind_core::graph::Unit;
use downwind_core::key::NoKeyReason;
use downwind_os::Stdout;

use crate::context::Context;

/// How long a `ready` command may take, unless its unit has a time limit.
const READY_LIMIT: Duration = Duration::from_secs(60);

/// Whether the service that a unit needs is up. Without it the unit's tests may pass by doing
/// nothing, so they get no key.
pub(crate) fn check_ready(context: &Context<'_>, unit: &Unit) -> Result<(), NoKeyReason> {
    let Some(script) = &unit.ready else { return Ok(()) };
    let limit = unit.timeout.unwrap_or(READY_LIMIT);
    match run_script(context, unit, script, Stdout::ToStderr, Some(limit)) {
        Ok(true) => Ok(()),
        _ => {
            let cause = format!("the `ready` command of the unit {} failed", unit.name);
            Err(NoKeyReason(cause.into()))
        }
    }
}

/// Runs a script in a unit's folder, with its variables, and says whether it succeeded.
pub(crate) fn run_script(
    context: &Context<'_>,
    unit: &Unit,
    script: &str,
    stdout: Stdout<'_>,
    limit: Option<Duration>,
) -> Result<bool, downwind_os::Error> {
    let mut command = downwind_os::shell_script(script);
    command.env_clear().envs(context.services.environment.iter()).envs(&unit.env);
    if let Ok(repository) = context.repository() {
        command.current_dir(repository.on_disk(&unit.folder));
    }
    Ok(downwind_os::stream(command.stdin(Stdio::null()), stdout, limit)?.success())
}
