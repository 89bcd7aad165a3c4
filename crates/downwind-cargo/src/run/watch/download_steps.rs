//! Makes steps from the traces of downloaded crates: of their scripts, and of the compiles that reach outside.

use std::path::{Path, PathBuf};

use downwind_core::graph::External;
use downwind_core::step::Step;
use downwind_engine::watch::{Observation, Watcher};
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use downwind_trace::{Seen, Trace, Traces};
use foldhash::{HashMap, HashSet};

use super::output_places;
use super::step_log::id_of_downloaded_script;
use crate::outputs::build_reads;
use crate::outputs::built::{Built, Script};
use crate::outputs::fingerprints::UnitFolders;
use crate::outputs::layout::{self, Originals};
use crate::outputs::product::{
    Download, FileVersion, Product, ProductKind, Source, name_and_version, title,
};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::run::target_folder::outside_files::OutsideFiles;
use crate::run::target_folder::{reading_macros, stale_programs};

/// What Cargo sets for each crate, or reads only for itself.
const CARGOS_VARIABLES: [&str; 15] = [
    "CARGO",
    "CARGO_BIN_*",
    "CARGO_CFG_*",
    "CARGO_CRATE_NAME",
    "CARGO_ENCODED_*",
    "CARGO_FEATURE_*",
    "CARGO_HOME",
    "CARGO_INCREMENTAL",
    "CARGO_MAKEFLAGS",
    "CARGO_MANIFEST_*",
    "CARGO_PKG_*",
    "CARGO_PRIMARY_PACKAGE",
    "CARGO_TARGET_*",
    "CARGO_TERM_*",
    "OUT_DIR",
];
/// What a script's compilers and shells read only for themselves. It counts if the script names it.
const DISREGARDED_VARIABLES: [&str; 6] = ["LANG", "LC_*", "MAKEFLAGS", "PATH", "RUSTUP_*", "TERM"];

/// Comes before the trace of a script is observed. The `cc` crate, and the compilers and shells that a script
/// starts, take the whole list of variables, and would have every C library built again for any of them.
/// So a listing counts only if it is the script's own, and the script names no variable to Cargo.
pub(crate) fn prepare_script_trace(trace: &mut Trace, out_dir: &Path) {
    let names_variables = || !build_reads::of_script(out_dir).variables.is_empty();
    trace.lister.take_if(|program| !roles::is_script(program) || names_variables());
    trace.libc_variables.clear();
}

/// The step of a script's run, or of a call of rustc.
pub(crate) fn step_of(mut observation: Observation, trace: &Trace, watcher: &Watcher<'_>) -> Step {
    for (path, seen) in &observation.outputs {
        if matches!(seen, Seen::File { .. }) && watcher.is_beside_outputs(path) {
            observation.states.extend(watcher.at(path, Look::Content).into_iter().flatten());
        }
    }
    output_places::add_for_paths(&mut observation, watcher, false);
    observation.states.retain(|input, _| counts(input, trace));
    if !is_of_script(trace) {
        return observation.into_step();
    }
    if !observation.states.keys().any(is_in_home) {
        observation.states.remove(&Input::variable("HOME"));
    }
    // Scripts run side by side and share their tools' caches, so only what the watch has missed is a hole.
    observation.hole.take_if(|_| trace.blind_spot.is_none());
    let mut step = observation.into_step();
    if let Some(hole) = &mut step.hole {
        hole.cause = format!("it rests on a downloaded crate's build script, and {}", hole.cause);
        hole.remedy.push_str(", then run `cargo clean`");
    }
    step
}

/// Most tools ask for `HOME`, which matters only if they then read a file there.
fn is_in_home(input: &Input) -> bool {
    let Some(InputKind::Path(Place::Machine, Look::Content, path)) = input.kind() else {
        return false;
    };
    let path = downwind_os::path_of_bytes(&path);
    std::env::home_dir().is_some_and(|home| path.starts_with(home))
}

pub(super) fn is_set_by_cargo(variable: &str) -> bool {
    is_one_of(variable, &CARGOS_VARIABLES)
}

fn is_of_script(trace: &Trace) -> bool {
    roles::values_of(&trace.arguments, "--crate-name").next().is_none()
}

fn counts(input: &Input, trace: &Trace) -> bool {
    match input.kind() {
        Some(InputKind::Variable(name)) => {
            let name = String::from_utf8_lossy(&name);
            let is_disregarded = is_of_script(trace) && is_one_of(&name, &DISREGARDED_VARIABLES);
            !is_set_by_cargo(&name) && !is_disregarded
        }
        // A tool's own cache changes with each run, and would have the crate built again every time.
        Some(InputKind::Path(Place::Machine, look, path)) => {
            let path = downwind_os::path_of_bytes(&path);
            let is_listed =
                |written: &Path| look == Look::Entries && written.parent() == Some(path);
            !trace.written.iter().any(|written| path.starts_with(written) || is_listed(written))
        }
        Some(InputKind::Path(.., path)) => !path.starts_with(b"../"),
        kind => matches!(
            kind,
            Some(
                InputKind::Library(_)
                    | InputKind::OutputPlaces
                    | InputKind::Program(_)
                    | InputKind::Repository(_)
                    | InputKind::VariableNames
            )
        ),
    }
}

fn is_one_of(name: &str, patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| External::names(pattern, name))
}

/// A product of a downloaded crate whose step counts.
pub(super) struct CountedDownload {
    pub(super) product: Product,
    /// The name of its trace.
    pub(super) trace: Option<String>,
    /// Whether it must be built again if no watch has seen it being built.
    pub(super) needs_watch: bool,
}

/// Also drops the traces of the other downloads.
pub(super) fn select_traces(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    built: &Built<'_>,
    traces: &mut Traces,
) -> Vec<CountedDownload> {
    let units = stale_programs::all_units(&context.folders);
    let outside = OutsideFiles::new(context, watcher, &units);
    let mut selected = script_runs(built, &outside, traces);
    selected.extend(compiles(context, built, &units, &outside));
    let names: HashSet<&String> = selected.iter().flat_map(|download| &download.trace).collect();
    traces.steps.retain(|name, _| !roles::is_of_download(name) || names.contains(name));
    selected
}

/// The runs of all their build scripts, whose traces it prepares.
fn script_runs(
    built: &Built<'_>,
    outside: &OutsideFiles<'_>,
    traces: &mut Traces,
) -> Vec<CountedDownload> {
    let local: HashSet<&String> =
        built.products.iter().map(|product| &product.package_id).collect();
    let counted = |script: &Script| {
        let name = roles::of_script(&script.out_dir);
        if let Some(trace) = traces.steps.get_mut(&name) {
            prepare_script_trace(trace, &script.out_dir);
        }
        let marker = ScriptFiles::of(&script.out_dir).marker;
        let product = Product {
            package_id: script.package_id.clone(),
            source: Source::Folder(PathBuf::new()),
            kind: ProductKind::ScriptRun,
            step: id_of_downloaded_script(&title(&script.package_id)),
            is_macro: false,
            files: vec![(marker.clone(), FileVersion::at(&marker))],
            is_fresh: true,
        };
        CountedDownload {
            product,
            trace: Some(name),
            needs_watch: outside.are_named_by_script(&script.out_dir),
        }
    };
    built.scripts.iter().filter(|script| !local.contains(&script.package_id)).map(counted).collect()
}

/// The calls of rustc in which a macro may read, or that have used a file from outside.
fn compiles(
    context: &JobContext<'_>,
    built: &Built<'_>,
    units: &[UnitFolders],
    outside: &OutsideFiles<'_>,
) -> Vec<CountedDownload> {
    let mut macro_users = HashSet::default();
    // With a compiler cache, every crate that rests on a macro has a hole anyway.
    if !context.has_compiler_cache() {
        macro_users = reading_macros::users(context, units);
    }
    let by_hash: HashMap<&str, &UnitFolders> = units.iter().map(|it| (&*it.hash, it)).collect();
    let mut originals = Originals::new(&context.folders);
    let counted = |download: &Download| {
        let dep_info = originals.dep_info(&download.files);
        let unit = dep_info.as_deref().and_then(layout::unit_hash).and_then(|it| by_hash.get(it));
        let counts = macro_users.contains(name_and_version(&download.package_id).0)
            || unit.is_some_and(|unit| outside.are_used_by_compiler(unit));
        counts.then(|| CountedDownload {
            product: product_of(download),
            trace: dep_info.map(|file| roles::of_download(&file)),
            needs_watch: true,
        })
    };
    built.downloads.iter().filter_map(counted).collect()
}

fn product_of(download: &Download) -> Product {
    Product {
        package_id: download.package_id.clone(),
        source: Source::Folder(PathBuf::new()),
        kind: ProductKind::Library,
        step: StepId::new(StepId::OTHERS, &format!("compile of {}", title(&download.package_id))),
        is_macro: download.is_macro,
        files: download.files.iter().map(|file| (file.clone(), FileVersion::at(file))).collect(),
        is_fresh: download.is_fresh,
    }
}
