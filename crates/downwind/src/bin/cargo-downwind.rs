//! Makes `cargo downwind` start the `downwind` that was installed beside this program.

use std::env;
use std::io::{self, Write};
use std::process::{Command, ExitCode};

const NAME: &str = "downwind";

fn main() -> ExitCode {
    let mut args = env::args_os().skip(1).peekable();
    // Cargo passes the name of the subcommand on.
    args.next_if(|first| first == NAME);
    let program = env::current_exe().map_or_else(|_| NAME.into(), |own| own.with_file_name(NAME));
    let error = downwind_os::replace_process(Command::new(&program).args(args));
    let _ = writeln!(
        io::stderr(),
        "error: cannot start {}: {error}\n hint: install {NAME} and cargo-{NAME} in one folder",
        program.display()
    );
    ExitCode::from(2)
}
