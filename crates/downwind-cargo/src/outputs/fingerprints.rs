//! Where Cargo keeps what it tells a unit's freshness by, in both layouts of its build folder.

use std::path::{Path, PathBuf};

use super::disk::{entries, modified};
use super::layout::{self, is_hash};
use super::script_files::ScriptFiles;
use super::{build_reads, local_crates};

/// Starts the name of Cargo's list of a unit's sources.
const SOURCE_LIST: &str = "dep-";

/// One call of rustc or one run of a build script, as a profile's folder holds it.
#[derive(Clone)]
pub(crate) struct UnitFolders {
    pub(crate) package: String,
    pub(crate) hash: String,
    pub(crate) fingerprint: PathBuf,
    /// Its `OUT_DIR`, if it is the run of a script.
    pub(crate) out_dir: PathBuf,
    /// Where rustc writes, if it is a library.
    libraries: PathBuf,
}

impl UnitFolders {
    /// Every unit that a profile's folder has a trace of.
    pub(crate) fn all(profile: &Path) -> Vec<Self> {
        let mut units = Vec::new();
        for fingerprint in entries(&profile.join(".fingerprint")) {
            let name = layout::file_name(&fingerprint).to_owned();
            if let Some((package, hash)) = name.rsplit_once('-') {
                units.push(Self {
                    package: package.to_owned(),
                    hash: hash.to_owned(),
                    fingerprint,
                    out_dir: profile.join("build").join(&name).join("out"),
                    libraries: profile.join("deps"),
                });
            }
        }
        let packages = entries(&profile.join("build"));
        for package in packages.filter(|folder| layout::hash(folder).is_none()) {
            for unit in entries(&package).filter(|unit| is_hash(layout::file_name(unit))) {
                units.push(Self {
                    package: layout::file_name(&package).to_owned(),
                    hash: layout::file_name(&unit).to_owned(),
                    fingerprint: unit.join("fingerprint"),
                    out_dir: unit.join("out"),
                    libraries: unit.join("out"),
                });
            }
        }
        units
    }

    /// Cargo compiles the unit again if this file is missing, or older than a source that it lists.
    pub(crate) fn source_list(&self) -> Option<PathBuf> {
        source_list_in(&self.fingerprint)
    }

    /// The file that holds the unit's hash. Cargo empties it before a build, fills it after one that
    /// has succeeded, and builds again if it is missing.
    pub(crate) fn hash_file(&self) -> Option<PathBuf> {
        let mut files = entries(&self.fingerprint);
        let details = files.find(|file| file.extension().is_some_and(|ending| ending == "json"))?;
        Some(details.with_extension(""))
    }

    /// Whether it is the run of a script.
    pub(crate) fn is_run(&self) -> bool {
        ScriptFiles::of(&self.out_dir).marker.exists()
    }

    /// Whether a file is among its outputs. Two profiles with the same settings share their hashes.
    pub(crate) fn has_made(&self, file: &Path) -> bool {
        file.to_string_lossy().contains(&self.hash)
            && profile_of(&self.fingerprint).is_some_and(|profile| file.starts_with(profile))
    }

    /// Whether it is a downloaded crate. `None` if it is neither a library nor the program of a script.
    pub(crate) fn is_downloaded(&self) -> Option<bool> {
        let sources = build_reads::of_dep_info(&self.dep_info()?).paths;
        Some(sources.first()?.ancestors().any(local_crates::is_downloaded))
    }

    /// Its file, if it is a procedural macro. Other shared libraries have no hash in their names.
    pub(crate) fn macro_file(&self) -> Option<PathBuf> {
        let name = self.library_name()?;
        Some(self.libraries.join(format!("lib{name}-{}.so", self.hash))).filter(|it| it.is_file())
    }

    /// Its file, if it is a plain library that was compiled in full.
    pub(crate) fn rlib(&self) -> Option<PathBuf> {
        let name = self.library_name()?;
        Some(self.libraries.join(format!("lib{name}-{}.rlib", self.hash))).filter(|it| it.is_file())
    }

    /// rustc's own list of the sources, if it is a library or the program of a build script.
    pub(crate) fn dep_info(&self) -> Option<PathBuf> {
        let name = format!("-{}.d", self.hash);
        self.library_dep_info().or_else(|| {
            let mut files = self.out_dir.ancestors().take(2).flat_map(entries);
            files.find(|file| layout::file_name(file).ends_with(&name))
        })
    }

    fn library_name(&self) -> Option<String> {
        let list = self.source_list()?;
        Some(layout::file_name(&list).strip_prefix("dep-lib-")?.replace('-', "_"))
    }

    /// rustc's own list of the sources, if it is a library.
    pub(crate) fn library_dep_info(&self) -> Option<PathBuf> {
        let name = self.library_name()?;
        let names = [format!("{name}-{}.d", self.hash), format!("{name}.d")];
        names.into_iter().map(|name| self.libraries.join(name)).find(|file| file.is_file())
    }
}

/// The profile's folder, if a path is among the files by which Cargo tells freshness.
pub(crate) fn profile_of(path: &Path) -> Option<&Path> {
    path.ancestors().find_map(|folder| match layout::file_name(folder) {
        ".fingerprint" => folder.parent(),
        "fingerprint" if is_hash(layout::file_name(folder.parent()?)) => folder.ancestors().nth(4),
        _ => None,
    })
}

/// The [source list](UnitFolders::source_list) of the unit for which rustc wrote this dep-info file.
pub(crate) fn source_list(dep_info: &Path, package: &str) -> Option<PathBuf> {
    let folder = dep_info.parent()?;
    if folder.ends_with("out") {
        return source_list_in(&folder.with_file_name("fingerprint"));
    }
    let is_of_script = !folder.ends_with("deps") && !folder.ends_with("examples");
    let profile = dep_info.ancestors().nth(if is_of_script { 3 } else { 2 })?;
    if let Some(hash) = layout::hash(dep_info) {
        return source_list_in(&profile.join(format!(".fingerprint/{package}-{hash}")));
    }

    // A shared library has no hash in its name. The unit that was started last has written it.
    let mut units = UnitFolders::all(profile);
    units.retain(|unit| {
        unit.package == package && unit.library_dep_info().as_deref() == Some(dep_info)
    });
    let started = |unit: &UnitFolders| modified(&unit.fingerprint.join("invoked.timestamp"));
    units.into_iter().max_by_key(started)?.source_list()
}

fn source_list_in(fingerprint: &Path) -> Option<PathBuf> {
    entries(fingerprint).find(|file| layout::file_name(file).starts_with(SOURCE_LIST))
}
