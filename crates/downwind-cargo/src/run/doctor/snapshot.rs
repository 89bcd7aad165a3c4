//! What the model alone shows.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::{Dependents, EdgeKind, External, NodeId, Snapshot};
use downwind_engine::backend::Examination;
use downwind_schema::doctor::Finding;
use downwind_schema::path::RepoPath;

use crate::graph::Part;
use crate::workspace::Workspace;

/// For each CI system, the path that shows it to be in use, and the variables to which it gives a new
/// value in every run or commit.
const PER_RUN: [(&str, &[&str]); 3] = [
    (
        ".github/workflows",
        &[
            "GITHUB_SHA",
            "GITHUB_RUN_ID",
            "GITHUB_RUN_NUMBER",
            "GITHUB_OUTPUT",
            "GITHUB_STEP_SUMMARY",
        ],
    ),
    (".gitlab-ci.yml", &["CI_COMMIT_SHA", "CI_COMMIT_SHORT_SHA", "CI_JOB_ID", "CI_PIPELINE_ID"]),
    (
        ".buildkite",
        &["BUILDKITE_COMMIT", "BUILDKITE_BUILD_ID", "BUILDKITE_BUILD_NUMBER", "BUILDKITE_JOB_ID"],
    ),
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

/// The crates that a change to most others selects, those with most dependents first.
pub(super) fn widened(
    snapshot: &Snapshot,
    workspace: &Workspace,
    is_watching: bool,
) -> Vec<Finding> {
    if snapshot.targets().len() <= 1 {
        return Vec::new();
    }
    let nodes = snapshot.nodes();
    let dependents = Dependents::new(snapshot);
    let holds_most_crates = |folder: &RepoPath| {
        2 * workspace.members().filter(|member| member.folder.is_within(folder)).count()
            > workspace.members().count()
    };
    let mut findings = Vec::new();
    for package in &workspace.packages {
        let mut readers = Vec::new();
        let mut sites = BTreeSet::new();
        let mut key = "test_inputs";
        for part in [Part::Library, Part::Binaries, Part::Tests] {
            let Some(node) = snapshot.find(&part.key(package)) else { continue };
            for edge in &nodes[node].edges {
                if let EdgeKind::Folder(site) = &edge.kind
                    && holds_most_crates(&nodes[edge.to].origin)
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
        let config = format!(
            "put `{key} = [...]` under `[crates.{name}]` in downwind.toml, with what it reads outside its folder"
        );
        let fix = if is_watching {
            format!(
                "run `downwind test` once, which replaces the guess by what is really read; or {config}"
            )
        } else {
            config
        };
        let evidence = [
            format!("the path at {} cannot be followed to its end", Finding::some_of(&sites)),
            format!(
                "so almost any change selects {} of {} targets: {}",
                targets.len(),
                snapshot.targets().len(),
                Finding::some_of(&targets)
            ),
        ];
        let finding = Finding::new(
            "widened-crate",
            name,
            format!("the scan must assume that {name} reads almost any file"),
            fix,
        );
        findings
            .push((finding.with_evidence(evidence).with_figure("targets", targets.len()), sites));
    }
    findings.sort_by_key(|(finding, _)| Reverse(finding.figures["targets"]));
    one_for_each_cause(findings)
}

/// A helper's path widens every crate that calls it. Those crates join the largest finding with their sites.
fn one_for_each_cause(findings: Vec<(Finding, BTreeSet<String>)>) -> Vec<Finding> {
    let mut causes: Vec<(Finding, BTreeSet<String>, Vec<String>)> = Vec::new();
    for (finding, sites) in findings {
        match causes.iter_mut().find(|(_, known, _)| sites.is_subset(known)) {
            Some((.., others)) => others.push(finding.subject),
            None => causes.push((finding, sites, Vec::new())),
        }
    }
    let joined = |(finding, _, others): (Finding, _, Vec<String>)| {
        let line = format!("the same goes for {}", Finding::some_of(&others));
        finding.with_evidence((!others.is_empty()).then_some(line))
    };
    causes.into_iter().map(joined).collect()
}

/// The variables that sources name, and that CI sets anew each time.
pub(super) fn variables(snapshot: &Snapshot, examination: &Examination<'_>) -> Vec<Finding> {
    let is_in_use = |path: &str| snapshot.tree().contains(&RepoPath::new(path));
    let is_any_in_use = PER_RUN.iter().any(|(path, _)| is_in_use(path));
    let systems = PER_RUN.iter().filter(|(path, _)| !is_any_in_use || is_in_use(path));
    let per_run: Vec<&str> = systems
        .flat_map(|(_, names)| *names)
        .copied()
        .filter(|name| (examination.counts_variable)(name))
        .collect();
    let mut readers = BTreeMap::<&str, Vec<NodeId>>::new();
    for (reader, external) in snapshot.externals() {
        if let (Some(reader), External::Variable(pattern)) = (reader, external) {
            readers.entry(pattern).or_default().push(*reader);
        }
    }
    let dependents = Dependents::new(snapshot);
    let finding = |(pattern, nodes): (&str, Vec<NodeId>)| {
        let names: Vec<&str> =
            per_run.iter().copied().filter(|name| External::names(pattern, name)).collect();
        // A watch sees which of the variables that match a pattern are really read.
        let example = names.first().filter(|name| **name == pattern || !examination.is_watching)?;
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
        let mut finding =
            Finding::varying_variable(example).with_evidence([evidence]).with_targets(&targets);
        if names.len() > 1 {
            finding.fix = format!(
                "if they decide no test, put `ignore_env = {names:?}` under `[trust]` in downwind.toml"
            );
        }
        Some(finding)
    };
    readers.into_iter().filter_map(finding).collect()
}
