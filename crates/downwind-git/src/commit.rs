//! The files of a commit.

use bstr::ByteSlice;
use downwind_core::repo::{Entry, Mode, ObjectId};

use crate::blobs;
use crate::error::{self, Result};
use crate::repository::{GitFolder, records};
use crate::submodules::Submodules;

/// Every entry of the commit, and of each initialised submodule that has the commit it names.
pub(crate) fn list(
    repository: &GitFolder,
    submodules: &Submodules,
    commit: ObjectId,
) -> Result<Vec<Entry>> {
    let output = repository.git(&["ls-tree", "-r", "-z", &commit.to_string()]).stdout()?;
    let mut entries = Vec::new();
    for record in records("ls-tree", &output, 0)? {
        let entry = parse(repository, record).ok_or_else(|| error::unparsed("ls-tree", record))?;
        let inner_entries = match entry.mode {
            Mode::Submodule => list_submodule(repository, submodules, &entry)?,
            _ => Vec::new(),
        };
        entries.push(entry);
        entries.extend(inner_entries);
    }
    Ok(entries)
}

fn list_submodule(outer: &GitFolder, submodules: &Submodules, link: &Entry) -> Result<Vec<Entry>> {
    match submodules.open(outer, &link.path)? {
        Some((inner, head))
            if head == Some(link.id) || blobs::missing(&inner, &[link.id])?.is_empty() =>
        {
            list(&inner, submodules, link.id)
        }
        _ => Ok(Vec::new()),
    }
}

/// Parses `MODE TYPE ID<tab>PATH`.
pub(crate) fn parse(repository: &GitFolder, record: &[u8]) -> Option<Entry> {
    let (fields, path) = record.split_once_str("\t").filter(|(_, path)| !path.is_empty())?;
    let (mode, rest) = fields.split_once_str(" ")?;
    let (_, id) = rest.split_once_str(" ")?;
    let mode = parse_mode(mode)?;
    let id = ObjectId::from_hex(id)?;
    Some(Entry { path: repository.qualify(path), mode, id })
}

pub(crate) fn parse_mode(octal: &[u8]) -> Option<Mode> {
    match octal {
        b"100644" => Some(Mode::File),
        b"100755" => Some(Mode::Executable),
        b"120000" => Some(Mode::Symlink),
        b"160000" => Some(Mode::Submodule),
        _ => None,
    }
}
