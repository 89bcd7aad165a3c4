//! Applies the invalidator registry: the inputs whose change selects every target.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_core::graph::{Boundary, Invalidator, Rule};
use downwind_core::repo::{Destination, Entry, Links, Tree};
use downwind_engine::failure::Failure;
use downwind_engine::repository::read_links;
use downwind_engine::repository::{Repository, read_file};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::model::graph::{InvalidatorRole, Model, path_digest};
use crate::rules;
use crate::syntax::{attributes, rc, starlark};

/// No edge leads to a platform that is registered and not chosen, yet its order can matter.
const EXECUTION_PLATFORMS: &str = "register_execution_platforms";

/// The part of an rc file that no model has.
pub(super) const STARTUP_OPTIONS: &str = "its startup options";

/// Finds the invalidators among the files of one tree. It needs no model of that tree, since a
/// change in which files are invalidators is also a change to one of them.
pub(crate) struct InvalidatorFinder<'a> {
    /// There is none outside a repository, where the tree is empty.
    pub(crate) repository: Option<&'a dyn Repository>,
    pub(crate) tree: &'a Tree,
    pub(crate) links: &'a Links,
    /// For a comparison, the files that differ. No other needs to be read.
    pub(crate) changed: Option<&'a HashSet<&'a RepoPath>>,
    pub(crate) found: FileInvalidators,
}

/// What the files of one tree mean for every target.
#[derive(Default)]
pub(crate) struct FileInvalidators {
    pub(crate) invalidators: Vec<Invalidator>,
    /// The meaning of each rc file. It counts through the options that Bazel makes of it.
    pub(crate) rc_files: BTreeMap<RepoPath, Digest>,
}

/// The invalidators of a revision, by the files that some models name.
pub(super) fn of_files(
    repository: &dyn Repository,
    tree: &Arc<Tree>,
    models: &[Arc<Model>],
    changed: Option<&HashSet<&RepoPath>>,
) -> Result<FileInvalidators, Failure> {
    let links = &read_links(repository, tree)?;
    let mut finder = InvalidatorFinder {
        repository: Some(repository),
        tree,
        links,
        changed,
        found: FileInvalidators::default(),
    };
    models.iter().try_for_each(|model| finder.add_files_of(model))?;
    finder.add_git_attributes()?;
    Ok(finder.found)
}

impl InvalidatorFinder<'_> {
    pub(crate) fn add_files_of(&mut self, model: &Model) -> Result<(), Failure> {
        let tree = self.tree;
        let mut invalidator_files = BTreeSet::new();
        for (role, path) in &model.invalidator_files {
            let Destination { path, links } = self.links.follow(path);
            // The path may be inside a submodule, which then stands for it.
            let file = path.and_then(|path| path.ancestors().find_map(|path| tree.find(&path)));
            invalidator_files.extend(links.into_iter().chain(file).map(|file| (role, file)));
        }
        for (role, file) in invalidator_files {
            let entry = &tree[file];
            if !self.is_wanted(entry) {
                continue;
            }
            let rule = match role {
                InvalidatorRole::Rc => &rules::BAZELRC,
                InvalidatorRole::Version => &rules::BAZEL_VERSION,
                InvalidatorRole::OptionFile => &rules::OPTION_FILE,
                InvalidatorRole::Module => &rules::MODULE_FILE,
                InvalidatorRole::Workspace => &rules::WORKSPACE_FILE,
            };
            if !entry.is_file()
                || matches!(role, InvalidatorRole::Version | InvalidatorRole::OptionFile)
            {
                self.add(rule, entry, None, Some(entry.digest()));
                continue;
            }
            let text = self.read(entry)?;
            let calls = |function| starlark::meaning_of_calls(&text, function);
            match role {
                InvalidatorRole::Rc => {
                    self.found
                        .rc_files
                        .extend(rc::meaning(&text).map(|meaning| (entry.path.clone(), meaning)));
                    self.add(rule, entry, Some(STARTUP_OPTIONS), rc::meaning_of_startup(&text));
                }
                InvalidatorRole::Workspace => {
                    self.add(rule, entry, Some("its name"), calls("workspace"))
                }
                _ if model.own_names.is_none() => {
                    self.add(rule, entry, None, starlark::meaning(&text))
                }
                _ => {}
            }
            if *role != InvalidatorRole::Rc {
                self.add(
                    &rules::PLATFORM,
                    entry,
                    Some(EXECUTION_PLATFORMS),
                    calls(EXECUTION_PLATFORMS),
                );
            }
        }
        let changed = self.changed.into_iter().flatten().filter_map(|path| self.tree.get(path));
        for entry in
            changed.filter(|entry| model.absent_option_files.contains(&path_digest(&entry.path)))
        {
            self.add(&rules::OPTION_FILE, entry, None, Some(entry.digest()));
        }
        Ok(())
    }

    /// git's attributes decide what a checkout makes of a file's content.
    fn add_git_attributes(&mut self) -> Result<(), Failure> {
        for entry in self.tree.entries() {
            if entry.path.file_name() == b".gitattributes" && self.is_wanted(entry) {
                let meaning = attributes::meaning(&self.read(entry)?);
                self.add(&rules::GIT_ATTRIBUTES, entry, None, meaning);
            }
        }
        Ok(())
    }

    fn read(&self, entry: &Entry) -> Result<Vec<u8>, Failure> {
        self.repository.map_or(Ok(Vec::new()), |repository| read_file(repository, entry))
    }

    fn is_wanted(&self, entry: &Entry) -> bool {
        self.changed.is_none_or(|changed| changed.contains(&entry.path))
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
        self.found
            .invalidators
            .extend(digest.map(|digest| global(rule, entry.path.clone(), detail, digest)));
    }
}

/// The parts of a model that apply to every target. `module` is the path of `MODULE.bazel`.
pub(crate) fn of_graph(
    model: &Model,
    configuration: Option<&str>,
    module: &RepoPath,
) -> Vec<Invalidator> {
    let detail = |text: &str| {
        Some(configuration.map_or(text.to_owned(), |name| format!("{text} for {name}")))
    };
    let platforms = model.platforms.iter().map(|platform| {
        let path = platform.build_file.as_ref().unwrap_or(module).clone();
        global(&rules::PLATFORM, path, detail(&platform.label), platform.digest)
    });
    let names = model
        .own_names
        .map(|names| global(&rules::MODULE_FILE, module.clone(), detail("its name"), names));
    platforms.chain(names).collect()
}

pub(super) fn global(
    rule: &'static Rule,
    path: RepoPath,
    detail: Option<String>,
    digest: Digest,
) -> Invalidator {
    Invalidator { rule, path, detail, digest, boundary: Boundary::All }
}
