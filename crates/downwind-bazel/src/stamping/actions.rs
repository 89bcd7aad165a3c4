//! Follows the two status files through the action graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prost::Message;

use crate::Bazel;
use crate::call::{Call, UNREPORTED, exit};
use crate::error::Error;
use crate::graph::{KEEP_STATE, Stream, label};

const FLAGS: [&str; 7] = [
    "--experimental_convenience_symlinks=ignore",
    "--nobuild_tests_only",
    "--keep_going",
    "--consistent_labels",
    "--noinclude_commandline",
    "--include_artifacts",
    "--output=streamed_proto",
];
/// Every C++ and Java toolchain turns the files into headers, whether or not anything uses those.
const BUILT_IN: &str = "@@bazel_tools//";
const TEST_RUNNER: &str = "TestRunner";

/// The fields of `analysis_v2.proto` that are used.
#[derive(Message)]
struct Graph {
    #[prost(message, repeated, tag = "1")]
    artifacts: Vec<Artifact>,
    #[prost(message, repeated, tag = "2")]
    actions: Vec<Action>,
    #[prost(message, repeated, tag = "3")]
    targets: Vec<Named>,
    #[prost(message, repeated, tag = "4")]
    sets: Vec<FileSet>,
    #[prost(message, repeated, tag = "8")]
    path_fragments: Vec<Named>,
}

#[derive(Message)]
struct Artifact {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, tag = "2")]
    path_fragment: u32,
}

#[derive(Message)]
struct Action {
    #[prost(uint32, tag = "1")]
    target: u32,
    #[prost(string, tag = "4")]
    mnemonic: String,
    #[prost(uint32, repeated, tag = "8")]
    input_sets: Vec<u32>,
    #[prost(uint32, repeated, tag = "9")]
    outputs: Vec<u32>,
}

#[derive(Message)]
struct Named {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(bytes, tag = "2")]
    name: Vec<u8>,
}

#[derive(Message)]
struct FileSet {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(uint32, repeated, tag = "2")]
    sets: Vec<u32>,
    #[prost(uint32, repeated, tag = "3")]
    artifacts: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Artifact(u32),
    Set(u32),
    Action(usize),
}

/// What takes one status file, and what is behind that.
#[derive(Default)]
pub(super) struct Radius {
    /// The label and mnemonic of each action that takes it.
    pub(super) consumers: BTreeSet<(Arc<str>, String)>,
    /// The same for the others that depend on those, tests aside.
    pub(super) downstream: BTreeSet<(Arc<str>, String)>,
    /// How many actions those are. A target can have several of one mnemonic.
    pub(super) action_counts: [usize; 2],
    pub(super) tests: BTreeSet<Arc<str>>,
}

#[derive(Default)]
pub(super) struct Radii {
    pub(super) stable: Radius,
    pub(super) volatile: Radius,
    /// Bazel's messages, if some targets were left out.
    pub(super) trouble: Option<String>,
}

impl Radii {
    /// `more` follows the user's flags.
    pub(super) fn ask(bazel: &Bazel, targets: &str, more: &[&str]) -> Result<Self, Error> {
        let call = Call::new(bazel)?;
        let file = call.file("query");
        std::fs::write(&file, format!("deps({targets})"))?;
        let mut words = [&["aquery".to_owned()], &bazel.args.flags[..]].concat();
        let own = [&UNREPORTED[..], &FLAGS, &KEEP_STATE, more].concat();
        words.extend(own.into_iter().map(str::to_owned));
        words.extend([
            "--target_pattern_file=".to_owned(),
            format!("--query_file={}", file.display()),
        ]);
        let mut graph = Graph::default();
        let mut stream = Stream::default();
        let reply = call.read(&words, &mut |chunk| {
            stream.feed(chunk, |part: Graph| {
                graph.artifacts.extend(part.artifacts);
                graph.actions.extend(part.actions);
                graph.targets.extend(part.targets);
                graph.sets.extend(part.sets);
                graph.path_fragments.extend(part.path_fragments);
                true
            });
        })?;
        let trouble = match reply.code() {
            Some(exit::SUCCESS) if stream.is_whole() => None,
            Some(exit::BUILD_FAILED | exit::PARTIAL_RESULT) if !graph.actions.is_empty() => {
                Some(reply.messages())
            }
            _ => return Err(reply.unexpected()),
        };
        let users = graph.users();
        let [stable, volatile] =
            ["stable-status.txt", "volatile-status.txt"].map(|it| graph.radius(it, &users));
        Ok(Self { stable, volatile, trouble })
    }

    /// The labels of the targets that take either file.
    pub(super) fn stamped(&self) -> BTreeSet<&str> {
        self.stable
            .consumers
            .iter()
            .chain(&self.volatile.consumers)
            .map(|(label, _)| &**label)
            .collect()
    }
}

impl Graph {
    fn users(&self) -> HashMap<Node, Vec<Node>> {
        let mut users = HashMap::<_, Vec<_>>::default();
        for set in &self.sets {
            let members = set.sets.iter().map(|&it| Node::Set(it));
            for member in members.chain(set.artifacts.iter().map(|&it| Node::Artifact(it))) {
                users.entry(member).or_default().push(Node::Set(set.id));
            }
        }
        for (position, action) in self.actions.iter().enumerate() {
            for &set in &action.input_sets {
                users.entry(Node::Set(set)).or_default().push(Node::Action(position));
            }
            users.insert(
                Node::Action(position),
                action.outputs.iter().map(|&it| Node::Artifact(it)).collect(),
            );
        }
        users
    }

    fn radius(&self, file: &str, users: &HashMap<Node, Vec<Node>>) -> Radius {
        let labels: HashMap<_, _> =
            self.targets.iter().map(|it| (it.id, label::from_query(&it.name))).collect();
        let label = |position: usize| {
            labels.get(&self.actions[position].target).cloned().unwrap_or_default()
        };
        let fragments = self.path_fragments.iter().filter(|it| it.name == file.as_bytes());
        let fragments: HashSet<_> = fragments.map(|it| it.id).collect();
        let made: HashSet<_> = self.actions.iter().flat_map(|action| &action.outputs).collect();
        let starts = self
            .artifacts
            .iter()
            .filter(|it| fragments.contains(&it.path_fragment) && !made.contains(&it.id));
        let starts: Vec<_> = starts.map(|it| Node::Artifact(it.id)).collect();
        let reached = |passes: &dyn Fn(usize) -> bool| {
            let mut pending = starts.clone();
            let mut seen = HashSet::default();
            let mut actions = BTreeSet::new();
            while let Some(node) = pending.pop() {
                let action = if let Node::Action(position) = node { Some(position) } else { None };
                actions.extend(action.filter(|&it| !label(it).starts_with(BUILT_IN)));
                if action.is_none_or(passes) {
                    pending.extend(
                        users.get(&node).into_iter().flatten().filter(|it| seen.insert(**it)),
                    );
                }
            }
            actions
        };
        let direct = reached(&|it| label(it).starts_with(BUILT_IN));
        let mut radius = Radius::default();
        for position in reached(&|_| true) {
            let action = (label(position), self.actions[position].mnemonic.clone());
            if action.1 == TEST_RUNNER {
                radius.tests.insert(action.0.clone());
            }
            if direct.contains(&position) {
                radius.action_counts[0] += 1;
                radius.consumers.insert(action);
            } else if action.1 != TEST_RUNNER && !is_bookkeeping(&action.1) {
                radius.action_counts[1] += 1;
                radius.downstream.insert(action);
            }
        }
        radius
    }
}

/// These stand for a target's runfiles, and start no process.
fn is_bookkeeping(mnemonic: &str) -> bool {
    matches!(
        mnemonic,
        "Middleman"
            | "RunfilesTree"
            | "SymlinkTree"
            | "SourceSymlinkManifest"
            | "RepoMappingManifest"
    )
}
