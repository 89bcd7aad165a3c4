//! The questions to Bazel that make a model of one tree in one configuration.

use std::sync::Arc;

use foldhash::HashSet;

use super::assembler::{ModelAssembler, QueryAnswers};
use super::graph::{Model, Root};
use super::input_classifier::InputClassifier;
use super::scope::ModelScope;
use super::{effective_options, wrapper};
use crate::client::bazel::Bazel;
use crate::client::events::Events;
use crate::client::exit;
use crate::client::invocation::{Invocation, KEEP_STATE, Targets};
use crate::client::messages::analysis_error;
use crate::client::messages::loading_error;
use crate::client::messages::one_line;
use crate::client::preflight::Preflight;
use crate::error::Error;
use crate::label;
use crate::query::layout::{DiskLayout, WorkTree};
use crate::query::listing::Listing;
use crate::query::querier::KEPT_CHECKSUM;
use crate::query::querier::Querier;
use crate::query::repository_names::RepositoryNames;
use crate::query::server_reads::ServerReads;
use crate::query::target::TargetReader;
use crate::query::toolchains::ToolchainRegistrations;

const ANALYSE_ONLY: [&str; 2] = ["--nobuild", "--keep_going"];

/// Asks for the graph of a workspace whose options are known.
pub(crate) struct GraphQuery<'a> {
    pub(crate) bazel: &'a Bazel,
    pub(crate) preflight: &'a Preflight,
    pub(crate) layout: &'a DiskLayout<'a>,
    pub(crate) querier: Querier<'a>,
}

/// It is an error only if the targets cannot be listed. After any other failure the model says
/// that evidence was lost.
pub(crate) fn query_model(
    bazel: &Bazel,
    work_tree: WorkTree<'_>,
    scope: ModelScope,
) -> Result<Model, Error> {
    wrapper::check_stays_in_copy(bazel, work_tree)?;
    let bazel = &mut bazel.clone();
    let mut preflight =
        Preflight::run_with_analysis(bazel, &[&KEEP_STATE[..], &[scope.universe.flag()]].concat())?;
    let analysis = preflight.analysis.take();
    let layout = DiskLayout::new(work_tree, &preflight.options)?;
    let graph_query = GraphQuery::new(bazel, &preflight, &layout, &[]);
    let mut labels = preflight.candidates.clone();
    let analysis = analysis
        .map_or_else(|| graph_query.analyse(&[scope.universe.flag()], Targets::Patterns), Ok);
    let modelled = analysis.and_then(|events| {
        if !events.targets.keys().eq(&labels) {
            return Err(Error::TestsChanged);
        }
        labels.retain(|label| !events.targets[label].is_incompatible);
        graph_query.model_of(&labels, &events, scope)
    });
    match modelled {
        Err(error @ (Error::Process(_) | Error::Conflict(_))) => Err(error),
        Err(error) => {
            let roots = labels.into_iter().map(|label| Root { label, ..Root::default() }).collect();
            Ok(Model { roots, evidence_lost: Some(error.into()), ..Model::default() })
        }
        model => model,
    }
}

impl<'a> GraphQuery<'a> {
    /// `ignored` names attributes that are to be no part of any digest.
    pub(crate) fn new(
        bazel: &'a Bazel,
        preflight: &'a Preflight,
        layout: &'a DiskLayout<'a>,
        ignored: &'a [String],
    ) -> Self {
        let reader = TargetReader { layout, ignored };
        let querier = Querier {
            bazel,
            reader,
            loading_flags: effective_options::loading_flags(preflight),
            flags_from_wrapper: preflight.flags_from_wrapper.clone(),
        };
        Self { bazel, preflight, layout, querier }
    }

    /// Says which targets are incompatible with the platform, and which fail analysis.
    pub(crate) fn analyse(&self, flags: &[&str], targets: Targets<'_>) -> Result<Events, Error> {
        let flags = [&KEEP_STATE[..], &ANALYSE_ONLY, flags].concat();
        let reply = Invocation::new(self.bazel)?.ask(flags, targets)?;
        match reply.code() {
            // A conflict fails the whole set, though each of its targets may pass alone.
            Some(exit::BUILD_FAILED) if reply.has_conflict() => {
                Err(Error::Conflict(reply.messages()))
            }
            Some(exit::SUCCESS | exit::BUILD_FAILED | exit::NO_TESTS) => reply.events,
            _ => Err(reply.unexpected()),
        }
    }

    pub(crate) fn check_options(&self) -> Result<(), Error> {
        if self.bazel.args.rc_has_patterns {
            return Err(Error::PatternsInRc);
        }
        if let Some(name) = effective_options::unsupported_option(self.preflight) {
            let cause = format!("no query shows what `--{name}` adds (`unsupported-option`)");
            return Err(Error::Unsupported(cause));
        }
        Ok(())
    }

    /// Without a status command, no change to the tree can change the status.
    pub(crate) fn status_readers(&self, targets: Option<&str>) -> Result<HashSet<Arc<str>>, Error> {
        let has_command = self.preflight.options.value("workspace_status_command").is_some();
        match targets {
            Some(targets) if has_command => self.querier.status_readers(targets),
            _ => Ok(HashSet::default()),
        }
    }

    pub(crate) fn input_classifier(&self) -> InputClassifier<'a> {
        InputClassifier::new(self.bazel, self.preflight, self.layout)
    }

    fn model_of(
        &self,
        labels: &[Arc<str>],
        analysis: &Events,
        scope: ModelScope,
    ) -> Result<Model, Error> {
        self.check_options()?;
        if let Some(message) = loading_error(analysis) {
            return Err(Error::Loading(message));
        }
        let is_analysed = |label: &&Arc<str>| analysis.targets[*label].unanalysed.is_none();
        let analysed: Vec<_> = labels.iter().filter(is_analysed).collect();
        let targets = (!analysed.is_empty()).then(|| label::set(analysed.iter().copied()));
        let loaded = match &targets {
            Some(targets) if scope.has_all_branches => self.querier.loaded(targets)?,
            _ => Listing::default(),
        };
        let names = RepositoryNames::ask(&self.querier)?;
        let status_readers = self.status_readers(targets.as_deref())?;
        let configured = match &targets {
            Some(targets) => self.querier.configured(targets)?,
            None => Listing::default(),
        };

        check_configurations(&analysed, analysis, &configured)?;
        let answers = QueryAnswers {
            layout: self.layout,
            preflight: self.preflight,
            names: &names,
            configured: &configured,
            loaded: &loaded,
            status_readers: &status_readers,
            registrations: &ToolchainRegistrations::ask(&self.querier, &configured)?,
            has_all_branches: scope.has_all_branches,
            lists_sources: false,
        };
        let mut assembler = ModelAssembler::new(answers);
        let root = |label: &Arc<str>| {
            if let Some(message) = analysis_error(&analysis.targets[label], analysis) {
                let unmodelled = Some(format!("{label} fails analysis: {}", one_line(message)));
                return Ok(Root { label: label.clone(), unmodelled, ..Root::default() });
            }
            if scope.has_all_branches && !assembler.is_loaded(label) {
                return Err(Error::unlisted(label));
            }
            assembler.root(label, true).ok_or_else(|| Error::unlisted(label))
        };
        let roots = labels.iter().map(root).collect::<Result<_, _>>()?;
        let mut inputs = self.input_classifier();
        let model = assembler.finish(roots, &mut inputs)?;
        Ok(inputs.complete(
            Model { scope, ..model },
            ServerReads::ask(self.bazel, &self.preflight.version, self.layout)?,
        ))
    }
}

/// It is an error if `cquery` has got other options than `test`, since it may then take other branches.
fn check_configurations(
    labels: &[&Arc<str>],
    analysis: &Events,
    configured: &Listing,
) -> Result<(), Error> {
    let checksums: HashSet<&str> =
        configured.targets.iter().map(|target| &*target.configuration).collect();
    let is_listed = |checksum: &String| {
        checksum.get(..KEPT_CHECKSUM).is_none_or(|short| checksums.contains(short))
    };
    let is_elsewhere = |label: &&&Arc<str>| {
        let target = &analysis.targets[**label];
        !target.is_other_rule && !target.configurations.iter().all(is_listed)
    };
    labels
        .iter()
        .find(is_elsewhere)
        .map_or(Ok(()), |label| Err(Error::OtherConfiguration(label.to_string())))
}
