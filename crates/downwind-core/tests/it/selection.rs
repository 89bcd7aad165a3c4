//! Selection on random graphs, against a plain reachability oracle.

use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_core::graph::{
    Boundary, CompileCheck, EdgeKind, Invalidator, PlacedUnit, Snapshot, SnapshotBuilder, Target,
    UNOWNED_FILE,
};
use downwind_core::repo::{Entry, Mode, ObjectId, Tree};
use downwind_core::select::{Baseline, Reason, Selection, select};
use downwind_schema::decisions::Outcome;
use downwind_schema::digest::Digest;
use downwind_schema::ids::Suite;
use downwind_schema::path::RepoPath;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const NODES: usize = 8;

/// Node `n` is target `n` and owns the file `n`.
#[derive(Clone, Debug, Default)]
struct Graph {
    contents: [u8; NODES],
    edges: BTreeSet<(usize, usize)>,
    unmodelled: BTreeSet<usize>,
    unowned: BTreeSet<usize>,
}

impl Graph {
    fn snapshot(&self, order: &[usize]) -> Snapshot {
        let entry = |n: usize| Entry {
            path: RepoPath::new(n.to_string()),
            mode: Mode::File,
            id: ObjectId::Sha1([self.contents[n]; 20]),
        };
        let mut builder = SnapshotBuilder::default();
        for &n in order {
            let (node, _) = builder.node(&n.to_string());
            builder[node].files.push(n);
            builder[node].unmodelled = self.unmodelled.contains(&n).then(|| "a gap".to_owned());
            builder.targets.push(Target { id: n.to_string().into(), node });
        }
        for (from, to) in &self.edges {
            let from = builder.node(&from.to_string()).0;
            let to = builder.node(&to.to_string()).0;
            builder.link(from, to, EdgeKind::Dependency);
        }
        builder.invalidators.extend(self.unowned.iter().map(|&n| Invalidator {
            rule: &UNOWNED_FILE,
            path: entry(n).path,
            detail: None,
            digest: entry(n).digest(),
            boundary: Boundary::All,
        }));
        builder.build(Arc::new(Tree::new((0..NODES).map(entry).collect())))
    }

    fn sealed(&self) -> Snapshot {
        self.snapshot(&(0..NODES).collect::<Vec<_>>())
    }

    fn edges_of(&self, n: usize) -> Vec<usize> {
        self.edges.iter().filter(|edge| edge.0 == n).map(|edge| edge.1).collect()
    }

    fn reach(&self, start: usize) -> BTreeSet<usize> {
        let mut found = BTreeSet::from([start]);
        for _ in 0..NODES {
            found.extend(found.clone().into_iter().flat_map(|n| self.edges_of(n)));
        }
        found
    }
}

fn judge(head: &Snapshot, baseline: Baseline<'_>) -> Selection {
    select(head, baseline, &head.targets().iter().collect::<Vec<_>>(), 3)
}

fn affected(selection: &Selection) -> BTreeSet<String> {
    selection.affected().map(|(target, _)| target.id.to_string()).collect()
}

prop_compose! {
    fn revisions()(
        edges in prop::collection::btree_set((0..NODES, 0..NODES), 0..12),
        edits in prop::collection::btree_set(0..NODES, 0..2),
        toggled in prop::collection::btree_set((0..NODES, 0..NODES), 0..2),
    ) -> (Graph, Graph) {
        let contents = std::array::from_fn(|n| u8::from(edits.contains(&n)));
        let head = Graph { contents, edges: &edges ^ &toggled, ..Graph::default() };
        (Graph { edges, ..Graph::default() }, head)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn exactly_the_targets_that_reach_a_change_are_affected((base, head) in revisions()) {
        let changed = |n: &usize| head.contents[*n] != 0 || head.edges_of(*n) != base.edges_of(*n);
        let expected = (0..NODES).filter(|&n| head.reach(n).iter().any(changed));
        let selection = judge(&head.sealed(), Baseline::Snapshot(&base.sealed()));
        prop_assert_eq!(affected(&selection), expected.map(|n| n.to_string()).collect());
        for (_, reasons) in selection.affected() {
            prop_assert!(matches!(reasons.first(), Some(Reason::InputChanged(_))));
        }
    }

    #[test]
    fn digests_ignore_the_order_of_construction(
        (_, graph) in revisions(),
        order in Just((0..NODES).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let digests = |snapshot: Snapshot| -> Vec<Digest> {
            snapshot.targets().iter().map(|target| snapshot.digest(target.node)).collect()
        };
        prop_assert_eq!(digests(graph.snapshot(&order)), digests(graph.sealed()));
    }

    #[test]
    fn a_gap_on_either_side_only_adds_targets(
        (mut base, mut head) in revisions(), unmodelled in 0..NODES, in_base: bool,
    ) {
        let before = affected(&judge(&head.sealed(), Baseline::Snapshot(&base.sealed())));
        let side = if in_base { &mut base } else { &mut head };
        side.unmodelled.insert(unmodelled);
        let reaching = (0..NODES).filter(|&n| side.reach(n).contains(&unmodelled));
        let expected = &before | &reaching.map(|n| n.to_string()).collect();
        let after = affected(&judge(&head.sealed(), Baseline::Snapshot(&base.sealed())));
        prop_assert_eq!(after, expected);
    }
}

#[test]
fn a_lost_or_incomparable_base_selects_everything() {
    let head = Graph::default().sealed();
    let mut other = SnapshotBuilder::default();
    other.identity = Digest::of("other", "");
    let other = other.build(Arc::default());
    for baseline in [Baseline::Lost("gone"), Baseline::Snapshot(&other)] {
        let selection = judge(&head, baseline);
        assert_eq!((selection.outcome, affected(&selection).len()), (Outcome::Unknown, NODES));
        assert!(selection.unknown_cause.is_some());
    }
}

#[test]
fn a_watched_file_broadens_when_it_changes_and_not_when_it_gains_an_owner() {
    let base = Graph { unowned: BTreeSet::from([0]), ..Graph::default() };
    let outcome = |head: &Graph| {
        let selection = judge(&head.sealed(), Baseline::Snapshot(&base.sealed()));
        (selection.outcome, affected(&selection).len())
    };
    let mut head = Graph::default();
    assert_eq!(outcome(&head), (Outcome::Mapped, 0));
    head.contents[0] = 1;
    assert_eq!(outcome(&head), (Outcome::Broadened, NODES));
    head.unowned.insert(0);
    assert_eq!(outcome(&head), (Outcome::Broadened, NODES));
}

#[test]
fn a_verdict_names_the_nearest_changed_file() {
    let base = Graph { edges: BTreeSet::from([(0, 1), (1, 2)]), ..Graph::default() };
    let nearest = |head: &Graph| {
        let selection = judge(&head.sealed(), Baseline::Snapshot(&base.sealed()));
        let change = selection.verdicts[0].1.nearest_change("0");
        [change.file, change.owner]
    };
    let mut head = base.clone();
    assert_eq!(nearest(&head), [None, None]);
    head.contents[7] = 1;
    head.unowned.insert(7);
    assert_eq!(nearest(&head), [Some("7".into()), None]);
    head.contents[1..3].fill(1);
    assert_eq!(nearest(&head), [Some("1".into()), Some("0".into())]);
}

#[test]
fn each_watch_of_a_file_counts_by_itself_and_on_either_side() {
    let with = |invalidators: &[(&str, u8)], edited: &[&str]| {
        crate::samples::snapshot(&["a", "config"], edited, |builder| {
            builder.invalidators.extend(invalidators.iter().map(|&(part, value)| Invalidator {
                rule: &crate::samples::TOOLCHAIN,
                path: RepoPath::new("config"),
                detail: Some(part.to_owned()),
                digest: Digest([value; 32]),
                boundary: Boundary::All,
            }));
        })
    };
    let base = with(&[("x", 0), ("y", 0)], &[]);
    let widens = |invalidators| {
        affected(&judge(&with(invalidators, &["config"]), Baseline::Snapshot(&base))).contains("a")
    };
    assert!(!widens(&[("y", 0), ("x", 0)]));
    assert!(widens(&[("x", 0), ("y", 1)]) && widens(&[("x", 1), ("y", 0)]));
    assert!(widens(&[("x", 0)]) && widens(&[("x", 0), ("y", 0), ("z", 0)]));
}

#[test]
fn a_snapshot_gives_all_that_was_drafted() {
    let snapshot = crate::samples::snapshot(&["a", "b"], &[], |builder| {
        assert_eq!((builder.nodes().len(), &*builder[1].key), (2, "b"));
        let target = builder.targets[0].clone();
        let path = RepoPath::new("a");
        let suite = Suite { target: "a".into(), name: "a".into() };
        builder.compile_checks.push(CompileCheck { suite, trigger: target.clone(), node: 0 });
        builder.units.push(PlacedUnit { unit: Arc::default(), target, members: Vec::new() });
        builder.unversioned.push(path.clone());
        builder.notes.push("note".to_owned());
        let rule = &crate::samples::TOOLCHAIN;
        let digest = Digest::default();
        builder.invalidators.push(Invalidator {
            rule,
            path,
            detail: None,
            digest,
            boundary: Boundary::All,
        });
    });
    let counts =
        [snapshot.compile_checks().len(), snapshot.units().len(), snapshot.invalidators().len()];
    assert_eq!((counts, snapshot.tree().entries().len()), ([1; 3], 2));
    assert_eq!(snapshot.unversioned(), [RepoPath::new("a")]);
    assert_eq!(snapshot.notes(), ["note"]);
}

#[test]
fn a_target_is_affected_in_the_configurations_that_reach_a_change() {
    let with = |edited| {
        crate::samples::snapshot(&["linux", "mac", "test"], edited, |builder| {
            builder.link(2, 0, EdgeKind::Configuration("linux".into()));
            builder.link(2, 1, EdgeKind::Configuration("mac".into()));
        })
    };
    let base = with(&[]);
    let head = with(&["mac"]);
    assert_eq!(judge(&head, Baseline::Snapshot(&base)).configurations["test"], ["mac".into()]);
    assert_eq!(judge(&head, Baseline::Lost("")).configurations["test"].len(), 2);
}
