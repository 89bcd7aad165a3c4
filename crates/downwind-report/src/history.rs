//! A store's records, in any order, kept small enough that millions fit in memory.

use downwind_schema::records::SkippedTotal;
use std::collections::BTreeMap;
use std::hash::Hash;

use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::ids::{CheckId, CheckKind, SuiteName};
use downwind_schema::records::{CheckRecord, Compiled, Ending, Record, RunEnd, RunPart, RunStart};
use downwind_schema::results::Status;
use foldhash::HashMap;
use indexmap::IndexSet;
use jiff::{SignedDuration, Timestamp};

/// The position of a text, a run, a suite or a state.
pub(crate) type Id = u32;
type Set<T> = IndexSet<T, foldhash::fast::RandomState>;

/// The lane whose runs count as full ones, whatever their flags.
const NIGHTLY: &str = "nightly";

/// The runs to report on, by their starts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// The first moment in it.
    pub since: Option<Timestamp>,
    /// The first moment after it.
    pub until: Option<Timestamp>,
}

/// The records so far. Those outside the window can still show that a failure was a flake.
#[derive(Default)]
pub struct History {
    pub(crate) window: Window,
    texts: Set<Box<str>>,
    run_ids: Set<Box<str>>,
    pub(crate) runs: Vec<Run>,
    /// The unit, target and name of each.
    suites: Set<[Id; 3]>,
    /// The commit and the working tree of each.
    states: Set<(Option<Id>, Digest)>,
    /// Each is the sorted names of some tests.
    test_sets: Set<Box<[Id]>>,
    pub(crate) rows: Vec<Row>,
    /// By row, the tests that failed or needed a retry.
    pub(crate) failed_or_flaky: HashMap<usize, Vec<(Id, Status)>>,
    pub(crate) builds: Builds,
    /// What each run in the window has skipped without a row for it.
    pub(crate) skipped: Vec<(Id, ProofKind, SkippedTotal)>,
}

/// One job.
#[derive(Clone, Default)]
pub(crate) struct Run {
    /// `None` if it is known only by name.
    pub(crate) at: Option<Timestamp>,
    pub(crate) state: Option<Id>,
    pub(crate) base: Option<Id>,
    pub(crate) lane: Option<Id>,
    pub(crate) link: Option<Id>,
    /// The run that planned it, if it is a shard.
    pub(crate) plan: Option<Id>,
    /// Its number, if it is a shard.
    pub(crate) shard: Option<usize>,
    /// How many shards it has, if it is a plan.
    pub(crate) shards: Option<usize>,
    pub(crate) is_shadow: bool,
    /// It skips on no green.
    pub(crate) is_full: bool,
    pub(crate) end: Option<(Ending, u64)>,
    pub(crate) first_failure_ms: Option<u64>,
}

/// One decision.
pub(crate) struct Row {
    pub(crate) run: Id,
    pub(crate) suite: Id,
    pub(crate) proof: Option<ProofKind>,
    pub(crate) cause: Option<Cause>,
    pub(crate) status: Option<Status>,
    pub(crate) ms: u32,
    /// The set of its failed tests, or of all if it has not failed.
    tests: Id,
    pub(crate) earlier_run: Option<Id>,
    pub(crate) changed: Option<Id>,
    pub(crate) changed_in: Option<Id>,
}

/// How many times something took place, and how long that took in all.
#[derive(Clone, Copy, Default)]
pub(crate) struct Total {
    pub(crate) count: u64,
    pub(crate) ms: u64,
}

/// Sums over the units of the runs in the window.
#[derive(Default)]
pub(crate) struct Builds {
    pub(crate) units: BTreeMap<String, Total>,
    /// By name and, for a third-party crate, version.
    pub(crate) crates: HashMap<(String, Option<String>), Total>,
    /// Hits and misses.
    pub(crate) sccache: Option<(u64, u64)>,
    pub(crate) without_telemetry: u64,
}

/// For a suite and a state in which it has failed, the runs in which it passed, with their tests.
pub(crate) struct Passes(HashMap<(Id, Id), Vec<(Id, Id)>>);

impl Window {
    fn holds(&self, at: Timestamp) -> bool {
        self.since.is_none_or(|since| at >= since) && self.until.is_none_or(|until| at < until)
    }
}

impl Total {
    pub(crate) fn add(&mut self, ms: u64) {
        self.count += 1;
        self.ms = self.ms.saturating_add(ms);
    }

    pub(crate) fn mean(self) -> Option<u64> {
        self.ms.checked_div(self.count)
    }
}

impl Row {
    pub(crate) fn has_passed(&self) -> bool {
        matches!(self.status, Some(Status::Passed | Status::Flaky))
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.status == Some(Status::Failed)
    }
}

impl Passes {
    /// A run in which a failed suite passed, at the same commit and with the same working tree. A
    /// filter or a feature may have left the failed tests out, and then it shows nothing.
    pub(crate) fn run_with_same_files(&self, history: &History, row: &Row) -> Option<Id> {
        let covers = |tests: Id| {
            let [passed, failed] = [tests, row.tests].map(|id| &history.test_sets[id as usize]);
            failed.iter().all(|test| passed.binary_search(test).is_ok())
        };
        let passes = self.0.get(&(row.suite, history.run(row).state?))?;
        passes.iter().find(|(_, tests)| covers(*tests)).map(|(run, _)| *run)
    }
}

fn id_of<T: Hash + Eq>(set: &mut Set<T>, value: T) -> Id {
    set.insert_full(value).0 as Id
}

fn text_id(set: &mut Set<Box<str>>, text: &str) -> Id {
    set.get_index_of(text).map_or_else(|| id_of(set, text.into()), |id| id as Id)
}

impl History {
    /// With no records yet.
    pub fn new(window: Window) -> Self {
        Self { window, ..Self::default() }
    }

    /// Takes in one record.
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Start(start) => self.add_start(start),
            Record::Check(check) => self.add_check(check),
            Record::End(end) => self.add_end(end),
            Record::Result(_) | Record::Input(_) => {}
        }
    }

    fn run_named(&mut self, name: &str) -> Id {
        let id = text_id(&mut self.run_ids, name);
        self.runs.resize(self.run_ids.len(), Run::default());
        id
    }

    fn optional(&mut self, text: Option<String>) -> Option<Id> {
        text.map(|text| text_id(&mut self.texts, &text))
    }

    fn add_start(&mut self, start: RunStart) {
        let id = self.run_named(&start.run) as usize;
        let origin = start.origin;
        let is_full = start.no_cache || origin.lane.as_deref() == Some(NIGHTLY);
        let (plan, shard) = match start.part {
            Some(RunPart::Shard { plan, index, .. }) => (Some(self.run_named(&plan)), Some(index)),
            _ => (None, None),
        };
        let [commit, base, lane, link] =
            [origin.commit, start.base, origin.lane, origin.link].map(|text| self.optional(text));
        // Outside a repository, nothing tells whether two runs had the same files.
        let has_tree = origin.tree != Digest::default();
        let state = has_tree.then(|| id_of(&mut self.states, (commit, origin.tree)));
        let at = Some(start.at);
        let is_shadow = start.shadow;
        self.runs[id] =
            Run { at, state, base, lane, link, plan, shard, is_shadow, is_full, ..self.runs[id] };
    }

    fn add_check(&mut self, check: CheckRecord) {
        let run = self.run_named(&check.run);
        self.runs[run as usize].at.get_or_insert(check.at);
        let names =
            [&check.unit, &check.target, &check.suite].map(|name| text_id(&mut self.texts, name));
        let has_failed =
            check.result.as_ref().is_some_and(|result| result.status == Status::Failed);
        let mut names_of_tests = Vec::new();
        for test in check.result.iter().flat_map(|result| &result.tests) {
            let name = text_id(&mut self.texts, &test.name);
            if !has_failed || test.status == Status::Failed {
                names_of_tests.push(name);
            }
            if matches!(test.status, Status::Failed | Status::Flaky) {
                self.failed_or_flaky.entry(self.rows.len()).or_default().push((name, test.status));
            }
        }
        names_of_tests.sort_unstable();
        let row = Row {
            run,
            suite: id_of(&mut self.suites, names),
            tests: id_of(&mut self.test_sets, names_of_tests.into()),
            proof: check.proof,
            cause: check.cause,
            status: check.result.as_ref().map(|result| result.status),
            ms: check.result.map_or(0, |result| result.ms.try_into().unwrap_or(u32::MAX)),
            earlier_run: check.earlier_run.map(|name| self.run_named(&name)),
            changed: self.optional(check.changed),
            changed_in: self.optional(check.changed_in),
        };
        self.rows.push(row);
    }

    fn add_end(&mut self, end: RunEnd) {
        let id = self.run_named(&end.run);
        let lane = self.optional(end.origin.lane);
        let length = SignedDuration::from_millis(end.ms.try_into().unwrap_or(i64::MAX));
        let run = &mut self.runs[id as usize];
        run.end = Some((end.ending, end.ms));
        run.first_failure_ms = end.first_failure_ms;
        run.lane = lane;
        run.shards = end.shards;
        let began = *run.at.get_or_insert(end.at.checked_sub(length).unwrap_or(end.at));
        if !self.window.holds(began) {
            return;
        }
        self.skipped.extend(end.skipped.into_iter().map(|(proof, total)| (id, proof, total)));
        let builds = &mut self.builds;
        for unit in end.units {
            builds.units.entry(unit.name).or_default().add(unit.ms);
            match unit.sccache {
                Some(counts) => {
                    let (hits, misses) = builds.sccache.get_or_insert_default();
                    *hits = hits.saturating_add(counts.hits);
                    *misses = misses.saturating_add(counts.misses);
                }
                None => builds.without_telemetry += 1,
            }
            for Compiled { package, version, first_party, ms } in unit.compiled {
                let version = (!first_party).then_some(version);
                builds.crates.entry((package, version)).or_default().add(ms);
            }
        }
    }

    pub(crate) fn text(&self, id: Id) -> &str {
        &self.texts[id as usize]
    }

    pub(crate) fn run_name(&self, id: Id) -> &str {
        &self.run_ids[id as usize]
    }

    pub(crate) fn run(&self, row: &Row) -> &Run {
        &self.runs[row.run as usize]
    }

    /// Its unit, target and name.
    pub(crate) fn suite(&self, id: Id) -> [Id; 3] {
        self.suites[id as usize]
    }

    /// Whether the row's time is that of compiling its target.
    pub(crate) fn is_of_build(&self, row: &Row) -> bool {
        let [unit, target, suite] = self.suite(row.suite).map(|id| self.text(id));
        suite == SuiteName::BUILD && {
            let id = CheckId { unit: unit.into(), target: target.into(), suite: suite.into() };
            id.kind() == CheckKind::Test
        }
    }

    /// The commit and the working tree.
    pub(crate) fn state(&self, run: &Run) -> Option<(Option<&str>, Digest)> {
        let (commit, tree) = self.states[run.state? as usize];
        Some((commit.map(|id| self.text(id)), tree))
    }

    /// The plan of a shard, and any other run itself.
    pub(crate) fn plan_or_run(&self, run: Id) -> Id {
        self.runs[run as usize].plan.unwrap_or(run)
    }

    pub(crate) fn is_reported(&self, run: &Run) -> bool {
        run.at.is_some_and(|at| self.window.holds(at))
    }

    /// Those in the window, with their positions.
    pub(crate) fn reported_rows(&self) -> impl Iterator<Item = (usize, &Row)> {
        self.rows.iter().enumerate().filter(|(_, row)| self.is_reported(self.run(row)))
    }

    pub(crate) fn passes_beside_failures(&self) -> Passes {
        let place = |row: &Row| Some((row.suite, self.run(row).state?));
        let failed = self.rows.iter().filter(|row| row.has_failed()).filter_map(place);
        let mut passes: HashMap<_, _> = failed.map(|place| (place, Vec::new())).collect();
        for row in self.rows.iter().filter(|row| row.has_passed()) {
            if let Some(passes) = place(row).and_then(|place| passes.get_mut(&place)) {
                passes.push((row.run, row.tests));
            }
        }
        for passes in passes.values_mut() {
            // The same whichever order a store gives its records in.
            passes.sort_by_key(|&(run, tests)| (tests, self.run_name(run)));
            passes.dedup_by_key(|(_, tests)| *tests);
            passes.sort_by_key(|&(run, _)| self.run_name(run));
        }
        Passes(passes)
    }
}
