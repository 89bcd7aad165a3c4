//! Applies the invalidator registry: the inputs whose change selects every target.

use std::collections::BTreeSet;

use downwind_core::graph::{Boundary, Invalidator, Rule};
use downwind_core::repo::{Destination, Entry, Links, Tree};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, read_file};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::model::{Model, Role, path_digest};
use super::syntax::{attributes, rc, starlark};

/// No edge leads to a platform that is registered and not chosen, yet its order can matter.
const EXECUTION_PLATFORMS: &str = "register_execution_platforms";

/// Finds the watched files of one tree. It needs no model of that tree, since a change in which
/// files are watched is also a change to one of them.
pub(super) struct InvalidatorFinder<'a> {
    /// There is none outside a repository, where the tree is empty.
    pub(super) source: Option<&'a dyn Repository>,
    pub(super) tree: &'a Tree,
    pub(super) links: &'a Links,
    /// For a comparison, the files that differ. No other needs to be read.
    pub(super) changed: Option<&'a HashSet<&'a RepoPath>>,
    pub(super) invalidators: Vec<Invalidator>,
}

impl InvalidatorFinder<'_> {
    pub(super) fn add_files_of(&mut self, model: &Model) -> Result<(), Failure> {
        let tree = self.tree;
        let mut watched = BTreeSet::new();
        for (role, path) in &model.watched {
            let Destination { path, links } = self.links.follow(path);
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
                Role::Rc => &crate::rules::BAZELRC,
                Role::Version => &crate::rules::BAZEL_VERSION,
                Role::OptionFile => &crate::rules::OPTION_FILE,
                Role::Module => &crate::rules::MODULE_FILE,
                Role::Workspace => &crate::rules::WORKSPACE_FILE,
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
                    &crate::rules::PLATFORM,
                    entry,
                    Some(EXECUTION_PLATFORMS),
                    calls(EXECUTION_PLATFORMS),
                );
            }
        }
        let changed = self.changed.into_iter().flatten().filter_map(|path| self.tree.get(path));
        for entry in changed.filter(|it| model.absent_option_files.contains(&path_digest(&it.path)))
        {
            self.add(&crate::rules::OPTION_FILE, entry, None, Some(entry.digest()));
        }
        Ok(())
    }

    /// git's attributes decide what a checkout makes of a file's content.
    pub(super) fn add_git_attributes(&mut self) -> Result<(), Failure> {
        for entry in self.tree.entries() {
            if entry.path.file_name() == b".gitattributes" && self.is_wanted(entry) {
                let meaning = attributes::meaning(&self.read(entry)?);
                self.add(&crate::rules::GIT_ATTRIBUTES, entry, None, meaning);
            }
        }
        Ok(())
    }

    fn read(&self, entry: &Entry) -> Result<Vec<u8>, Failure> {
        self.source.map_or(Ok(Vec::new()), |source| read_file(source, entry))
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
        self.invalidators
            .extend(digest.map(|digest| global(rule, entry.path.clone(), detail, digest)));
    }
}

/// The parts of a model that apply to every target. `module` is the path of `MODULE.bazel`.
pub(super) fn of_graph(
    model: &Model,
    configuration: Option<&str>,
    module: &RepoPath,
) -> Vec<Invalidator> {
    let detail = |text: &str| {
        Some(configuration.map_or(text.to_owned(), |name| format!("{text} for {name}")))
    };
    let platforms = model.platforms.iter().map(|platform| {
        let path = platform.build_file.as_ref().unwrap_or(module).clone();
        global(&crate::rules::PLATFORM, path, detail(&platform.label), platform.digest)
    });
    let names = model
        .own_names
        .map(|names| global(&crate::rules::MODULE_FILE, module.clone(), detail("its name"), names));
    platforms.chain(names).collect()
}

fn global(
    rule: &'static Rule,
    path: RepoPath,
    detail: Option<String>,
    digest: Digest,
) -> Invalidator {
    Invalidator { rule, path, detail, digest, boundary: Boundary::All }
}
