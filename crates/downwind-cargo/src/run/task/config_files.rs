//! The config that a task's calls of Cargo have read. `--config` and `include` can name any file.

use std::fs;
use std::path::{Path, PathBuf};

use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::Watcher;
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Hole, Look};
use downwind_trace::{Seen, Trace, Traces};

use super::roles::Part;

/// Cargo also opens its libraries, which are not worth reading.
const LARGEST_FILE: u64 = 256 << 10;

/// Has for its inputs each file of TOML that Cargo has opened, and the links on the way there.
pub(super) fn step(watcher: &Watcher<'_>, traces: &Traces) -> Step {
    let Some(of_cargo) = traces.steps.get(&Part::Cargo.name()) else { return Step::default() };
    match inputs(watcher, of_cargo) {
        Some(states) => Step::new(states, None),
        None => {
            let hole = Hole::new("Cargo's config cannot be examined", "keep its files readable");
            Step::new(InputStates::new(), Some(hole))
        }
    }
}

fn inputs(watcher: &Watcher<'_>, of_cargo: &Trace) -> Option<InputStates> {
    let is_config = |path: &Path, seen: &Seen| {
        matches!(seen, Seen::File { stamp, is_opened: true } if stamp.size() <= LARGEST_FILE)
            && !is_tools(watcher, path)
            && fs::read_to_string(path).is_ok_and(|text| text.parse::<toml::Table>().is_ok())
    };
    let sights = || of_cargo.seen.iter();
    let files: Vec<&PathBuf> =
        sights().filter(|(path, seen)| is_config(path, seen)).map(|(path, _)| path).collect();
    let leads_to_config = |link: &Path| {
        link.canonicalize().is_ok_and(|end| files.iter().any(|file| file.starts_with(&end)))
    };
    let links = sights().filter(|(path, seen)| {
        matches!(seen, Seen::Whole(PathState::Link(_))) && leads_to_config(path)
    });

    let mut states = InputStates::new();
    for file in &files {
        states.extend(watcher.at(file, Look::Content)?);
    }
    for (link, _) in links {
        states.extend(watcher.at(link, Look::Kind)?);
    }
    Some(states)
}

/// Whether Cargo or rustup keeps the file. Every key has those in their homes by what they mean.
fn is_tools(watcher: &Watcher<'_>, file: &Path) -> bool {
    let tools = watcher.tools();
    let is_in_rustups_home =
        || tools.toolchain.iter().any(|it| it.starts_with(file.with_file_name("toolchains")));
    tools.outputs.iter().chain(&tools.toolchain).any(|folder| file.starts_with(folder))
        || tools.caches.contains(&file.with_file_name("registry"))
        || is_in_rustups_home()
}
