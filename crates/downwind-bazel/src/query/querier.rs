//! Asks `query` and `cquery` for targets, and reads the answers as streams.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::{HashMap, HashSet};

use super::edges::{EdgeReader, Edges};
use super::lines::Lines;
use super::listing::Listing;
use super::stream::Stream;
use super::target::{QueriedTarget, TargetKind, TargetReader};
use super::wire;
use crate::client::bazel::Bazel;
use crate::client::exit;
use crate::client::invocation::without;
use crate::client::invocation::{Invocation, KEEP_STATE, Reply, UNREPORTED};
use crate::error::Error;
use crate::label::{self, Label};

/// Overrides each option by which an rc file could thin out or redirect the answer.
const WHOLE_ANSWER: [&str; 13] = [
    "--consistent_labels",
    "--implicit_deps",
    "--tool_deps",
    "--include_aspects",
    "--aspect_deps=conservative",
    "--universe_scope=",
    "--norelative_locations",
    "--proto:default_values",
    "--proto:output_rule_attrs=all",
    "--proto:rule_inputs_and_outputs",
    "--noproto:flatten_selects",
    "--proto:instantiation_stack",
    "--proto:definition_stack",
];

const QUERY: [&str; 3] = ["--order_output=no", "--nonodep_deps", "--keep_going"];

const ANALYSIS: [&str; 5] = [
    "--experimental_convenience_symlinks=ignore",
    "--target_pattern_file=",
    "--nobuild_tests_only",
    "--build_tag_filters=",
    "--nokeep_going",
];

const CQUERY: [&str; 4] = [
    "--transitions=none",
    "--proto:include_configurations",
    "--nograph:factored",
    "--graph:node_limit=-1",
];

/// Bazel crashes if it is to write an aspect as a proto.
const ASPECTS_HIDDEN: &str = "--noexperimental_explicit_aspects";
const ASPECTS_DRAWN: &str = "--experimental_explicit_aspects";

const AQUERY: [&str; 2] = ["--noinclude_commandline", "--noinclude_artifacts"];

/// Its branches lead to Bazel's tools for other systems, which often do not load. Only those that
/// analysis takes are followed.
const BUILT_IN_REPOSITORY: &str = "bazel_tools";

/// How much of a configuration's checksum tells it from others.
pub(crate) const KEPT_CHECKSUM: usize = 20;

pub(crate) struct Querier<'a> {
    pub(crate) bazel: &'a Bazel,
    pub(crate) reader: TargetReader<'a>,
    /// What makes `query` and `mod` load what `test` loads.
    pub(crate) loading_flags: Vec<String>,
    /// The flags that `test` has got, if a wrapper has changed them.
    pub(crate) flags_from_wrapper: Option<Vec<String>>,
}

impl Querier<'_> {
    /// Some targets and all that they can depend on, in any configuration.
    pub(crate) fn loaded(&self, targets: &str) -> Result<Listing, Error> {
        let mut listing = self.loaded_alone(&format!("deps({targets})"))?;
        let labels = listing.targets.iter().map(|target| target.label.clone());
        let positions: HashMap<_, _> = labels.zip(0..).collect();
        let is_built_in = |label: &str| Label::parse(label).repository == BUILT_IN_REPOSITORY;
        for (position, target) in listing.targets.iter_mut().enumerate() {
            let inputs = std::mem::take(&mut target.inputs);
            if is_built_in(&target.label) {
                continue;
            }
            for input in &inputs {
                match positions.get(input) {
                    Some(&dep) => listing.deps[position].push(dep),
                    None if listing.errors.is_none() => return Err(Error::unlisted(input)),
                    None if is_built_in(input) || self.reader.is_in_no_package(input) => {}
                    None => target.unloaded_input = Some(input.clone()),
                }
            }
        }
        Ok(listing)
    }

    /// Some targets, with no edges.
    pub(crate) fn loaded_alone(&self, targets: &str) -> Result<Listing, Error> {
        let mut listing = Listing::default();
        let mut stream = Stream::default();
        let mut take =
            |target| self.reader.read_target(target).map(|target| listing.targets.push(target));
        let reply = self.query(targets, "streamed_proto", &mut |chunk| {
            stream.feed(chunk, |target| take(target).is_some());
        })?;
        let errors = match reply.code() {
            Some(exit::SUCCESS) => None,
            Some(exit::PARTIAL_RESULT) => Some(reply.messages()),
            _ => return Err(reply.unexpected()),
        };
        check_whole(&stream)?;
        listing.check_stays_in_copy()?;
        Ok(Listing { deps: vec![Vec::new(); listing.targets.len()], errors, ..listing })
    }

    /// Some targets and all that they do depend on. Each must pass analysis.
    pub(crate) fn configured(&self, targets: &str) -> Result<Listing, Error> {
        let expression = format!("deps({targets})");
        let mut listing = Listing::default();
        let mut stream = Stream::default();
        let mut seen = HashSet::default();
        let mut take = |result: wire::ConfiguredTarget| {
            let mut queried = self.reader.read_target(result.target?)?;
            queried.inputs = Vec::new();
            if let Some(wire::Configuration { checksum }) = result.configuration
                && queried.kind != TargetKind::SourceFile
            {
                queried.configuration = checksum.get(..KEPT_CHECKSUM).unwrap_or_default().into();
            }
            // A toolchain is listed once for each execution platform that it is used on.
            if seen.insert((queried.label.clone(), queried.configuration.clone())) {
                listing.targets.push(queried);
            }
            Some(())
        };
        self.cquery(&expression, "streamed_proto", &mut |chunk| {
            stream.feed(chunk, |batch: wire::CqueryResult| {
                batch.results.into_iter().all(|result| take(result).is_some())
            });
        })?;
        check_whole(&stream)?;
        listing.check_stays_in_copy()?;
        let mut edges = EdgeReader::new(&listing);
        let mut lines = Lines::default();
        self.cquery(&expression, "graph", &mut |chunk| {
            lines.feed(chunk, |line| edges.add(line.trim_ascii()))
        })?;
        let Edges { deps, unlisted } = edges.finish()?;
        listing.targets.extend(self.as_loaded(&unlisted)?);
        Ok(Listing { deps, ..listing })
    }

    /// Describes targets by label and configuration, where `cquery` cannot.
    fn as_loaded(&self, names: &[(Arc<str>, Arc<str>)]) -> Result<Vec<QueriedTarget>, Error> {
        let labels: BTreeSet<_> = names.iter().map(|(label, _)| label).collect();
        if labels.is_empty() {
            return Ok(Vec::new());
        }
        let loaded = self.loaded_alone(&label::set(labels))?;
        let by_label: HashMap<_, _> =
            loaded.targets.iter().map(|target| (&target.label, target)).collect();
        let configured = |(label, configuration): &(Arc<str>, Arc<str>)| {
            let target = (*by_label.get(label).ok_or_else(|| Error::unlisted(label))?).clone();
            Ok(QueriedTarget { configuration: configuration.clone(), inputs: Vec::new(), ..target })
        };
        names.iter().map(configured).collect()
    }

    /// Runs a command that only loads.
    pub(super) fn load(
        &self,
        command: &str,
        arguments: &[&str],
        stdout: &mut dyn FnMut(&[u8]),
    ) -> Result<Reply, Error> {
        let mut words = [&[command.to_owned()], &self.loading_flags[..]].concat();
        words.extend(arguments.iter().map(|&word| word.to_owned()));
        Invocation::new(self.bazel)?.read(&words, stdout)
    }

    fn query(
        &self,
        expression: &str,
        output: &str,
        stdout: &mut dyn FnMut(&[u8]),
    ) -> Result<Reply, Error> {
        let invocation = Invocation::new(self.bazel)?;
        let query_flags = query_flags(&invocation, expression, output)?;
        let query_flags = query_flags.each_ref().map(|flag| &**flag);
        self.load("query", &[&UNREPORTED[..], &WHOLE_ANSWER, &QUERY, &query_flags].concat(), stdout)
    }

    fn cquery(
        &self,
        expression: &str,
        output: &str,
        stdout: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let aspects = if output == "graph" { ASPECTS_DRAWN } else { ASPECTS_HIDDEN };
        self.analyse("cquery", &[&CQUERY[..], &[aspects]].concat(), expression, output, stdout)
    }

    /// `cquery` and `aquery` read the same rc lines as `test`, and so share its analysis.
    fn analyse(
        &self,
        command: &str,
        flags: &[&str],
        expression: &str,
        output: &str,
        stdout: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Error> {
        let invocation = Invocation::new(self.bazel)?;
        // Many wrappers add their flags to `build` and `test` alone.
        let user_flags = match &self.flags_from_wrapper {
            Some(flags) => without(flags, &invocation.flags_added_to(command)?),
            None => self.bazel.args.flags.clone(),
        };
        let mut words = [vec![command.to_owned()], user_flags].concat();
        let own = [&UNREPORTED[..], &WHOLE_ANSWER, &ANALYSIS, flags, &KEEP_STATE].concat();
        words.extend(own.into_iter().map(str::to_owned));
        words.extend(query_flags(&invocation, expression, output)?);
        let reply = invocation.read(&words, stdout)?;
        if reply.code() == Some(exit::SUCCESS) { Ok(()) } else { Err(reply.unexpected()) }
    }

    /// Those among some targets and their dependencies that have an action on the stable status.
    pub(crate) fn status_readers(&self, targets: &str) -> Result<HashSet<Arc<str>>, Error> {
        let expression = format!("inputs('.*/stable-status[.]txt', deps({targets}))");
        let mut readers = HashSet::default();
        let mut lines = Lines::default();
        self.analyse("aquery", &AQUERY, &expression, "text", &mut |chunk| {
            lines.feed(chunk, |line| {
                readers.extend(line.trim_ascii().strip_prefix(b"Target: ").map(label::from_query));
            });
        })?;
        // Every C++ and Java toolchain has such actions, and only a rule's `stamp` makes them run.
        readers.retain(|label| Label::parse(label).repository != BUILT_IN_REPOSITORY);
        Ok(readers)
    }

    /// The labels of the targets that a user's own expression names.
    pub(crate) fn labels(
        &self,
        expression: &str,
        is_configured: bool,
    ) -> Result<BTreeSet<Arc<str>>, Error> {
        let mut text = Vec::new();
        if is_configured {
            self.cquery(expression, "label", &mut |chunk| text.extend(chunk))?;
        } else {
            let reply = self.query(expression, "label", &mut |chunk| text.extend(chunk))?;
            if reply.code() != Some(exit::SUCCESS) {
                return Err(Error::Loading(reply.messages()));
            }
        }
        let label = |line: &[u8]| match line.rsplit_once_str(" (") {
            Some((label, _)) if is_configured => label::from_query(label),
            _ => label::from_query(line),
        };
        Ok(text.lines().map(label).collect())
    }
}

fn query_flags(
    invocation: &Invocation<'_>,
    expression: &str,
    output: &str,
) -> Result<[String; 2], Error> {
    let file = invocation.file("query");
    std::fs::write(&file, expression)?;
    Ok([format!("--output={output}"), format!("--query_file={}", file.display())])
}

fn check_whole(stream: &Stream) -> Result<(), Error> {
    if let Some(excess) = stream.excess() {
        return Err(Error::Oversized(excess));
    }
    if !stream.is_whole() {
        return Err(Error::Partial("a message is cut short or damaged".to_owned()));
    }
    Ok(())
}
