//! A scratch copy of a revision with real manifests and empty sources, for Cargo to look at.

use std::fs;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::repo::{Entry, Mode};
use downwind_os::ScratchFolder;
use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use super::package::MANIFEST;
use crate::error::Error;
use crate::files::Files;

/// Removed when dropped.
pub(crate) struct Skeleton {
    scratch: ScratchFolder,
    /// Stands for the repository. It is as deep as the real one, so that `..` means the same.
    pub(crate) top: PathBuf,
}

impl Skeleton {
    pub(crate) fn new(files: &Files<'_>) -> Result<Self, Error> {
        let checkout = files.contents.source.root();
        let scratch = ScratchFolder::new()?;
        let skeleton = Self { top: mirror(&scratch.path().canonicalize()?, checkout), scratch };
        let mut folders = HashSet::default();
        let mut prepare = |path: &RepoPath| {
            if folders.insert(path.parent()) {
                fs::create_dir_all(skeleton.path(&path.parent()))?;
            }
            Ok::<_, Error>(skeleton.path(path))
        };

        let entries = files.tree.entries();
        let manifests: Vec<_> = manifests(files).collect();
        files.contents.load(manifests.iter().map(|(_, content)| (*content, None)))?;
        for (path, content) in manifests {
            let text = files.contents.text(content)?;
            fs::write(prepare(path)?, &text)?;
            skeleton.link_outside_paths(checkout, &path.parent(), &text)?;
        }
        let mut linked_folders = Vec::new();
        for link in files.links.entries() {
            let destination = files.follow(&RepoPath::root(), link.path.as_bytes()).path;
            if let Some(folder) = destination.filter(|folder| !files.tree.below(folder).is_empty())
            {
                downwind_os::symlink(skeleton.path(&folder), prepare(&link.path)?)?;
                linked_folders.push(folder);
            }
        }
        let is_linked =
            |path: &RepoPath| linked_folders.iter().any(|folder| path.is_within(folder));
        let is_source = |entry: &&Entry| {
            entry.mode != Mode::Submodule && entry.path.as_bytes().ends_with(b".rs")
        };
        for entry in entries.iter().filter(is_source) {
            if may_be_target(&entry.path) || is_linked(&entry.path) {
                fs::File::create_new(prepare(&entry.path)?).map(drop).or_else(already_there)?;
            }
        }
        Ok(skeleton)
    }

    pub(crate) fn path(&self, path: &RepoPath) -> PathBuf {
        self.top.join(path.as_bytes().to_path_lossy())
    }

    /// Cargo's message as it would read in the checkout.
    pub(crate) fn translate(&self, error: Error) -> Error {
        let Error::Cargo { command, message } = error else { return error };
        let top = self.top.to_string_lossy();
        let scratch = self.scratch.path().file_name().unwrap_or_default().to_string_lossy();
        let translate_word =
            |word: &str| match word.split_once(&*scratch).zip(top.split_once(&*scratch)) {
                Some(((before, rest), (_, mirrored))) => {
                    let quote = before.trim_end_matches(|character| !"`\"(".contains(character));
                    format!("{quote}{}", rest.trim_start_matches(mirrored).trim_start_matches('/'))
                }
                None => word.to_owned(),
            };
        Error::Cargo {
            command,
            message: message.split(' ').map(translate_word).collect::<Vec<_>>().join(" "),
        }
    }

    /// Makes each relative path in a manifest that leaves the repository lead to the real folder.
    fn link_outside_paths(
        &self,
        checkout: &Path,
        folder: &RepoPath,
        manifest: &[u8],
    ) -> Result<(), Error> {
        let depth = folder.ancestors().count() - 1;
        let strings =
            manifest.split(|byte| b"\"'".contains(byte)).filter(|text| text.starts_with(b"../"));
        for path in strings.filter(|path| folder.join(path).is_none()) {
            let ups = path.split_str("/").take_while(|component| *component == b"..").count();
            let outer = ups.checked_sub(depth).and_then(|above| checkout.ancestors().nth(above));
            if let Some((outer, name)) = outer.zip(path.split_str("/").nth(ups)) {
                let real = outer.join(name.to_path_lossy());
                downwind_os::symlink(&real, mirror(self.scratch.path(), &real))
                    .or_else(already_there)?;
            }
        }
        Ok(())
    }
}

/// Every manifest in the tree, with the entry that holds its content.
pub(super) fn manifests<'a>(files: &Files<'a>) -> impl Iterator<Item = (&'a RepoPath, &'a Entry)> {
    let named = files
        .tree
        .entries()
        .iter()
        .filter(|entry| entry.path.as_bytes().ends_with(MANIFEST.as_bytes()));
    let content = |entry: &'a Entry| {
        if entry.mode == Mode::Symlink { files.entry(&entry.path) } else { Some(entry) }
    };
    named.filter_map(move |entry| Some((&entry.path, content(entry)?)))
}

/// Whether Cargo may find a target at this path without being told.
pub(crate) fn may_be_target(path: &RepoPath) -> bool {
    let mut upward = path.as_bytes().rsplit_str("/");
    let holds_targets = |folder: Option<&[u8]>| {
        matches!(folder, Some(b"src" | b"bin" | b"tests" | b"examples" | b"benches"))
    };
    let name = upward.next().unwrap_or_default();
    let folder = upward.next();
    let outer = upward.next();
    name.ends_with(b".rs")
        && (name == b"build.rs"
            || holds_targets(folder)
            || name == b"main.rs" && holds_targets(outer))
}

fn mirror(scratch: &Path, real: &Path) -> PathBuf {
    let relative: PathBuf =
        real.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    scratch.join(relative)
}

fn already_there(error: std::io::Error) -> std::io::Result<()> {
    if error.kind() == std::io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
}
