//! Where the runners' time went, and what skipping has saved.

use downwind_schema::records::SkippedTotal;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::BTreeSet;

use downwind_schema::decisions::ProofKind;
use downwind_schema::records::Ending;
use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use jiff::tz::Offset;
use schemars::JsonSchema;
use serde::Serialize;

use crate::history::{History, Id, Row, Total};

/// How many files and targets are listed as causes of work.
const MOST_CAUSES: usize = 20;
pub(crate) const OUTCOMES: [&str; 5] = ["green", "cancelled", "superseded", "red", "unfinished"];
const GREEN: usize = 0;
pub(crate) const CANCELLED: usize = 1;
pub(crate) const SUPERSEDED: usize = 2;
pub(crate) const RED: usize = 3;
const UNFINISHED: usize = 4;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Cost {
    pub(crate) ms: u64,
    /// In the order of [`OUTCOMES`].
    pub(crate) by_outcome: Vec<Spent>,
    pub(crate) by_lane: Vec<Spent>,
    pub(crate) by_unit: Vec<Spent>,
    pub(crate) by_day: Vec<Day>,
    /// `None` if no job has failed a check.
    pub(crate) failures: Option<Failures>,
    pub(crate) saved: Saved,
    pub(crate) first_party: Vec<Crate>,
    pub(crate) third_party: Vec<Crate>,
    pub(crate) files: Vec<Source>,
    pub(crate) targets: Vec<Source>,
    /// `None` where there is no telemetry.
    pub(crate) sccache: Option<Sccache>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Spent {
    /// `None` for the runs with no lane.
    pub(crate) name: Option<String>,
    pub(crate) runs: u64,
    pub(crate) ms: u64,
}

/// In UTC.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Day {
    pub(crate) day: Date,
    /// By outcome.
    pub(crate) ms: BTreeMap<&'static str, u64>,
    /// How long the tests that its runs skipped would have taken.
    pub(crate) saved_ms: u64,
}

/// Means over the jobs in which a check has failed.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Failures {
    /// From a job's start to its first failure.
    pub(crate) first_after_ms: u64,
    /// To its end.
    pub(crate) ended_after_ms: u64,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Saved {
    pub(crate) estimate: bool,
    pub(crate) selection: Skipped,
    pub(crate) greens: Skipped,
    pub(crate) remote_hits: Skipped,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Skipped {
    pub(crate) suites: u64,
    /// Those that have never passed, and so count as nothing.
    pub(crate) unmeasured: u64,
    pub(crate) ms: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Crate {
    pub(crate) name: String,
    pub(crate) version: Option<String>,
    pub(crate) builds: u64,
    pub(crate) ms: u64,
}

/// A file or a target, and what ran because it had changed.
#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) runs: u64,
    /// Summed over those runs.
    pub(crate) targets: u64,
    pub(crate) test_ms: u64,
    /// From each target's mean compile time.
    pub(crate) estimated_compile_ms: u64,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Sccache {
    pub(crate) hits: u64,
    pub(crate) misses: u64,
    pub(crate) units_without_telemetry: u64,
}

impl Day {
    pub(crate) fn spent_ms(&self) -> u64 {
        self.ms.values().copied().fold(0, u64::saturating_add)
    }
}

impl Saved {
    pub(crate) fn ms(&self) -> u64 {
        self.selection.ms.saturating_add(self.greens.ms).saturating_add(self.remote_hits.ms)
    }
}

impl Source {
    pub(crate) fn ms(&self) -> u64 {
        self.test_ms.saturating_add(self.estimated_compile_ms)
    }
}

/// A plan and its shards.
#[derive(Default)]
struct CiRun {
    /// The position of the worst outcome. Red is worse than unfinished.
    outcome: usize,
    lane: Option<Id>,
    day: Date,
    ms: u64,
    /// The shards that have begun.
    shards: BTreeSet<usize>,
}

pub(crate) fn of(history: &History) -> Cost {
    let mut by_outcome = [Total::default(); OUTCOMES.len()];
    let mut by_lane = BTreeMap::<_, Total>::new();
    let mut by_day = BTreeMap::<_, ([u64; OUTCOMES.len()], u64)>::new();
    let (saved, saved_by_run) = saved(history);
    for (id, CiRun { outcome, lane, day, ms, .. }) in ci_runs(history) {
        by_outcome[outcome].add(ms);
        by_lane.entry(lane.map(|id| history.text(id))).or_default().add(ms);
        let (spent, saved_ms) = by_day.entry(day).or_default();
        spent[outcome] = spent[outcome].saturating_add(ms);
        *saved_ms = saved_ms.saturating_add(saved_by_run.get(&id).copied().unwrap_or(0));
    }
    let spent = |(name, total): (Option<&str>, Total)| Spent {
        name: name.map(str::to_owned),
        runs: total.count,
        ms: total.ms,
    };
    let ranked = |mut list: Vec<Spent>| {
        list.sort_by_key(|spent| Reverse(spent.ms));
        list
    };
    let builds = &history.builds;
    let day =
        |(day, (ms, saved_ms))| Day { day, ms: OUTCOMES.into_iter().zip(ms).collect(), saved_ms };
    let (first_party, third_party) =
        crates(history).into_iter().partition(|package| package.version.is_none());
    let units_without_telemetry = builds.without_telemetry;
    Cost {
        ms: by_outcome.iter().map(|total| total.ms).fold(0, u64::saturating_add),
        by_outcome: OUTCOMES.map(Some).into_iter().zip(by_outcome).map(spent).collect(),
        by_lane: ranked(by_lane.into_iter().map(spent).collect()),
        by_unit: ranked(
            builds.units.iter().map(|(name, total)| spent((Some(name), *total))).collect(),
        ),
        by_day: by_day.into_iter().map(day).collect(),
        failures: failures(history),
        saved,
        first_party,
        third_party,
        files: sources(history, |row| row.changed),
        targets: sources(history, |row| row.changed_in),
        sccache: builds.sccache.map(|(hits, misses)| Sccache {
            hits,
            misses,
            units_without_telemetry,
        }),
    }
}

fn ci_runs(history: &History) -> HashMap<Id, CiRun> {
    let mut ci_runs = HashMap::<Id, CiRun>::default();
    for (run, id) in history.runs.iter().zip(0..).filter(|(run, _)| history.is_reported(run)) {
        let (outcome, ms) = match run.end {
            Some((Ending::Passed, ms)) => (GREEN, ms),
            Some((Ending::Cancelled, ms)) => (CANCELLED, ms),
            Some((Ending::Superseded, ms)) => (SUPERSEDED, ms),
            Some((Ending::Failed, ms)) => (RED, ms),
            None => (UNFINISHED, 0),
        };
        let day = run.at.map_or(Date::MAX, |at| Offset::UTC.to_datetime(at).date());
        let whole =
            ci_runs.entry(history.plan_or_run(id)).or_insert(CiRun { day, ..CiRun::default() });
        let severity = |outcome: &usize| {
            (*outcome == RED, *outcome != UNFINISHED && *outcome != GREEN, *outcome)
        };
        whole.outcome = std::cmp::max_by_key(whole.outcome, outcome, severity);
        whole.lane = whole.lane.into_iter().chain(run.lane).min_by_key(|&lane| history.text(lane));
        whole.day = whole.day.min(day);
        whole.ms = whole.ms.saturating_add(ms);
        whole.shards.extend(run.shard);
    }
    // A plan has passed only once all its shards have.
    for (&id, whole) in &mut ci_runs {
        if whole.outcome == GREEN
            && history.runs[id as usize].shards.is_some_and(|planned| whole.shards.len() < planned)
        {
            whole.outcome = UNFINISHED;
        }
    }
    ci_runs
}

fn failures(history: &History) -> Option<Failures> {
    let mut first = Total::default();
    let mut whole = Total::default();
    for run in history.runs.iter().filter(|run| history.is_reported(run)) {
        if let Some((first_ms, (_, ms))) = run.first_failure_ms.zip(run.end) {
            first.add(first_ms);
            whole.add(ms);
        }
    }
    Some(Failures { first_after_ms: first.mean()?, ended_after_ms: whole.mean()? })
}

/// In all, and by plan or run. A skipped build saves nothing here,
/// since the plain tool may have found it compiled too.
fn saved(history: &History) -> (Saved, HashMap<Id, u64>) {
    let mut passes = HashMap::<Id, Total>::default();
    for row in history.rows.iter().filter(|row| row.has_passed()) {
        let ms = if history.is_of_build(row) { 0 } else { row.ms };
        passes.entry(row.suite).or_default().add(ms.into());
    }
    let mut saved = Saved { estimate: true, ..Saved::default() };
    // The first release has a row for each skipped suite, and later ones have sums.
    let rows = history.reported_rows().filter(|(_, row)| row.cause.is_none());
    let of_rows = rows.filter_map(|(_, row)| {
        let usual = passes.get(&row.suite).and_then(|total| total.mean());
        let total =
            SkippedTotal { checks: 1, unmeasured: usual.is_none().into(), ms: usual.unwrap_or(0) };
        Some((row.run, row.proof?, total))
    });
    let mut by_run = HashMap::<Id, u64>::default();
    for (run, proof, total) in of_rows.chain(history.skipped.iter().copied()) {
        let of_run = by_run.entry(history.plan_or_run(run)).or_default();
        *of_run = of_run.saturating_add(total.ms);
        let skipped = match proof {
            ProofKind::Unchanged => &mut saved.selection,
            ProofKind::Green => &mut saved.greens,
            ProofKind::RemoteHit => &mut saved.remote_hits,
        };
        skipped.suites = skipped.suites.saturating_add(total.checks);
        skipped.unmeasured = skipped.unmeasured.saturating_add(total.unmeasured);
        skipped.ms = skipped.ms.saturating_add(total.ms);
    }
    (saved, by_run)
}

/// The slowest in all first.
fn crates(history: &History) -> Vec<Crate> {
    let mut crates: Vec<_> = history.builds.crates.iter().collect();
    crates.sort_by_key(|(name, total)| (Reverse(total.ms), *name));
    let listed = |((name, version), total): (&(String, Option<String>), &Total)| Crate {
        name: name.clone(),
        version: version.clone(),
        builds: total.count,
        ms: total.ms,
    };
    crates.into_iter().map(listed).collect()
}

fn sources(history: &History, source_of: fn(&Row) -> Option<Id>) -> Vec<Source> {
    let own = history.builds.crates.iter().filter(|((_, version), _)| version.is_none());
    let compile_ms: HashMap<_, _> = own.map(|((name, _), total)| (&**name, total.mean())).collect();
    let mut sources = HashMap::<Id, Source>::default();
    let mut runs = HashSet::default();
    let mut targets = HashSet::default();
    for (_, row) in
        history.reported_rows().filter(|(_, row)| row.proof.is_none() && row.status.is_some())
    {
        let Some(id) = source_of(row) else { continue };
        let source = sources.entry(id).or_default();
        let run = history.plan_or_run(row.run);
        let [_, target, _] = history.suite(row.suite);
        if !history.is_of_build(row) {
            source.test_ms += u64::from(row.ms);
        }
        source.runs += u64::from(runs.insert((id, run)));
        if targets.insert((id, run, target)) {
            let usual = compile_ms.get(history.text(target)).copied().flatten().unwrap_or(0);
            source.estimated_compile_ms = source.estimated_compile_ms.saturating_add(usual);
            source.targets += 1;
        }
    }
    let mut sources: Vec<_> = sources.into_iter().collect();
    sources.sort_by_key(|(id, source)| (Reverse((source.ms(), source.targets)), history.text(*id)));
    let named = |(id, source): (Id, Source)| Source { name: history.text(id).to_owned(), ..source };
    sources.into_iter().take(MOST_CAUSES).map(named).collect()
}
