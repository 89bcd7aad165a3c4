//! `+TOOLCHAIN`. One variable chooses it for every program that downwind or a test starts.

use std::process::Command;

use downwind_engine::backend::Backend;
use downwind_engine::failure::Failure;

use crate::environment::variable;

/// Starts this process again with that variable, unless it is set so already.
pub(crate) fn switch_to(backend: &dyn Backend, toolchain: &str) -> Result<(), Failure> {
    let Some(name) = backend.toolchain_variable().filter(|_| !toolchain.is_empty()) else {
        let cause = format!("{} has no toolchain `+{toolchain}`", backend.name());
        return Err(Failure::usage(cause, "name one, as in `downwind +nightly test`"));
    };
    if variable(name).as_deref() == Some(toolchain) {
        return Ok(());
    }
    let error = match std::env::current_exe() {
        Ok(program) => {
            let mut again = Command::new(program);
            again.args(std::env::args_os().skip(1)).env(name, toolchain);
            downwind_os::replace_process(&mut again).to_string()
        }
        Err(error) => error.to_string(),
    };
    Err(Failure::usage(
        format!("cannot change the toolchain: {error}"),
        format!("set {name} instead"),
    ))
}
