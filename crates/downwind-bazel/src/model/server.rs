//! What the server of the checkout has fetched, and can lend to a scratch copy of the base.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::repo::{Difference, Tree};
use downwind_schema::path::RepoPath;
use walkdir::WalkDir;

use crate::client::options::Options;
use crate::query::layout::DiskLayout;
use crate::query::server_reads::ServerReads;

/// How many digits the name of an output base has that Bazel has chosen itself.
const DEFAULT_NAME_LENGTH: usize = 32;

pub(crate) struct Server {
    pub(crate) output_base: PathBuf,
    /// Whether Bazel has derived that from the workspace's path, so that no wrapper insists on it.
    pub(crate) has_default_output_base: bool,
    /// The external repositories that are up to date.
    repositories: BTreeSet<String>,
    /// The files of the checkout that those may rest on.
    read: BTreeSet<RepoPath>,
    /// The folders of the checkout whose names they may rest on.
    listed: BTreeSet<RepoPath>,
}

impl Server {
    pub(super) fn new(
        layout: &DiskLayout<'_>,
        options: &Options,
        reads: Option<&ServerReads>,
    ) -> Self {
        let output_base = layout.output_base().to_owned();
        let mut named = options.startup.iter().filter(|flag| flag.option_name == "output_base");
        let name = named
            .next_back()
            .and_then(|flag| flag.option_value.rsplit('/').next())
            .unwrap_or_default();
        let has_default_output_base =
            name.len() == DEFAULT_NAME_LENGTH && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let repositories =
            reads.iter().flat_map(|reads| reads.repositories(layout)).map(str::to_owned).collect();
        let mut read = BTreeSet::new();
        let mut listed = BTreeSet::new();
        for (path, is_listing) in reads.iter().flat_map(|reads| reads.inputs_of_repositories()) {
            let real = path.canonicalize().ok();
            let spellings = [Some(path), real.as_deref()].into_iter().flatten();
            let inputs = if is_listing { &mut listed } else { &mut read };
            inputs.extend(spellings.filter_map(|path| layout.inside(path)));
        }
        Self { output_base, has_default_output_base, repositories, read, listed }
    }

    /// Whether the trees differ in nothing that Bazel knows a repository to rest on.
    pub(crate) fn has_same_repositories(&self, own: &Tree, other: &Tree) -> bool {
        own.changes_since(other).into_iter().all(|(path, difference)| {
            // A rule may have asked only whether a folder is there.
            let is_noticed = |folder: RepoPath| {
                self.listed.contains(&folder)
                    || self.read.contains(&folder)
                        && own.contains(&folder) != other.contains(&folder)
            };
            !self.read.contains(path)
                && (difference == Difference::Modified || !path.ancestors().any(is_noticed))
        })
    }

    /// The flags that make another server take these repositories as they are. One with a link
    /// into the checkout is left out, since a copy must have its own files there.
    pub(crate) fn overrides(&self, checkout: &Path) -> Vec<String> {
        let leads_to_checkout = |link: &Path| {
            link.canonicalize().is_ok_and(|real| {
                real.starts_with(checkout) && !real.starts_with(&self.output_base)
            })
        };
        let is_self_contained = |folder: &Path| {
            let mut entries = WalkDir::new(folder).into_iter();
            entries.all(|entry| {
                entry
                    .is_ok_and(|entry| !entry.path_is_symlink() || !leads_to_checkout(entry.path()))
            })
        };
        let flag = |name: &String| {
            let folder = self.output_base.join("external").join(name);
            // A link stands for a repository that costs nothing to fetch again.
            let is_fetched = folder.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
            (is_fetched && is_self_contained(&folder))
                .then(|| format!("--override_repository={name}={}", folder.display()))
        };
        self.repositories.iter().filter_map(flag).collect()
    }
}
