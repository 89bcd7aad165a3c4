//! Where a tree and its Bazel server are on disk, and how to keep that out of digests.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use bstr::{ByteSlice, Finder};
use downwind_core::repo::Tree;
use downwind_schema::path::RepoPath;

use crate::error::Error;
use crate::options::Options;

/// A tree on disk: the checkout, or a scratch copy of a commit.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    /// The canonical path of its top folder.
    pub(super) root: &'a Path,
    pub(super) tree: &'a Tree,
    /// The folder of the Bazel workspace.
    pub(super) workspace: &'a RepoPath,
    /// For a scratch copy, the checkout, whose files must play no part.
    pub(super) beside: Option<&'a Path>,
    /// Whether a source that git does not track is hashed like one outside the checkout.
    pub(super) hashes_untracked: bool,
}

/// A site with the folders of its server.
pub(super) struct Place<'a> {
    pub(super) site: Site<'a>,
    output_base: PathBuf,
    install_base: PathBuf,
    /// Where Bazel shares fetched repositories among output bases.
    caches: Vec<PathBuf>,
    /// Each folder of its own, and what stands for it. Every attribute is searched for them.
    roles: Vec<(Finder<'static>, &'static str)>,
}

impl Site<'_> {
    pub(super) fn on_disk(&self, path: &RepoPath) -> PathBuf {
        on_disk(self.root, path)
    }
}

pub(super) fn on_disk(root: &Path, path: &RepoPath) -> PathBuf {
    root.join(downwind_os::path_of_bytes(path.as_bytes()))
}

impl<'a> Place<'a> {
    pub(super) fn new(site: Site<'a>, options: &Options) -> Result<Self, Error> {
        let folder = |name: &str| {
            let flag = options.startup.iter().rfind(|flag| flag.option_name == name);
            let unnamed = || Error::Events(format!("they do not give the {name}"));
            Ok::<_, Error>(Path::new(&flag.ok_or_else(unnamed)?.option_value).canonicalize()?)
        };
        let named = ["repository_cache", "repo_contents_cache"].map(|name| options.value(name));
        let named = named.into_iter().flatten().map(|path| options.resolve(path));
        let usual = folder("output_user_root").map(|root| root.join("cache"));
        let caches = named.chain(usual).filter_map(|path| path.canonicalize().ok());
        let caches = caches.filter(|cache| !site.root.starts_with(cache)).collect();
        Ok(Self::with_folders(site, folder("output_base")?, folder("install_base")?, caches))
    }

    pub(super) fn with_folders(
        site: Site<'a>,
        output_base: PathBuf,
        install_base: PathBuf,
        caches: Vec<PathBuf>,
    ) -> Self {
        let own = [
            (&*output_base, "%output_base%"),
            (&*install_base, "%install_base%"),
            (site.root, "%checkout%"),
        ];
        let roles = (own.into_iter().chain(site.beside.map(|folder| (folder, "%checkout%"))))
            .map(|(folder, role)| {
                (Finder::new(folder.as_os_str().as_encoded_bytes()).into_owned(), role)
            })
            .collect();
        Self { site, output_base, install_base, caches, roles }
    }

    /// The repository path of a place on disk, by its text alone.
    pub(super) fn inside(&self, path: &Path) -> Option<RepoPath> {
        let rest = path.strip_prefix(self.site.root).ok().filter(|_| !self.is_bazels(path))?;
        RepoPath::root().join(rest.as_os_str().as_encoded_bytes())
    }

    /// Whether Bazel itself made what is at a path.
    pub(super) fn is_bazels(&self, path: &Path) -> bool {
        [&self.output_base, &self.install_base]
            .into_iter()
            .chain(&self.caches)
            .any(|it| path.starts_with(it))
    }

    /// Whether a scratch copy has reached into the checkout.
    pub(super) fn is_trespass(&self, path: &Path) -> bool {
        let is_own = path.starts_with(self.site.root) || self.is_bazels(path);
        !is_own && self.site.beside.is_some_and(|checkout| path.starts_with(checkout))
    }

    /// The top folder of an external repository.
    pub(super) fn repository(&self, name: &str) -> PathBuf {
        self.output_base.join("external").join(name)
    }

    /// A text with this place's own folders replaced by their roles.
    pub(super) fn portable<'t>(&self, text: &'t [u8]) -> Cow<'t, [u8]> {
        self.roles.iter().fold(text.into(), |text, (folder, role)| match folder.find(&*text) {
            Some(_) => text.replace(folder.needle(), role).into(),
            None => text,
        })
    }
}
