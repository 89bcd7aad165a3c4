//! Makes steps from the traces of downloaded crates: of their scripts, and of the macros in their builds.

use std::path::{Path, PathBuf};

use downwind_core::graph::External;
use downwind_core::step::{InputStates, Step};
use downwind_engine::watch::{Observation, Watcher};
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use downwind_trace::{Seen, Trace, Traces};
use foldhash::HashSet;

use super::output_places;
use crate::outputs::build_reads;
use crate::outputs::built::{Built, Script};
use crate::outputs::layout::Originals;
use crate::outputs::product::{
    Download, FileVersion, Product, ProductKind, Source, name_and_version, title,
};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::run::target_folder::reading_macros;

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
const DISREGARDED_VARIABLES: [&str; 7] =
    ["HOME", "LANG", "LC_*", "MAKEFLAGS", "PATH", "RUSTUP_*", "TERM"];

/// Comes before a trace is observed. The C compilers and shells that a script starts would tie it
/// to every variable.
pub(crate) fn prepare_trace(trace: &mut Trace) {
    if is_of_script(trace) {
        trace.lister = None;
        trace.libc_variables.clear();
    }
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
    let mut step = observation.into_step();
    // A script is not run again just to be watched, and so counts by what is known of it.
    step.hole.take_if(|_| is_of_script(trace));
    step
}

/// The static libraries that rustc copies into a crate for the script's run with this marker.
pub(super) fn bundled_libraries(marker: &Path, watcher: &Watcher<'_>) -> InputStates {
    let files =
        ScriptFiles::of_marker(marker).map(|it| build_reads::bundled_libraries(&it.out_dir));
    watcher.declared_anywhere(&files.unwrap_or_default(), &[]).unwrap_or_default()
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

/// The products of downloaded crates whose steps count, each with the name of its trace. The traces of
/// the other downloads are dropped.
pub(super) fn select_traces(
    context: &JobContext<'_>,
    built: &Built<'_>,
    traces: &mut Traces,
) -> Vec<(Product, Option<String>)> {
    let mut selected = Vec::new();
    for run in downloaded_runs(built) {
        let files = run.files.first().and_then(|(marker, _)| ScriptFiles::of_marker(marker));
        selected.push((run, files.map(|files| roles::of_script(&files.out_dir))));
    }
    // With a compiler cache, every crate that rests on a macro has a hole anyway.
    if !context.has_compiler_cache() {
        let mut originals = Originals::new(&context.folders);
        for build in builds_with_reading_macros(context, built) {
            let dep_info = originals.dep_info(&build.paths());
            selected.push((build, dep_info.map(|file| roles::of_download(&file))));
        }
    }
    let names: HashSet<&String> = selected.iter().flat_map(|(_, name)| name).collect();
    traces.steps.retain(|name, _| !roles::is_of_download(name) || names.contains(name));
    let of_downloads = traces.steps.iter_mut().filter(|(name, _)| names.contains(name));
    of_downloads.for_each(|(_, trace)| prepare_trace(trace));
    selected
}

/// The runs of the build scripts of downloaded crates, as products.
fn downloaded_runs(built: &Built<'_>) -> Vec<Product> {
    let local: HashSet<&String> =
        built.products.iter().map(|product| &product.package_id).collect();
    let product = |script: &Script| {
        let marker = ScriptFiles::of(&script.out_dir).marker;
        Product {
            package_id: script.package_id.clone(),
            source: Source::Folder(PathBuf::new()),
            kind: ProductKind::ScriptRun,
            step: StepId::new(
                StepId::OTHERS,
                &format!("build script of {}", title(&script.package_id)),
            ),
            is_macro: false,
            files: vec![(marker.clone(), FileVersion::at(&marker))],
            is_fresh: true,
        }
    };
    built.scripts.iter().filter(|script| !local.contains(&script.package_id)).map(product).collect()
}

/// The builds of downloaded crates in which a macro may read, as products.
fn builds_with_reading_macros(context: &JobContext<'_>, built: &Built<'_>) -> Vec<Product> {
    let users = reading_macros::users(context);
    let is_user = |download: &&Download| users.contains(name_and_version(&download.package_id).0);
    let product = |download: &Download| Product {
        package_id: download.package_id.clone(),
        source: Source::Folder(PathBuf::new()),
        kind: ProductKind::Library,
        step: StepId::new(StepId::OTHERS, &format!("macros in {}", title(&download.package_id))),
        is_macro: download.is_macro,
        files: download.files.iter().map(|file| (file.clone(), FileVersion::at(file))).collect(),
        is_fresh: download.is_fresh,
    };
    built.downloads.iter().filter(is_user).map(product).collect()
}
