//! Applies the invalidator registry: the inputs whose change selects every target.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use downwind_core::registry::{self, Rule};
use downwind_core::{
    Boundary, Destination, Digest, Entry, FileId, Mode, Reached, RepoPath, Tree, Watch, ci_scripts,
    inert,
};
use downwind_engine::{Failure, Source};
use foldhash::HashSet;

use super::declared::Declared;
use super::model::{Model, Role, path_digest};
use super::settings::GraphSettings;
use super::syntax::{attributes, rc, starlark};

/// No edge leads to a platform that is registered and not chosen, yet its order can matter.
const EXECUTION_PLATFORMS: &str = "register_execution_platforms";

/// Finds the watched files of one tree. It needs no model of that tree, since a change in which
/// files are watched is also a change to one of them.
pub(super) struct Watcher<'a> {
    /// There is none outside a repository, where the tree is empty.
    pub(super) source: Option<&'a dyn Source>,
    pub(super) tree: &'a Tree,
    pub(super) declared: &'a Declared,
    /// For a comparison, the files that differ. No other needs to be read.
    pub(super) changed: Option<&'a HashSet<&'a RepoPath>>,
    pub(super) watches: Vec<Watch>,
}

impl Watcher<'_> {
    pub(super) fn add_files_of(&mut self, model: &Model) -> Result<(), Failure> {
        let tree = self.tree;
        let mut watched = BTreeSet::new();
        for (role, path) in &model.watched {
            let Destination { path, links } = self.declared.links.follow(path);
            // Above it there may be a submodule.
            let file = path.and_then(|path| path.ancestors().find_map(|path| tree.find(&path)));
            watched.extend(links.into_iter().chain(file).map(|file| (role, file)));
        }
        for (role, file) in watched {
            let entry = &tree[file];
            if !self.is_wanted(entry) {
                continue;
            }
            let rule = match role {
                Role::Rc => &registry::BAZELRC,
                Role::Version => &registry::BAZEL_VERSION,
                Role::OptionFile => &registry::OPTION_FILE,
                Role::Module => &registry::MODULE_FILE,
                Role::Workspace => &registry::WORKSPACE_FILE,
            };
            if !entry.is_file() || matches!(role, Role::Version | Role::OptionFile) {
                self.add(rule, entry, None, Some(entry.digest()));
                continue;
            }
            let text = self.read(entry)?;
            let calls = |function| starlark::meaning_of_calls(&text, function);
            match role {
                Role::Rc => self.add(rule, entry, None, rc::meaning(&text)),
                Role::Workspace => self.add(rule, entry, Some("its name"), calls("workspace")),
                _ if model.own_names.is_none() => {
                    self.add(rule, entry, None, starlark::meaning(&text))
                }
                _ => {}
            }
            if *role != Role::Rc {
                self.add(
                    &registry::PLATFORM,
                    entry,
                    Some(EXECUTION_PLATFORMS),
                    calls(EXECUTION_PLATFORMS),
                );
            }
        }
        let changed = self.changed.into_iter().flatten().filter_map(|path| self.tree.get(path));
        for entry in changed.filter(|it| model.absent_option_files.contains(&path_digest(&it.path)))
        {
            self.add(&registry::OPTION_FILE, entry, None, Some(entry.digest()));
        }
        Ok(())
    }

    /// What downwind's own config names, the CI files that run it, and git's attributes.
    pub(super) fn add_own_files(
        &mut self,
        settings: &GraphSettings,
        workspace: &RepoPath,
    ) -> Result<(), Failure> {
        let tree = self.tree;
        let names = registry::DOWNWIND_CONFIG.patterns();
        let usual = workspace
            .ancestors()
            .flat_map(|folder| names.iter().map(move |name| folder.child(name)));
        let Declared { links, global_inputs, .. } = self.declared;
        let config = links.reach(usual.chain(settings.config_file.clone()));
        self.add_whole(&registry::DOWNWIND_CONFIG, &config);
        self.add_whole(&registry::GLOBAL_INPUT, global_inputs);
        // A link at the top can stand for a folder of CI files.
        let mut ci_starts = Vec::new();
        for entry in tree.entries() {
            let path = &entry.path;
            if path.file_name() == b".gitattributes" && self.is_wanted(entry) {
                let meaning = attributes::meaning(&self.read(entry)?);
                self.add(&registry::GIT_ATTRIBUTES, entry, None, meaning);
            }
            if inert::is_ci_file(path) || entry.mode == Mode::Symlink && path.parent().is_root() {
                ci_starts.push(path.clone());
            }
        }
        let counts = |path: &RepoPath| {
            inert::is_ci_file(path) && !inert::is_prose(path) && !settings.inert.matches(path)
        };
        for path in links.find(ci_starts, &counts) {
            let reached = links.reach([path]);
            let is_wanted = reached.files.iter().any(|&file| self.is_wanted(&tree[file]));
            if is_wanted && self.runs_downwind(&reached)? {
                self.add_whole(&registry::CI_CONFIG, &reached);
            }
        }
        Ok(())
    }

    fn add_whole(&mut self, rule: &'static Rule, reached: &Reached) {
        let tree = self.tree;
        for &file in &reached.files {
            self.add(rule, &tree[file], None, Some(tree[file].digest()));
        }
    }

    fn runs_downwind(&self, ci_files: &Reached) -> Result<bool, Failure> {
        let mut seen = ci_files.files.clone();
        let mut pending: Vec<FileId> = seen.iter().copied().collect();
        while let Some(entry) = pending.pop().map(|file| &self.tree[file]) {
            let text = self.read(entry)?;
            if ci_scripts::runs_downwind(&text) {
                return Ok(true);
            }
            let called = ci_scripts::named_paths(&text).flat_map(|word| self.called(word));
            pending.extend(called.filter(|file| seen.insert(*file)));
        }
        Ok(false)
    }

    /// The scripts at a path that a CI file names, by that name or by the one that links lead to.
    fn called(&self, word: &[u8]) -> BTreeSet<FileId> {
        let links = &self.declared.links;
        let mut files = ci_scripts::called(self.tree, word);
        if let Some(real) = RepoPath::root().join(word).and_then(|path| links.follow(&path).path) {
            files.extend(ci_scripts::called(self.tree, real.as_bytes()));
        }
        links.reach(files.into_iter().map(|file| self.tree[file].path.clone())).files
    }

    fn is_wanted(&self, entry: &Entry) -> bool {
        self.changed.is_none_or(|changed| changed.contains(&entry.path))
    }

    fn read(&self, entry: &Entry) -> Result<Vec<u8>, Failure> {
        let content = Mutex::new(Vec::new());
        if let Some(source) = self.source.filter(|_| entry.is_file()) {
            source.read(&[entry], &|_, blob| {
                *content.lock().unwrap_or_else(PoisonError::into_inner) = blob.bytes.to_vec();
            })?;
        }
        Ok(content.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// A file that means nothing has no digest, and is as good as absent.
    fn add(
        &mut self,
        rule: &'static Rule,
        entry: &Entry,
        detail: Option<&str>,
        digest: Option<Digest>,
    ) {
        let detail = detail.map(str::to_owned);
        self.watches.extend(digest.map(|digest| global(rule, entry.path.clone(), detail, digest)));
    }
}

/// The parts of a model that apply to every target. `module` is the path of `MODULE.bazel`.
pub(super) fn of_graph(
    model: &Model,
    configuration: Option<&str>,
    module: &RepoPath,
) -> Vec<Watch> {
    let detail = |text: &str| {
        Some(configuration.map_or(text.to_owned(), |name| format!("{text} for {name}")))
    };
    let platforms = model.platforms.iter().map(|platform| {
        let path = platform.build_file.as_ref().unwrap_or(module).clone();
        global(&registry::PLATFORM, path, detail(&platform.label), platform.digest)
    });
    let names = model
        .own_names
        .map(|names| global(&registry::MODULE_FILE, module.clone(), detail("its name"), names));
    platforms.chain(names).collect()
}

fn global(rule: &'static Rule, path: RepoPath, detail: Option<String>, digest: Digest) -> Watch {
    Watch { rule, path, detail, digest, boundary: Boundary::All }
}
