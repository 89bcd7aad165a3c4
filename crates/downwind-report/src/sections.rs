//! A report in words and tables.

use std::collections::BTreeMap;

use downwind_schema::ids::UnitName;
use jiff::civil::Date;

use crate::audit::{Audit, DecisionKind, Differed, FalseSkip, Readiness, Verdict};
use crate::cost::{Cost, Crate, OUTCOMES, RED, Skipped, Source, Spent};
use crate::flakes::{Flake, Flakes};
use crate::page::Block::{Days, Heading, Paragraph, Subheading};
use crate::page::Cell::{Count, Time};
use crate::page::{Block, Cell, Page, Table, Tone, counted, share, some_of, time};
use crate::report::Report;

/// In percent.
const LOOSEST_BOUND: f64 = 10.0;

impl Report {
    /// The report in words and tables.
    pub fn page(&self) -> Page<'_> {
        let Self { audit, flakes, cost, .. } = self;
        let ends = [(" from", self.since), (" until", self.until)];
        let ends = ends.iter().filter_map(|(word, at)| Some(format!("{word} {:.0}", (*at)?)));
        let savings = self
            .savings
            .iter()
            .map(|saving| [Time(saving.ms), Cell::text(&saving.what), Cell::text(saving.how)]);
        let mut blocks = trend_blocks(cost);
        blocks.extend([
            Heading("What to fix next"),
            Table::block(
                &["Saves at most", "Spent on", "To save it"],
                savings,
                "Nothing stands out.",
            ),
        ]);
        blocks.extend(audit_blocks(audit).into_iter().chain(flake_blocks(flakes)));
        blocks.extend(time_blocks(cost).into_iter().chain(build_blocks(cost)));
        Page {
            title: "downwind report",
            subtitle: counted(self.runs, "run") + &ends.collect::<String>(),
            figures: vec![
                ("Runner time", time(cost.ms)),
                ("Running everything (estimate)", time(cost.ms.saturating_add(cost.saved.ms()))),
                ("In failed runs", share(cost.by_outcome[RED].ms, cost.ms)),
                ("Unexplained false skips", audit.unexplained.to_string()),
                ("Flaky tests", flakes.tests.len().to_string()),
            ],
            blocks,
        }
    }
}

/// The time of whole runs against that of running everything, week by week.
fn trend_blocks(cost: &Cost) -> Vec<Block<'_>> {
    let mut weeks = BTreeMap::<_, (u64, u64)>::new();
    for day in &cost.by_day {
        let monday = day
            .day
            .saturating_sub(jiff::Span::new().days(day.day.weekday().to_monday_zero_offset()));
        let (spent, saved) = weeks.entry(monday).or_default();
        *spent = spent.saturating_add(day.spent_ms());
        *saved = saved.saturating_add(day.saved_ms);
    }
    let row = |(monday, (spent, saved)): (Date, (u64, u64))| {
        let everything = spent.saturating_add(saved);
        [
            Cell::text(monday.to_string()),
            Time(spent),
            Time(everything),
            Cell::share(saved, everything),
        ]
    };
    vec![
        Heading("Time against running everything"),
        Days(&cost.by_day),
        Table::block(&["Week of", "Spent", "Everything", "Saved"], weeks.into_iter().rev().map(row), "No run is on record."),
        Paragraph("The estimate adds what each skipped test took when it last ran. It adds no compiling, so the true saving is larger.".to_owned()),
    ]
}

fn kind_name(kind: DecisionKind) -> &'static str {
    match kind {
        DecisionKind::Live => "live",
        DecisionKind::Shadow => "shadow",
        DecisionKind::Recheck => "recheck",
        DecisionKind::Nightly => "nightly",
        DecisionKind::Exempt => "exempt",
    }
}

fn audit_blocks<'a>(audit: &Audit) -> Vec<Block<'a>> {
    let rows = audit.rows.iter().map(|row| {
        let counts = [row.decisions, row.hits, row.verified, row.false_skips, row.suspected_flakes];
        let [decisions, hits, verified, false_skips, flakes] = counts.map(Count);
        let rate = Cell::share(row.hits, row.decisions);
        [Cell::text(kind_name(row.kind)), decisions, hits, rate, verified, false_skips, flakes]
    });
    let columns =
        &["Kind", "Decisions", "Hits", "Hit rate", "Verified", "False skips", "Suspected flakes"];
    let mut blocks = vec![
        Heading("Audit"),
        verdict(&audit.verdict, audit.unexplained),
        Table::block(columns, rows, ""),
        Subheading("False skips"),
        Table::block(
            &["Run", "Kind", "Suite", "Failed", "Finding"],
            audit.false_skips.iter().map(false_skip),
            "Nothing that could have been skipped has failed.",
        ),
    ];
    let all: u64 = audit.rows.iter().map(|row| row.false_skips).sum();
    let unlisted = all - audit.false_skips.len() as u64;
    if unlisted > 0 {
        blocks.push(Paragraph(format!("{unlisted} more are not listed.")));
    }
    blocks
}

fn verdict<'a>(verdict: &Verdict, unexplained: u64) -> Block<'a> {
    let Verdict { changes, changes_needed, tolerance_percent, confidence_percent, .. } = *verdict;
    let evidence = match changes {
        0 => "Shadow mode has verified no skip.".to_owned(),
        // A bound that is far above any tolerance says nothing.
        _ if verdict.upper_bound_percent > LOOSEST_BOUND.max(tolerance_percent) => {
            format!("Shadow mode has verified the skips of {}.", counted(changes, "change"))
        }
        _ => format!(
            "Shadow mode has verified the skips of {}, so with {confidence_percent}% confidence at most {:.2}% of changes have a false skip.",
            counted(changes, "change"),
            verdict.upper_bound_percent,
        ),
    };
    let (tone, text) = match verdict.status {
        Readiness::Ready => (Tone::Good, format!("Ready to go live. {evidence}")),
        Readiness::NotEnoughEvidence if changes == 0 => (
            Tone::Open,
            "No skip has been found wrong. `--shadow` would check every one.".to_owned(),
        ),
        Readiness::NotEnoughEvidence => (
            Tone::Open,
            format!(
                "Not enough evidence to go live. {evidence} To show {tolerance_percent}% takes {}.",
                counted(changes_needed, "change")
            ),
        ),
        Readiness::MissingInputs => (
            Tone::Bad,
            format!(
                "Do not go live: a missing input is the likely cause of {}. {evidence}",
                counted(unexplained, "false skip")
            ),
        ),
    };
    Block::Verdict(tone, text)
}

fn false_skip(skip: &FalseSkip) -> [Cell; 5] {
    let day = skip.at.map(|at| at.strftime("%F %R").to_string());
    let commit = skip.commit.iter().map(|commit| format!(" at {commit:.10}"));
    let finding = match (&skip.passed_in, &skip.differed) {
        (Some(run), _) => format!("suspected flake: it passed on the same files in run {run}"),
        (None, differed) => {
            let cause =
                if skip.kind == DecisionKind::Exempt { "never skipped" } else { "missing input" };
            format!("{cause}: {}", differed.as_ref().map(difference).unwrap_or_default())
        }
    };
    [
        Cell::Link(day.unwrap_or_default() + &commit.collect::<String>(), skip.link.clone()),
        Cell::text(kind_name(skip.kind)),
        Cell::text(format!("{} ({})", skip.target, skip.suite)),
        Cell::text(some_of(&skip.failed_tests, 0)),
        Cell::text(finding),
    ]
}

fn difference(differed: &Differed) -> String {
    let proof = if differed.run.is_some() { "green" } else { "base" };
    match (&differed.commit, &differed.files) {
        (None, _) => "what its proof rested on is not on record".to_owned(),
        (Some(commit), None) => {
            format!(
                "this repository lacks the run's files, or those of the {proof} at {commit:.10}"
            )
        }
        (Some(commit), Some(files)) if files.is_empty() => format!(
            "no file differs from the {proof} at {commit:.10}, so look at the machine, its services and the clock"
        ),
        (Some(commit), Some(files)) => {
            format!(
                "since the {proof} at {commit:.10}, these differ: {}",
                some_of(files, differed.more_files)
            )
        }
    }
}

fn flake_blocks<'a>(flakes: &Flakes) -> Vec<Block<'a>> {
    let row = |flake: &Flake| {
        let [expiry, recheck, full_run, change] = flake.caught_by.all().map(Count);
        let suite = Cell::text(format!("{} ({})", flake.target, flake.suite));
        let test = Cell::text(flake.test.as_deref().unwrap_or("(not named)"));
        [suite, test, Count(flake.times), expiry, recheck, full_run, change]
    };
    let [expiry, recheck, full_run, change] = flakes.caught_by.all();
    let caught = format!(
        "Of {}, expiry caught {expiry}, rechecks {recheck}, full runs {full_run}, and runs for a change {change}.",
        counted(flakes.tests.len() as u64, "flaky test"),
    );
    let columns = &["Suite", "Test", "Times", "Expiry", "Recheck", "Full run", "Change"];
    let none = "No test has both failed and passed on the same files.";
    let mut blocks = vec![Heading("Flaky tests")];
    if !flakes.tests.is_empty() {
        blocks.push(Paragraph(caught));
    }
    blocks.push(Table::block(columns, flakes.tests.iter().map(row), none));
    blocks
}

fn time_blocks(cost: &Cost) -> Vec<Block<'_>> {
    let row = |spent: &Spent, colour| {
        let share = Cell::Share { part: spent.ms, whole: cost.ms, colour };
        [
            Cell::text(spent.name.as_deref().unwrap_or("(none)")),
            Count(spent.runs),
            Time(spent.ms),
            share,
        ]
    };
    let outcomes = cost.by_outcome.iter().zip(OUTCOMES);
    let outcomes = outcomes.filter(|(spent, name)| spent.runs > 0 || *name != "unfinished");
    let saved = |(name, skipped): (&str, &Skipped)| {
        [Cell::text(name), Count(skipped.suites), Count(skipped.unmeasured), Time(skipped.ms)]
    };
    let mut proofs =
        vec![("as in the base", &cost.saved.selection), ("passed before", &cost.saved.greens)];
    if cost.saved.remote_hits.suites > 0 {
        proofs.push(("Bazel's cache", &cost.saved.remote_hits));
    }
    let plain = |spent| row(spent, "plain");
    let mut blocks = vec![
        Heading("Cost"),
        Table::block(
            &["Outcome", "Runs", "Time", "Share"],
            outcomes.map(|(spent, name)| row(spent, name)),
            "",
        ),
    ];
    if cost.by_lane.iter().any(|lane| lane.name.is_some()) {
        blocks.push(Table::block(
            &["Lane", "Runs", "Time", "Share"],
            cost.by_lane.iter().map(plain),
            "",
        ));
    }
    let is_users = |unit: &Spent| {
        ![Some(UnitName::CATCH_ALL), Some(UnitName::COMPILE_CHECKS)].contains(&unit.name.as_deref())
    };
    if cost.by_unit.iter().any(is_users) {
        blocks.push(Table::block(
            &["Unit or task", "Jobs", "Time", "Share"],
            cost.by_unit.iter().map(plain),
            "",
        ));
    }
    blocks.extend(cost.failures.as_ref().map(|failures| {
        Paragraph(format!(
            "A job that fails shows its first failure after {} on average, and ends after {}.",
            time(failures.first_after_ms),
            time(failures.ended_after_ms)
        ))
    }));
    blocks.extend([
        Subheading("Test time saved (estimate)"),
        Paragraph(format!(
            "Skipping has saved {} of the whole runs' time, compiling included.",
            share(cost.saved.ms(), cost.ms.saturating_add(cost.saved.ms()))
        )),
        Table::block(
            &["By", "Suites skipped", "Never timed", "Estimate"],
            proofs.into_iter().map(saved),
            "",
        ),
    ]);
    blocks
}

fn build_blocks<'a>(cost: &Cost) -> Vec<Block<'a>> {
    let compiling =
        |crates: &[Crate]| crates.iter().map(|package| package.ms).fold(0, u64::saturating_add);
    let own = compiling(&cost.first_party);
    let others = compiling(&cost.third_party);
    let crates = |columns, crates: &[Crate]| {
        let row = |package: &Crate| {
            let name = [&*package.name]
                .into_iter()
                .chain(package.version.as_deref())
                .collect::<Vec<_>>()
                .join(" ");
            [
                Cell::text(name),
                Count(package.builds),
                Time(package.ms),
                Cell::share(package.ms, own.saturating_add(others)),
            ]
        };
        (!crates.is_empty()).then(|| Table::block(columns, crates.iter().map(row), ""))
    };
    let sccache = cost.sccache.as_ref().map_or_else(
        || "no telemetry".to_owned(),
        |sccache| {
            let rate = share(sccache.hits, sccache.hits.saturating_add(sccache.misses));
            let blind = (sccache.units_without_telemetry > 0).then(|| {
                format!(
                    "; no telemetry for {}",
                    counted(sccache.units_without_telemetry, "unit run")
                )
            });
            format!(
                "{} hits and {} misses ({rate}){}",
                sccache.hits,
                sccache.misses,
                blind.unwrap_or_default()
            )
        },
    );
    let source = |source: &Source| {
        [
            Cell::text(&source.name),
            Count(source.runs),
            Count(source.targets),
            Time(source.test_ms),
            Time(source.estimated_compile_ms),
        ]
    };
    let mut blocks = vec![
        Subheading("Compile time"),
        Paragraph(format!(
            "First-party crates took {}, and third-party ones {}. sccache: {sccache}.",
            time(own),
            time(others)
        )),
    ];
    blocks.extend(crates(&["First-party crate", "Builds", "Time", "Share"], &cost.first_party));
    blocks.extend(crates(&["Third-party crate", "Builds", "Time", "Share"], &cost.third_party));
    blocks.extend([
        Subheading("Causes of downstream work"),
        Table::block(
            &["Changed file", "Runs", "Targets run", "Tests", "Compiling (estimate)"],
            cost.files.iter().map(source),
            "Nothing has run because of a changed file.",
        ),
    ]);
    if !cost.targets.is_empty() {
        let columns =
            &["Changed crate or target", "Runs", "Targets run", "Tests", "Compiling (estimate)"];
        blocks.push(Table::block(columns, cost.targets.iter().map(source), ""));
    }
    blocks
}
