//! Small graphs and marks.

use std::sync::Arc;

use downwind_core::graph::{Recognised, Rule, Snapshot, SnapshotBuilder, Target};
use downwind_core::repo::{Entry, Mode, ObjectId, Tree};
use downwind_core::select::{Baseline, Verdict, select};
use downwind_schema::decisions::{Cause, ProofKind};
use downwind_schema::digest::Digest;
use downwind_schema::ids::CheckId;
use downwind_schema::path::RepoPath;
use downwind_schema::plan_file::PlannedCheck;
use downwind_schema::reads::{PathState, Reads};
use downwind_schema::records::{ResultState, StoredResult};
use jiff::Timestamp;

/// A rule such as a build system would have.
pub static TOOLCHAIN: Rule = Rule::global("toolchain", Recognised::Paths(&["rust-toolchain"]));

const HOUR: i64 = 3600;
/// A Monday, at midnight.
const MONDAY: i64 = 1_893_974_400;

/// Each name is a node and a target, and owns the file of that name. Those in `edited` have other
/// content. `finish` adds the rest, and knows a node by its place in `names`, which are sorted.
pub fn snapshot(
    names: &[&str],
    edited: &[&str],
    finish: impl Fn(&mut SnapshotBuilder),
) -> Snapshot {
    assert!(names.is_sorted());
    let entry = |name: &&str| Entry {
        path: RepoPath::new(name),
        mode: Mode::File,
        id: ObjectId::Sha1([edited.contains(name).into(); 20]),
    };
    let mut builder = SnapshotBuilder::default();
    for name in names {
        let (node, _) = builder.node(name);
        builder[node].files.push(node);
        builder.targets.push(Target { id: (*name).into(), node });
    }
    finish(&mut builder);
    builder.build(Arc::new(Tree::new(names.iter().map(entry).collect())))
}

pub fn reads(found: &[(&str, PathState)]) -> Reads {
    Reads(found.iter().map(|&(path, found)| (path.to_owned(), found)).collect())
}

pub fn verdict(is_affected: bool) -> Verdict {
    let snapshot = snapshot(&["a"], &[], |_| {});
    let baseline = if is_affected { Baseline::Nothing("") } else { Baseline::Snapshot(&snapshot) };
    select(&snapshot, baseline, &[&snapshot.targets()[0]], 1).verdicts.remove(0).1
}

/// A check as a plan has it: one that runs for lack of a pass, or one that is unchanged.
pub fn planned(id: CheckId, runs: bool) -> PlannedCheck {
    PlannedCheck {
        id,
        workspace: None,
        part: None,
        cause: runs.then_some(Cause::NoGreen),
        proof: (!runs).then_some(ProofKind::Unchanged),
        unchecked: false,
        key: None,
        declared_key: None,
        reason: None,
        changed: None,
        changed_in: None,
        earlier_run: None,
        link: None,
    }
}

/// The suite `lib` of the target that [`verdict`] is about.
pub static CHECK: std::sync::LazyLock<CheckId> = std::sync::LazyLock::new(|| CheckId {
    unit: "default".into(),
    target: "a".into(),
    suite: "lib".into(),
});

pub fn at(hours: i64) -> Timestamp {
    Timestamp::from_second(MONDAY + hours * HOUR).unwrap()
}

pub fn stored_result(key: Digest, suite: &str, state: ResultState, hours: i64) -> StoredResult {
    let text = String::new;
    StoredResult {
        key,
        suite: suite.into(),
        state,
        at: at(hours),
        scope: text(),
        target: text(),
        unit: text(),
        run: text(),
        commit: None,
        link: None,
        parts: [].into(),
        observed: None,
        step: None,
        failed_tests: Vec::new(),
    }
}
