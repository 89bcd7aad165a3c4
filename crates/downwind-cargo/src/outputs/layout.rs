//! The files that Cargo's messages do not name, in both layouts of its build folder.
//!
//! | | Before 1.100 | Since |
//! |---|---|---|
//! | rustc's files | `deps`, `examples` | `build/PACKAGE/HASH/out` |
//! | Cargo's records of a unit | `.fingerprint/PACKAGE-HASH` | `build/PACKAGE/HASH/fingerprint` |
//! | A build script's run | `output`, `root-output` | `run/stdout`, `run/root-output` |

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use downwind_os::FileIdentity;
use foldhash::HashMap;
use walkdir::WalkDir;

use super::disk::entries;
use super::folders::Folders;

/// Finds the file that rustc wrote, for one to which Cargo has given a plainer name.
pub(crate) struct Originals<'a> {
    folders: &'a Folders,
    /// By the folder of the links, then by plain name. Each folder is listed once.
    candidates: HashMap<PathBuf, HashMap<String, Vec<PathBuf>>>,
}

impl<'a> Originals<'a> {
    pub(crate) fn new(folders: &'a Folders) -> Self {
        Self { folders, candidates: HashMap::default() }
    }

    /// `None` for a file that is rustc's own, or that Cargo did not make.
    pub(crate) fn of(&mut self, link: &Path) -> Option<PathBuf> {
        // One version of the new layout links a build script inside `out`.
        if is_rustcs_own(link) && !link.ends_with("build-script-build") {
            return None;
        }
        let folder = link.parent()?;
        let by_name = self
            .candidates
            .entry(folder.to_owned())
            .or_insert_with(|| candidates(self.folders, folder));
        let others = by_name.get(&plain_name(link)?)?.iter().filter(|other| *other != link);
        let own = fs::metadata(link).ok()?;
        let is_linked = |other: &&PathBuf| {
            fs::metadata(other)
                .is_ok_and(|other| FileIdentity::of(&other) == FileIdentity::of(&own))
        };
        // Cargo copies where it cannot link, as between file systems.
        let is_copied = |other: &&PathBuf| {
            fs::metadata(other).is_ok_and(|other| other.len() == own.len())
                && fs::read(other).ok() == fs::read(link).ok()
        };
        others.clone().find(is_linked).or_else(|| others.clone().find(is_copied)).cloned()
    }

    /// The dep-info file that rustc wrote with one of these files.
    pub(crate) fn dep_info(&mut self, files: &[PathBuf]) -> Option<PathBuf> {
        let mut own = files.iter().filter(|file| is_rustcs_own(file));
        own.find_map(|file| dep_info_beside(file))
            .or_else(|| files.iter().find_map(|file| dep_info_beside(&self.of(file)?)))
    }
}

fn candidates(folders: &Folders, links: &Path) -> HashMap<String, Vec<PathBuf>> {
    let mut places = Vec::new();
    for near in folders.in_build_folder(links).into_iter().chain([links.to_owned()]) {
        if places.contains(&near) {
            continue;
        }
        let profile =
            if near.ends_with("examples") { near.with_file_name("") } else { near.clone() };
        let units = entries(&profile.join("build")).flat_map(|package| entries(&package));
        places.extend(units.filter(|unit| is_hash(file_name(unit))).map(|unit| unit.join("out")));
        places.extend([near.join("deps"), near]);
    }
    let mut by_name: HashMap<String, Vec<PathBuf>> = HashMap::default();
    for file in places.iter().flat_map(|place| entries(place)).filter(|file| is_rustcs_own(file)) {
        if let Some(name) = plain_name(&file) {
            by_name.entry(name).or_default().push(file);
        }
    }
    by_name
}

/// Whether the name alone shows that Cargo or rustc made an entry of a profile's folder or of `deps`.
pub(crate) fn has_cargos_name(path: &Path) -> bool {
    let name = file_name(path);
    matches!(name, ".fingerprint" | "build" | "deps" | "examples" | "incremental")
        || name.starts_with(".cargo-")
        || name.ends_with(".d")
        || name.ends_with(".rcgu.o")
        || name.ends_with(".rmeta")
        || (name.split(['-', '.']).skip(1).any(is_hash) && !path.is_dir())
}

/// Whether a path is one of the folders of `profiles`, lies above one, or in a part of one that Cargo fills.
pub(crate) fn is_cargos_place(path: &Path, profiles: &BTreeSet<PathBuf>) -> bool {
    profiles.iter().any(|profile| {
        let top = path.strip_prefix(profile).ok().and_then(|inside| inside.iter().next());
        profile.starts_with(path) || top.is_some_and(|name| has_cargos_name(&profile.join(name)))
    })
}

/// Whether a path holds a folder that Cargo has built in, or lies in one below `target`.
pub(crate) fn is_of_a_build(path: &Path, target: &Path) -> bool {
    let is_build = |folder: &Path| {
        folder.join(".cargo-lock").exists() || folder.join(".rustc_info.json").exists()
    };
    let mut above = path.ancestors().take_while(|folder| *folder != target);
    let mut below = WalkDir::new(path).max_depth(3).into_iter().flatten();
    above.any(is_build) || below.any(|entry| entry.file_type().is_dir() && is_build(entry.path()))
}

/// The dep-info file beside a file that has rustc's own name.
pub(crate) fn dep_info_beside(file: &Path) -> Option<PathBuf> {
    let stem = file.file_stem()?.to_str()?;
    let library = if file.extension().is_some() { stem.strip_prefix("lib") } else { None };
    let names = library.into_iter().chain([stem]);
    names.map(|name| file.with_file_name(format!("{name}.d"))).find(|path| path.is_file())
}

/// Whether the unit that made one of rustc's files belongs to the package with this name.
pub(crate) fn is_of_package(original: &Path, package: &str) -> bool {
    let mut folders = original.ancestors().skip(2);
    let Some(above) = folders.next() else { return false };
    match hash(original) {
        Some(hash) if above.join(format!(".fingerprint/{package}-{hash}")).is_dir() => true,
        _ => folders.next().is_some_and(|folder| folder.ends_with(format!("build/{package}"))),
    }
}

/// A shared library has no hash in its name, nor has any program in the new layout.
pub(crate) fn is_rustcs_own(file: &Path) -> bool {
    hash(file).is_some()
        || file.parent().is_some_and(|folder| folder.ends_with("deps") || folder.ends_with("out"))
}

pub(crate) fn hash(file: &Path) -> Option<&str> {
    let (_, ending) = file.file_stem()?.to_str()?.rsplit_once('-')?;
    if is_hash(ending) { Some(ending) } else { None }
}

/// The hash of the unit that a file belongs to, from its own name or that of a folder above it.
pub(crate) fn unit_hash(file: &Path) -> Option<&str> {
    let names = file.iter().rev().filter_map(|name| name.to_str());
    names.flat_map(|name| name.rsplit(['-', '.'])).find(|part| is_hash(part))
}

pub(crate) fn is_hash(text: &str) -> bool {
    text.len() == 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The name without a hash, and with `_` for `-` as rustc has it.
fn plain_name(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_str()?;
    let unhashed = match hash(file) {
        Some(hash) => name.replace(&format!("-{hash}"), ""),
        None => name.to_owned(),
    };
    Some(unhashed.replace('-', "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copied_program_is_traced_to_its_dep_info_in_both_layouts() {
        for original in ["deps/my_tool-0123456789abcdef", "build/a/0123456789abcdef/out/my_tool"] {
            let root = tempfile::tempdir().unwrap();
            let folders = Folders { target: root.path().join("t"), build: root.path().join("b") };
            let original = folders.build.join("debug").join(original);
            let link = folders.target.join("debug/my-tool");
            let other = folders.build.join("debug/deps/my_tool-ffffffffffffffff");
            for (file, text) in [(&original, "one"), (&link, "one"), (&other, "two")] {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, text).unwrap();
                fs::write(file.with_extension("d"), "").unwrap();
            }
            let found = Originals::new(&folders).dep_info(&[link]);
            assert_eq!(found, Some(original.with_extension("d")));
        }
    }
}
