//! The variables that a task's command sets for Cargo. A unit that has read one is built from its value,
//! and no input shows that.

use std::collections::BTreeSet;

use bstr::ByteSlice;
use downwind_core::step::Step;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::steps::Input;

/// How the entries start that shells, rustup, Cargo and the watch set on the way, or that Cargo follows itself.
const OF_THE_TOOLS: &[&str] = &[
    "CARGO=",
    "CARGO_HOME=",
    "CARGO_MANIFEST_",
    "CARGO_PKG_",
    "CLIPPY_ARGS=",
    "CLIPPY_TERMINAL_WIDTH=",
    "DOWNWIND",
    "LD_",
    "OLDPWD=",
    "PATH=",
    "PWD=",
    "RUSTC_WORKSPACE_WRAPPER=",
    "RUSTDOCFLAGS=",
    "RUSTFLAGS=",
    "RUSTUP_",
    "RUST_RECURSION_COUNT=",
    "SHLVL=",
    "_=",
];
/// The compiler reads this, and neither the watch nor Cargo follows it.
const OF_THE_COMPILER: &[u8] = b"RUSTC_BOOTSTRAP";

/// Each as `NAME=VALUE`.
#[derive(Default)]
pub(super) struct SetVariables {
    /// Those that the command was started with.
    at_start: Option<BTreeSet<Vec<u8>>>,
    /// Those that only the command, or only a call of Cargo, has had.
    differences: BTreeSet<Vec<u8>>,
}

impl SetVariables {
    pub(super) fn note_start(&mut self, variables: &[Vec<u8>]) {
        self.at_start.get_or_insert_with(|| users_own(variables));
    }

    pub(super) fn note_cargo(&mut self, variables: &[Vec<u8>]) {
        let own = users_own(variables);
        let at_start = self.at_start.get_or_insert_default();
        self.differences.extend(at_start.symmetric_difference(&own).cloned());
    }

    /// Covers those that a step has read. `None` if it has read none.
    pub(super) fn read_by(&self, step: &Step) -> Option<Digest> {
        let is_read = |entry: &&Vec<u8>| {
            let name = entry.split_str("=").next().unwrap_or_default();
            name == OF_THE_COMPILER || step.state_of(&Input::variable(name)).is_some()
        };
        let read: Vec<&Vec<u8>> = self.differences.iter().filter(is_read).collect();
        (!read.is_empty()).then(|| Encoder::new("set variables").list(&read).finish())
    }
}

fn users_own(variables: &[Vec<u8>]) -> BTreeSet<Vec<u8>> {
    let is_users =
        |entry: &&Vec<u8>| !OF_THE_TOOLS.iter().any(|start| entry.starts_with_str(start));
    variables.iter().filter(is_users).cloned().collect()
}
