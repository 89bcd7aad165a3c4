//! Reads the files of one crate: its targets, all that they lead to, and then the rest of its folder.

use std::sync::Arc;

use bstr::ByteSlice;
use downwind_core::graph::EdgeKind;
use downwind_core::repo::FileId;
use downwind_schema::path::RepoPath;
use foldhash::{HashMap, HashSet};

use super::exact::{modules, owned_files, variables};
use super::finding::{Findings, Input, Method};
use super::guess::caller_relative::CallerRelativePaths;
use super::guess::sibling_files::SiblingFiles;
use super::guess::{path_candidates, path_refs, programs, transitive_sources, words};
use super::source::{Source, Visit};
use crate::error::Error;
use crate::inventory::{Crate, Inventory, Role};
use crate::scan::{Anchor, Facts, Language, PathRef, Place};

pub(super) struct Walk<'a, 'w> {
    inventory: &'a Inventory<'a>,
    krate: &'a Crate<'a>,
    caller_relative: &'w mut CallerRelativePaths<'a>,
    siblings: &'w mut SiblingFiles<'a>,
    pending: Vec<Visit>,
    sources: Vec<Source>,
    findings: Findings,
    /// A file is read once for each folder that it is reached in, and each role.
    seen: HashSet<(FileId, RepoPath, Role)>,
    /// The paths that have been looked for on disk, since git has no file there.
    absent: HashSet<(RepoPath, Role)>,
    /// The earliest role in which each file is compiled.
    roles: HashMap<FileId, Role>,
    /// Modules that library or binary code declares for tests alone, without `.rs`.
    test_modules: Vec<RepoPath>,
}

impl<'a, 'w> Walk<'a, 'w> {
    pub(super) fn new(
        inventory: &'a Inventory<'a>,
        krate: &'a Crate<'a>,
        caller_relative: &'w mut CallerRelativePaths<'a>,
        siblings: &'w mut SiblingFiles<'a>,
    ) -> Self {
        Self {
            inventory,
            krate,
            caller_relative,
            siblings,
            pending: Vec::new(),
            sources: Vec::new(),
            findings: Findings::default(),
            seen: HashSet::default(),
            absent: HashSet::default(),
            roles: HashMap::default(),
            test_modules: Vec::new(),
        }
    }

    pub(super) fn run(mut self) -> Result<(Vec<Source>, Findings), Error> {
        let Self { inventory, krate, .. } = self;
        self.pending = modules::target_roots(krate, &mut self.findings);
        self.read_pending()?;

        let owned =
            owned_files::sort(inventory, krate, &self.sources, &self.roles, &self.test_modules);
        self.pending = owned.unreached;
        self.prefetch_foreign()?;
        self.read_pending()?;

        for (role, files) in Role::ALL.into_iter().zip(owned.by_role) {
            self.findings.add(Method::Ownership, krate.node(role), Input::Owned(files));
        }
        let submodules = Input::Submodules(krate.folder.clone());
        self.findings.add(Method::Ownership, krate.nodes.library, submodules);
        Ok((self.sources, self.findings))
    }

    /// Reads in one batch the pending files that were not read ahead with the Rust sources.
    fn prefetch_foreign(&self) -> Result<(), Error> {
        let files = self.inventory.files;
        let entries: Vec<_> = self
            .pending
            .iter()
            .filter(|visit| matches!(visit.language, Language::Foreign | Language::Shell))
            .filter_map(|visit| {
                Some((files.entry(&visit.folder.child(&visit.path))?, Some(visit.language)))
            })
            .collect();
        if !entries.is_empty() {
            files.contents.load(entries.into_iter())?;
        }
        Ok(())
    }

    fn read_pending(&mut self) -> Result<(), Error> {
        while let Some(visit) = self.pending.pop() {
            self.visit(visit)?;
        }
        Ok(())
    }

    fn visit(&mut self, visit: Visit) -> Result<(), Error> {
        let Self { inventory, krate, .. } = *self;
        let Visit { role, language, .. } = visit;
        let name_start = visit.path.rfind_byte(b'/').map_or(0, |slash| slash + 1);
        let (inner_folder, name) = visit.path.split_at(name_start);
        let to_folder = inventory.files.follow(&visit.folder, inner_folder);
        let Some(folder) = to_folder.path else { return Ok(()) };
        let to_file = inventory.files.follow(&folder, name);
        let Some(path) = to_file.path else { return Ok(()) };
        let file = inventory.tree.find(&path);

        // An owned file needs no edge: it joins a node once its role is known.
        let is_owned = file.is_some_and(|file| {
            inventory.owns(krate, file) && !inventory.settings.inert.matches(&path)
        });
        let is_linked = !to_folder.links.is_empty() || !to_file.links.is_empty();
        if let Some(site) = visit.site
            && (is_linked || !is_owned)
        {
            let links = [to_folder.links, to_file.links].concat();
            let input = Input::Named { path: path.clone(), links, edge: EdgeKind::NamedPath(site) };
            self.findings.add(Method::CompiledSource, krate.node(role), input);
        }

        let Some(facts) = self.unread_facts(file, &path, &folder, role, language)? else {
            return Ok(());
        };
        let source = Source { path, folder, role, facts };
        let stem = if visit.owns_folder { b"" } else { name.strip_suffix(b".rs").unwrap_or(name) };
        self.read(&source, stem);
        self.sources.push(source);
        Ok(())
    }

    /// The facts of a file, unless it is missing or has been read in this way before.
    fn unread_facts(
        &mut self,
        file: Option<FileId>,
        path: &RepoPath,
        folder: &RepoPath,
        role: Role,
        language: Language,
    ) -> Result<Option<Arc<Facts>>, Error> {
        let Inventory { files, tree, disk, .. } = self.inventory;
        Ok(match file {
            Some(file) if self.seen.insert((file, folder.clone(), role)) => {
                let earliest = self.roles.entry(file).or_insert(role);
                *earliest = role.min(*earliest);
                Some(files.contents.facts(language, &tree[file])?)
            }
            None if self.absent.insert((path.clone(), role)) => disk.scan_ignored(language, path),
            _ => None,
        })
    }

    /// Applies every method to one source. `stem` is the folder, below the source's own, that holds
    /// its modules.
    fn read(&mut self, source: &Source, stem: &[u8]) {
        let Self { inventory, krate, .. } = *self;
        for module in &source.facts.modules {
            let test_module = modules::queue(inventory, source, stem, module, &mut self.pending);
            self.test_modules.extend(test_module);
        }
        if let Some(place) = source.facts.unscanned {
            self.widen_unscanned(source, place);
        }
        for path_ref in &source.facts.path_refs {
            self.follow_path_ref(source, path_ref);
        }
        variables::queue_manifest_files(krate, source, &mut self.pending);
        words::find(inventory, krate, source, &mut self.findings);
        transitive_sources::queue_named_by_word(inventory, krate, source, &mut self.pending);
        self.caller_relative.record_words(krate, source);
        programs::find(inventory, krate, source, &mut self.findings);
        variables::find(inventory, krate, source, &mut self.findings);
    }

    /// A source that is too large to scan may name any file.
    fn widen_unscanned(&mut self, source: &Source, place: Place) {
        let referrer = source.referrer(self.krate, place);
        if !referrer.has_declared_inputs() {
            let node = referrer.node();
            self.findings.add(Method::UnscannedSource, node, Input::Unscanned(referrer.site));
        }
    }

    fn follow_path_ref(&mut self, source: &Source, path_ref: &PathRef) {
        let inventory = self.inventory;
        let referrer = source.referrer(self.krate, path_ref.place);
        if !path_refs::is_believed(path_ref, &referrer) {
            return;
        }
        let findings = &mut self.findings;
        for candidate in path_candidates::of(inventory, &referrer, source, path_ref) {
            let found = path_refs::find(
                inventory,
                Method::PathRef,
                &referrer,
                &candidate,
                path_ref,
                findings,
            );
            let Some(path) = found else {
                // An included source that git does not have may be generated, and ignored.
                if path_ref.anchor == Anchor::IncludedSource {
                    self.pending.push(candidate.into_visit(referrer.role, Language::Rust));
                }
                continue;
            };
            if programs::builds_named_packages(source) {
                programs::find_package_at(inventory, &referrer, &path, findings);
            }
            self.siblings.record_path(&referrer, path_ref, &path);
            let pending = &mut self.pending;
            transitive_sources::queue(inventory, &referrer, candidate, &path, path_ref, pending);
        }
        self.caller_relative.record_path(&referrer, path_ref);
    }
}
