//! Walks the modules of a crate, and sorts its files by what they are compiled into.

use std::sync::Arc;

use bstr::ByteSlice;
use downwind_core::graph::{EdgeKind, Site};
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::mentions::Reader;
use super::{Builder, Role};
use crate::error::Error;
use crate::scan::{Facts, Language, Module, Place, foreign_language, is_foreign};
use crate::workspace::TargetKind;

/// A file to read as part of a crate.
pub(super) struct Visit {
    /// The folder that the compiler takes it to be in, with links followed.
    pub(super) folder: RepoPath,
    /// From that folder.
    pub(super) path: Vec<u8>,
    pub(super) role: Role,
    pub(super) language: Language,
    /// Its modules are beside it, rather than in a folder of its name.
    pub(super) owns_folder: bool,
    /// The code that brings it in.
    pub(super) site: Option<Site>,
}

/// A file that was read as part of a crate.
pub(super) struct Source {
    pub(super) path: RepoPath,
    /// What its relative paths start from. For a linked file this is the link's folder.
    pub(super) folder: RepoPath,
    pub(super) role: Role,
    pub(super) facts: Arc<Facts>,
}

impl Source {
    pub(super) fn role_at(&self, place: Place) -> Role {
        if place.test_only { Role::Test } else { self.role }
    }

    /// A script that merely lies in the crate's folder is for people to run.
    pub(super) fn is_for_people(&self) -> bool {
        matches!(self.role, Role::Library | Role::Binary) && is_foreign(self.path.file_name())
    }

    pub(super) fn site(&self, place: Place) -> Site {
        Site { path: self.path.clone(), line: place.line }
    }
}

/// The state of the walk through one crate.
#[derive(Default)]
pub(super) struct Walk {
    pub(super) pending: Vec<Visit>,
    pub(super) sources: Vec<Source>,
    seen: HashSet<(FileId, RepoPath, Role)>,
    /// The paths that have been looked for on disk, since git has no file there.
    absent: HashSet<(RepoPath, Role)>,
    /// The earliest role in which each file is compiled.
    roles: HashMap<FileId, Role>,
    /// Modules that library or binary code declares for tests alone, without `.rs`.
    test_modules: Vec<RepoPath>,
}

impl Builder<'_> {
    pub(super) fn add_sources(&mut self, index: usize) -> Result<(), Error> {
        let tree = self.files.tree;
        let mut walk = Walk::default();
        self.start_at_targets(index, &mut walk);
        self.walk(index, &mut walk)?;

        let owned = self.owned_files(index);
        let watches_all = self.build_script_watches_all(index, &walk);
        let mut by_role: [Vec<FileId>; 4] = Default::default();
        for file in owned {
            let path = &tree[file].path;
            let is_test_module = |module: &RepoPath| {
                path.is_within(module)
                    || path.as_bytes().strip_suffix(b".rs") == Some(module.as_bytes())
            };
            let by_place = match walk.test_modules.iter().any(is_test_module) {
                true => Role::Test,
                false => self.conventional_role(index, path),
            };
            let compiled = walk.roles.get(&file).copied();
            let role = compiled.map_or(by_place, |compiled| compiled.min(by_place));
            by_role[if watches_all { Role::Library } else { role } as usize].push(file);
            // Macros declare modules that the walk cannot see, and tests compile files of their own.
            let package = self.crates[index].package;
            let is_built = package.is_member
                || role < Role::Binary
                || role == Role::Binary && package.has(TargetKind::Binary);
            if compiled.is_none() && is_built {
                walk.pending.extend(self.unreached_sources(file, role));
            }
        }
        self.load_foreign(&walk.pending)?;
        self.walk(index, &mut walk)?;

        let roles = [Role::BuildScript, Role::Library, Role::Binary, Role::Test];
        for (role, files) in roles.into_iter().zip(by_role) {
            self.add_files(self.crates[index].node(role), files);
        }
        let library = self.crates[index].library;
        let folder = self.crates[index].folder.clone();
        let edges = self.draft[library].edges.len();
        self.depend_on_submodules(library, &folder.child("*"));
        for edge in edges..self.draft[library].edges.len() {
            self.claim(self.draft[library].edges[edge].to);
        }
        self.note_climbs(index, &walk.sources);
        self.note_habits(&walk.sources);
        self.link_words_above(index, &walk.sources);
        self.note_named_ignored(index, &walk.sources);
        Ok(())
    }

    fn start_at_targets(&mut self, index: usize, walk: &mut Walk) {
        let package = self.crates[index].package;
        for target in &package.targets {
            let role = match target.kind {
                TargetKind::BuildScript => Role::BuildScript,
                TargetKind::Binary => Role::Binary,
                TargetKind::Example | TargetKind::Test | TargetKind::Bench => Role::Test,
                _ => Role::Library,
            };
            let Some(source) = &target.source else {
                let node = self.crates[index].node(role);
                self.draft[node].unmodelled =
                    Some(format!("the source of `{}` is outside the repository", target.name));
                continue;
            };
            let site =
                Some(Site { path: package.folder.child(crate::workspace::MANIFEST), line: 0 });
            let folder = RepoPath::root();
            let path = source.as_bytes().to_vec();
            walk.pending.push(Visit {
                folder,
                path,
                role,
                language: Language::Rust,
                owns_folder: true,
                site,
            });
        }
    }

    /// The sources that an owned entry is or, as a link to a folder, holds.
    fn unreached_sources(&self, file: FileId, role: Role) -> Vec<Visit> {
        let entry = &self.files.tree[file];
        let mut paths = vec![entry.path.clone()];
        if entry.mode == downwind_core::repo::Mode::Symlink {
            let folder = self.files.follow(&RepoPath::root(), entry.path.as_bytes()).path;
            let below = folder
                .filter(|folder| !entry.path.is_within(folder))
                .map(|folder| self.files.tree.below(&folder));
            paths
                .extend(below.into_iter().flatten().map(|file| self.files.tree[file].path.clone()));
        }
        let visit = |path: RepoPath| Visit {
            folder: path.parent(),
            path: path.file_name().to_vec(),
            role,
            language: foreign_language(path.file_name()).unwrap_or(Language::Rust),
            owns_folder: matches!(path.file_name(), b"mod.rs" | b"main.rs" | b"lib.rs"),
            site: None,
        };
        let is_source =
            |path: &RepoPath| path.as_bytes().ends_with(b".rs") || is_foreign(path.file_name());
        paths.into_iter().filter(is_source).map(visit).collect()
    }

    /// Reads in one batch what is not read ahead with the Rust sources.
    fn load_foreign(&self, visits: &[Visit]) -> Result<(), Error> {
        let foreign = visits
            .iter()
            .filter(|visit| matches!(visit.language, Language::Foreign | Language::Shell));
        let entries: Vec<_> = foreign
            .filter_map(|visit| {
                Some((self.files.entry(&visit.folder.child(&visit.path))?, Some(visit.language)))
            })
            .collect();
        if !entries.is_empty() {
            self.files.contents.load(entries.into_iter())?;
        }
        Ok(())
    }

    /// Cargo reruns a build script on any change in its package, unless the script says otherwise.
    fn build_script_watches_all(&self, index: usize, walk: &Walk) -> bool {
        let mut script =
            walk.sources.iter().filter(|source| source.role == Role::BuildScript).peekable();
        !self.crates[index].is_root
            && script.peek().is_some()
            && !script.any(|source| source.facts.limits_reruns)
    }

    fn walk(&mut self, index: usize, walk: &mut Walk) -> Result<(), Error> {
        while let Some(visit) = walk.pending.pop() {
            let (inner, name) =
                visit.path.split_at(visit.path.rfind_byte(b'/').map_or(0, |at| at + 1));
            let way = self.files.follow(&visit.folder, inner);
            let Some(folder) = way.path else { continue };
            let place = self.files.follow(&folder, name);
            let Some(path) = place.path else { continue };
            let node = self.crates[index].node(visit.role);
            let file = self.files.tree.find(&path);
            // An owned file is placed by its role, once that is known.
            let is_owned = file.is_some_and(|file| {
                self.owners[file] == Some(index) && !self.subject.settings.inert.matches(&path)
            });
            let is_linked = !way.links.is_empty() || !place.links.is_empty();
            if let Some(site) = visit.site.clone().filter(|_| is_linked || !is_owned) {
                self.link_files(
                    node,
                    &path,
                    [way.links, place.links].concat(),
                    EdgeKind::NamedPath(site),
                );
            }
            let facts = match file {
                Some(file) if walk.seen.insert((file, folder.clone(), visit.role)) => {
                    let role = walk.roles.entry(file).or_insert(visit.role);
                    *role = visit.role.min(*role);
                    Some(self.files.contents.facts(visit.language, &self.files.tree[file])?)
                }
                None if walk.absent.insert((path.clone(), visit.role)) => {
                    self.ignored_facts(visit.language, &path)
                }
                _ => None,
            };
            let Some(facts) = facts else { continue };
            let source = Source { path, folder, role: visit.role, facts };
            let stem =
                if visit.owns_folder { b"" } else { name.strip_suffix(b".rs").unwrap_or(name) };
            for module in &source.facts.modules {
                self.add_module(&source, stem, module, walk);
            }
            if let Some(place) = source.facts.unscanned {
                self.widen_unscanned(index, &source, place);
            }
            self.add_mentions(index, &source, &mut walk.pending);
            self.add_starts(index, &source);
            self.add_variables(index, &source);
            walk.sources.push(source);
        }
        Ok(())
    }

    /// A source that is too large to scan may name any file.
    fn widen_unscanned(&mut self, index: usize, source: &Source, place: Place) {
        let reader = Reader { index, role: source.role_at(place), site: source.site(place) };
        if self.is_declared(&reader) {
            return;
        }
        let note = format!(
            "{} is too large to scan, so every file counts as its input; `inputs` in config narrows that",
            source.path
        );
        if !self.draft.notes.contains(&note) {
            self.draft.notes.push(note);
        }
        let node = self.crates[index].node(reader.role);
        let everything = self.set_at(&RepoPath::root());
        self.draft.link(node, everything, EdgeKind::FolderAtBuild(reader.site));
        self.note_ignored_below(Some(node), &RepoPath::root());
    }

    /// Queues each file that a `mod` declaration can mean. `stem` is the folder, below the file's
    /// own, that holds its modules.
    fn add_module(&mut self, source: &Source, stem: &[u8], module: &Module, walk: &mut Walk) {
        let role = source.role_at(module.place);
        let site = Some(source.site(module.place));
        let mut queue = |path: Vec<u8>, owns_folder| {
            let folder = source.folder.clone();
            let language = Language::Rust;
            let site = site.clone();
            walk.pending.push(Visit { folder, path, role, language, owns_folder, site });
        };
        let home = [stem, module.nesting.as_bytes()].join(&b'/');
        for path in &module.paths {
            if module.nesting.is_empty() {
                queue(path.as_bytes().to_vec(), true);
            } else {
                queue([&home, path.as_bytes()].join(&b'/'), true);
                // A `path` on the inline module is relative to the file's own folder.
                queue([module.nesting.as_bytes(), path.as_bytes()].join(&b'/'), true);
            }
        }
        let Some(folder) = self.files.follow(&source.folder, &home).path.filter(|_| module.by_name)
        else {
            return;
        };
        if &*module.name == "*" {
            for path in self.files.tree.below(&folder).map(|file| &self.files.tree[file].path) {
                let below = path.relative_to(&folder).unwrap_or_default();
                if below.ends_with(b".rs") && !below.starts_with(b"bin/") && below != b"main.rs" {
                    queue([&home, below].join(&b'/'), path.file_name() == b"mod.rs");
                }
            }
            return;
        }
        let base = [&home, module.name.as_bytes()].join(&b'/');
        let stem = folder.child(&*module.name);
        let is_single_file =
            self.files.tree.find(&folder.child(format!("{}.rs", module.name))).is_some();
        let has_folder = !is_single_file && self.files.tree.contains(&stem);
        if has_folder {
            queue([&base[..], b"/mod.rs"].concat(), true);
        } else {
            queue([&base[..], b".rs"].concat(), false);
        }
        if !module.nesting.is_empty() && !is_single_file && !has_folder {
            for (ending, owns_folder) in [(".rs", false), ("/mod.rs", true)] {
                queue(
                    format!("{}/{}{ending}", module.nesting, module.name).into_bytes(),
                    owns_folder,
                );
            }
        }
        if role == Role::Test && source.role < Role::Test {
            walk.test_modules.push(stem);
        }
    }

    /// Makes a node depend on what a path holds, and on the links that lead there.
    pub(super) fn link_files(
        &mut self,
        node: usize,
        path: &RepoPath,
        links: Vec<FileId>,
        link: EdgeKind,
    ) {
        self.draft[node].files.extend(&links);
        links.iter().for_each(|&link| self.is_claimed[link] = true);
        self.note_if_unversioned(Some(node), path);
        if self.exists(path) {
            let set = self.set_at(path);
            self.draft.link(node, set, link);
            self.claim(set);
        }
    }

    /// Whether there is anything at a path, as far as git knows. A submodule may hold any path.
    pub(super) fn exists(&self, path: &RepoPath) -> bool {
        let tree = self.files.tree;
        let is_closed = |folder: &RepoPath| tree.below(folder).is_empty();
        let mut submodules = self.file_sets.submodules.iter().map(|&file| &tree[file].path);
        tree.contains(path) || submodules.any(|folder| path.is_within(folder) && is_closed(folder))
    }
}
