//! Files that are too large to scan or parse widen the selection.

use crate::fixtures::{A_MANIFEST, OTHER_LIB, chain};

/// A comment that is past the limit on bytes.
fn long_comment(start: &str) -> String {
    format!("{start} {}", "x".repeat(16 << 20))
}

#[test]
fn a_source_that_is_too_large_to_scan_may_name_any_file() {
    let repo = chain().build();
    for source in [long_comment("//"), format!("// {}", ",".repeat(2_000_000))] {
        repo.write("crates/a/src/generated.rs", source);
        repo.commit_to_base();
        repo.edit(OTHER_LIB);
        repo.affected().assert_exactly(&["a", "b", "other"]);
        repo.discard_changes();
    }
    repo.write("downwind.toml", "[crates.a]\ninputs = []");
    repo.commit_to_base();
    repo.edit(OTHER_LIB);
    repo.affected().assert_mapped(&["other"]);
}

#[test]
fn a_lockfile_or_a_manifest_that_is_too_large_is_not_parsed() {
    let repo = chain().build();
    repo.append("Cargo.lock", &long_comment("#"));
    repo.affected().assert_broadened("resolution");
    repo.discard_changes();

    repo.append(A_MANIFEST, &long_comment("#"));
    let run = repo.downwind("affected --base main");
    run.assert_code(3).assert_stderr_has("crates/a/Cargo.toml is over downwind's limit of 16 MiB");
}

#[test]
fn a_huge_source_that_only_the_base_has_is_not_read() {
    let repo = chain().build();
    repo.write("crates/a/src/generated.rs", " ".repeat(65 << 20));
    repo.commit_to_base();
    repo.remove("crates/a/src/generated.rs");
    repo.affected().assert_unknown();
}
