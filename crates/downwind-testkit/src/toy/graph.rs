//! Turns the `toy.toml` of one revision into a graph of inputs.

use std::collections::{BTreeMap, BTreeSet};

use downwind_core::graph::{CompileCheck, EdgeKind, Fact, SnapshotBuilder, Target};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, Revision, read_file, read_links};
use downwind_schema::digest::Digest;
use downwind_schema::ids::Suite;
use downwind_schema::path::RepoPath;
use serde::Deserialize;

pub(super) const MANIFEST: &str = "toy.toml";

/// One table of the manifest.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Definition {
    /// Files and folders, relative to the manifest.
    files: Vec<String>,
    /// The names of other targets.
    deps: Vec<String>,
    /// Whether it has a compile check.
    deployed: bool,
}

/// The graph of the workspace in `folder`. The revision need not be checked out, so its files are
/// read through the repository.
pub(super) fn graph_of(
    repository: &dyn Repository,
    revision: &Revision,
    folder: &RepoPath,
) -> Result<SnapshotBuilder, Failure> {
    let tree = &revision.tree;
    let manifest = folder.child(MANIFEST);
    let invalid = |cause: String| Failure::usage(format!("{manifest}: {cause}"), "correct that");
    let manifest_file = tree.find(&manifest).ok_or_else(|| invalid("it is missing".to_owned()))?;
    let text = read_file(repository, &tree[manifest_file])?;
    let definitions: BTreeMap<String, Definition> =
        toml::from_slice(&text).map_err(|error| invalid(error.message().to_owned()))?;
    let links = read_links(repository, tree)?;

    let mut graph = SnapshotBuilder::default();
    let mut owned = BTreeSet::from([manifest_file]);
    for (name, definition) in &definitions {
        let (node, _) = graph.node(name);
        graph[node].label = Some(name.as_str().into());
        graph[node].origin = manifest.clone();

        for spelling in &definition.files {
            let outside = || invalid(format!("{spelling} is outside the repository"));
            let files = links.reach([folder.join(spelling).ok_or_else(outside)?]).files;
            graph[node].files.extend(&files);
            owned.extend(files);
        }
        for dependency in &definition.deps {
            if !definitions.contains_key(dependency) {
                return Err(invalid(format!("{name} depends on {dependency}, which is no target")));
            }
            let (dependency, _) = graph.node(dependency);
            graph.link(node, dependency, EdgeKind::Dependency);
        }

        let target = Target { id: name.as_str().into(), node };
        if definition.deployed {
            // The manifest is no input as a whole, so a setting that adds no file and no edge must
            // be a fact. Otherwise turning it on would select nothing.
            let digest = Digest::default();
            graph[node].facts.push(Fact {
                name: "deployed".into(),
                path: manifest.clone(),
                digest,
            });
            let suite = Suite { target: target.id.clone(), name: name.as_str().into() };
            graph.compile_checks.push(CompileCheck { suite, trigger: target.clone(), node });
        }
        graph.targets.push(target);
    }
    graph.unowned_files = (0..tree.entries().len()).filter(|file| !owned.contains(file)).collect();
    Ok(graph)
}
