//! How long selection takes after one edit, as a ratio to `cargo metadata --no-deps`.
//!
//!     cargo bench -p downwind --bench select -- [PATH…] [--generate N] [--manifest] [--rail PATH]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

#[path = "common/invocation.rs"]
mod invocation;
#[path = "select/measurement.rs"]
mod measurement;
#[path = "common/subject.rs"]
mod subject;
#[path = "common/timing.rs"]
mod timing;

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::Parser;

use crate::subject::Subject;

/// Times selection beside `cargo metadata --no-deps` and cargo-rail.
#[derive(Parser)]
struct Options {
    /// Cargo workspaces under git. Each is measured in a scratch clone of its last commit
    #[arg(value_parser = invocation::existing_path)]
    paths: Vec<PathBuf>,
    /// Also measure a generated workspace of N crates [default with no PATHS: 1000]
    #[arg(long, value_name = "N")]
    generate: Option<usize>,
    /// Also give the edited crate a new feature, so that Cargo must resolve both sides
    #[arg(long)]
    manifest: bool,
    /// The cargo-rail binary [default: the one on PATH, if any]
    #[arg(long, value_name = "PATH", value_parser = invocation::existing_path)]
    rail: Option<PathBuf>,
    /// How many times each command is timed
    #[arg(long, default_value_t = 11, value_parser = clap::value_parser!(u16).range(1..))]
    repetitions: u16,
}

fn main() {
    let Some(options) = invocation::options::<Options>() else { return };
    let rail = options.rail.or_else(rail_on_path);
    let generate = match options.generate {
        None if options.paths.is_empty() => Some(1000),
        given => given,
    };
    let clones = options.paths.iter().map(|path| Subject::clone_of(path));

    let mut rows = Vec::new();
    for subject in clones.chain(generate.into_iter().map(Subject::generated)) {
        if options.manifest {
            add_feature(&subject.typical_source());
        }
        let measurements = measurement::all(&subject, rail.as_deref());
        rows.extend(timing::rows(&subject, &measurements, options.repetitions));
    }
    timing::print(&rows);
}

/// To the package that holds a source.
fn add_feature(source: &Path) {
    const TABLE: &str = "\n[features]\n";
    let mut manifests = source.ancestors().map(|folder| folder.join("Cargo.toml"));
    let manifest = manifests.find(|manifest| manifest.exists()).unwrap();
    let text = fs::read_to_string(&manifest).unwrap();
    let (before, after) = text.split_once(TABLE).unwrap_or((&text, ""));
    fs::write(manifest, format!("{before}{TABLE}added-by-the-benchmark = []\n{after}")).unwrap();
}

fn rail_on_path() -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join("cargo-rail")).find(|path| path.is_file())
}
