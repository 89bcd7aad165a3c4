//! The step of each suite: what its own processes have used, and which builds it rests on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use downwind_core::step::Step;
use downwind_engine::backend::{JobReport, Purpose, RunMode};
use downwind_engine::watch::{StepKind, Watcher};
use downwind_schema::ids::Suite;
use downwind_schema::steps::{Input, Look, Place, StepId};
use downwind_trace::Traces;

use super::build_steps::BuildSteps;
use super::index::{Links, OutputIndex, Program};
use super::offered_libraries::OfferedLibraries;
use super::{needs, output_places};
use crate::graph::{LOCKFILE_NODE, Part, targets_key};
use crate::outputs::built::Built;
use crate::outputs::product::{Product, ProductKind, Source};
use crate::run::call::context::JobContext;
use crate::run::call::roles;
use crate::run::suite;
use crate::workspace::Package;

/// Adds to the report the step of each suite that has a result or a binary, and the steps of the
/// build. `build` is `None` if that was not watched.
pub(crate) fn report(
    context: &JobContext<'_>,
    (watcher, mut build): (&Watcher<'_>, Option<&mut BuildSteps<'_>>),
    built: &Built<'_>,
    (suites, traces): (&[&Suite], &Traces),
    report: &mut JobReport,
) {
    let kind = |name: &str| if roles::is_of_build(name) { StepKind::Build } else { StepKind::Run };
    let mut observations = watcher.observe(traces, kind);
    if let Some(build) = &mut build {
        build.add_reruns(built, traces, &mut observations);
    }
    let left_files = build.as_ref().map(|build| build.left_files(built)).unwrap_or_default();
    let (build_steps, mut downloads) = build.map(|build| build.finish(built)).unzip();
    let index = OutputIndex::new(context, built);
    let mut products: BTreeMap<&str, Vec<&Product>> = BTreeMap::new();
    for product in &built.products {
        products.entry(product.step.group()).or_default().push(product);
    }

    let unlinked: Vec<&Product> = built.products.iter().filter(|it| is_unlinked(it)).collect();
    let offered = OfferedLibraries::of(context, built);

    for &suite in suites {
        let Some(&package) = context.workspace.members_named([&*suite.target].into_iter()).first()
        else {
            continue;
        };
        let own_products = products.get(&*suite.target).into_iter().flatten().copied();
        let name = roles::of_suite(suite);
        let is_compile_check = matches!(context.job.purpose, Purpose::CompileChecks);
        let starts_processes = !is_compile_check
            && (suite::is_doctests(suite) || built.executables.contains_key(suite));
        let (mut step, mut links) = match observations.remove(&name).zip(traces.steps.get(&name)) {
            Some((mut observation, trace)) => {
                let is_doctests = suite::is_doctests(suite);
                let program =
                    if is_doctests { Program::Doctests(&trace.arguments) } else { Program::Built };
                let mut links = index.link(&mut observation, watcher, program);
                // It has found more than its own binary, by a way that another layout may lack.
                let starts_program = links.after.iter().any(needs::makes_program);
                if starts_program
                    || !is_doctests && links.after.len() > 1
                    || index.uses_target_folder(trace, &observation)
                {
                    output_places::add(&mut observation, watcher);
                }
                output_places::add_if_asked(&mut observation, watcher, trace);
                if links.loads_from_script && build_steps.is_some() {
                    index.add_scripts(&mut observation, watcher, &mut links);
                }
                if build_steps.is_some() {
                    index.add_listed_folders(
                        program,
                        (trace, built),
                        &mut observation,
                        watcher,
                        &mut links,
                    );
                }
                if !suite::is_integration_test(suite) {
                    index.add_temporary_folder(trace, &mut observation, watcher);
                }
                if !observation.changed_sources.is_empty() {
                    context.redo.borrow_mut().unrepeatable.insert(suite.clone());
                }
                observation.states.extend(index.shared_outputs(trace));
                links.after.extend(left_files.makers(&observation.states).cloned());
                (observation.into_step(), links)
            }
            // What a binary uses is not known yet, but which one it is, is.
            None if !starts_processes
                || context.job.mode == RunMode::BuildOnly && suite::is_binary(suite) =>
            {
                Default::default()
            }
            None => continue,
        };
        links.after.extend(
            own_products
                .filter(|product| rests_on(context, suite, product))
                .map(|product| product.step.clone()),
        );
        if suite::is_build(suite) && !is_compile_check {
            let mut left = left_files.of_group(&suite.target);
            left.extend(offered.inputs(context, package, &left));
            step.include(&Step::new(left, None));
        }
        if suite::is_build(suite) && !unlinked.is_empty() {
            links.after.extend(built_for(context, package, &unlinked).cloned());
        }
        note_redo(context, suite, &step, &mut links);
        if let Some(downloads) = &mut downloads {
            step.nodes = nodes(context, suite, package, &links);
            step.after = links.after;
            downloads.closure(&links.downloads).add_to(&mut step);
        }
        report.steps.insert(StepId::of_run(&suite.target, &suite.name), step);
    }

    for (id, step) in build_steps.into_iter().flatten() {
        // Each compile check has a build of its own, which may have a step of the same name.
        report.steps.entry(id).and_modify(|known| known.include_rerun(&step)).or_insert(step);
    }
    if context.watches_build() {
        add_resolution(context, report);
    }
}

/// Cargo brings a stale lockfile up to date before anything runs. So the bytes that are there when a
/// skip is decided may not be those that a step would read.
fn add_resolution(context: &JobContext<'_>, report: &mut JobReport) {
    let lockfile =
        Input::path(Place::Checkout, Look::Content, context.workspace.lockfile().as_bytes());
    let reads_lockfile = |step: &&mut Step| step.own.states().contains_key(&lockfile);
    for step in report.steps.values_mut().filter(reads_lockfile) {
        step.nodes.insert(LOCKFILE_NODE.into());
    }
}

/// Whether Cargo builds it for a dependent without handing it to rustc, as it does a plain `cdylib`.
fn is_unlinked(product: &Product) -> bool {
    let mut files = product.files.iter().map(|(file, _)| file);
    match product.kind {
        ProductKind::Library | ProductKind::SharedLibrary => {
            !product.is_macro
                && files.all(|file| file.extension().is_none_or(|ending| ending != "rlib"))
        }
        ProductKind::Program => files.any(|file| file.iter().any(|name| name == "artifact")),
        _ => false,
    }
}

/// The steps of those of the products that a package's tests may depend on.
fn built_for<'p>(
    context: &JobContext<'_>,
    package: &Package,
    products: &[&'p Product],
) -> impl Iterator<Item = &'p StepId> {
    let snapshot = context.job.snapshot;
    let reached = snapshot.reachable(snapshot.find(&Part::Tests.key(package)));
    let is_reached = move |product: &&&Product| match &product.source {
        Source::Node(key) => snapshot.find(key).is_none_or(|node| reached.contains(&node)),
        Source::Folder(_) => true,
    };
    products.iter().filter(is_reached).map(|product| &product.step)
}

/// Whether a suite needs a product of its own package, whatever it is seen to use.
fn rests_on(context: &JobContext<'_>, suite: &Suite, product: &Product) -> bool {
    match &product.kind {
        _ if matches!(context.job.purpose, Purpose::CompileChecks) => true,
        ProductKind::Test(own) => own == suite || context.unit.args.no_run,
        // A script sets variables for its package's tests.
        ProductKind::ScriptRun => true,
        ProductKind::Library | ProductKind::SharedLibrary => !suite::is_binary(suite),
        ProductKind::BuildScript | ProductKind::Program => suite::is_build(suite),
    }
}

/// The keys of the nodes that say how a suite is run, and with which features all that it uses is built.
fn nodes(
    context: &JobContext<'_>,
    suite: &Suite,
    package: &Package,
    links: &Links,
) -> BTreeSet<Arc<str>> {
    let mut keys = vec![Part::Binaries.key(package)];
    if matches!(context.job.purpose, Purpose::Tests(_)) {
        keys = vec![Part::Tests.key(package)];
        if suite::is_build(suite) {
            keys.push(targets_key(package));
        }
    }
    let used = links.after.iter().map(StepId::group).chain(links.sought.iter().map(String::as_str));
    let others = used.filter(|group| *group != package.name);
    keys.extend(
        context.workspace.members_named(others).into_iter().map(|other| Part::Binaries.key(other)),
    );
    if links.sees_whole_build {
        keys.extend(context.unit.members.iter().map(|member| Part::Tests.key(member)));
    }
    keys.into_iter().map(Into::into).collect()
}

fn note_redo(context: &JobContext<'_>, suite: &Suite, step: &Step, links: &mut Links) {
    let mut redo = context.redo.borrow_mut();
    if let Some(hole) = step.hole.as_ref().filter(|hole| hole.is_unwatchable) {
        redo.disturbed.insert(suite.clone(), hole.cause.clone());
    }
    let asked_for = context.job.watch.and_then(|watch| watch.needed.get(&suite.target));
    links.lacking.retain(|step| asked_for.is_none_or(|steps| !steps.contains(step)));
    if !links.lacking.is_empty() {
        redo.lacking.insert(suite.clone(), std::mem::take(&mut links.lacking));
    }
}
