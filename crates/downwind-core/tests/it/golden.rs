//! A stored green is found by its key, so the encoding may change only along with `KEY_FORMAT`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use downwind_core::graph::{
    Boundary, EdgeKind, External, Fact, Invalidator, SnapshotBuilder, Unit,
};
use downwind_core::key::{Inputs, KEY_FORMAT, Parts};
use downwind_core::repo::{Entry, Mode, NamePatterns, ObjectId, PathGlobs, Tree};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;

/// The key of the sample in each format. Never edit an entry: raise `KEY_FORMAT`, and add one.
const GOLDEN: [&str; KEY_FORMAT as usize] =
    ["2fe29ffbdea0d0170a2d9153d76dbaefaba36d2abea32b3c1026faf76aea8fc9"];

#[test]
fn the_encoding_of_keys_changes_only_with_the_format_version() {
    let entry =
        |path, mode, id| Entry { path: RepoPath::new(path), mode, id: ObjectId::Sha1([id; 20]) };
    let tree =
        Tree::new(vec![entry("a/lib.rs", Mode::File, 1), entry("b/run.sh", Mode::Executable, 2)]);
    let mut builder = SnapshotBuilder::default();
    let a = builder.node("a").0;
    let b = builder.node("b").0;
    (builder[a].files, builder[b].files) = (vec![0], vec![1]);
    builder[b].facts.push(Fact {
        name: "features".into(),
        path: RepoPath::root(),
        digest: Digest::of("sample", "x"),
    });
    builder.link(a, b, EdgeKind::Dependency);
    builder.link(b, a, EdgeKind::DevDependency);
    builder.externals = vec![
        (Some(b), External::Variable("MODE".into())),
        (None, External::File(RepoPath::new(".env"))),
    ];
    let rule = &crate::samples::TOOLCHAIN;
    let path = RepoPath::new("rust-toolchain");
    builder.invalidators.push(Invalidator {
        rule,
        path,
        detail: None,
        digest: tree[0].digest(),
        boundary: Boundary::All,
    });
    builder.identity = Digest::of("sample", "identity");
    let snapshot = builder.build(Arc::new(tree));

    let unit = Unit {
        name: "api".into(),
        targets: NamePatterns::new(&["a*".to_owned()]).unwrap(),
        paths: PathGlobs::new(&RepoPath::root(), &["web"]).unwrap(),
        args: vec!["--all-features".into()],
        env: [("MODE".into(), "1".into())].into(),
        timeout: Some(Duration::from_secs(60)),
        ready: Some("true".into()),
        ..Unit::default()
    };
    let variables = BTreeMap::from([("MODE".to_owned(), Digest::of("sample", "1"))]);
    let inputs = Inputs::new(&snapshot, &variables, |_| Ok(Digest::of("sample", "secret")));
    let key = inputs.key("a", a, &Parts::from([("unit".into(), unit.digest())])).unwrap();
    assert_eq!(key.parts.len(), 5, "{key:?}");
    assert_eq!(Some(&&*key.digest.to_string()), GOLDEN.last());
}
