//! Lists the native objects in a static library, or in an rlib that bundles one.

use std::fs::File;

use object::ReadCache;
use object::read::archive::ArchiveFile;

/// The name and size of each member that rustc has not made itself. `None` if the file is no archive.
pub fn native_objects(file: File) -> Option<Vec<(String, u64)>> {
    let data = ReadCache::new(file);
    let mut objects = Vec::new();
    for member in ArchiveFile::parse(&data).ok()?.members() {
        let member = member.ok()?;
        let name = String::from_utf8_lossy(member.name());
        if !name.starts_with("lib.rmeta") && !name.contains(".rcgu.") {
            objects.push((name.into_owned(), member.size()));
        }
    }
    Some(objects)
}
