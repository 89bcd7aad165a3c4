//! Finds the third-party crates in whose build a macro may read files or variables.
//!
//! rustc names none of those reads, so such a crate must be built under the watch. Most macros go
//! only by their tokens, and the crates that use them can stay as plain Cargo has built them.

use std::fs::File;
use std::path::Path;

use downwind_core::graph::{Node, NodeId};
use foldhash::{HashMap, HashSet};

use crate::graph::is_locked;
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::product::FileVersion;
use crate::run::call::context::JobContext;

/// The names of the third-party packages that depend on a macro which may read, directly or not.
/// Every macro among the units counts, so that the answer is the same before a build and after it.
pub(crate) fn users(context: &JobContext<'_>, units: &[UnitFolders]) -> HashSet<String> {
    let nodes = context.job.snapshot.nodes();
    let mut dependents: HashMap<NodeId, Vec<NodeId>> = HashMap::default();
    for (id, node) in nodes.iter().enumerate().filter(|(_, node)| is_locked(node)) {
        node.edges.iter().for_each(|edge| dependents.entry(edge.to).or_default().push(id));
    }
    let mut by_package: HashMap<&str, Vec<&UnitFolders>> = HashMap::default();
    units.iter().for_each(|unit| by_package.entry(&unit.package).or_default().push(unit));

    let mut pending = Vec::new();
    for &id in dependents.keys() {
        // A crate of the repository that patches another can pass a macro on.
        let offered =
            if is_locked(&nodes[id]) { [id].into() } else { context.job.snapshot.reachable([id]) };
        let packages = offered.iter().map(|id| package_name(&nodes[*id]));
        let units = packages.filter_map(|package| by_package.get(package)).flatten();
        if units.filter_map(|unit| unit.macro_file()).any(|file| may_read(context, &file)) {
            pending.push(id);
        }
    }
    let mut found = HashSet::default();
    while let Some(id) = pending.pop() {
        pending.extend(dependents.get(&id).into_iter().flatten().filter(|id| found.insert(**id)));
    }
    found.into_iter().map(|id| package_name(&nodes[id]).to_owned()).collect()
}

/// The label of a third-party crate goes on with its version.
fn package_name(node: &Node) -> &str {
    node.label.as_deref().and_then(|label| label.split(' ').next()).unwrap_or_default()
}

fn may_read(context: &JobContext<'_>, file: &Path) -> bool {
    let Some(version) = FileVersion::at(file) else { return true };
    let key =
        format!("may read outside {} {:?} {}", file.display(), version.modified, version.size);
    let examine = || File::open(file).ok().map(downwind_binary::may_read_outside);
    context.memo.get_or_make(key.as_bytes(), examine).unwrap_or(true)
}
