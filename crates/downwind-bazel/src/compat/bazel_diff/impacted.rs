//! The targets whose hashes differ, and how far each is from a change.

use std::collections::{BTreeMap, VecDeque};

use downwind_engine::failure::Failure;
use serde::Serialize;

use super::hash_file::{Edges, HashFile, TargetType};

/// A target that is new or has changed.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Impacted<'a> {
    /// The label as the file of hashes spells it.
    pub label: &'a str,
    /// The fewest edges to a target that changed itself.
    pub target_distance: usize,
    /// The fewest edges between packages on any such way.
    pub package_distance: usize,
}

/// The targets of `end` that have one of `types`, or any if there are none, by type and then label.
/// All are impacted unless downwind made both files.
pub fn impacted_targets<'a>(
    start: &HashFile,
    end: &'a HashFile,
    edges: &Edges,
    types: &[TargetType],
) -> Result<Vec<Impacted<'a>>, Failure> {
    let is_comparable = start.is_own() && end.is_own();
    // For each impacted label, whether it changed itself.
    let mut is_direct = BTreeMap::new();
    for (label, new) in &end.0 {
        let old = if is_comparable { start.0.get(label) } else { None };
        if old.is_none_or(|old| old.whole != new.whole) {
            is_direct.insert(&**label, old.is_none_or(|old| old.direct != new.direct));
        }
    }
    let mut dependents = BTreeMap::<&str, Vec<&str>>::new();
    let mut starts = Vec::new();
    for (&label, &is_own_change) in &is_direct {
        let deps = edges.get(label).into_iter().flatten();
        let deps: Vec<_> = deps.filter(|dep| is_direct.contains_key(&***dep)).collect();
        // What changed may be in another repository, or of a type that the file leaves out.
        if is_own_change || deps.is_empty() {
            starts.push(label);
            continue;
        }
        for dep in deps {
            dependents.entry(dep).or_default().push(label);
        }
    }
    let by_target = distances(&starts, &dependents, |_, _| true);
    let by_package =
        distances(&starts, &dependents, |a, b| a.split(':').next() != b.split(':').next());

    let mut found = Vec::new();
    for label in is_direct.into_keys() {
        let kind = end.0[label].kind;
        if !types.is_empty() && !types.contains(&kind.ok_or_else(untyped)?) {
            continue;
        }
        let target_distance = by_target.get(label).copied().unwrap_or(0);
        let package_distance = by_package.get(label).copied().unwrap_or(0);
        found.push((kind.is_none(), kind, Impacted { label, target_distance, package_distance }));
    }
    found.sort_by_key(|(is_untyped, kind, _)| (*is_untyped, *kind));
    Ok(found.into_iter().map(|(.., impacted)| impacted).collect())
}

fn untyped() -> Failure {
    Failure::usage(
        "the final hashes have no target types to filter by",
        "generate them with `--includeTargetType`",
    )
}

/// Shortest ways from any start, where an edge is one step if it `counts` and else none.
fn distances<'l>(
    starts: &[&'l str],
    dependents: &BTreeMap<&str, Vec<&'l str>>,
    counts: impl Fn(&str, &str) -> bool,
) -> BTreeMap<&'l str, usize> {
    let mut found = BTreeMap::new();
    let mut pending: VecDeque<_> = starts.iter().map(|&label| (label, 0)).collect();
    while let Some((label, distance)) = pending.pop_front() {
        if found.contains_key(label) {
            continue;
        }
        found.insert(label, distance);
        for &dependent in dependents.get(label).into_iter().flatten() {
            if counts(label, dependent) {
                pending.push_back((dependent, distance + 1))
            } else {
                pending.push_front((dependent, distance))
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use downwind_schema::digest::Digest;

    use super::*;
    use crate::compat::bazel_diff::hash_file::Hashes;

    fn file(targets: &[(&str, u8, u8)]) -> HashFile {
        let hashes = |&(label, whole, direct): &(&str, u8, u8)| {
            (
                label.to_owned(),
                Hashes::new(TargetType::Rule, Digest([whole; 32]), Digest([direct; 32])),
            )
        };
        HashFile(targets.iter().map(hashes).collect())
    }

    #[test]
    fn each_distance_takes_its_own_shortest_way_and_a_cycle_ends() {
        let labels = ["//a:0", "//a:1", "//a:2", "//a:top", "//b:0"];
        let start = file(&labels.map(|label| (label, 0, 0)));
        let end = file(&labels.map(|label| (label, 1, u8::from(label == "//a:0"))));
        let edges = r#"{"//a:1": ["//a:0", "//a:top"], "//a:2": ["//a:1"], "//b:0": ["//a:0"],
                        "//a:top": ["//a:2", "//b:0"]}"#;
        let found =
            impacted_targets(&start, &end, &serde_json::from_str(edges).unwrap(), &[]).unwrap();
        let distances: Vec<_> =
            found.iter().map(|target| (target.target_distance, target.package_distance)).collect();
        assert_eq!(distances, [(0, 0), (1, 0), (2, 0), (2, 0), (1, 1)]);
    }

    #[test]
    fn equal_hashes_prove_nothing_unless_downwind_made_them() {
        let foreign =
            br#"{"hashes": {"//a:a": "Rule#00~00"}, "metadata": {"moduleGraphJson": "{}"}}"#;
        let foreign = HashFile::parse(foreign).unwrap();
        let own = file(&[("//a:a", 0, 0)]);
        let count =
            |file| impacted_targets(file, file, &Edges::new(), &[TargetType::Rule]).unwrap().len();
        assert_eq!((count(&foreign), count(&own)), (1, 0));
    }
}
