//! Words and lists that several kinds of output share.

use downwind_schema::abridge::abridged;
use downwind_schema::ids::CheckKind;
use downwind_schema::ids::UnitName;
use downwind_schema::results::Status;

/// Longer lists are cut; JSON and `why` have the rest.
pub(super) const MOST_TARGETS: usize = 40;

pub(super) fn list(ids: &[String]) -> String {
    cut(ids, MOST_TARGETS).join(", ")
}

/// The first `most` lines, and one more that counts the rest.
pub(super) fn cut(lines: impl IntoIterator<Item = impl ToString>, most: usize) -> Vec<String> {
    abridged(lines, most, |count| format!("  … and {count} more"))
}

pub(super) fn word(status: Status) -> &'static str {
    match status {
        Status::Passed => "passed",
        Status::Flaky => "flaky",
        Status::NotRun => "unfinished",
        Status::Failed => "failed",
    }
}

/// Counts in brackets after a space, as in ` (2 green, 1 unchanged)`; nothing if there are none.
pub(super) fn breakdown<'a>(counts: impl Iterator<Item = (&'a str, usize)>) -> String {
    let parts: Vec<_> = counts.map(|(name, count)| format!("{count} {name}")).collect();
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) }
}

/// `unit NAME`, or `task NAME` for the unit of a task.
pub(super) fn unit_name(name: &str) -> String {
    match UnitName::from(name).task() {
        Some(task) => format!("task {task}"),
        None => format!("unit {name}"),
    }
}

pub(super) fn duration(ms: u64) -> String {
    match ms.div_ceil(1000) {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds.div_ceil(60)),
    }
}

/// What the checks of one kind are called, in the plural.
pub(super) fn noun(kind: CheckKind) -> &'static str {
    match kind {
        CheckKind::Test => "targets",
        CheckKind::Command => "commands",
        CheckKind::Compile => "binary builds",
        CheckKind::Task => "task checks",
    }
}
