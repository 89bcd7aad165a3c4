//! Follows the two status files through the action graph.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use prost::Message;

use crate::client::bazel::Bazel;
use crate::client::exit;
use crate::client::invocation::{Invocation, KEEP_STATE, UNREPORTED};
use crate::error::Error;
use crate::label;
use crate::query::stream::Stream;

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
struct ActionGraph {
    #[prost(message, repeated, tag = "1")]
    artifacts: Vec<Artifact>,
    #[prost(message, repeated, tag = "2")]
    actions: Vec<Action>,
    #[prost(message, repeated, tag = "3")]
    targets: Vec<IdAndName>,
    #[prost(message, repeated, tag = "4")]
    sets: Vec<FileSet>,
    #[prost(message, repeated, tag = "8")]
    path_fragments: Vec<IdAndName>,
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
struct IdAndName {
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
pub(super) struct FileImpact {
    /// The label and mnemonic of each action that takes it.
    pub(super) consumers: BTreeSet<(Arc<str>, String)>,
    /// The same for the others that depend on those, tests aside.
    pub(super) downstream: BTreeSet<(Arc<str>, String)>,
    /// How many actions are consumers. A target can have several of one mnemonic.
    pub(super) consumer_count: usize,
    pub(super) downstream_count: usize,
    pub(super) tests: BTreeSet<Arc<str>>,
}

#[derive(Default)]
pub(super) struct StatusImpact {
    pub(super) stable: FileImpact,
    pub(super) volatile: FileImpact,
    /// Bazel's messages, if some targets were left out.
    pub(super) errors: Option<String>,
}

impl StatusImpact {
    /// `more` follows the user's flags.
    pub(super) fn ask(bazel: &Bazel, targets: &str, more: &[&str]) -> Result<Self, Error> {
        let invocation = Invocation::new(bazel)?;
        let file = invocation.file("query");
        std::fs::write(&file, format!("deps({targets})"))?;
        let mut words = [&["aquery".to_owned()], &bazel.args.flags[..]].concat();
        let own = [&UNREPORTED[..], &FLAGS, &KEEP_STATE, more].concat();
        words.extend(own.into_iter().map(str::to_owned));
        words.extend([
            "--target_pattern_file=".to_owned(),
            format!("--query_file={}", file.display()),
        ]);
        let mut graph = ActionGraph::default();
        let mut stream = Stream::default();
        let reply = invocation.read(&words, &mut |chunk| {
            stream.feed(chunk, |part: ActionGraph| {
                graph.artifacts.extend(part.artifacts);
                graph.actions.extend(part.actions);
                graph.targets.extend(part.targets);
                graph.sets.extend(part.sets);
                graph.path_fragments.extend(part.path_fragments);
                true
            });
        })?;
        let errors = match reply.code() {
            Some(exit::SUCCESS) if stream.is_whole() => None,
            Some(exit::BUILD_FAILED | exit::PARTIAL_RESULT) if !graph.actions.is_empty() => {
                Some(reply.messages())
            }
            _ => return Err(reply.unexpected()),
        };
        let users = graph.users();
        let stable = graph.impact("stable-status.txt", &users);
        let volatile = graph.impact("volatile-status.txt", &users);
        Ok(Self { stable, volatile, errors })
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

impl ActionGraph {
    /// The edges from each file, set of files or action to what uses it.
    fn users(&self) -> HashMap<Node, Vec<Node>> {
        let mut users = HashMap::<_, Vec<_>>::default();
        for set in &self.sets {
            let members = set.sets.iter().map(|&id| Node::Set(id));
            for member in members.chain(set.artifacts.iter().map(|&id| Node::Artifact(id))) {
                users.entry(member).or_default().push(Node::Set(set.id));
            }
        }
        for (position, action) in self.actions.iter().enumerate() {
            for &set in &action.input_sets {
                users.entry(Node::Set(set)).or_default().push(Node::Action(position));
            }
            users.insert(
                Node::Action(position),
                action.outputs.iter().map(|&id| Node::Artifact(id)).collect(),
            );
        }
        users
    }

    fn impact(&self, file: &str, users: &HashMap<Node, Vec<Node>>) -> FileImpact {
        let labels: HashMap<_, _> = self
            .targets
            .iter()
            .map(|target| (target.id, label::from_query(&target.name)))
            .collect();
        let label = |position: usize| {
            labels.get(&self.actions[position].target).cloned().unwrap_or_default()
        };
        let fragments =
            self.path_fragments.iter().filter(|fragment| fragment.name == file.as_bytes());
        let fragments: HashSet<_> = fragments.map(|fragment| fragment.id).collect();
        let made: HashSet<_> = self.actions.iter().flat_map(|action| &action.outputs).collect();
        let starts = self.artifacts.iter().filter(|artifact| {
            fragments.contains(&artifact.path_fragment) && !made.contains(&artifact.id)
        });
        let starts: Vec<_> = starts.map(|artifact| Node::Artifact(artifact.id)).collect();
        // The actions behind the file, going on only through those for which `passes` holds.
        let reached = |passes: &dyn Fn(usize) -> bool| {
            let mut pending = starts.clone();
            let mut seen = HashSet::default();
            let mut actions = BTreeSet::new();
            while let Some(node) = pending.pop() {
                if let Node::Action(position) = node {
                    if !label(position).starts_with(BUILT_IN) {
                        actions.insert(position);
                    }
                    if !passes(position) {
                        continue;
                    }
                }
                for &user in users.get(&node).into_iter().flatten() {
                    if seen.insert(user) {
                        pending.push(user);
                    }
                }
            }
            actions
        };
        // Bazel's own actions only convert the file, so what takes their output counts as a consumer.
        let direct = reached(&|position| label(position).starts_with(BUILT_IN));
        let mut impact = FileImpact::default();
        for position in reached(&|_| true) {
            let mnemonic = &self.actions[position].mnemonic;
            let action = (label(position), mnemonic.clone());
            if mnemonic == TEST_RUNNER {
                impact.tests.insert(label(position));
            }
            if direct.contains(&position) {
                impact.consumer_count += 1;
                impact.consumers.insert(action);
            } else if mnemonic != TEST_RUNNER && !is_bookkeeping(mnemonic) {
                impact.downstream_count += 1;
                impact.downstream.insert(action);
            }
        }
        impact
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
