//! The docs say what the code does.

pub mod examples;
mod generated;
mod schemas;

use std::fs;
use std::path::PathBuf;

/// A path from the top of the repository.
pub fn own_file(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../..", path].iter().collect()
}

/// The path and text of each page.
fn pages() -> Vec<(PathBuf, String)> {
    let entries = [".", "docs", "docs/guides", "docs/concepts", "docs/reference"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(own_file(folder)).unwrap());
    let paths = entries.map(|entry| entry.unwrap().path());
    let pages = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The language and text of each fenced block.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = |character: char| character.is_alphanumeric() || " -_".contains(character);
        heading.replace(|character| !kept(character), "").trim().replace(' ', "-").to_lowercase()
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let page = fs::read_to_string(&file).unwrap();
                page.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let leads_there = file.exists() && (wanted.is_empty() || has_heading());
            assert!(leads_there, "{}: {link}", path.display());
        }
    }
}
