//! The engine's events, in words.

use downwind_engine::failure::Failure;
use downwind_engine::ports::{Event, Events};
use downwind_schema::abridge::abridged_list;
use downwind_schema::doctor::Finding;
use downwind_schema::ids::CheckId;
use downwind_schema::ids::UnitName;
use downwind_schema::learned::LearnedInput;

use super::decision::hole_in;
use super::overview;
use super::selection;
use super::selection::Style;
use super::words::unit_name;
use crate::output::say;

/// How many targets or suites a message names.
const MOST_NAMED: usize = 10;

/// Prints events on standard error.
pub(crate) struct Terminal {
    /// False where a selection is only a step towards something else.
    pub(crate) shows_selection: bool,
    /// Whether lists of targets are given whole.
    pub(crate) is_verbose: bool,
}

impl Events for Terminal {
    fn emit(&self, event: Event<'_>) {
        if matches!(event, Event::Selected { .. } | Event::Decided { .. }) && !self.shows_selection
        {
            return;
        }
        let message = message(event, self.is_verbose);
        if !message.is_empty() {
            say(message);
        }
    }
}

fn message(event: Event<'_>, is_whole: bool) -> String {
    match event {
        Event::BuildSystem(line) => line.to_owned(),
        Event::WorkspaceStarted { folder, build_system } => {
            format!("In the {build_system} workspace {}:", folder.escape_debug())
        }
        Event::BaseIgnored => {
            "note: `--base` has no effect here, since the cache is the baseline".to_owned()
        }
        Event::Selected { selected, config_folder, is_prediction } => {
            selection::summary(selected, is_prediction, Style { config_folder, is_whole })
        }
        Event::Decided { selected, config_folder, overview, is_plan } => {
            overview::text(selected, overview, is_plan, Style { config_folder, is_whole })
        }
        Event::Explaining(selected) => selection::context(selected).join("\n"),
        Event::NoKey(reason) => {
            format!(
                "note: the inputs of some targets cannot be known, so their passes will not count: {reason}"
            )
        }
        Event::KeysDifferFromPlan(parts) => format!(
            "note: the inputs here differ from the plan's{}{}, so later plans will find neither \
             these passes nor that the commit passed; give both jobs the same runner, image and variables",
            if parts.is_empty() { "" } else { " in " },
            abridged_list(parts, MOST_NAMED)
        ),
        Event::ArgumentsMasked(args) => format!(
            "note: the plan keeps no value that may be a credential, so give each shard the same \
             arguments, after `--` or in DOWNWIND_SHARD_ARGS: {}",
            args.join(" ")
        ),
        Event::BuildingBinaries => {
            "Building the test binaries, to see which of them have changed".to_owned()
        }
        Event::CannotTrace(obstacle) => {
            format!(
                "note: tests are judged by their sources and not their binaries, since their reads cannot be seen: {obstacle}"
            )
        }
        Event::CannotWatch(cause) => format!(
            "warning: nothing can be watched here, so no pass will count for later runs: {cause}\n  \
             hint: `--evidence scanned` skips on a scan of the sources instead"
        ),
        Event::HoleInWatch { checks, step, hole } => {
            format!(
                "note: {} will run again next time: {}",
                names(checks.iter().copied()),
                hole_in(step, hole)
            )
        }
        Event::Unwatchable(check, cause) => {
            format!("Running {} again without a watch, since {cause}", names([check]))
        }
        Event::ProductsBuilt { check, targets } => format!(
            "Running {} again, with what a full run builds of {}",
            names([check]),
            abridged_list(targets, 3)
        ),
        Event::SharedFiles(checks) => {
            format!("Running together, since they meet in a file or at a port: {}", names(checks))
        }
        Event::FileDisplaced { from, to } => {
            format!("Moved {} to {}, so that they start without it", from.display(), to.display())
        }
        Event::SuiteKeptWhole { check, place } => {
            let shared = place.map_or_else(
                || "the state of their process".to_owned(),
                |place| place.escape_debug().to_string(),
            );
            format!(
                "note: {} is not split, since its tests may share {shared}. If none affects another, set `independent_tests = true` under `[plan]`",
                names([check])
            )
        }
        Event::ReadsChangedByRun(checks) => {
            format!("Also running, since this run has changed what they read: {}", names(checks))
        }
        // The test runner has said so itself.
        Event::ChecksFailed { .. } => String::new(),
        // Only a unit that config names means something to the user.
        Event::UnitStarted(unit) if *unit == UnitName::CATCH_ALL => String::new(),
        Event::UnitStarted(unit) => format!("Testing the unit {unit}"),
        Event::TaskStarted { unit, targets, is_rerun } => {
            let task = unit.task().unwrap_or_default();
            let again = if is_rerun { " again" } else { "" };
            match targets.first() {
                Some(whole) if ***whole == **unit => format!("Running the task {task}"),
                _ => format!(
                    "Running the task {task}{again} for {}",
                    abridged_list(targets, MOST_NAMED)
                ),
            }
        }
        Event::UnitTimedOut(unit) => {
            format!("error: the {} reached its time limit", unit_name(unit))
        }
        Event::CommandStarted(check) => {
            format!("Running the {} command of {}", check.suite, check.unit)
        }
        Event::CommandNotStarted(cause) | Event::UndeclaredReads(cause) => {
            format!("error: {cause}")
        }
        Event::Bisecting { rerun, suspects } => {
            format!("Looking for the cause: rerunning {rerun} of {suspects} targets")
        }
        Event::ReadsIncomplete { suites, cause } => {
            let names = suites.iter().map(|suite| format!("{} ({})", suite.target, suite.name));
            format!(
                "note: {} is judged by its sources and not its binary, since not all its reads are known: {}",
                abridged_list(names, MOST_NAMED),
                cause.escape_debug()
            )
        }
        Event::InputsLearned(inputs) => {
            format!(
                "warning: {}",
                LearnedInput::reminder(inputs.iter().copied()).unwrap_or_default()
            )
        }
        Event::InputsChanged { targets, needs_service } => format!(
            "warning: inputs{} changed during the run, so no pass is recorded for {}",
            if needs_service { " or the service" } else { "" },
            abridged_list(targets, MOST_NAMED)
        ),
        Event::PassUnverified { targets, reason } => {
            format!(
                "warning: no pass is recorded for {}: {reason}",
                abridged_list(targets, MOST_NAMED)
            )
        }
        Event::StoreFailed(Failure { cause, fix, .. }) => {
            format!("warning: going on without earlier results: {cause}; {fix}")
        }
        Event::StoreReadOnly(failure) => {
            format!("note: using earlier results, and saving none: {failure}")
        }
        Event::FailuresUndelivered { targets, is_kept: true } => format!(
            "note: the store has not taken the failures of {}; the next run on this machine delivers \
             them, and so does `downwind gate` for a shard",
            Finding::some_of(targets)
        ),
        Event::FailuresUndelivered { targets, is_kept: false } => format!(
            "warning: the failures of {} could be neither stored nor kept; remove their passes with \
             `downwind store forget`",
            Finding::some_of(targets)
        ),
        Event::Superseded(run) => {
            format!("Stopping: superseded by the newer run {}", run.escape_debug())
        }
    }
}

fn names<'c>(checks: impl IntoIterator<Item = &'c CheckId>) -> String {
    abridged_list(
        checks.into_iter().map(|check| format!("{} ({})", check.target, check.suite)),
        MOST_NAMED,
    )
}
