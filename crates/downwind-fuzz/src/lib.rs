//! Internal to downwind: its parsers as fuzz targets. `scripts/fuzz` runs them under libFuzzer, and
//! this crate's tests on seeded changes to the samples.

mod grpc_log;
mod redaction;

/// A parser, with what must hold for it.
pub struct Target {
    /// Also that of its libFuzzer program.
    pub name: &'static str,
    /// Inputs that it accepts.
    pub samples: fn() -> Vec<Vec<u8>>,
    /// Panics if the parser mishandles an input.
    pub check: fn(&[u8]),
}

/// Trees, the index, blobs and refs.
pub const GIT_OUTPUT: Target = Target {
    name: "git_output",
    samples: downwind_git::fuzzing::samples,
    check: downwind_git::fuzzing::check,
};

/// Bazel's `--remote_grpc_log`.
pub const GRPC_LOG: Target =
    Target { name: "grpc_log", samples: grpc_log::samples, check: grpc_log::check };

/// Rust, Markdown, scripts and other languages.
pub const SOURCE_SCANNER: Target = Target {
    name: "source_scanner",
    samples: downwind_cargo::fuzzing::samples,
    check: downwind_cargo::fuzzing::check,
};

/// Stored Bazel graphs, and the answers and files that they are made from.
pub const SNAPSHOTS: Target = Target {
    name: "snapshots",
    samples: downwind_bazel::fuzzing::samples,
    check: downwind_bazel::fuzzing::check,
};

/// What the standard harness, nextest and Cargo print while tests run.
pub const RUNNER_OUTPUT: Target = Target {
    name: "runner_output",
    samples: downwind_cargo::fuzzing::runner_output::samples,
    check: downwind_cargo::fuzzing::runner_output::check,
};

/// Addresses, arguments and output with secrets in them.
pub const REDACTION: Target =
    Target { name: "redaction", samples: redaction::samples, check: redaction::check };

/// Every target.
pub const TARGETS: [Target; 6] =
    [GIT_OUTPUT, GRPC_LOG, SOURCE_SCANNER, SNAPSHOTS, RUNNER_OUTPUT, REDACTION];
