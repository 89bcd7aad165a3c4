//! The command line of a benchmark that Cargo starts.

use std::path::PathBuf;
use std::{env, io};

use clap::Parser;

/// The options under `cargo bench`, and `None` where a test run has merely started the binary.
pub fn options<T: Parser>() -> Option<T> {
    let (bench_flags, arguments): (Vec<_>, Vec<_>) =
        env::args_os().partition(|argument| argument == "--bench");
    if bench_flags.is_empty() {
        return None;
    }
    Some(T::parse_from(arguments))
}

/// Cargo runs a benchmark in its package's folder, but a path is meant from the user's.
pub fn existing_path(path: &str) -> io::Result<PathBuf> {
    PathBuf::from(env::var_os("PWD").unwrap_or_default()).join(path).canonicalize()
}
