//! What every stage works with.

use std::cell::OnceCell;

use jiff::Timestamp;

use crate::backend::{
    Backend, EvidenceSource, GraphSource, Location, Observer, Services, Workspace,
};
use crate::config::Config;
use crate::failure::Failure;
use crate::options::Options;
use crate::ports::Event;
use crate::repository::Repository;
use crate::request::{Assignment, Request};
use crate::storage::GuardedStore;

/// An open workspace, what the user asked of it, and the world around it.
///
/// It only hands these out. The work is done by the functions of the stages.
pub struct Context<'a> {
    /// The build system's name.
    pub backend: &'static str,
    /// The build system's side of the workspace.
    pub workspace: Box<dyn Workspace + 'a>,
    /// Where that is.
    pub location: &'a Location,
    /// What the user has asked for.
    pub request: &'a Request,
    /// The user's config.
    pub config: &'a Config,
    /// The world around the run.
    pub services: &'a Services,
    /// Made on first use, since finding the branch takes a process that `affected` can do without.
    options: OnceCell<Options>,
}

impl<'a> Context<'a> {
    /// Opens the workspace at `location`.
    pub fn open(
        backend: &dyn Backend,
        location: &'a Location,
        request: &'a Request,
        config: &'a Config,
        services: &'a Services,
    ) -> Result<Self, Failure> {
        let workspace = backend.open(location, request, config, services)?;
        Ok(Self::new(backend.name(), workspace, location, request, config, services))
    }

    /// For a workspace that is open already. `backend` is the name of its build system.
    pub fn new(
        backend: &'static str,
        workspace: Box<dyn Workspace + 'a>,
        location: &'a Location,
        request: &'a Request,
        config: &'a Config,
        services: &'a Services,
    ) -> Self {
        Self { backend, workspace, location, request, config, services, options: OnceCell::new() }
    }

    /// The checkout. It is an error if there is none.
    pub fn repository(&self) -> Result<&'a dyn Repository, Failure> {
        self.services.repository()
    }

    pub(crate) fn options(&self) -> &Options {
        self.options.get_or_init(|| Options::new(self.request, self.config, self.services))
    }

    /// It is an error if the evidence is a cache.
    pub(crate) fn graph_source(&self) -> Result<&dyn GraphSource, Failure> {
        match self.workspace.evidence() {
            EvidenceSource::Graphs(graphs) => Ok(graphs),
            EvidenceSource::Cache(_) => {
                Err(Failure::usage("this needs the graph of the workspace", "use `--via graph`"))
            }
        }
    }

    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        self.graph_source().ok()?.observer()
    }

    pub(crate) fn assignment(&self) -> Option<&'a Assignment> {
        self.request.assignment.as_deref()
    }

    pub(crate) fn store(&self) -> &'a GuardedStore {
        &self.services.store
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.services.clock)()
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.services.events.emit(event);
    }
}
