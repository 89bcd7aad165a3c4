//! The variable from which shards take the arguments that their plan does not keep.

use downwind_ci::System;
use downwind_engine::failure::Failure;
use downwind_os::{fits_redacted_arguments, hide_arguments, hide_variable, redact_arguments};

use crate::environment::variable;

const VARIABLE: &str = "DOWNWIND_SHARD_ARGS";

/// The variable's words, split as a shell would. There are none if it is not set.
pub(crate) fn read() -> Result<Vec<String>, Failure> {
    shlex::split(&variable(VARIABLE).unwrap_or_default()).ok_or_else(|| {
        Failure::usage(
            format!("{VARIABLE} ends inside quotes or after a backslash"),
            "quote its arguments as for a shell",
        )
    })
}

/// Has the variable's secrets masked, since every test inherits it and may print it.
pub(crate) fn hide() {
    match read() {
        Ok(words) => hide_arguments(&words),
        Err(_) => hide_variable("", &variable(VARIABLE).unwrap_or_default()),
    }
}

/// It is an error if the shards of a generated pipeline could not get all of `args`.
pub(crate) fn verify_reach_shards(system: System, args: &[String]) -> Result<(), Failure> {
    // A matrix holds no command, so the workflow's own may repeat the arguments.
    if system == System::GitHub {
        return Ok(());
    }
    let kept = redact_arguments(args);
    if kept == args || fits_redacted_arguments(&read()?, &kept) {
        return Ok(());
    }
    Err(Failure::usage(
        format!(
            "a {system} pipeline cannot hold arguments that may be credentials: {}",
            kept.join(" ")
        ),
        format!("set {VARIABLE} to all the arguments after `--`, in this job and in every shard"),
    ))
}
