//! Breaks a workspace in seeded ways, and runs whatever precise mode skips.

use std::fs;

use crate::checkout::{self, Checkout};

/// Each keeps the types, so that most edits still compile.
const SWAPS: &[(&str, &str)] = &[
    (" == ", " != "),
    (" != ", " == "),
    (" < ", " >= "),
    (" > ", " <= "),
    (" >= ", " < "),
    (" <= ", " > "),
    (" && ", " || "),
    (" + 1", " + 2"),
    (" - 1", " - 0"),
    (" += ", " -= "),
    ("if !", "if "),
    ("true", "false"),
    ("false", "true"),
    (".is_some()", ".is_none()"),
    (".is_none()", ".is_some()"),
    ("push_str(\"", "push_str(\"x"),
    ("(b\"", "(b\"x"),
    (" = b\"", " = b\"x"),
    ("b'\\n'", "b'\\t'"),
    ("b'/'", "b'|'"),
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Edit {
    path: String,
    offset: usize,
    swap: (&'static str, &'static str),
}

#[derive(Default)]
struct Tally {
    tried: usize,
    built: usize,
    breaking: usize,
    /// How many binaries were skipped under the edits that broke a test.
    skipped: usize,
    identical: usize,
    misses: usize,
}

/// Returns how many binaries were wrongly skipped.
pub fn measure(checkout: &Checkout, wanted: usize, seed: u64) -> usize {
    checkout.start_at(&checkout.tip);
    let clean = checkout.truth(None);
    assert!(!clean.values().any(|result| result.has_failed), "tests fail with no edit");
    let mut random = fastrand::Rng::with_seed(seed);
    let mut edits = possible(checkout);
    let mut tally = Tally::default();
    random.shuffle(&mut edits);
    while tally.breaking < wanted && !edits.is_empty() {
        let mut batch = edits.split_off(edits.len().saturating_sub(wanted - tally.breaking));
        // Undoing an edit costs no build if the next is in the same crate.
        batch.sort();
        for edit in batch {
            try_out(checkout, &edit, random.bool(), &mut tally);
        }
    }
    let Tally { tried, built, breaking, skipped, identical, misses } = tally;
    println!(
        "| Repository | Edits | Compiled | Broke a test | Binaries skipped under those | Of which rebuilt | Misses |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {} `{:.10}` | {tried} | {built} | {breaking} | {skipped} | {identical} | {misses} |\n",
        checkout.name, checkout.tip
    );
    misses
}

fn try_out(checkout: &Checkout, edit: &Edit, shifts_lines: bool, tally: &mut Tally) {
    let file = checkout.folder.join(&edit.path);
    let (old, new) = edit.swap;
    let original = fs::read_to_string(&file).unwrap();
    let before = &original[..edit.offset];
    let after = &original[edit.offset + old.len()..];
    let top = if shifts_lines { "\n" } else { "" };
    fs::write(&file, [top, before, new, after].concat()).unwrap();
    let decided = checkout.test("--base HEAD", &["--fail-fast"]);
    tally.tried += 1;
    if decided.has_built {
        let truth = checkout.truth(Some(&decided.skipped));
        let misses = checkout::misses(&decided, &truth);
        tally.built += 1;
        tally.misses += misses;
        if misses > 0 || !decided.failed.is_empty() {
            tally.breaking += 1;
            tally.skipped += truth.len();
            tally.identical +=
                truth.keys().filter(|name| decided.identical.contains(*name)).count();
        }
    }
    let line = before.lines().count();
    let Tally { tried, breaking, .. } = tally;
    eprintln!("{breaking} of {tried} broke a test; {}:{line}: `{old}` to `{new}`", edit.path);
    fs::write(&file, original).unwrap();
}

/// The edits that can be made in the code of libraries and programs, outside comments and unit tests.
fn possible(checkout: &Checkout) -> Vec<Edit> {
    let mut edits = Vec::new();
    for path in checkout.git(&["ls-files", "*.rs"]).lines() {
        let is_aside = |name| matches!(name, "tests" | "benches" | "examples" | "fuzz");
        if path.split('/').any(is_aside) {
            continue;
        }
        let text = fs::read_to_string(checkout.folder.join(path)).unwrap();
        let code = text.split("\n#[cfg(test)]\nmod tests").next().unwrap();
        for &swap in SWAPS {
            let is_code =
                |&offset: &usize| !code[..offset].rsplit('\n').next().unwrap().contains("//");
            let offsets = code.match_indices(swap.0).map(|(offset, _)| offset).filter(is_code);
            edits.extend(offsets.map(|offset| Edit { path: path.to_owned(), offset, swap }));
        }
    }
    edits
}
