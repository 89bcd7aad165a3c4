//! The files of one revision.

use std::cmp::Ordering;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::OnceLock;

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

/// A git object id, SHA-1 or SHA-256.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ObjectId {
    /// From a SHA-1 repository.
    Sha1([u8; 20]),
    /// From a SHA-256 repository.
    Sha256([u8; 32]),
}

impl ObjectId {
    /// Parses a full id as git prints it.
    pub fn from_hex(hex: impl AsRef<[u8]>) -> Option<Self> {
        let hex = hex.as_ref();
        match hex.len() {
            40 => const_hex::decode_to_array(hex).ok().map(Self::Sha1),
            _ => const_hex::decode_to_array(hex).ok().map(Self::Sha256),
        }
    }

    /// The raw id.
    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Sha1(bytes) => bytes,
            Self::Sha256(bytes) => bytes,
        }
    }
}

/// Hexadecimal; a precision abbreviates it, as in `{:.10}`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&const_hex::encode(self.as_bytes()))
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// What kind of thing a tree entry is. The values are git's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// A plain file.
    File = 0o100_644,
    /// A file with its executable bit set.
    Executable = 0o100_755,
    /// A symbolic link; the blob holds its target.
    Symlink = 0o120_000,
    /// A submodule; the id is its commit. The files of an initialised one are entries below it.
    Submodule = 0o160_000,
}

/// One file of a revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Where it is.
    pub path: RepoPath,
    /// What it is.
    pub mode: Mode,
    /// Its content, as git names it.
    pub id: ObjectId,
}

impl Entry {
    /// Whether it is neither a link nor a submodule.
    pub fn is_file(&self) -> bool {
        matches!(self.mode, Mode::File | Mode::Executable)
    }

    /// Feeds the mode, blob id and path to a digest.
    pub fn encode(&self, encoder: &mut Encoder) {
        encoder.number(self.mode as u64).bytes(self.id.as_bytes()).bytes(self.path.as_bytes());
    }

    /// The digest of this entry alone.
    pub fn digest(&self) -> Digest {
        let mut encoder = Encoder::new("entry");
        self.encode(&mut encoder);
        encoder.finish()
    }
}

/// The position of an entry in its [`Tree`].
pub type FileId = usize;

/// All files of one revision, sorted by path.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    entries: Vec<Entry>,
    /// The hash of every file and folder. Most texts that may be paths are none, and end here.
    known: OnceLock<HashSet<u64>>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.entries == other.entries
    }
}

impl Tree {
    /// Sorts the entries. Of two with one path, the earlier is kept.
    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|a, b| a.path == b.path);
        Self { entries, known: OnceLock::new() }
    }

    /// Every entry; the index is its [`FileId`].
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The position of the entry at exactly this path.
    pub fn find(&self, path: &RepoPath) -> Option<FileId> {
        self.entries.binary_search_by(|entry| entry.path.cmp(path)).ok()
    }

    /// The entry at exactly this path.
    pub fn get(&self, path: &RepoPath) -> Option<&Entry> {
        self.find(path).map(|file| &self.entries[file])
    }

    /// The entries below a folder.
    pub fn below(&self, folder: &RepoPath) -> Range<FileId> {
        if folder.is_root() {
            return 0..self.entries.len();
        }
        self.starting_with(&[folder.as_bytes(), b"/"].concat())
    }

    /// The entries whose paths start with these bytes.
    pub fn starting_with(&self, prefix: &[u8]) -> Range<FileId> {
        let start = self.entries.partition_point(|entry| entry.path.as_bytes() < prefix);
        let rest = &self.entries[start..];
        start..start + rest.partition_point(|entry| entry.path.as_bytes().starts_with(prefix))
    }

    /// The entry at a path, and all below it.
    pub fn at_or_below(&self, path: &RepoPath) -> impl Iterator<Item = FileId> + use<> {
        self.find(path).into_iter().chain(self.below(path))
    }

    /// Whether a path is a file or a folder with files.
    pub fn contains(&self, path: &RepoPath) -> bool {
        self.may_contain(path.as_bytes())
            && (self.find(path).is_some() || !self.below(path).is_empty())
    }

    /// A quick test that is never false for a file or folder of the tree.
    fn may_contain(&self, path: &[u8]) -> bool {
        let hash = |path: &[u8]| FixedState::default().hash_one(path);
        let collect = || {
            let mut known = HashSet::from_iter([hash(b"")]);
            known.reserve(self.entries.len() * 3 / 2);
            let mut previous: &[u8] = b"";
            for path in self.entries.iter().map(|entry| entry.path.as_bytes()) {
                let shared = path.iter().zip(previous).take_while(|(a, b)| a == b).count();
                let new_folders = (shared..path.len()).filter(|&end| path[end] == b'/');
                known.extend(new_folders.chain([path.len()]).map(|end| hash(&path[..end])));
                previous = path;
            }
            known
        };
        self.known.get_or_init(collect).contains(&hash(path))
    }

    /// Names this exact set of files, whether or not a commit has it.
    pub fn digest(&self) -> Digest {
        let mut encoder = Encoder::new("tree");
        self.entries.iter().for_each(|entry| entry.encode(&mut encoder));
        encoder.finish()
    }

    /// The paths that differ from `base`. A rename is a removal and an addition.
    pub fn changes_since<'a>(&'a self, base: &'a Tree) -> Vec<(&'a RepoPath, Difference)> {
        differences(base.entries.iter(), self.entries.iter())
    }
}

impl std::ops::Index<FileId> for Tree {
    type Output = Entry;

    fn index(&self, file: FileId) -> &Entry {
        &self.entries[file]
    }
}

/// How an input differs between the base and the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    /// Only the head has it.
    Added,
    /// Both have it, with different content or mode.
    Modified,
    /// Only the base has it.
    Removed,
}

/// Compares two runs of entries, each sorted by path.
pub(crate) fn differences<'a>(
    base: impl Iterator<Item = &'a Entry>,
    head: impl Iterator<Item = &'a Entry>,
) -> Vec<(&'a RepoPath, Difference)> {
    let mut base = base.peekable();
    let mut head = head.peekable();
    let mut found = Vec::new();
    loop {
        let order = match (base.peek(), head.peek()) {
            (Some(old), Some(new)) => old.path.cmp(&new.path),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return found,
        };
        match (base.next_if(|_| order.is_le()), head.next_if(|_| order.is_ge())) {
            (Some(old), None) => found.push((&old.path, Difference::Removed)),
            (None, Some(new)) => found.push((&new.path, Difference::Added)),
            (Some(old), Some(new)) if old != new => found.push((&new.path, Difference::Modified)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree(files: &[(&str, u8, Mode)]) -> Tree {
        let entry = |&(path, content, mode): &(&str, u8, Mode)| Entry {
            path: RepoPath::new(path),
            mode,
            id: ObjectId::Sha1([content; 20]),
        };
        Tree::new(files.iter().map(entry).collect())
    }

    #[test]
    fn a_folder_holds_no_sibling_with_a_longer_name() {
        let tree = tree(&["a-b/x", "a.rs", "a/x", "a/y/z", "a0"].map(|path| (path, 0, Mode::File)));
        assert_eq!(tree.below(&RepoPath::new("a")), 2..4);
        assert!(!tree.contains(&RepoPath::new("a/y/")));
    }

    #[test]
    fn changes_cover_both_sides_of_a_rename_and_modes() {
        let base = tree(&[("old", 1, Mode::File), ("run", 2, Mode::File), ("same", 3, Mode::File)]);
        let head =
            tree(&[("new", 1, Mode::File), ("run", 2, Mode::Executable), ("same", 3, Mode::File)]);
        let changes: Vec<_> =
            head.changes_since(&base).iter().map(|(path, how)| format!("{path} {how:?}")).collect();
        assert_eq!(changes, ["new Added", "old Removed", "run Modified"]);
    }
}
