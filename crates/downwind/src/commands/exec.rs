//! `affected --exec`.

use std::path::Path;
use std::process::Command;

use downwind_engine::failure::Failure;
use downwind_os::Stdout;

use crate::exit::Exit;

/// Well within what every supported system allows for one command's arguments.
const BYTES_PER_CALL: usize = 96 << 10;

/// Runs a shell command with every target's arguments, in as few calls as fit.
pub(crate) fn run(
    shell: &str,
    script: &str,
    folder: &Path,
    targets: &[Vec<String>],
) -> Result<Exit, Failure> {
    let mut exit = Exit::Done;
    let mut rest = targets;
    while !rest.is_empty() {
        let mut size = 0;
        let fits = |arguments: &&Vec<String>| {
            size += arguments
                .iter()
                .map(|argument| argument.len() + 1 + size_of::<usize>())
                .sum::<usize>();
            size <= BYTES_PER_CALL
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        // As parameters, names from the repository are never read as shell code.
        let mut command = Command::new(shell);
        command
            .arg("-c")
            .arg(format!("{} \"$@\"", script.trim_end()))
            .arg(shell)
            .args(batch.concat());
        let status = downwind_os::stream(command.current_dir(folder), Stdout::Inherit, None);
        if !status
            .map_err(|error| {
                Failure::usage(error.to_string(), format!("`--exec` needs `{shell}`"))
            })?
            .success()
        {
            exit = Exit::Failed;
        }
        rest = later;
    }
    Ok(exit)
}
