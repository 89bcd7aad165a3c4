//! Finds, for a step that has just run, the files whose times Cargo will compare.

use std::path::{Path, PathBuf};

use downwind_core::step::Step;
use downwind_engine::watch::Watcher;
use downwind_trace::Trace;

use super::file_times::{Sources, TimedFiles};
use super::index::externs;
use super::left_files::written_outside;
use crate::outputs::built::{Built, Script};
use crate::outputs::disk::modified;
use crate::outputs::layout::Originals;
use crate::outputs::product::{Product, ProductKind, Source, name_and_version};
use crate::outputs::script_files::ScriptFiles;
use crate::outputs::{build_reads, fingerprints};
use crate::run::call::context::JobContext;

/// One step of a build, as it was watched.
#[derive(Clone, Copy)]
pub(super) struct WatchedUnit<'a> {
    pub(super) product: &'a Product,
    pub(super) step: &'a Step,
    pub(super) trace: &'a Trace,
    /// If it is the run of a script: the runs whose output Cargo may hand to it.
    pub(super) earlier_runs: &'a [&'a Script],
}

/// `None` if one of Cargo's files is not where it is expected.
pub(super) fn find(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    built: &Built<'_>,
    unit: WatchedUnit<'_>,
    originals: &mut Originals<'_>,
) -> Option<TimedFiles> {
    let WatchedUnit { product, step, trace, earlier_runs } = unit;
    let (reference, sources) = match ScriptFiles::of_marker(&product.files.first()?.0) {
        Some(run) => {
            let sources = if !written_outside(context, trace, &[&run.out_dir]).is_empty() {
                Sources::Unknown
            } else {
                let folder = package_folder(context, built, product)?;
                let named = build_reads::of_script(&run.out_dir).paths.into_iter();
                Sources::named(watcher, named.map(|path| folder.join(path)).collect(), &run.stdout)
            };
            (run.stdout, sources)
        }
        None => {
            let dep_info = originals.dep_info(&product.paths())?;
            let package = name_and_version(&product.package_id).0;
            let reference = fingerprints::source_list(&dep_info, package)?;
            let is_plain = written_outside(context, trace, &context.folders.all()).is_empty();
            (reference, if is_plain { Sources::Listed(dep_info) } else { Sources::Unknown })
        }
    };
    let outputs = outputs(product, originals);
    let mut files = TimedFiles { reference, sources, outputs, dependencies: Vec::new() };

    let is_before = |other: &&Product| {
        let is_its_program = product.kind == ProductKind::ScriptRun
            && other.kind == ProductKind::BuildScript
            && other.package_id == product.package_id;
        is_its_program || other.kind != ProductKind::Library && step.after.contains(&other.step)
    };
    let before = built.products.iter().filter(is_before);
    let mut dependencies: Vec<PathBuf> =
        before.flat_map(|other| self::outputs(other, originals)).collect();
    dependencies.extend(earlier_runs.iter().map(|run| ScriptFiles::of(&run.out_dir).stdout));
    // A package's script can run twice in one build, and the unit needs only one of those runs.
    let built_at = files.built_at();
    dependencies.retain(|file| modified(file) <= built_at);
    dependencies.extend(externs(&trace.arguments).map(Path::to_owned));
    files.dependencies = dependencies;
    Some(files)
}

fn outputs(product: &Product, originals: &mut Originals<'_>) -> Vec<PathBuf> {
    let own_name = |file: PathBuf| match ScriptFiles::of_marker(&file) {
        Some(run) => run.stdout,
        // The plain name may come to stand for another build of the target.
        None => originals.of(&file).unwrap_or(file),
    };
    product.paths().into_iter().map(own_name).collect()
}

fn package_folder(
    context: &JobContext<'_>,
    built: &Built<'_>,
    product: &Product,
) -> Option<PathBuf> {
    match &product.source {
        Source::Folder(folder) => Some(folder.clone()),
        Source::Node(_) => {
            Some(context.checkout.join(&*built.package_of(&product.package_id)?.folder.to_text()))
        }
    }
}
