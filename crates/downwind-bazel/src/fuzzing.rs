//! What must hold for all that a snapshot is read from, whatever it is given.

use std::path::Path;
use std::sync::Arc;

use downwind_core::graph::Snapshot;
use downwind_core::repo::{Entry, Mode, ObjectId, Tree};
use downwind_core::select::{Baseline, select};
use downwind_schema::path::RepoPath;
use foldhash::HashSet;
use prost::Message;

use crate::compat::bazel_diff::HashFile;
use crate::graph::reach;
use crate::graph::snapshot_assembler::{NamedModel, SnapshotAssembler};
use crate::model::graph::{Model, Root, Sources, Vertex};
use crate::query::layout::{DiskLayout, WorkTree};
use crate::query::server_reads::ServerReads;
use crate::query::stream::Stream;
use crate::query::target::TargetReader;
use crate::query::wire;
use crate::syntax::{attributes, rc, starlark};

const CHANGED: &str = "a/changed.txt";
const SAME: &str = "a/same.txt";

/// A stored model, an answer to a query, and the other files that are parsed.
pub fn samples() -> Vec<Vec<u8>> {
    let vertex = |label: &str, source: &str, deps: &[u32]| Vertex {
        label: label.into(),
        defined_in: vec![RepoPath::new("a/BUILD")],
        sources: Sources { tracked: vec![RepoPath::new(source)], ..Sources::default() },
        deps: deps.into(),
        ..Vertex::default()
    };
    let root =
        |label: &str, index| Root { label: label.into(), vertices: vec![index], ..Root::default() };
    let model = Model {
        vertices: vec![
            vertex("//a", CHANGED, &[]),
            vertex("//b", SAME, &[0]),
            vertex("//c", SAME, &[]),
        ],
        roots: vec![root("//b", 1), root("//c", 2)],
        ..Model::default()
    };
    let tags =
        wire::AttributeValue { string_list_value: vec!["manual".into()], ..Default::default() };
    let name = wire::AttributeHeader { name: "tags".into(), is_explicit: true, selects: None };
    let rule = wire::Rule {
        name: "@@m+//a:b".into(),
        rule_class: "toolchain".into(),
        location: "/checkout/a/BUILD:1:2".into(),
        attribute: vec![[name.encode_to_vec(), tags.encode_to_vec()].concat().into()],
        rule_input: vec!["//a:same.txt".into()],
        definition_stack: vec!["a/rules.bzl:3:4: <toplevel>".into()],
        ..Default::default()
    };
    vec![
        postcard::to_stdvec(&model).unwrap_or_default(),
        wire::Target { rule: Some(rule), ..Default::default() }.encode_length_delimited_to_vec(),
        "try-import %workspace%/'a b' # c\nbuild:ci --x=\"1\" \\\n --y".into(),
        "module(name = r'a', v = \"\"\"\\\"\"\"\") # c\nregister_toolchains('//a')".into(),
        r#"{"//a:b": "Rule#1~2"}"#.into(), "FILE:[/w]/[a]\n    PACKAGE:a\n\nACTION_ENVIRONMENT_VARIABLE:CC\n    REPOSITORY_DIRECTORY:@@r\n".into(),
    ]
}

/// Panics if a parser does, or if the shortcut for edits to sources selects other tests than a
/// comparison of whole snapshots.
pub fn check(bytes: &[u8]) {
    if let Some(model) = postcard::from_bytes(bytes).ok().filter(Model::is_whole) {
        check_model(&model);
    }
    assert_eq!(labels_in(bytes, 0), labels_in(bytes, bytes.len() / 2));
    let _ = HashFile::parse(bytes);
    let _ = rc::meaning(bytes);
    let _ = rc::imports(bytes);
    let _ = ServerReads::of_dump(bytes);
    let _ = attributes::meaning(bytes);
    let _ = starlark::meaning(bytes);
    let _ = starlark::meaning_of_calls(bytes, "module");
}

fn check_model(model: &Model) {
    let workspace = &RepoPath::root();
    let path = RepoPath::new(CHANGED);
    let changed = &[&path].into_iter().collect::<HashSet<_>>();
    let snapshot = |content: u8, needed| {
        let entry = |path, content| Entry {
            path: RepoPath::new(path),
            mode: Mode::File,
            id: ObjectId::Sha1([content; 20]),
        };
        let tree = &Arc::new(Tree::new(vec![entry(CHANGED, content), entry(SAME, 0)]));
        let assembler = SnapshotAssembler {
            tree,
            workspace,
            changed: Some(changed),
            changed_rc: None,
            has_all_branches: true,
        };
        assembler.graph(&[NamedModel { name: None, model, needed }], Vec::new()).build(tree.clone())
    };
    let affected = |base: &Snapshot, head: &Snapshot| {
        let selection =
            select(head, Baseline::Snapshot(base), &head.targets().iter().collect::<Vec<_>>(), 3);
        selection.affected().map(|(target, _)| target.id.clone()).collect::<Vec<_>>()
    };
    let head = snapshot(2, None);
    let reach = reach::of_changes(model, changed);
    let whole = affected(&snapshot(1, None), &head);
    let by_shortcut = affected(&snapshot(1, Some(&reach)), &snapshot(2, Some(&reach)));
    // Bazel lists no target twice, so a model that does so need not compare alike.
    let is_real = head.nodes().len() == model.vertices.len() + model.roots.len();
    assert!(!is_real || whole == by_shortcut, "{whole:?} {by_shortcut:?}");
}

fn labels_in(answer: &[u8], first_read: usize) -> Option<Vec<Arc<str>>> {
    let root = Path::new("/checkout");
    let tree = &Tree::default();
    let workspace = &RepoPath::root();
    let work_tree =
        WorkTree { root, tree, workspace, beside: None, lender: None, hashes_untracked: false };
    let layout =
        &DiskLayout::with_folders(work_tree, "/output".into(), "/install".into(), Vec::new());
    let mut stream = Stream::default();
    let mut labels = Vec::new();
    for chunk in <[_; 2]>::from(answer.split_at(first_read)) {
        stream.feed(chunk, |target| {
            let queried = TargetReader { layout, ignored: &[] }.read_target(target);
            queried.map(|target| labels.push(target.label)).is_some()
        });
    }
    stream.is_whole().then_some(labels)
}
