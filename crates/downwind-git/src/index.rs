//! The index, and which of its entries the disk may contradict.

use bstr::ByteSlice;
use downwind_core::repo::{Entry, Mode, ObjectId};

use crate::commit::parse_mode;
use crate::error::{self, Result};
use crate::repository::{GitFolder, records};

/// How far an index entry can be believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IndexState {
    /// git compared it with the disk and found it the same.
    Clean,
    /// It differs, is in conflict, is a submodule, or is one that git was told not to look at.
    Suspect,
    /// It need not be on disk. If it is, git may not have looked at it.
    SkipWorktree,
}

pub(crate) struct Tracked {
    pub entry: Entry,
    pub state: IndexState,
}

/// One item for each path, sorted, with a sparse index expanded.
pub(crate) fn list(repository: &GitFolder) -> Result<Vec<Tracked>> {
    // One process for both jobs: a modified entry is printed a second time, tagged `C`.
    let arguments = ["ls-files", "-z", "--stage", "-v", "--cached", "--modified"];
    let output = repository.git(&arguments).stdout()?;
    let mut tracked: Vec<Tracked> = Vec::new();
    for record in records("ls-files", &output, 0)? {
        let (item, ours) =
            parse(repository, record).ok_or_else(|| error::unparsed("ls-files", record))?;
        match tracked.last_mut().filter(|last| last.entry.path == item.entry.path) {
            Some(last) if ours => *last = item,
            Some(last) => last.state = IndexState::Suspect,
            None => tracked.push(item),
        }
    }
    Ok(tracked)
}

/// Parses `TAG MODE ID STAGE<tab>PATH`, and tells whether it is our side of a conflict.
pub(crate) fn parse(repository: &GitFolder, record: &[u8]) -> Option<(Tracked, bool)> {
    let (fields, path) = record.split_once_str("\t").filter(|(_, path)| !path.is_empty())?;
    let [tag, b' ', middle @ .., b' ', stage @ b'0'..=b'3'] = fields else { return None };
    let (mode, id) = middle.split_once_str(" ")?;
    let mode = parse_mode(mode)?;
    let id = ObjectId::from_hex(id)?;
    // A tag in lower case marks an entry as assume-unchanged.
    let state = match (tag, stage) {
        (b'H', b'0') if mode != Mode::Submodule => IndexState::Clean,
        (b'S' | b's', b'0') => IndexState::SkipWorktree,
        (b'H' | b'h' | b'S' | b's' | b'M' | b'm' | b'C' | b'c', _) => IndexState::Suspect,
        _ => return None,
    };
    let entry = Entry { path: repository.qualify(path), mode, id };
    Some((Tracked { entry, state }, *stage == b'2'))
}
