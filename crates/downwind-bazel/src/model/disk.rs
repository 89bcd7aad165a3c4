//! Reads files and folders that git does not track.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use downwind_schema::digest::Digest;

pub(super) fn sorted_names(folder: &Path) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(folder)?.map(|child| Ok(child?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

pub(crate) fn hash_file(path: &Path) -> io::Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    Ok(Digest(hasher.update_reader(File::open(path)?)?.finalize().into()))
}
