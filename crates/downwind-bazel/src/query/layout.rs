//! Where a tree and its Bazel server are on disk, and how to keep that out of digests.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, Finder};
use downwind_core::repo::Tree;
use downwind_schema::path::RepoPath;

use crate::client::options::Options;
use crate::error::Error;

/// A tree on disk: the checkout, or a scratch copy of a commit.
#[derive(Clone, Copy)]
pub(crate) struct WorkTree<'a> {
    /// The canonical path of its top folder.
    pub(crate) root: &'a Path,
    pub(crate) tree: &'a Tree,
    /// The folder of the Bazel workspace.
    pub(crate) workspace: &'a RepoPath,
    /// For a scratch copy, the checkout, whose files must play no part.
    pub(crate) beside: Option<&'a Path>,
    /// For a scratch copy, the output base whose fetched repositories it uses.
    pub(crate) lender: Option<&'a Path>,
    /// Whether a source that git does not track is hashed like one outside the checkout.
    pub(crate) hashes_untracked: bool,
}

/// A work tree with the folders of its Bazel server.
pub(crate) struct DiskLayout<'a> {
    pub(crate) work_tree: WorkTree<'a>,
    output_base: PathBuf,
    install_base: PathBuf,
    /// Where Bazel shares fetched repositories among output bases.
    caches: Vec<PathBuf>,
    /// Each folder of this machine, and its placeholder. Every attribute is searched for them.
    placeholders: Vec<(Finder<'static>, &'static str)>,
}

impl WorkTree<'_> {
    pub(crate) fn on_disk(&self, path: &RepoPath) -> PathBuf {
        on_disk(self.root, path)
    }
}

pub(crate) fn on_disk(root: &Path, path: &RepoPath) -> PathBuf {
    root.join(downwind_os::path_of_bytes(path.as_bytes()))
}

impl<'a> DiskLayout<'a> {
    pub(crate) fn new(work_tree: WorkTree<'a>, options: &Options) -> Result<Self, Error> {
        let folder = |name: &str| {
            let flag = options.startup.iter().rfind(|flag| flag.option_name == name);
            let unnamed = || Error::Events(format!("they do not give the {name}"));
            Ok::<_, Error>(Path::new(&flag.ok_or_else(unnamed)?.option_value).canonicalize()?)
        };
        let named = ["repository_cache", "repo_contents_cache"].map(|name| options.value(name));
        let named = named.into_iter().flatten().map(|path| options.resolve(path));
        let usual = folder("output_user_root").map(|root| root.join("cache"));
        let caches = named.chain(usual).filter_map(|path| path.canonicalize().ok());
        let caches = caches.filter(|cache| !work_tree.root.starts_with(cache)).collect();
        Ok(Self::with_folders(work_tree, folder("output_base")?, folder("install_base")?, caches))
    }

    pub(crate) fn with_folders(
        work_tree: WorkTree<'a>,
        output_base: PathBuf,
        install_base: PathBuf,
        caches: Vec<PathBuf>,
    ) -> Self {
        let mut folders = vec![
            (&*output_base, "%output_base%"),
            (&*install_base, "%install_base%"),
            (work_tree.root, "%checkout%"),
        ];
        folders.splice(..0, work_tree.lender.map(|lender| (lender, "%output_base%")));
        if let Some(checkout) = work_tree.beside {
            folders.push((checkout, "%checkout%"));
        }
        let finder =
            |folder: &Path| Finder::new(folder.as_os_str().as_encoded_bytes()).into_owned();
        let placeholders = folders
            .into_iter()
            .map(|(folder, placeholder)| (finder(folder), placeholder))
            .collect();
        Self { work_tree, output_base, install_base, caches, placeholders }
    }

    /// The repository path of a place on disk, by its text alone.
    pub(crate) fn inside(&self, path: &Path) -> Option<RepoPath> {
        let rest = path.strip_prefix(self.work_tree.root).ok()?;
        // The output base may be inside the checkout.
        if self.is_made_by_bazel(path) {
            return None;
        }
        RepoPath::root().join(rest.as_os_str().as_encoded_bytes())
    }

    /// Whether Bazel itself made what is at a path.
    pub(crate) fn is_made_by_bazel(&self, path: &Path) -> bool {
        let own = [&self.output_base, &self.install_base].into_iter().chain(&self.caches);
        own.map(PathBuf::as_path)
            .chain(self.work_tree.lender)
            .any(|folder| path.starts_with(folder))
    }

    /// Whether a scratch copy has reached into the checkout.
    pub(crate) fn reaches_checkout(&self, path: &Path) -> bool {
        let is_own = path.starts_with(self.work_tree.root) || self.is_made_by_bazel(path);
        !is_own && self.work_tree.beside.is_some_and(|checkout| path.starts_with(checkout))
    }

    /// The copy's own file for a path by which it has reached into the checkout.
    pub(crate) fn counterpart_in_copy(&self, path: &Path) -> Option<PathBuf> {
        let checkout = self.work_tree.beside.filter(|_| self.reaches_checkout(path))?;
        Some(self.work_tree.root.join(path.strip_prefix(checkout).ok()?))
    }

    pub(crate) fn output_base(&self) -> &Path {
        &self.output_base
    }

    /// The name of the external repository that holds a path.
    pub(crate) fn repository_of<'p>(&self, path: &'p Path) -> Option<&'p str> {
        path.strip_prefix(&self.output_base)
            .ok()?
            .strip_prefix("external")
            .ok()?
            .iter()
            .next()?
            .to_str()
    }

    /// The top folder of an external repository.
    pub(crate) fn repository(&self, name: &str) -> PathBuf {
        self.output_base.join("external").join(name)
    }

    /// A text with the folders of this machine replaced by placeholders, such as `%checkout%`.
    pub(crate) fn portable<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.placeholders.iter().fold(text.into(), |text, (folder, placeholder)| {
            match folder.find(&*text) {
                Some(_) => text.replace(folder.needle(), placeholder).into(),
                None => text,
            }
        })
    }
}
