//! Tells Rust's own harness which tests of a suite are this shard's.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use downwind_schema::parts::SuitePart;

/// With no name at all, the harness would run every test.
const NO_TEST: &str = "(no test)";

/// Whether the tests of a binary can affect each other through their process.
pub(super) fn shares_process(binary: &Path) -> bool {
    File::open(binary).map_or(true, downwind_binary::has_process_state)
}

/// The arguments that run only the tests of a part. `binary` starts the test binary. There are none
/// if its tests cannot be listed, so that all of them run.
pub(super) fn for_libtest(part: &SuitePart, mut binary: Command) -> Vec<OsString> {
    let listing = downwind_os::capture(binary.arg("--list"), &[]).ok();
    let listing = listing.filter(|output| output.status.success());
    let text = listing.and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
    let Some(names) = listed_names(&text) else { return Vec::new() };
    let own = names.into_iter().filter(|name| part.holds(name));
    ["--exact", NO_TEST].into_iter().chain(own).map(Into::into).collect()
}

/// `None` unless the list has as many names as its last line says.
fn listed_names(listing: &str) -> Option<Vec<&str>> {
    let (list, summary) = listing.trim_end().rsplit_once("\n\n")?;
    let count = |words: &str| words.split_once(' ')?.0.parse::<usize>().ok();
    let (tests, benchmarks) = summary.split_once(", ")?;
    let names: Vec<&str> =
        list.lines().map(|line| Some(line.rsplit_once(": ")?.0)).collect::<Option<_>>()?;
    (names.len() == count(tests)? + count(benchmarks)?).then_some(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_that_adds_up_is_believed() {
        let listing = "a::b: test\nc: benchmark\n\n1 test, 1 benchmark\n";
        assert_eq!(listed_names(listing), Some(vec!["a::b", "c"]));
        assert_eq!(listed_names(&format!("note: starting\n{listing}")), None);
        assert_eq!(listed_names(&format!("starting\n{listing}")), None);
        assert_eq!(listed_names("a::b: test\n"), None);
    }
}
