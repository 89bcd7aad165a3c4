//! The system's shell.

use std::process::Command;

/// The shell that every Unix has.
pub const SHELL: &str = "sh";

/// A command that runs a script. One of several lines fails at the first line that does.
pub fn shell_script(script: &str) -> Command {
    let mut command = Command::new(SHELL);
    command.args(["-e", "-c", script]);
    command
}
