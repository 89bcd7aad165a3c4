//! Reads and writes the files that users name.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use downwind_core::repo::limits::Limit;

use crate::failure::Failure;

/// The text, without a byte order mark.
pub fn read(path: &Path, limit: Limit) -> io::Result<String> {
    let admit =
        |size| limit.admit(size).map_err(|excess| io::Error::other(format!("it is {excess}")));
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    admit(file.metadata()?.len())?;
    // A pipe or a device gives no size.
    admit(file.take(limit.most + 1).read_to_end(&mut bytes)? as u64)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::other("it is not saved as UTF-8")),
    }
}

/// The file appears only when it is whole.
pub fn write_whole(path: &Path, text: &str) -> Result<(), Failure> {
    write_with(path, |file| {
        file.write_all(text.as_bytes()).map_err(|error| unwritable(path, error))
    })
}

/// The same, for what `write` writes.
pub fn write_with<T>(
    path: &Path,
    write: impl FnOnce(&mut File) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let readable = downwind_os::usual_permissions();
    let temporary = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().permissions(readable).tempfile_in(folder));
    let mut temporary = temporary.map_err(|error| unwritable(path, error))?;
    let written = write(temporary.as_file_mut())?;
    temporary.persist(path).map(|_| written).map_err(|error| unwritable(path, error.error))
}

/// Adds text to the end of a file, which is made if there is none.
pub fn append(path: &Path, text: &str) -> Result<(), Failure> {
    let file = fs::OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| unwritable(path, error))
}

/// Takes away an earlier run's file, so that it cannot pass for this run's.
pub fn remove(path: &Path) -> Result<(), Failure> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(unwritable(path, error)),
        _ => Ok(()),
    }
}

fn unwritable(path: &Path, error: impl Display) -> Failure {
    Failure::usage(
        format!("cannot write {}: {error}", path.display()),
        "check the path, its permissions and the free space",
    )
}
