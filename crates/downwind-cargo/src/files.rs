//! A tree as a file system would show it, with symbolic links followed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use downwind_core::repo::{Destination, Entry, Links, Mode, Tree};
use downwind_schema::path::RepoPath;
use serde::de::DeserializeOwned;

use crate::contents::Contents;
use crate::error::Error;
use crate::scan::Language;

pub(crate) struct Files<'a> {
    pub(crate) contents: &'a Contents<'a>,
    pub(crate) tree: &'a Arc<Tree>,
    pub(crate) links: Links,
}

impl<'a> Files<'a> {
    pub(crate) fn new(contents: &'a Contents<'a>, tree: &'a Arc<Tree>) -> Result<Self, Error> {
        let entries =
            || tree.entries().iter().enumerate().filter(|(_, entry)| entry.mode == Mode::Symlink);
        contents.load(entries().map(|(_, entry)| (entry, Some(Language::Link))))?;
        // A link's target is scanned like a source, so that the memo spares a warm run the read.
        let mut targets = BTreeMap::new();
        for (file, entry) in entries() {
            let facts = contents.facts(Language::Link, entry)?;
            let target = facts.words.first().map_or("", |word| &word.text);
            targets.insert(file, target.as_bytes().to_vec());
        }
        let checkout = contents.source.root().as_os_str().as_encoded_bytes();
        Ok(Self { contents, tree, links: Links::new(tree.clone(), checkout, targets) })
    }

    /// Follows `relative` from a folder that is itself reached through no link.
    pub(crate) fn follow(&self, folder: &RepoPath, relative: impl AsRef<[u8]>) -> Destination {
        self.links.follow_from(folder, relative.as_ref())
    }

    /// The part of an absolute path that is below the checkout.
    pub(crate) fn inside<'p>(&self, absolute: &'p str) -> Option<&'p str> {
        Path::new(absolute).strip_prefix(self.contents.source.root()).ok()?.to_str()
    }

    /// The same as a path of the repository.
    pub(crate) fn repo_path(&self, absolute: &Path) -> Option<RepoPath> {
        RepoPath::root().join(self.inside(absolute.to_str()?)?)
    }

    /// The file that a path leads to.
    pub(crate) fn entry(&self, path: &RepoPath) -> Option<&'a Entry> {
        self.tree.get(&self.follow(&RepoPath::root(), path.as_bytes()).path?)
    }

    /// The TOML file that a path leads to, if there is one.
    pub(crate) fn toml<T: DeserializeOwned>(&self, path: &RepoPath) -> Result<Option<T>, Error> {
        let Some(entry) = self.entry(path) else { return Ok(None) };
        parse_toml(path, &self.contents.text(entry)?).map(Some)
    }
}

pub(crate) fn parse_toml<T: DeserializeOwned>(path: &RepoPath, text: &[u8]) -> Result<T, Error> {
    toml::from_slice(text)
        .map_err(|error| Error::Syntax { path: path.clone(), cause: error.message().to_owned() })
}
