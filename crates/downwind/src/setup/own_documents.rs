//! Finds the documents that earlier commands have printed into the checkout, as `plan > plan.json` does.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

const EXTENSIONS: [&str; 5] = ["html", "json", "jsonl", "md", "xml"];
const BEGINNING: u64 = 512;

/// How each kind of document starts.
const STARTS: [&str; 8] = [
    r#"{"schema":1,"id":""#,
    r#"{"schema":1,"outcome":""#,
    r#"{"schema":1,"since":"#,
    r#"{"schema":1,"commits":["#,
    r#"{"schema":1,"facts":["#,
    r#"{"downwind_export":"#,
    "## downwind: ",
    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"downwind\"",
];
const PAGE_TITLE: &str = "<title>downwind report</title>";

/// Those directly in `folder`. One that git tracks stays an input all the same.
pub(super) fn in_folder(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.map(|entry| entry.path()).filter(|path| is_own(path))
}

fn is_own(path: &Path) -> bool {
    let mut text = Vec::new();
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        && File::open(path).and_then(|file| file.take(BEGINNING).read_to_end(&mut text)).is_ok()
        && (STARTS.iter().any(|start| text.starts_with_str(start)) || text.contains_str(PAGE_TITLE))
}
