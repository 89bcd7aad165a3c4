//! What rustc and build scripts say that they have read.

use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::layout::Originals;
use super::script_files::ScriptFiles;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct BuildReads {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) variables: Vec<String>,
}

/// From the dep-info file that rustc wrote with these files.
pub(crate) fn of_rustc(files: &[PathBuf], originals: &mut Originals<'_>) -> BuildReads {
    originals.dep_info(files).map(|file| of_dep_info(&file)).unwrap_or_default()
}

/// From that file itself.
pub(crate) fn of_dep_info(file: &Path) -> BuildReads {
    dep_info(&fs::read(file).unwrap_or_default())
}

/// The sources that `cargo build` has listed beside a program or library, in one rule for `make`.
pub(crate) fn of_link(file: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(file.with_extension("d")).unwrap_or_default();
    let Some((output, sources)) = text.lines().next().and_then(|rule| rule.split_once(": ")) else {
        return Vec::new();
    };
    if Path::new(&output.replace("\\ ", " ")).file_stem() != file.file_stem() {
        return Vec::new();
    }
    // No path holds a NUL, so it can stand for the escaped spaces.
    let sources = sources.replace("\\ ", "\0");
    sources.split(' ').map(|source| source.replace('\0', " ").into()).collect()
}

/// After the rules for rustc's outputs, a dep-info file has an empty rule for each source.
fn dep_info(text: &[u8]) -> BuildReads {
    let mut reads = BuildReads::default();
    for line in text.lines() {
        if let Some(variable) = line.strip_prefix(b"# env-dep:") {
            reads.variables.extend(
                variable.split_str("=").next().map(|name| name.to_str_lossy().into_owned()),
            );
        } else if let Some(path) = line.strip_suffix(b":")
            && !line.starts_with(b"#")
        {
            reads.paths.push(path.replace("\\ ", " ").to_path_lossy().into_owned());
        }
    }
    reads
}

/// From what a build script printed, which Cargo keeps beside its `OUT_DIR`.
pub(crate) fn of_script(out_dir: &Path) -> BuildReads {
    let mut reads = BuildReads::default();
    for (instruction, value) in instructions(out_dir) {
        match &*instruction {
            "rerun-if-changed" => reads.paths.push(value.into()),
            "rerun-if-env-changed" => reads.variables.push(value),
            _ => {}
        }
    }
    reads
}

/// The folders in which a script has rustc search for libraries.
pub(crate) fn library_folders(out_dir: &Path) -> Vec<PathBuf> {
    let searches =
        instructions(out_dir).into_iter().filter(|(name, _)| name == "rustc-link-search");
    searches.map(|(_, value)| searched_folder(&value).to_owned()).collect()
}

/// The value of `rustc-link-search` may start with a kind and a `=`.
pub(crate) fn searched_folder(value: &str) -> &Path {
    Path::new(value.split_once('=').map_or(value, |(_, folder)| folder))
}

fn instructions(out_dir: &Path) -> Vec<(String, String)> {
    let text = fs::read(ScriptFiles::of(out_dir).stdout).unwrap_or_default();
    let instruction = |line: &str| {
        let rest = line.strip_prefix("cargo::").or(line.strip_prefix("cargo:"))?;
        rest.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    text.to_str_lossy().lines().map(str::trim).filter_map(instruction).collect()
}
