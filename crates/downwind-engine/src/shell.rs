//! Runs the shell commands of units.

use std::process::{Command, Stdio};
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
    match downwind_os::stream(
        &mut script_command(context, unit, script),
        Stdout::ToStderr,
        Some(limit),
    ) {
        Ok(status) if status.success() => Ok(()),
        _ => {
            let cause = format!("the `ready` command of the unit {} failed", unit.name);
            Err(NoKeyReason(cause.into()))
        }
    }
}

/// The command that runs a script in a unit's folder, with its variables.
pub(crate) fn script_command(context: &Context<'_>, unit: &Unit, script: &str) -> Command {
    let mut command = downwind_os::shell_script(script);
    command
        .env_clear()
        .envs(context.services.environment.iter())
        .envs(&unit.env)
        .stdin(Stdio::null());
    if let Ok(repository) = context.repository() {
        command.current_dir(repository.on_disk(&unit.folder));
    }
    command
}
