//! Paths in a library that mean something else for each of its callers.
//!
//! A test runs in its own crate's folder, so a helper that opens `../data` reads a different file
//! for each crate that calls it. The same holds for build scripts, and for what a macro expands to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::graph::{EdgeKind, Node, NodeId, Site};
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::path_candidates::PathCandidate;
use super::{ignored_files, path_refs, words};
use crate::discover::finding::{Findings, Method};
use crate::discover::source::{Referrer, Source};
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Anchor, Facts, PathRef, is_vague};
use crate::workspace::{DependencyKind, Origin, TargetKind};

const METHOD: Method = Method::CallerRelativePath;

/// Each entry, with the node whose code holds it.
#[derive(Default)]
pub(in crate::discover) struct CallerRelativePaths<'a>(Vec<(NodeId, Entry<'a>)>);

enum Entry<'a> {
    Path(CallerRelativePath<'a>),
    /// The words of one source, any of which may be a file in a caller's folder.
    Words {
        source: RepoPath,
        facts: Arc<Facts>,
    },
}

struct CallerRelativePath<'a> {
    referrer: Referrer<'a>,
    path_ref: PathRef,
    /// A macro puts it into its caller's code, or opens it while the caller is compiled.
    is_compiled_in: bool,
}

impl<'a> CallerRelativePaths<'a> {
    /// Keeps a path if its meaning depends on which crate runs or expands the code.
    pub(in crate::discover) fn record_path(&mut self, referrer: &Referrer<'a>, path_ref: &PathRef) {
        let depends_on_caller = match path_ref.anchor {
            Anchor::WorkingFolder | Anchor::Unknown => true,
            Anchor::Workspace | Anchor::Variable(_) | Anchor::Foreign => false,
            _ => path_ref.place.in_template,
        };
        let widens = is_vague(&path_ref.path) || path_ref.path.ends_with('*');
        let is_replaced = widens && referrer.has_declared_inputs();
        if !depends_on_caller
            || is_replaced
            || !matches!(referrer.role, Role::Library | Role::Binary)
        {
            return;
        }
        let is_compiled_in =
            path_ref.place.in_template || referrer.krate.package.has(TargetKind::ProcMacro);
        let path_ref =
            PathRef { in_macro: path_ref.in_macro || is_compiled_in, ..path_ref.clone() };
        let path = CallerRelativePath { referrer: referrer.clone(), path_ref, is_compiled_in };
        self.0.push((referrer.node(), Entry::Path(path)));
    }

    pub(in crate::discover) fn record_words(&mut self, krate: &Crate<'_>, source: &Source) {
        if source.role < Role::Test && !source.facts.words.is_empty() {
            let words = Entry::Words { source: source.path.clone(), facts: source.facts.clone() };
            self.0.push((krate.node(source.role), words));
        }
    }

    pub(in crate::discover) fn find(&self, inventory: &Inventory<'_>, nodes: &[Node]) -> Findings {
        let mut findings = Findings::default();
        self.find_above_callers(inventory, nodes, &mut findings);
        self.find_in_callers_folders(inventory, nodes, &mut findings);
        self.find_ignored(inventory, &mut findings);
        findings
    }

    /// Follows each path that climbs from the folder of each crate that can call its code.
    fn find_above_callers(
        &self,
        inventory: &Inventory<'_>,
        nodes: &[Node],
        findings: &mut Findings,
    ) {
        let callers = Callers::new(nodes);
        let mut parts: HashMap<NodeId, (&Crate<'_>, Role)> = HashMap::default();
        for krate in &inventory.crates {
            for role in [Role::Library, Role::Binary, Role::Test] {
                parts.insert(krate.node(role), (krate, role));
            }
        }
        // Equal paths are followed together, which keeps the work small when many crates share one.
        let mut groups: BTreeMap<_, Vec<&CallerRelativePath<'_>>> = BTreeMap::new();
        for (_, entry) in &self.0 {
            if let Entry::Path(path @ CallerRelativePath { path_ref, .. }) = entry
                && (path_ref.path.starts_with("..") || path_ref.upward)
            {
                let key = (&path_ref.path, path_ref.upward, path_ref.in_macro, path.is_compiled_in);
                groups.entry(key).or_default().push(path);
            }
        }
        for group in groups.into_values() {
            let first = group[0];
            let origins = || group.iter().map(|path| &path.referrer);
            if !can_lead_elsewhere(inventory, &first.path_ref, origins().map(|origin| origin.krate))
            {
                continue;
            }
            for caller in callers.of(origins().map(Referrer::node).collect()) {
                let Some(&(krate, role)) = parts.get(&caller.node) else { continue };
                if caller.in_build_script {
                    first.find_from(inventory, krate, Role::BuildScript, findings);
                } else if first.is_compiled_in || role == Role::Test {
                    first.find_from(inventory, krate, role, findings);
                }
            }
        }
    }

    /// A path that does not climb stays in the caller's own folder. Ownership covers that, unless the
    /// folder holds other files too, or a build script reads what is otherwise left to the tests.
    fn find_in_callers_folders(
        &self,
        inventory: &Inventory<'_>,
        nodes: &[Node],
        findings: &mut Findings,
    ) {
        let mut by_node: HashMap<NodeId, Vec<&Entry<'_>>> = HashMap::default();
        for (node, entry) in &self.0 {
            by_node.entry(*node).or_default().push(entry);
        }
        for krate in &inventory.crates {
            let library = krate.nodes.library;
            let mut find_in_callees = |role, roots| {
                let callees = reachable(nodes, roots).into_iter().filter(|&node| node != library);
                for entry in callees.filter_map(|node| by_node.get(&node)).flatten() {
                    entry.find_in_folder(inventory, krate, role, findings);
                }
            };
            let has_local_build_dependency = krate.package.dependencies.iter().any(|dependency| {
                dependency.kind == DependencyKind::Build
                    && matches!(dependency.origin, Origin::Folder(_))
            });
            if has_local_build_dependency {
                let edges = nodes[library].edges.iter();
                let in_build = edges.filter(|edge| edge.kind == EdgeKind::BuildDependency);
                find_in_callees(Role::BuildScript, in_build.map(|edge| edge.to).collect());
            }
            if krate.shares_folder {
                find_in_callees(Role::Test, vec![krate.nodes.tests]);
            }
        }
    }

    /// Any string of a library may name an ignored file in the folder of any crate's tests.
    fn find_ignored(&self, inventory: &Inventory<'_>, findings: &mut Findings) {
        let names = self.0.iter().flat_map(|(_, entry)| {
            let (words, path) = match entry {
                Entry::Words { facts, .. } => (&facts.words[..], None),
                Entry::Path(path) => (&[][..], Some(&*path.path_ref.path)),
            };
            words.iter().map(|word| &*word.text).chain(path).map(|name| (name, Role::Test))
        });
        for krate in &inventory.crates {
            ignored_files::find_among(inventory, krate, names.clone(), findings);
        }
    }
}

impl Entry<'_> {
    fn find_in_folder(
        &self,
        inventory: &Inventory<'_>,
        krate: &Crate<'_>,
        role: Role,
        findings: &mut Findings,
    ) {
        match self {
            Self::Path(path) => {
                let role = if path.is_compiled_in { role.min(Role::Library) } else { role };
                path.find_from(inventory, krate, role, findings);
            }
            Self::Words { source, facts } => {
                for word in facts.words.iter().filter(|word| !word.place.test_only) {
                    let site = Site { path: source.clone(), line: word.place.line };
                    let caller = Referrer { krate, role, site };
                    words::find_one(inventory, METHOD, &caller, &word.text, findings);
                }
            }
        }
    }
}

impl CallerRelativePath<'_> {
    /// Follows the path as if the caller's code in this role held it.
    fn find_from(
        &self,
        inventory: &Inventory<'_>,
        krate: &Crate<'_>,
        role: Role,
        findings: &mut Findings,
    ) {
        let caller = Referrer { krate, role, site: self.referrer.site.clone() };
        let depth = if self.path_ref.upward { usize::MAX } else { 1 };
        for folder in krate.folder.ancestors().take(depth) {
            let candidate = PathCandidate::new(folder, &self.path_ref.path);
            path_refs::find(inventory, METHOD, &caller, &candidate, &self.path_ref, findings);
        }
    }
}

/// Whether, from some crate's folder, the path leads to anything that it does not lead to from the
/// crates that hold it. If not, every caller has the input through its dependency already.
fn can_lead_elsewhere<'c>(
    inventory: &Inventory<'_>,
    path_ref: &PathRef,
    origins: impl Iterator<Item = &'c Crate<'c>>,
) -> bool {
    if path_ref.upward {
        return true;
    }
    let steps = path_ref.path.split('/').take_while(|component| *component == "..").count();
    let turning_point = |krate: &Crate<'_>| krate.folder.ancestors().nth(steps);
    let mut tried: HashSet<_> = origins.map(turning_point).collect();
    // With several such folders, the callers of one origin may lack what another origin finds.
    if tried.len() > 1 {
        tried.clear();
    }
    let tail = path_ref.path.trim_start_matches("../").trim_start_matches("..");
    inventory.crates.iter().map(turning_point).any(|folder| {
        tried.insert(folder.clone())
            && PathCandidate::new(folder.unwrap_or_default(), tail).destination(inventory).is_some()
    })
}

/// The nodes in `pending` and all that they lead to, in order.
fn reachable(nodes: &[Node], mut pending: Vec<NodeId>) -> BTreeSet<NodeId> {
    let mut reached = BTreeSet::new();
    while let Some(node) = pending.pop() {
        if reached.insert(node) {
            pending.extend(nodes[node].edges.iter().map(|edge| edge.to));
        }
    }
    reached
}

/// For each node, those that depend on it directly.
struct Callers(Vec<Vec<Caller>>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Caller {
    node: NodeId,
    in_build_script: bool,
}

impl Callers {
    fn new(nodes: &[Node]) -> Self {
        let mut callers = vec![Vec::new(); nodes.len()];
        for (node, Node { edges, .. }) in nodes.iter().enumerate() {
            for edge in edges {
                let in_build_script = edge.kind == EdgeKind::BuildDependency;
                callers[edge.to].push(Caller { node, in_build_script });
            }
        }
        Self(callers)
    }

    /// All who reach one of the nodes in `pending`, in order.
    fn of(&self, mut pending: Vec<NodeId>) -> Vec<Caller> {
        let mut found = HashSet::default();
        while let Some(node) = pending.pop() {
            for &caller in &self.0[node] {
                if found.insert(caller) {
                    pending.push(caller.node);
                }
            }
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable();
        found
    }
}
