//! A tree as a file system would show it, with symbolic links followed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::globs::PathGlobs;
use super::tree::{Entry, FileId, Mode, Tree};

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

/// Links to folders can give one file a vast number of names. Once a search has passed a link this
/// often, it takes all that the link leads to.
const MOST_PASSES: usize = 64;

/// The symbolic links of one tree.
#[derive(Clone, Debug, Default)]
pub struct Links {
    tree: Arc<Tree>,
    /// The absolute path of the checkout, with a `/` at its end.
    checkout: Vec<u8>,
    targets: BTreeMap<FileId, Vec<u8>>,
    /// Each link by its path, so that following a path takes no search of the tree.
    by_path: HashMap<Box<[u8]>, FileId>,
}

/// Where a path leads.
#[derive(Debug)]
pub struct Destination {
    /// `None` if it is outside the repository, or if the links form a loop.
    pub path: Option<RepoPath>,
    /// The links on the way.
    pub links: Vec<FileId>,
}

/// All that a reader of some paths depends on.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    /// The files, and each link on the way to one.
    pub files: BTreeSet<FileId>,
    /// The paths at which links leave the tree. Only the disk can tell whether anything is there.
    pub untracked: BTreeSet<RepoPath>,
    /// The patterns that match no file.
    pub unmatched: Vec<RepoPath>,
}

/// A walk through folders and through the links to them.
struct Search<'a> {
    links: &'a Links,
    is_wanted: &'a dyn Fn(&RepoPath) -> bool,
    /// The wanted entries, under the names by which they were found.
    found: Vec<Entry>,
    /// The paths to take, with all that is below them.
    taken: Vec<RepoPath>,
    /// The links to the folders that are being searched.
    open: Vec<FileId>,
    passes: HashMap<FileId, usize>,
}

impl Links {
    /// `targets` has the content of each link. An absolute one stays in the tree if it starts with
    /// `checkout`.
    pub fn new(tree: Arc<Tree>, checkout: &[u8], targets: BTreeMap<FileId, Vec<u8>>) -> Self {
        let checkout = [checkout.strip_suffix(b"/").unwrap_or(checkout), b"/"].concat();
        let by_path =
            targets.keys().map(|&link| (tree[link].path.as_bytes().into(), link)).collect();
        Self { tree, checkout, targets, by_path }
    }

    /// Whether the tree has no links.
    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// The links, in the order of their paths.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.targets.keys().map(|&link| &self.tree[link])
    }

    /// Follows every link in a path.
    pub fn follow(&self, path: &RepoPath) -> Destination {
        if self.is_empty() {
            return Destination { path: Some(path.clone()), links: Vec::new() };
        }
        self.follow_from(&RepoPath::root(), path.as_bytes())
    }

    /// Follows `relative`, which may hold `.` and `..`, from a folder that is reached through no link.
    pub fn follow_from(&self, folder: &RepoPath, relative: &[u8]) -> Destination {
        let mut links = Vec::new();
        let mut path = Vec::with_capacity(folder.as_bytes().len() + 1 + relative.len());
        path.extend_from_slice(folder.as_bytes());
        let mut written = relative.split(|&byte| byte == b'/');
        // The components that links add come before the rest of the written path.
        let mut pending: Vec<&[u8]> = Vec::new();
        while let Some(component) = pending.pop().or_else(|| written.next()) {
            let parent_length = path.len();
            match component {
                b"" | b"." => continue,
                b".." if path.is_empty() => return Destination { path: None, links },
                b".." => {
                    path.truncate(path.rfind_byte(b'/').unwrap_or(0));
                    continue;
                }
                name => {
                    if !path.is_empty() {
                        path.push(b'/');
                    }
                    path.extend_from_slice(name);
                }
            }
            let Some(&link) = self.by_path.get(&path[..]) else { continue };
            links.push(link);
            let target = &self.targets[&link][..];
            let (kept, target) = if target.starts_with(b"/") {
                (0, self.below_checkout(target))
            } else {
                (parent_length, Some(target))
            };
            match target {
                Some(target) if links.len() <= MOST_LINKS => pending.extend(target.rsplit_str("/")),
                _ => return Destination { path: None, links },
            }
            path.truncate(kept);
        }
        Destination { path: Some(RepoPath::new(path)), links }
    }

    fn below_checkout<'p>(&self, absolute: &'p [u8]) -> Option<&'p [u8]> {
        if self.checkout.strip_suffix(b"/") == Some(absolute) {
            return Some(b"");
        }
        absolute.strip_prefix(&self.checkout[..])
    }

    /// All that is at or below some paths, and all that the links among it lead to.
    pub fn reach(&self, paths: impl IntoIterator<Item = RepoPath>) -> Reached {
        let mut reached = Reached::default();
        let mut pending: Vec<RepoPath> = paths.into_iter().collect();
        let mut seen = HashSet::default();
        while let Some(written) = pending.pop() {
            if !seen.insert(written.clone()) {
                continue;
            }
            let destination = self.follow(&written);
            let is_linked = !destination.links.is_empty();
            reached.files.extend(destination.links);
            let Some(path) = destination.path else {
                reached.untracked.insert(written);
                continue;
            };
            for file in self.tree.at_or_below(&path) {
                reached.files.insert(file);
                if self.targets.contains_key(&file) {
                    pending.push(self.tree[file].path.clone());
                }
            }
            if is_linked && !self.tree.contains(&path) {
                // A submodule that is not checked out stands for its files.
                let above = path.ancestors().filter_map(|folder| self.tree.find(&folder));
                reached.files.extend(above.filter(|&file| self.tree[file].mode == Mode::Submodule));
                reached.untracked.insert(path);
            }
        }
        reached
    }

    /// What some patterns match, by any name that links give it.
    pub fn matching(&self, globs: &PathGlobs) -> Reached {
        let (taken, found) = self.search(globs.plain_starts(), &|path| globs.matches(path));
        let mut reached = self.reach(taken);
        // Where such a link leads decides whether anything matches.
        reached.files.extend(globs.plain_starts().flat_map(|start| self.follow(&start).links));
        reached.unmatched = globs.unmatched(&Tree::new(found)).into_iter().cloned().collect();
        reached
    }

    /// Whether a path leads to a file, or is a link that leaves the tree.
    pub fn is_file(&self, path: &RepoPath) -> bool {
        match self.follow(path).path {
            Some(real) if self.tree.contains(&real) => self.tree.find(&real).is_some(),
            _ => self.tree.find(path).is_some(),
        }
    }

    /// The entry at exactly this path, with no link followed.
    pub(crate) fn entry_at(&self, path: &RepoPath) -> Option<FileId> {
        self.tree.find(path)
    }

    /// The wanted paths at or below `starts`, also those that pass through links to folders.
    pub fn find(
        &self,
        starts: impl IntoIterator<Item = RepoPath>,
        is_wanted: &dyn Fn(&RepoPath) -> bool,
    ) -> Vec<RepoPath> {
        self.search(starts, is_wanted).0
    }

    fn search(
        &self,
        starts: impl IntoIterator<Item = RepoPath>,
        is_wanted: &dyn Fn(&RepoPath) -> bool,
    ) -> (Vec<RepoPath>, Vec<Entry>) {
        let mut search = Search {
            links: self,
            is_wanted,
            found: Vec::new(),
            taken: Vec::new(),
            open: Vec::new(),
            passes: HashMap::default(),
        };
        for start in starts.into_iter().collect::<BTreeSet<_>>() {
            search.visit(&start);
        }
        (search.taken, search.found)
    }
}

impl Search<'_> {
    fn visit(&mut self, written: &RepoPath) {
        let tree = &self.links.tree;
        let destination = self.links.follow(written);
        let Some(path) = destination.path.filter(|path| tree.contains(path)) else {
            if let Some(&link) = destination.links.last() {
                self.offer(written.clone(), link);
            }
            return;
        };
        for file in tree.at_or_below(&path) {
            let name = written.child(tree[file].path.relative_to(&path).unwrap_or_default());
            if self.links.targets.contains_key(&file) {
                self.pass(file, name);
            } else {
                self.offer(name, file);
            }
        }
    }

    fn pass(&mut self, link: FileId, name: RepoPath) {
        // All below a wanted link is taken with it.
        if self.offer(name.clone(), link) || self.open.contains(&link) {
            return;
        }
        let passes = self.passes.entry(link).or_default();
        *passes += 1;
        if *passes > MOST_PASSES || self.open.len() >= MOST_LINKS {
            self.taken.push(self.links.tree[link].path.clone());
            return;
        }
        self.open.push(link);
        self.visit(&name);
        self.open.pop();
    }

    /// Takes an entry if its name is wanted, and says whether it is.
    fn offer(&mut self, name: RepoPath, file: FileId) -> bool {
        let is_wanted = (self.is_wanted)(&name);
        if is_wanted {
            self.found.push(Entry { path: name.clone(), ..self.links.tree[file].clone() });
            self.taken.push(name);
        }
        is_wanted
    }
}
