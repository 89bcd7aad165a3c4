//! What CI files, and the scripts that they call, say about downwind.

use bstr::ByteSlice;
use downwind_schema::path::RepoPath;

use super::inert;
use super::tree::{Entry, FileId, Mode, Tree};

/// Whether the text of a CI file or script runs downwind itself.
pub fn runs_downwind(text: &[u8]) -> bool {
    text.contains_str("downwind")
}

/// The paths of the files through which a text might run it.
pub fn named_paths(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let in_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-/".contains(byte);
    text.split(move |byte| !in_path(byte)).flat_map(|word| match word {
        b"make" => vec![&b"Makefile"[..], b"GNUmakefile"],
        b"just" => vec![&b"justfile"[..], b"Justfile"],
        _ if word.len() > 2 && word.iter().any(|byte| b"./".contains(byte)) => vec![word],
        _ => Vec::new(),
    })
}

/// The files at a path that a CI file names, which could go on to run downwind.
pub fn called(tree: &Tree, word: &[u8]) -> Vec<FileId> {
    let Some(path) = RepoPath::root().join(word) else { return Vec::new() };
    let below = if inert::is_ci_file(&path) { tree.below(&path) } else { 0..0 };
    below.chain(tree.find(&path).filter(|&file| may_be_called(&tree[file]))).collect()
}

/// Whether a file is one that a CI file could call: a script, a makefile or another CI file.
pub fn may_be_called(entry: &Entry) -> bool {
    let name = entry.path.file_name();
    let is_script = [".sh", ".ps1", ".mk", "akefile", "ustfile"]
        .iter()
        .any(|ending| name.ends_with(ending.as_bytes()));
    entry.mode != Mode::Submodule
        && (is_script || entry.mode == Mode::Executable || inert::is_ci_file(&entry.path))
}
