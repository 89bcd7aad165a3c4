//! `affected --exec`.

use std::path::Path;
use std::process::Command;

use downwind_engine::failure::Failure;
use downwind_engine::script::calls_for_targets;
use downwind_os::Stdout;

use crate::exit::Exit;

/// Runs a shell command with every target's arguments, in as few calls as fit.
pub(crate) fn run(
    shell: &str,
    script: &str,
    folder: &Path,
    targets: &[Vec<String>],
) -> Result<Exit, Failure> {
    let mut exit = Exit::Done;
    for call in calls_for_targets(script, targets) {
        let mut command = Command::new(shell);
        command.arg("-c").arg(call.script).arg(shell).args(call.parameters);
        let status = downwind_os::stream(command.current_dir(folder), Stdout::Inherit, None);
        if !status
            .map_err(|error| {
                Failure::usage(error.to_string(), format!("`--exec` needs `{shell}`"))
            })?
            .success()
        {
            exit = Exit::Failed;
        }
    }
    Ok(exit)
}
