//! A report in words and tables.

use crate::audit::{Audit, DecisionKind, Differed, FalseSkip, Readiness, Verdict};
use crate::cost::{Cost, Crate, OUTCOMES, RED, Skipped, Source, Spent};
use crate::flakes::{Flake, Flakes};
use crate::page::Block::{Days, Heading, Paragraph, Subheading};
use crate::page::Cell::{Count, Time};
use crate::page::{Block, Cell, Page, Table, Tone, counted, share, some_of, time};
use crate::report::Report;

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
        let mut blocks = audit_blocks(audit);
        blocks.extend(flake_blocks(flakes).into_iter().chain(time_blocks(cost)));
        blocks.extend(build_blocks(cost).into_iter().chain([
            Heading("Largest savings on offer"),
            Table::block(&["At most", "Spent on", "To save it"], savings, "None stands out."),
        ]));
        Page {
            title: "downwind report",
            subtitle: counted(self.runs, "run") + &ends.collect::<String>(),
            figures: vec![
                ("Runner time", time(cost.ms)),
                ("In red runs", share(cost.by_outcome[RED].ms, cost.ms)),
                ("Saved (estimate)", time(cost.saved.ms())),
                ("Unexplained false skips", audit.unexplained.to_string()),
                ("Flaky tests", flakes.tests.len().to_string()),
            ],
            blocks,
        }
    }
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
            "Nothing that had a proof has failed.",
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
        _ => format!(
            "Shadow mode has verified the skips of {}, so with {confidence_percent}% confidence at most {:.2}% of changes have a false skip.",
            counted(changes, "change"),
            verdict.upper_bound_percent,
        ),
    };
    let (tone, text) = match verdict.status {
        Readiness::Ready => (Tone::Good, format!("Ready to go live. {evidence}")),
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
    let mut proofs = vec![("selection", &cost.saved.selection), ("greens", &cost.saved.greens)];
    if cost.saved.remote_hits.suites > 0 {
        proofs.push(("Bazel's cache", &cost.saved.remote_hits));
    }
    let plain = |spent| row(spent, "plain");
    let mut blocks = vec![
        Heading("Cost"),
        Days(&cost.by_day),
        Table::block(
            &["Outcome", "Runs", "Time", "Share"],
            outcomes.map(|(spent, name)| row(spent, name)),
            "",
        ),
        Table::block(
            &["Lane", "Runs", "Time", "Share"],
            cost.by_lane.iter().map(plain),
            "No run is on record.",
        ),
        Table::block(
            &["Unit", "Jobs", "Time", "Share"],
            cost.by_unit.iter().map(plain),
            "No unit has run.",
        ),
    ];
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
            "Skipping has saved {} of the whole runs' time, compiling included. Each skipped suite counts as the mean time of its passes.",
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
