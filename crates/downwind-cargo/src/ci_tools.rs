//! The versions of Rust and nextest that a generated pipeline pins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use bstr::ByteSlice;
use downwind_engine::backend::Tool;
use jiff::civil::Date;

use crate::error::Error;
use crate::run::{NEXTEST_CONFIG, installed_nextest};
use crate::tool;

/// The nextest that downwind is tested with, for a machine that has none.
const NEXTEST: &str = "0.9.143";

pub(crate) fn of_workspaces(folders: &[PathBuf]) -> Result<Vec<Tool>, Error> {
    let Some(first) = folders.first() else { return Ok(Vec::new()) };
    // The variable that would pin one workspace's toolchain would also overrule another's file.
    let is_pinned = folders.iter().any(|folder| has_pinned_toolchain(folder));
    let version = if is_pinned { None } else { Some(installed_toolchain(first)?) };
    let mut tools = vec![Tool { name: "rust", version }];
    if folders.iter().any(|folder| uses_nextest(folder)) {
        let line = installed_nextest(first, &BTreeMap::new())?.unwrap_or_default();
        let installed = line.split_whitespace().find(|word| semver::Version::parse(word).is_ok());
        tools.push(Tool {
            name: "cargo-nextest",
            version: Some(installed.unwrap_or(NEXTEST).to_owned()),
        });
    }
    Ok(tools)
}

/// Whether rustup finds a file that names a version or a day, and not a channel such as `stable`.
fn has_pinned_toolchain(folder: &Path) -> bool {
    let files = folder
        .ancestors()
        .flat_map(|it| ["rust-toolchain", "rust-toolchain.toml"].map(|name| it.join(name)));
    let Some(text) = files.flat_map(std::fs::read_to_string).next() else { return false };
    let table = text.parse::<toml::Table>().ok();
    let channel = table
        .as_ref()
        .map_or(Some(&*text), |table| table.get("toolchain")?.get("channel")?.as_str());
    channel.is_some_and(|channel| channel.contains(|character: char| character.is_ascii_digit()))
}

fn uses_nextest(folder: &Path) -> bool {
    let runner = |folder: &Path| {
        let text =
            std::fs::read_to_string(folder.join(downwind_engine::config::CONFIG_FILE)).ok()?;
        Some(text.parse::<toml::Table>().ok()?.get("cargo")?.get("runner")?.as_str()?.to_owned())
    };
    match folder.ancestors().find_map(runner).as_deref() {
        Some("nextest") => true,
        Some("cargo") => false,
        _ => folder.join(NEXTEST_CONFIG).is_file(),
    }
}

/// As rustup names it.
fn installed_toolchain(folder: &Path) -> Result<String, Error> {
    let answer = tool::answer(Command::new("rustc").arg("-vV").current_dir(folder), "rustc -vV")?;
    let text = answer.to_str_lossy();
    let field =
        |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
    let release = field("release: ");
    // A nightly is published on the day after its last commit.
    let day = field("commit-date: ").parse::<Date>().and_then(Date::tomorrow);
    Ok(match (release.split_once('-'), day) {
        (Some((_, "nightly")), Ok(day)) => format!("nightly-{day}"),
        _ => release.to_owned(),
    })
}
