//! A tree as a file system would show it, with symbolic links followed.

use std::sync::Arc;

use bstr::ByteSlice;
use downwind_core::repo::{Entry, FileId, Mode, Tree};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use crate::contents::Contents;
use crate::error::Error;
use crate::scan::Language;

/// As many links as Linux follows in one path.
const MOST_LINKS: usize = 40;

pub(crate) struct Files<'a> {
    pub(crate) contents: &'a Contents<'a>,
    pub(crate) tree: &'a Arc<Tree>,
    links: HashMap<&'a [u8], (FileId, Box<str>)>,
}

/// Where a path leads.
#[derive(Debug)]
pub(crate) struct Destination {
    /// `None` if it is outside the repository.
    pub(crate) path: Option<RepoPath>,
    /// The symbolic links on the way.
    pub(crate) links: Vec<FileId>,
}

impl<'a> Files<'a> {
    pub(crate) fn new(contents: &'a Contents<'a>, tree: &'a Arc<Tree>) -> Result<Self, Error> {
        let entries =
            || tree.entries().iter().enumerate().filter(|(_, entry)| entry.mode == Mode::Symlink);
        contents.load(entries().map(|(_, entry)| (entry, Some(Language::Link))))?;
        let mut links = HashMap::default();
        for (file, entry) in entries() {
            let target =
                contents.facts(Language::Link, entry)?.words.first().map(|word| word.text.clone());
            links.insert(entry.path.as_bytes(), (file, target.unwrap_or_default()));
        }
        Ok(Self { contents, tree, links })
    }

    /// Each symbolic link, with its target as written.
    pub(crate) fn links(&self) -> impl Iterator<Item = (&'a Entry, &str)> {
        self.links.values().map(|(file, target)| (&self.tree[*file], &**target))
    }

    /// Follows `relative` from a folder that is itself reached through no link.
    pub(crate) fn follow(&self, folder: &RepoPath, relative: impl AsRef<[u8]>) -> Destination {
        let mut links = Vec::new();
        let mut path = Vec::with_capacity(folder.as_bytes().len() + 1 + relative.as_ref().len());
        path.extend_from_slice(folder.as_bytes());
        let mut written = relative.as_ref().split(|&byte| byte == b'/');
        // What links add comes before the rest of the written path.
        let mut pending: Vec<&[u8]> = Vec::new();
        while let Some(component) = pending.pop().or_else(|| written.next()) {
            let parent = path.len();
            match component {
                b"" | b"." => continue,
                b".." if path.is_empty() => return Destination { path: None, links },
                b".." => {
                    path.truncate(path.rfind_byte(b'/').unwrap_or(0));
                    continue;
                }
                name => {
                    path.extend((!path.is_empty()).then_some(b'/'));
                    path.extend_from_slice(name);
                }
            }
            let Some((link, target)) = self.links.get(&path[..]) else { continue };
            links.push(*link);
            let is_absolute = target.starts_with('/');
            let target = if is_absolute { self.inside(target) } else { Some(&**target) };
            let Some(target) = target.filter(|_| links.len() <= MOST_LINKS) else {
                return Destination { path: None, links };
            };
            path.truncate(if is_absolute { 0 } else { parent });
            pending.extend(target.as_bytes().rsplit_str("/"));
        }
        Destination { path: Some(RepoPath::new(path)), links }
    }

    /// The part of an absolute path that is below the checkout.
    pub(crate) fn inside<'p>(&self, absolute: &'p str) -> Option<&'p str> {
        std::path::Path::new(absolute).strip_prefix(self.contents.source.root()).ok()?.to_str()
    }

    /// The same as a path of the repository.
    pub(crate) fn repo_path(&self, absolute: &std::path::Path) -> Option<RepoPath> {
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
