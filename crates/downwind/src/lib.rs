//! The `downwind` command line: arguments, wiring and rendering. It decides nothing.
//!
//! This crate is internal to downwind and has no stable interface.

mod args;
mod backends;
mod clock;
mod commands;
mod compat;
mod environment;
mod exit;
mod logging;
mod output;
mod plan_files;
mod progress;
mod redaction;
mod render;
mod result_file;
mod setup;
mod shard_arguments;
mod statuses;
mod toolchain;

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use downwind_engine::failure::Failure;

pub use backends::{BACKENDS, Backends};

use args::{CacheCommand, Cli, Command};
use exit::Exit;

/// Carries out this process's command line, with these build systems.
pub fn run(backends: Backends) -> ExitCode {
    if let Some(code) = backends.iter().find_map(|backend| backend.run_as_helper()) {
        return code;
    }
    let cli = Cli::parse_with(backends, std::env::args_os()).unwrap_or_else(|error| error.exit());
    logging::start(cli.global.verbose);
    downwind_os::handle_signals();
    downwind_os::listen_with(progress::wait_for);

    let result = panic::catch_unwind(AssertUnwindSafe(|| dispatch(&cli)));
    if let Some(signal) = downwind_os::interrupted() {
        return exit::by_signal(signal);
    }
    let exit = match result {
        Ok(Ok(exit)) => exit,
        Ok(Err(failure)) => exit::report(&failure),
        Err(_) => {
            output::say(
                "error: this is a bug in downwind; run all tests without it, and report the message above",
            );
            Exit::Bug
        }
    };
    if cli.command.prints_list() {
        commands::poison_pipe(exit);
    }
    exit.into()
}

fn dispatch(Cli { global, command }: &Cli) -> Result<Exit, Failure> {
    match command {
        Command::Affected(args) => commands::affected(global, args),
        Command::Test(args) => match args.shard.shard {
            Some(index) => commands::shard(global, args, index),
            None => commands::test(global, args.request(global)?, args.format),
        },
        Command::Run(args) => commands::test(global, args.request(global)?, args.format),
        Command::Plan(args) => commands::plan(global, args),
        Command::Gate(args) => commands::gate(global, args),
        Command::Init(args) => commands::init(global, args),
        Command::Trim(args) => commands::trim(global, args),
        Command::Why(args) => commands::why(global, args),
        Command::Report(args) => commands::report(global, args),
        Command::Replay(args) => commands::replay(global, args),
        Command::Doctor(args) => commands::doctor(global, args),
        Command::Cache(CacheCommand::Diff(args)) => compat::cache_diff(global, args),
        Command::BazelDiff(args) => compat::bazel_diff(global, &args.command),
        Command::Generate(command) => commands::generate(global, command),
        Command::Store(command) => commands::store(global, command),
    }
}
