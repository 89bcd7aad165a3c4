//! One call of a task's command under the watch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use downwind_core::step::Step;
use downwind_engine::backend::{Job, Purpose, TaskCall, TaskOutcome};
use downwind_engine::watch::{Observation, StepKind, Watcher, add_leftovers};
use downwind_schema::steps::{Hole, StepId};
use downwind_trace::{Seen, Trace, Traces};

use super::config_files;
use super::crate_steps::CrateSteps;
use super::roles::{Part, TaskRoles};
use super::units::KnownUnits;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::build_reads;
use crate::outputs::disk::modified;
use crate::run::call::context::JobContext;
use crate::run::target_folder::command_leftovers::without_leftovers_in;
use crate::run::target_folder::{locking, rustc_answers, stale_programs};
use crate::run::watch::download_steps;
use crate::run::watch::step_maker::served_hole;

/// The folder of rustdoc's pages.
const PAGES: &str = "doc";
/// That, and the folders of a profile that hold what units make.
const FOLDERS_OF_UNITS: [&str; 5] = [".fingerprint", "build", "deps", PAGES, "incremental"];

/// Where Cargo cannot say what its folders are, the command runs unwatched, and can give the reason itself.
pub(crate) fn watch_task(
    cargo: &Cargo<'_>,
    job: &Job<'_>,
    call: &mut TaskCall,
) -> Result<TaskOutcome, Error> {
    let side = Side::load(cargo, job.head)?;
    let unit = cargo.settings.call(&side.workspace, job.purpose)?;
    let lock = locking::lock_for_builds(cargo, &side.workspace, &unit);
    let (Ok(Ok(lock)), Some(watch), Purpose::Task(definition)) = (lock, job.watch, job.purpose)
    else {
        return Ok(call.run().into());
    };
    let context = JobContext::new(cargo, &side.workspace, unit, job, &lock.folders, None)?;
    rustc_answers::forget_if_unsure(&side, &context)?;
    let watcher = watch.watcher;
    let script = definition.task.as_ref().map_or("", |task| &task.script);
    let mut is_first_try = true;
    loop {
        let known = KnownUnits::prepare(&context, watcher);
        let roles = TaskRoles::default();
        let mut run = || {
            let (ended, traces) = downwind_trace::trace(&watcher.scope(), &roles, || call.run());
            let steps = traces.iter().flat_map(|traces| &traces.steps);
            let own =
                steps.filter(|(name, _)| matches!(Part::of(name), Part::Command | Part::Tests(_)));
            let made = own.flat_map(|(_, trace)| trace.made.clone()).collect();
            ((ended, traces), made)
        };
        // The files that an outer run's tests are using must stay where they are.
        let (ended, traces) = if lock.is_nested {
            run().0
        } else {
            without_leftovers_in(&lock.folders, &definition.name, run)
        };
        let Ok(mut traces) = traces else { return Ok(ended.into()) };
        if let Some(cause) = traces.disturbance {
            return Ok(TaskOutcome {
                steps: unwatchable(job, &cause),
                disturbance: Some(cause),
                ..ended.into()
            });
        }
        let all_units = known.units_after(&traces);
        for run in all_units.iter().filter(|unit| unit.is_run()) {
            if let Some(trace) = traces.steps.get_mut(&Part::Download(&run.hash).name()) {
                download_steps::prepare_script_trace(trace, &run.out_dir);
            }
        }
        let (mut steps, products) = steps_of(&context, watcher, &traces);
        let units =
            known.review(&all_units, &traces, &mut steps, &roles.set_variables(), &definition.name);
        if units.has_removed_stale && is_first_try && ended.is_ok() {
            (job.progress)("Running the task again, without outputs from unknown sources");
            is_first_try = false;
            continue;
        }
        let crates = CrateSteps {
            context: &context,
            watcher,
            script,
            named: &call.targets,
            units,
            products,
            config: config_files::step(watcher, &traces),
        };
        let (broken, blocked) = crates.blame();
        return Ok(TaskOutcome { steps: crates.finish(steps), broken, blocked, ..ended.into() });
    }
}

fn unwatchable(job: &Job<'_>, cause: &str) -> BTreeMap<StepId, Step> {
    let hole = Hole {
        is_unwatchable: true,
        ..Hole::new(cause, "it runs unwatched, so keep that in a task of its own")
    };
    let step = Step { hole: Some(hole), ..Step::default() };
    job.suites
        .iter()
        .map(|suite| (StepId::of_run(&suite.target, &suite.name), step.clone()))
        .collect()
}

/// The step of each trace, and what the command and the tests have used of the build's outputs.
fn steps_of(
    context: &JobContext<'_>,
    watcher: &Watcher<'_>,
    traces: &Traces,
) -> (BTreeMap<String, Step>, BTreeSet<PathBuf>) {
    let kind = |name: &str| match Part::of(name) {
        Part::Command | Part::Tests(_) => StepKind::Run,
        _ => StepKind::Build,
    };
    let profiles = stale_programs::profile_folders(&context.folders);
    let profiles: BTreeSet<_> =
        profiles.iter().map(|folder| context.places().real(folder)).collect();
    let mut products = BTreeSet::new();
    let mut steps = BTreeMap::new();
    for (name, mut observation) in watcher.observe(traces, kind) {
        let part = Part::of(&name);
        if let (Part::Download(_), Some(trace)) = (part, traces.steps.get(&name)) {
            steps.insert(name, download_steps::step_of(observation, trace, watcher));
            continue;
        }
        if matches!(part, Part::Cargo | Part::Settled) {
            (observation.hole, observation.service) = (None, None);
            observation.outputs.clear();
        } else if let (Part::Unit(_), Some(trace)) = (part, traces.steps.get(&name)) {
            add_named_variables(trace, watcher, &mut observation);
        }
        let outputs = std::mem::take(&mut observation.outputs);
        let mut leftovers = Vec::new();
        for (path, seen) in outputs.iter().filter(|(_, seen)| matches!(seen, Seen::File { .. })) {
            let inside = context.places().name(path).map_or(&**path, |(_, inside)| inside);
            let is_of_unit =
                inside.iter().any(|name| FOLDERS_OF_UNITS.iter().any(|folder| name == *folder));
            let is_beside =
                |folder: &Path| profiles.contains(folder) || folder.ends_with("examples");
            if path.parent().is_some_and(is_beside) || is_of_unit && part == Part::Command {
                products.insert(path.clone());
                // Cargo never removes the pages of a crate that is gone.
                if inside.iter().any(|name| name == PAGES) && modified(path) < Some(context.start) {
                    leftovers.push((&**path, *seen));
                }
            } else if !is_of_unit {
                leftovers.push((&**path, *seen));
            }
        }
        add_leftovers(&mut observation, watcher, &leftovers);
        steps.insert(name, observation.into_step());
    }
    (steps, products)
}

/// The watch takes some reads of `env!` for the compiler's own. A compiler that has written no list
/// of them has had a cache do its work.
fn add_named_variables(trace: &Trace, watcher: &Watcher<'_>, observation: &mut Observation) {
    let mut lists =
        trace.written.iter().filter(|path| path.extension().is_some_and(|it| it == "d"));
    match lists.next() {
        Some(list) => {
            let named = build_reads::of_dep_info(list).variables;
            observation.states.extend(watcher.declared(&[], &named).into_iter().flatten());
        }
        None if observation.service.is_some()
            && trace.arguments.iter().any(|it| it == "--crate-name") =>
        {
            observation.hole = Some(served_hole());
        }
        None => {}
    }
}
