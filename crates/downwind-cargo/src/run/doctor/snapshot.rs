//! What the model alone shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::{Dependents, EdgeKind, External, NodeId, Snapshot};
use downwind_schema::doctor::Finding;

use crate::graph::Part;
use crate::workspace::Workspace;

/// CI systems give these a new value in every run or commit.
const PER_RUN: &[&str] = &[
    "BUILDKITE_BUILD_ID",
    "BUILDKITE_BUILD_NUMBER",
    "BUILDKITE_COMMIT",
    "BUILDKITE_JOB_ID",
    "CI_COMMIT_SHA",
    "CI_COMMIT_SHORT_SHA",
    "CI_JOB_ID",
    "CI_PIPELINE_ID",
    "GITHUB_OUTPUT",
    "GITHUB_RUN_ID",
    "GITHUB_RUN_NUMBER",
    "GITHUB_SHA",
    "GITHUB_STEP_SUMMARY",
];

fn targets_behind(
    snapshot: &Snapshot,
    dependents: &Dependents<'_>,
    nodes: Vec<NodeId>,
) -> BTreeSet<String> {
    let depends = dependents.of(nodes);
    snapshot
        .targets()
        .iter()
        .filter(|target| depends[target.node])
        .map(|target| target.id.to_string())
        .collect()
}

/// The crates that any change in the workspace selects, those with most dependents first.
pub(super) fn widened(snapshot: &Snapshot, workspace: &Workspace) -> Vec<Finding> {
    if snapshot.targets().len() <= 1 {
        return Vec::new();
    }
    let nodes = snapshot.nodes();
    let dependents = Dependents::new(snapshot);
    let mut findings = Vec::new();
    for package in &workspace.packages {
        let mut readers = Vec::new();
        let mut sites = BTreeSet::new();
        let mut key = "test_inputs";
        for part in [Part::Library, Part::Binaries, Part::Tests] {
            let Some(node) = snapshot.find(&part.key(package)) else { continue };
            for edge in &nodes[node].edges {
                if let EdgeKind::Folder(site) = &edge.kind
                    && workspace.folder.is_within(&nodes[edge.to].origin)
                {
                    readers.push(node);
                    sites.insert(site.to_string());
                    if part != Part::Tests {
                        key = "inputs";
                    }
                }
            }
        }
        if readers.is_empty() {
            continue;
        }
        let name = &package.name;
        let targets = targets_behind(snapshot, &dependents, readers);
        let fix = format!(
            "list what it reads outside its folder as `{key}` under `[crates.{name}]`; `--hermetic` then checks the list"
        );
        let evidence = [
            format!("the path at {} cannot be followed to its end", Finding::some_of(sites)),
            format!("so any change selects {}", Finding::some_of(&targets)),
        ];
        let finding = Finding::new(
            "widened-crate",
            name,
            format!("{name} is widened to the whole tree"),
            fix,
        );
        findings.push(finding.with_evidence(evidence).with_figure("targets", targets.len()));
    }
    findings.sort_by_key(|finding| Reverse(finding.figures["targets"]));
    findings
}

/// The variables that sources name, and that CI sets anew each time.
pub(super) fn variables(snapshot: &Snapshot, counts: &dyn Fn(&str) -> bool) -> Vec<Finding> {
    let mut readers = BTreeMap::<&str, Vec<NodeId>>::new();
    for (reader, external) in snapshot.externals() {
        if let (Some(reader), External::Variable(pattern)) = (reader, external) {
            readers.entry(pattern).or_default().push(*reader);
        }
    }
    let dependents = Dependents::new(snapshot);
    let finding = |(pattern, nodes): (&str, Vec<NodeId>)| {
        let example = PER_RUN.iter().find(|name| External::names(pattern, name) && counts(name))?;
        let crates: BTreeSet<_> =
            nodes.iter().filter_map(|&node| snapshot.nodes()[node].label.as_deref()).collect();
        let crates = Finding::some_of(crates);
        let targets = targets_behind(snapshot, &dependents, nodes);
        let evidence = if pattern == *example {
            format!("CI gives it a new value each time, and the code of {crates} names it")
        } else {
            format!(
                "CI gives it and others new values each time, and the code of {crates} may read any that match `{pattern}`"
            )
        };
        Some(Finding::varying_variable(example, evidence, &targets))
    };
    readers.into_iter().filter_map(finding).collect()
}
