//! The inputs of a step that no single path stands for.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_schema::digest::Digest;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Seen, Trace};

use super::probe::{Probe, state_of_fact, state_of_port};
use crate::repository::StateReads;

/// The names that a step has looked for in the folders above the checkout, up to the root.
pub(super) fn names_searched_upwards<'t>(trace: &'t Trace, checkout: &Path) -> BTreeSet<&'t [u8]> {
    let Some(parent) = checkout.parent() else { return BTreeSet::new() };
    let absent = trace.seen.iter().filter(|(_, seen)| **seen == Seen::Whole(PathState::Absent));
    let in_root = absent.filter(|(path, _)| path.parent() == Some(Path::new("/")));
    let names = in_root.filter_map(|(path, _)| path.file_name());
    names
        .filter(|name| trace.seen.contains_key(&parent.join(name)))
        .map(|name| name.as_encoded_bytes())
        .collect()
}

/// `paths` are those that it has used in the repository's own folder, each with whether it has read that.
pub(super) fn repository_inputs(
    probe: &Probe<'_>,
    trace: &Trace,
    paths: Vec<(&[u8], bool)>,
) -> Vec<Input> {
    let mut inputs = Vec::new();
    // In a linked worktree `.git` is a file. Only git itself answers the same in both.
    if !paths.is_empty() && (trace.git_calls.is_empty() || trace.reads_git_itself) {
        inputs.push(Input::path(Place::Checkout, Look::Kind, ".git"));
    }
    if paths.iter().any(|(path, _)| !path.is_empty()) {
        let reads =
            StateReads { paths, calls: &trace.git_calls, has_other_reader: trace.reads_git_itself };
        let parts = probe.repository.state_parts(&reads);
        inputs.extend(parts.into_iter().map(|part| InputKind::Repository(part).into()));
    }
    inputs
}

pub(super) fn variable_inputs(probe: &Probe<'_>, trace: &Trace) -> Vec<Input> {
    let named = trace.variables.iter().map(|name| Input::variable(name.as_encoded_bytes()));
    let mut inputs: Vec<Input> =
        named.chain(trace.libc_variables.iter().map(Input::variable)).collect();
    if trace.lister.is_some() {
        inputs.extend(probe.listed_variables().map(Input::variable));
        inputs.push(InputKind::VariableNames.into());
    }
    inputs
}

/// Whether each port and abstract socket that it has used was served before.
pub(super) fn port_states(trace: &Trace) -> impl Iterator<Item = (Input, Digest)> {
    let ports = trace.ports.iter();
    let ports = ports.map(|(port, &served)| (port.to_string().into_bytes(), state_of_port(served)));
    let sockets = trace.abstract_sockets.iter();
    let sockets =
        sockets.map(|(name, &was_taken)| ([b"@", &name[..]].concat(), state_of_fact(was_taken)));
    ports.chain(sockets).map(|(name, state)| (InputKind::Port(name).into(), state))
}
