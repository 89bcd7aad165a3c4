//! What Unix says about files, and the ways to make them that only Unix has.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

/// Tells a file from every other, whichever of its names it is found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileIdentity {
    /// Its file system.
    pub device: u64,
    /// Its number there.
    pub inode: u64,
}

impl FileIdentity {
    /// Reads it from a file's metadata.
    pub fn of(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

/// A time as the file system keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileTime {
    /// Since 1970.
    pub seconds: i64,
    /// The rest.
    pub nanoseconds: i64,
}

impl FileTime {
    /// When the content was last written. Any program can set this time.
    pub fn modified(metadata: &Metadata) -> Self {
        Self { seconds: metadata.mtime(), nanoseconds: metadata.mtime_nsec() }
    }

    /// When the content or the metadata last changed. No program can set this time.
    pub fn changed(metadata: &Metadata) -> Self {
        Self { seconds: metadata.ctime(), nanoseconds: metadata.ctime_nsec() }
    }
}

/// Differs once a file has been written or replaced, even if its content is the same again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    /// Its number in its file system.
    pub inode: u64,
    /// Its length in bytes.
    pub size: u64,
    /// When it last changed.
    pub changed: FileTime,
}

impl FileStamp {
    /// Reads it from a file's metadata.
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), size: metadata.len(), changed: FileTime::changed(metadata) }
    }

    /// All of it, to be hashed or stored.
    pub fn numbers(self) -> [u64; 4] {
        [self.inode, self.size, self.changed.seconds as u64, self.changed.nanoseconds as u64]
    }
}

/// The path that some bytes spell. They need not be UTF-8.
pub fn path_of_bytes(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// Whether the file's owner may run it, which is all that git records.
pub fn is_executable(metadata: &Metadata) -> bool {
    metadata.mode() & 0o100 != 0
}

/// The permissions by which files of one checkout usually differ, as bits: whether a file is executable,
/// kept from everyone but its owner, or read-only. The others follow from the mask for new files.
pub fn notable_permissions(metadata: &Metadata) -> u8 {
    u8::from(is_executable(metadata))
        | u8::from(is_private(metadata)) << 1
        | u8::from(metadata.permissions().readonly()) << 2
}

/// Whether a file or a folder is kept from everyone but its owner, or is read-only.
pub fn is_restricted(metadata: &Metadata) -> bool {
    is_private(metadata) || metadata.permissions().readonly()
}

fn is_private(metadata: &Metadata) -> bool {
    metadata.mode() & 0o077 == 0
}

/// Creates a file that only its owner may write. It is an error if something is at the path.
pub fn create_new(path: &Path, is_executable: bool) -> io::Result<File> {
    let mode = if is_executable { 0o755 } else { 0o644 };
    File::options().write(true).create_new(true).mode(mode).open(path)
}

/// Opens a file for reading. It fails for a symbolic link, and does not wait for a pipe's writer.
pub fn open_without_following(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// Makes a symbolic link at `link`.
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// The permissions of an ordinary new file, which the user's umask then narrows.
pub fn usual_permissions() -> Permissions {
    Permissions::from_mode(0o666)
}

/// Lets the owner of a folder list it and delete from it.
pub fn make_folder_writable(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

/// The files that this process's standard output and standard error go to.
pub fn redirected_outputs() -> impl Iterator<Item = PathBuf> {
    ["/dev/stdout", "/dev/stderr"].map(fs::canonicalize).into_iter().flatten()
}
