//! What one past commit shows about selection.

use std::collections::{BTreeMap, BTreeSet};

use downwind_schema::decisions::Outcome;
use downwind_schema::ids::{CheckId, SuiteName, TargetId, UnitName};
use downwind_schema::path::RepoPath;
use downwind_schema::plan_file::FinishedCheck;
use downwind_schema::results::Status;
use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Serialize;

use crate::graph::{Boundary, EdgeKind, Snapshot, Target, UNOWNED_FILE};
use crate::repo::{PathGlobs, Tree, inert};
use crate::select::{ChangeTrace, Reason, Selection, Verdict};

/// The selection of one commit against its parent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Backtest {
    /// How well the changes were understood.
    pub outcome: Outcome,
    /// How many targets are affected.
    pub selected: usize,
    /// How many there are.
    pub total: usize,
    /// What widened it, each with the number of targets that no plain input selects.
    #[serde(skip)]
    pub wideners: BTreeMap<Widener, usize>,
    /// The files that differ.
    #[serde(skip)]
    pub changed: Vec<String>,
    #[serde(skip)]
    skipped: Vec<TargetId>,
}

/// A reason to select targets that may not need it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Widener {
    /// The invalidator's id, or the crate whose code computes a path.
    pub id: String,
    /// The file, the pattern of unowned files, or the line of that code.
    pub place: String,
    /// What would stop it.
    pub remedy: Remedy,
}

/// What config can do about a [`Widener`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    /// Nothing.
    None,
    /// List its place as inert.
    Inert,
    /// List the crate's inputs under this key.
    Inputs(&'static str),
}

/// What running everything showed about the targets that a [`Backtest`] skips.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Audited {
    /// How many passed, or failed in a new way.
    pub skips_verified: usize,
    /// How many did not run to their end.
    pub skips_not_run: usize,
    /// Those that failed just as on the parent.
    pub already_failing: Vec<String>,
    /// Those that failed, and then passed.
    pub flaky: Vec<String>,
    /// The other failures.
    pub misses: Vec<String>,
}

/// What a full run gave for each target, unit and gate.
pub type FullRun = BTreeMap<TargetId, Verified>;

/// What a full run gave for one.
#[derive(Debug, Default)]
pub struct Verified {
    /// The unit and suite of each failure, and its test if the runner names one.
    failures: BTreeSet<(UnitName, SuiteName, Option<String>)>,
    is_incomplete: bool,
}

/// Rolls up the checks of a full run.
pub fn roll_up(checks: impl Iterator<Item = FinishedCheck>) -> FullRun {
    let mut results = FullRun::new();
    for finished in checks {
        let CheckId { unit, target, .. } = &finished.check.id;
        let id =
            if &**unit == UnitName::COMPILE_CHECKS { gates_of(target) } else { target.clone() };
        results.entry(id).or_default().add(finished);
    }
    results
}

/// A crate's gates are selected apart from its tests.
fn gates_of(package: &str) -> TargetId {
    format!("gates of {package}").into()
}

impl Verified {
    fn add(&mut self, FinishedCheck { check, result }: FinishedCheck) {
        let result = result.unwrap_or_else(|| Status::NotRun.into());
        self.is_incomplete |= result.status == Status::NotRun;
        let failed = result.tests.into_iter().filter(|test| test.status == Status::Failed);
        let mut names: Vec<_> = failed.map(|test| Some(test.name)).collect();
        names.extend((names.is_empty() && result.status == Status::Failed).then_some(None));
        let failure = |name| (check.id.unit.clone(), check.id.suite.clone(), name);
        self.failures.extend(names.into_iter().map(failure));
    }
}

impl Backtest {
    /// Patterns start from `config_folder`.
    pub fn of(
        selection: &Selection,
        [units, gates]: [&[(Target, Verdict)]; 2],
        head: &Snapshot,
        base: &Tree,
        config_folder: &RepoPath,
    ) -> Self {
        let changes = head.tree().changes_since(base);
        let changed: HashSet<_> =
            changes.iter().filter_map(|(path, _)| head.tree().find(path)).collect();
        let mut wideners = BTreeMap::new();
        let mut broadened = 0;
        for (target, reasons) in selection.affected() {
            let own: Vec<_> =
                reasons.iter().filter(|it| !matches!(it, Reason::Invalidator(_))).collect();
            broadened += usize::from(own.is_empty());
            let widening = |reason: &&Reason| match reason {
                Reason::InputChanged(trace) => widening_on(head, target, trace),
                _ => None,
            };
            // Only the nearest reasons are known, and a widening is often the nearest.
            let has_plain_change = || {
                let plain = head.reachable_by([target.node], |it| {
                    !matches!(it, EdgeKind::FolderAtBuild(_) | EdgeKind::FolderAtRun(_))
                });
                plain
                    .iter()
                    .flat_map(|&node| &head.nodes()[node].files)
                    .any(|file| changed.contains(file))
            };
            let causes: Option<BTreeSet<Widener>> = own.iter().map(widening).collect();
            for widener in
                causes.filter(|it| !it.is_empty() && !has_plain_change()).into_iter().flatten()
            {
                *wideners.entry(widener).or_default() += 1;
            }
        }
        let known = known_folders(head);
        for watch in selection.invalidators.iter().filter(|it| it.boundary == Boundary::All) {
            let (place, remedy) = if *watch.rule == UNOWNED_FILE {
                let free =
                    watch.path.ancestors().take_while(|it| !it.is_root() && !known.contains(it));
                let free = free.last().unwrap_or_else(|| watch.path.clone());
                (PathGlobs::pattern_for(&free, config_folder), Remedy::Inert)
            } else {
                (watch.path.to_string(), Remedy::None)
            };
            wideners.insert(Widener { id: watch.rule.id.to_owned(), place, remedy }, broadened);
        }
        let skipped = |verdicts: &[(Target, Verdict)]| {
            let unaffected = verdicts.iter().filter(|(_, it)| matches!(it, Verdict::Unaffected(_)));
            unaffected.map(|(target, _)| target.id.clone()).collect::<Vec<_>>()
        };
        let gates: BTreeSet<_> = skipped(gates).iter().map(|id| gates_of(id)).collect();
        Self {
            outcome: selection.outcome,
            selected: selection.affected().count(),
            total: selection.verdicts.len(),
            wideners,
            changed: changes.iter().map(|(path, _)| path.to_string()).collect(),
            skipped: [
                skipped(&selection.verdicts),
                skipped(units),
                gates.into_iter().collect::<Vec<_>>(),
            ]
            .concat(),
        }
    }

    /// Holds it against full runs of the parent and of the commit. `again` repeats the second.
    pub fn audit<E>(
        &self,
        parent: &FullRun,
        own: &FullRun,
        again: impl FnOnce() -> Result<FullRun, E>,
    ) -> Result<Audited, E> {
        let mut audited = Audited::default();
        let mut suspects = Vec::new();
        for id in &self.skipped {
            let Some(own) = own.get(id).filter(|it| !it.is_incomplete || !it.failures.is_empty())
            else {
                audited.skips_not_run += 1;
                continue;
            };
            let is_new =
                |it: &&_| parent.get(id).is_none_or(|parent| !parent.failures.contains(*it));
            let new: Vec<_> = own.failures.iter().filter(is_new).collect();
            match new.is_empty() {
                true if !own.failures.is_empty() => audited.already_failing.push(id.to_string()),
                true => audited.skips_verified += 1,
                false => suspects.push((id, new)),
            }
        }
        audited.skips_verified += suspects.len();
        let second = if suspects.is_empty() { FullRun::new() } else { again()? };
        for (id, failures) in suspects {
            let is_gone = |it: &Verified| {
                !it.is_incomplete && !failures.iter().any(|failure| it.failures.contains(*failure))
            };
            let list = if second.get(id).is_some_and(is_gone) {
                &mut audited.flaky
            } else {
                &mut audited.misses
            };
            list.push(id.to_string());
        }
        Ok(audited)
    }
}

/// The widening on the way from a target to a change, if there is one.
fn widening_on(head: &Snapshot, target: &Target, trace: &ChangeTrace) -> Option<Widener> {
    let mut reader = &*target.id;
    for hop in trace.hops() {
        if let EdgeKind::FolderAtBuild(site) | EdgeKind::FolderAtRun(site) = &hop.kind {
            let tests = head.target(reader).map(|it| &head.nodes()[it.node]);
            let is_of_tests =
                tests.is_some_and(|node| node.edges.iter().any(|it| it.kind == hop.kind));
            let remedy = Remedy::Inputs(if is_of_tests { "test_inputs" } else { "inputs" });
            return Some(Widener { id: reader.to_string(), place: site.to_string(), remedy });
        }
        reader = hop.label.as_deref().unwrap_or(reader);
    }
    None
}

/// The folders that hold a package, or a file with a rule of its own.
fn known_folders(head: &Snapshot) -> HashSet<RepoPath> {
    let packages = head.nodes().iter().filter(|node| node.label.is_some()).map(|node| &node.origin);
    let ruled = head.invalidators().iter().filter(|it| *it.rule != UNOWNED_FILE).map(|it| &it.path);
    // Only the CI files that changed have been read, and any other may run downwind too.
    let paths = head.tree().entries().iter().map(|entry| &entry.path);
    let ci_files = paths.filter(|path| inert::is_ci_file(path));
    packages.chain(ruled).chain(ci_files).flat_map(RepoPath::ancestors).collect()
}

/// One replayed commit.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Commit")]
pub struct ReplayedCommit {
    /// Its id.
    pub commit: String,
    /// Its selection, unless there was none.
    #[serde(flatten)]
    pub backtest: Option<Backtest>,
    /// Why there was none, or why its outcome is unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What running everything showed.
    #[serde(flatten)]
    pub audited: Option<Audited>,
}
