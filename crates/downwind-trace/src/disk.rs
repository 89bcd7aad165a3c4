//! What is at a path now.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::reads::PathState;

/// A file's identity, size and change time. No program can write the file and keep them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(pub [u64; 4]);

impl Stamp {
    /// `None` if there is no plain file.
    pub fn at(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().filter(Metadata::is_file).as_ref().map(Self::of)
    }

    /// The length of the file.
    pub fn size(self) -> u64 {
        self.0[1]
    }

    /// Of a file with this metadata.
    pub fn of(file: &Metadata) -> Self {
        Self(downwind_os::FileStamp::of(file).numbers())
    }
}

/// Looks at a path as closely as `like` did. A program is taken for a file.
pub fn found_at(path: &Path, like: &PathState) -> io::Result<PathState> {
    let Some(metadata) = metadata(path)? else { return Ok(PathState::Absent) };
    Ok(match like {
        PathState::Listing(_) if metadata.is_dir() => listing(path, &[])?,
        _ if metadata.is_dir() => PathState::Folder,
        PathState::Link(_) if metadata.is_symlink() => link(&fs::read_link(path)?),
        PathState::File(_) | PathState::Program(_) if metadata.is_file() => {
            file_state(path, &metadata)?
        }
        _ => PathState::Present,
    })
}

/// The content of a plain file, and its permissions.
pub fn file_state(path: &Path, metadata: &Metadata) -> io::Result<PathState> {
    let content = Digest::of_stream(fs::File::open(path)?)?;
    let permissions = downwind_os::notable_permissions(metadata);
    Ok(PathState::File(Encoder::new("file").number(permissions.into()).digest(&content).finish()))
}

pub(crate) fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        metadata => metadata.map(Some),
    }
}

pub(crate) fn link(target: &Path) -> PathState {
    PathState::Link(Digest::of("link", target.as_os_str().as_encoded_bytes()))
}

/// The names in a folder, but for the paths in `unlisted`. It also tells folders, files and links apart.
pub fn listing(folder: &Path, unlisted: &[PathBuf]) -> io::Result<PathState> {
    let inside = unlisted.iter().filter(|path| path.parent() == Some(folder));
    let unlisted: Vec<&OsStr> = inside.filter_map(|path| path.file_name()).collect();
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if !unlisted.contains(&&*name) {
            let kind = entry.file_type()?;
            let kind = [kind.is_dir().into(), kind.is_symlink().into()];
            entries.push([name.as_encoded_bytes(), &kind].concat());
        }
    }
    entries.sort_unstable();
    Ok(PathState::Listing(Encoder::new("listing").list(&entries).finish()))
}
