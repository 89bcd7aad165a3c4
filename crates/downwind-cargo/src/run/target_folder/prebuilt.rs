//! Programs that the user has built for the tests, and that a clean `cargo test` would not make.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::graph::NodeId;
use downwind_schema::ids::TargetId;

use super::source_search;
use crate::graph::Artifact;
use crate::outputs::build_reads;
use crate::outputs::disk::{change_time, modified};
use crate::run::call::context::JobContext;
use crate::tool;
use crate::workspace::{MANIFEST, Package};

/// Finds the targets of a job whose tests may use such a program.
pub(super) struct ProgramUsers<'a> {
    context: &'a JobContext<'a>,
    /// The real paths of the target runners, which start every test.
    runners: Vec<PathBuf>,
    /// By the name of a profile's folder, the sources that have it in a path.
    naming_profile: BTreeMap<String, Vec<(NodeId, Vec<u8>)>>,
}

impl<'a> ProgramUsers<'a> {
    pub(super) fn new(context: &'a JobContext<'a>, host: &str) -> Self {
        let config = &context.config;
        let platforms = tool::platforms(config, &context.unit.args, host).unwrap_or_default();
        let runners = platforms.values().filter_map(|platform| config.runner(platform).ok()?);
        let runners = runners.flat_map(|runner| runner.path.canonicalize()).collect();
        Self { context, runners, naming_profile: BTreeMap::new() }
    }

    /// Of a program in the folder of the job's own profile.
    pub(super) fn in_own_profile(&self, package: &Package, file: &Path) -> Vec<TargetId> {
        let is_runner = file.canonicalize().is_ok_and(|file| self.runners.contains(&file));
        let started = started_node(self.context, package, file);
        targets_reaching(self.context, |reaches| is_runner || started.is_some_and(reaches))
    }

    /// Of a program of another profile or platform. Most tests that start it mean the one of their
    /// own profile, so only those count whose sources also name the other folder.
    pub(super) fn in_other_profile(
        &mut self,
        profile: &Path,
        package: &Package,
        file: &Path,
    ) -> Vec<TargetId> {
        let context = self.context;
        let is_runner = file.canonicalize().is_ok_and(|file| self.runners.contains(&file));
        let name = profile.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let spellings = [format!("/{name}"), format!("\"{name}\""), format!("\"{name}/")];
        let sources = self
            .naming_profile
            .entry(name)
            .or_insert_with(|| source_search::files_with(context, &spellings).collect());
        let started = started_node(context, package, file);
        let file_name = file.file_name().unwrap_or_default().as_encoded_bytes();
        targets_reaching(context, |reaches| {
            let starts_it = started.is_some_and(reaches);
            let mut sources = sources.iter().filter(|(node, _)| reaches(*node));
            is_runner || sources.any(|(_, text)| starts_it || text.contains_str(file_name))
        })
    }
}

fn started_node(context: &JobContext<'_>, package: &Package, file: &Path) -> Option<NodeId> {
    let is_example = file.with_file_name("").ends_with("examples");
    let artifact = if is_example { Artifact::Examples } else { Artifact::Programs };
    context.job.snapshot.find(&artifact.key(package))
}

/// The job's targets that `accepts` accepts. It is given a test for whether a target reaches a node.
fn targets_reaching(
    context: &JobContext<'_>,
    accepts: impl Fn(&dyn Fn(NodeId) -> bool) -> bool,
) -> Vec<TargetId> {
    let snapshot = context.job.snapshot;
    let mut targets: Vec<TargetId> =
        context.job.suites.iter().map(|suite| suite.target.clone()).collect();
    targets.dedup();
    targets.retain(|id| {
        // Most programs have no user at all, and then need no walk of the graph.
        let reached =
            LazyCell::new(|| snapshot.reachable(snapshot.target(id).map(|target| target.node)));
        accepts(&|node| reached.contains(&node))
    });
    targets
}

/// Whether nothing that a program is built from has been touched since. Unlike Cargo, it also sees
/// an older file that was moved over a source. It can be false of a program that is up to date.
pub(super) fn is_surely_current(context: &JobContext<'_>, file: &Path) -> bool {
    let Some(built) = modified(file) else { return false };
    let mut inputs = build_reads::of_link(file);
    if inputs.is_empty() || inputs.iter().any(|source| source.is_relative()) {
        return false;
    }
    let workspace = context.workspace;
    let manifests = workspace.packages.iter().map(|package| package.folder.child(MANIFEST));
    for path in manifests.chain([workspace.manifest(), workspace.lockfile()]) {
        inputs.push(context.checkout.join(&*path.to_text()));
    }
    inputs.iter().flat_map(fs::metadata).all(|input| change_time(&input) <= built)
}
