//! What must hold for the parsers of git's output, whatever they are given.

use std::path::PathBuf;

use bstr::ByteSlice;
use downwind_core::repo::Tree;
use downwind_schema::path::RepoPath;

use crate::repository::{GitFolder, parse_ids, records};
use crate::{blobs, commit, index, names};

/// Output of each kind that is parsed.
pub fn samples() -> Vec<Vec<u8>> {
    let samples = [
        "100644 blob ID\tsrc/lib.rs\x00160000 commit ID\tvendor\x00120000 blob ID\ta\tb\n\x00",
        "H 100755 ID 0\trun\x00C 100755 ID 0\trun\x00M 100644 ID 2\tboth\x00S 100644 ID 0\tfar\x00",
        "ID blob 3\na\nb\nID missing\nID blob 0\n\n",
        "ID refs/remotes/origin/HEAD refs/remotes/origin/main\nID refs/heads/main \n",
        "ID\nID\n",
    ];
    samples.map(|sample| sample.replace("ID", &"5a".repeat(20)).into()).into()
}

/// Panics if a parser does, reads another path than was given, or depends on where a read ends.
pub fn check(output: &[u8]) {
    let repository = GitFolder {
        root: PathBuf::new(),
        common_dir: PathBuf::new(),
        prefix: RepoPath::root(),
        ignores_index: false,
    };
    let mut entries = Vec::new();
    for record in records("", output, 0).into_iter().flatten() {
        let tracked = index::parse(&repository, record).map(|(tracked, _)| tracked.entry);
        for entry in tracked.into_iter().chain(commit::parse(&repository, record)) {
            assert_eq!(
                record.split_once_str("\t").map(|(_, path)| path),
                Some(entry.path.as_bytes())
            );
            entries.push(entry);
        }
    }
    let tree = Tree::new(entries.clone());
    assert!(entries.iter().all(|entry| tree.get(&entry.path).is_some()));

    for line in output.lines() {
        names::parse_ref(line);
    }
    assert!(parse_ids("", output).iter().all(|ids| ids.len() == output.lines().count()));
    assert_eq!(blobs_in(output, 0), blobs_in(output, output.len() / 2));
}

fn blobs_in(output: &[u8], first_read: usize) -> Option<Vec<Vec<u8>>> {
    let mut found = Vec::new();
    let mut receive = |_, bytes: &[u8]| found.push(bytes.to_vec());
    let used = blobs::parse_batch(&output[..first_read], &mut receive).ok()?;
    blobs::parse_batch(&output[used..], &mut receive).ok()?;
    Some(found)
}
