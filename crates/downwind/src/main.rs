//! The `downwind` command line: arguments, config, wiring and rendering. It decides nothing.

mod bazel_project;
mod cargo_project;
mod cli;
mod clock;
mod commands;
mod config;
mod exit;
mod graph_project;
mod output;
mod plan_files;
mod progress;
mod project;
mod redaction;
mod render;
mod setup;
mod statuses;
mod text_file;
mod verifier;

use std::process::ExitCode;

use clap::Parser;

use cli::{CacheCommand, Cli, Command};
use exit::Exit;

fn main() -> ExitCode {
    if let Some(code) = downwind_cargo::run_as_helper() {
        return code;
    }
    let cli = Cli::parse_from(cli::respelt(std::env::args_os()));
    downwind_process::handle_signals();
    downwind_process::listen_with(progress::wait_for);
    let result = std::panic::catch_unwind(|| match &cli.command {
        Command::Affected(args) => commands::affected(&cli.global, args),
        Command::Test(args) => commands::test(&cli.global, args),
        Command::Plan(args) => commands::plan(&cli.global, args),
        Command::Gate(args) => commands::gate(&cli.global, args),
        Command::Init(args) => commands::init(&cli.global, args),
        Command::Why(args) => commands::why(&cli.global, args),
        Command::Report(args) => commands::report(&cli.global, args),
        Command::Replay(args) => commands::replay(&cli.global, args),
        Command::Doctor(args) => commands::doctor(&cli.global, args),
        Command::Cache(CacheCommand::Diff(args)) => commands::cache_diff(&cli.global, args),
        Command::BazelDiff(args) => commands::bazel_diff(&cli.global, &args.command),
        Command::Generate(command) => commands::generate(command),
        Command::Store(command) => commands::store(&cli.global, command),
    });
    if let Some(signal) = downwind_process::interrupted() {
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
