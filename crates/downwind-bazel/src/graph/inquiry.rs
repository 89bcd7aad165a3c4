//! The questions to Bazel that make a model of one tree in one configuration.

use std::sync::Arc;

use foldhash::HashSet;

use super::assemble::{Assembler, Evidence};
use super::label;
use super::model::{Model, Root};
use super::names::Names;
use super::place::{Place, Site};
use super::query::{Describer, Querier};
use super::reads::Reads;
use super::settings::Universe;
use super::surroundings::Surroundings;
use super::toolchains::Registrations;
use super::wrapper;
use crate::Bazel;
use crate::call::{Call, Targets, exit};
use crate::error::Error;
use crate::events::Events;
use crate::probe::answers::loading_error;
use crate::survey::Survey;

/// Each question builds on what the server kept from the one before.
pub(crate) const KEEP_STATE: [&str; 3] =
    ["--keep_state_after_build", "--track_incremental_state", "--nodiscard_analysis_cache"];

const ANALYSE_ONLY: [&str; 2] = ["--nobuild", "--keep_going"];

/// How much a model covers.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    pub(super) universe: Universe,
    /// Also follows the branches of a `select` that this configuration does not take.
    pub(super) has_all_branches: bool,
}

/// A workspace whose options are known.
pub(super) struct Inquiry<'a> {
    pub(super) bazel: &'a Bazel,
    pub(super) survey: &'a Survey,
    pub(super) place: &'a Place<'a>,
    pub(super) querier: Querier<'a>,
}

impl Universe {
    pub(super) fn flag(self) -> &'static str {
        match self {
            Self::Tests => "--build_tests_only",
            Self::All => "--nobuild_tests_only",
        }
    }
}

/// It is an error only if the targets cannot be listed. Any other trouble is a doubt in the model.
pub(super) fn model(bazel: &Bazel, site: Site<'_>, scope: Scope) -> Result<Model, Error> {
    wrapper::check_stays_in_copy(bazel, site)?;
    let bazel = &mut bazel.clone();
    let survey = Survey::take(bazel, &[&KEEP_STATE[..], &[scope.universe.flag()]].concat())?;
    let place = Place::new(site, &survey.options)?;
    let inquiry = Inquiry::new(bazel, &survey, &place, &[]);
    let mut labels = survey.candidates.clone();
    let modelled =
        inquiry.analyse(&[scope.universe.flag()], Targets::Patterns).and_then(|events| {
            if !events.targets.keys().eq(&labels) {
                return Err(Error::Unsettled);
            }
            labels.retain(|label| !events.targets[label].is_incompatible);
            inquiry.model_of(&labels, &events, scope)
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

impl<'a> Inquiry<'a> {
    /// `ignored` names attributes that are to be no part of any digest.
    pub(super) fn new(
        bazel: &'a Bazel,
        survey: &'a Survey,
        place: &'a Place<'a>,
        ignored: &'a [String],
    ) -> Self {
        let describer = Describer { place, ignored };
        let querier = Querier { bazel, describer, loading_rc: survey.loading_rc() };
        Self { bazel, survey, place, querier }
    }

    /// Says which targets are incompatible with the platform, and which fail analysis.
    pub(super) fn analyse(&self, flags: &[&str], targets: Targets<'_>) -> Result<Events, Error> {
        let flags = [&KEEP_STATE[..], &ANALYSE_ONLY, flags].concat();
        let reply = Call::new(self.bazel)?.ask(flags, targets)?;
        match reply.code() {
            // It fails the whole set, though each of its targets may pass alone.
            Some(exit::BUILD_FAILED) if reply.has_conflict() => {
                Err(Error::Conflict(reply.messages()))
            }
            Some(exit::SUCCESS | exit::BUILD_FAILED | exit::NO_TESTS) => reply.events,
            _ => Err(reply.unexpected()),
        }
    }

    pub(super) fn check_options(&self) -> Result<(), Error> {
        if self.bazel.args.rc_has_patterns {
            return Err(Error::PatternsInRc);
        }
        self.survey.unsupported_option().map_or(Ok(()), |name| {
            let cause = format!("no query shows what `--{name}` adds (`unsupported-option`)");
            Err(Error::Unsupported(cause))
        })
    }

    /// Without a status command, no change to the tree can change the status.
    pub(super) fn status_readers(&self, targets: Option<&str>) -> Result<HashSet<Arc<str>>, Error> {
        let has_command = self.survey.options.value("workspace_status_command").is_some();
        let asked = targets.filter(|_| has_command).map(|it| self.querier.status_readers(it));
        Ok(asked.transpose()?.unwrap_or_default())
    }

    fn model_of(
        &self,
        labels: &[Arc<str>],
        analysis: &Events,
        scope: Scope,
    ) -> Result<Model, Error> {
        self.check_options()?;
        if let Some(message) = loading_error(analysis) {
            return Err(Error::Loading(message));
        }
        let is_analysed = |label: &&Arc<str>| analysis.targets[*label].unanalysed.is_none();
        let analysed: Vec<_> = labels.iter().filter(is_analysed).collect();
        let targets = (!analysed.is_empty()).then(|| label::set(analysed.iter().copied()));
        let loaded = targets.as_ref().filter(|_| scope.has_all_branches);
        let loaded = loaded.map(|targets| self.querier.loaded(targets));
        let loaded = loaded.transpose()?.unwrap_or_default();
        let names = Names::ask(&self.querier)?;
        let status_readers = &self.status_readers(targets.as_deref())?;
        let configured = targets.map(|targets| self.querier.configured(&targets));
        let configured = configured.transpose()?.unwrap_or_default();

        let Self { place, survey, .. } = *self;
        let names = &names;
        let configured = &configured;
        let loaded = &loaded;
        let evidence = Evidence {
            place,
            survey,
            names,
            configured,
            loaded,
            status_readers,
            registrations: &Registrations::ask(&self.querier, configured)?,
            has_all_branches: scope.has_all_branches,
            lists_sources: false,
        };
        let mut assembler = Assembler::new(evidence);
        let root = |label: &Arc<str>| match is_analysed(&label) {
            true if scope.has_all_branches && !assembler.is_loaded(label) => Err(unlisted(label)),
            true => assembler.root(label, true).ok_or_else(|| unlisted(label)),
            false => {
                let unmodelled = Some(format!("{label} fails analysis"));
                Ok(Root { label: label.clone(), unmodelled, ..Root::default() })
            }
        };
        let roots = labels.iter().map(root).collect::<Result<_, _>>()?;
        let mut surroundings = Surroundings::new(self);
        let model = assembler.finish(roots, &mut surroundings)?;
        Ok(surroundings.complete(model, Reads::ask(self.bazel)?))
    }
}

pub(super) fn unlisted(label: &str) -> Error {
    Error::Partial(format!("it does not list {label}"))
}
