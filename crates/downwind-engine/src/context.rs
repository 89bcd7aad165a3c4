//! What every stage works with.

use downwind_schema::records::Timing;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::graph::Unit;
use downwind_core::key::KEY_FORMAT;
use downwind_core::shard::Times;
use downwind_schema::decisions::InputEvidence;
use downwind_schema::digest::Digest;
use downwind_schema::records::StoredResult;
use jiff::Timestamp;

use crate::backend::{
    Backend, EvidenceSource, GraphSource, Location, Modelling, Observer, Purpose, Services,
    Workspace,
};
use crate::config::Config;
use crate::failure::Failure;
use crate::options::Options;
use crate::ports::Event;
use crate::repository::{Repository, Revision};
use crate::request::{Assignment, Request};
use crate::storage::{GuardedStore, Lookup, Memo};
use crate::watch::{Surroundings, Variables, Watcher};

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
    /// The paths at which the checks of this run have made something new.
    created_paths: RefCell<BTreeSet<PathBuf>>,
    /// Made on first use, since finding the branch takes a process that `affected` can do without.
    options: OnceCell<Options>,
    /// The hashes of the files that steps have read. It is opened on first use.
    file_hashes: OnceCell<Memo>,
    /// Fetched on first use.
    times: OnceCell<Times>,
}

/// The open workspaces of one command. They share their services.
pub struct Workspaces<'a> {
    /// There is always one.
    pub first: Context<'a>,
    /// In the order of the config.
    pub others: Vec<Context<'a>>,
}

impl<'a> Workspaces<'a> {
    /// All of them.
    pub fn iter(&self) -> impl Iterator<Item = &Context<'a>> {
        std::iter::once(&self.first).chain(&self.others)
    }
}

impl<'a> From<Context<'a>> for Workspaces<'a> {
    fn from(first: Context<'a>) -> Self {
        Self { first, others: Vec::new() }
    }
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
        Self {
            backend,
            workspace,
            location,
            request,
            config,
            services,
            created_paths: RefCell::default(),
            options: OnceCell::new(),
            file_hashes: OnceCell::new(),
            times: OnceCell::new(),
        }
    }

    /// Whether a check of this run has made what is at a path, where nothing was before.
    pub(crate) fn is_new_file(&self, path: &Path) -> bool {
        self.created_paths.borrow().contains(path)
    }

    /// The checkout. It is an error if there is none.
    pub fn repository(&self) -> Result<&'a dyn Repository, Failure> {
        self.services.repository()
    }

    /// Saves what only spares later runs some time.
    pub fn close(&self) {
        self.workspace.close();
        if let Some(memo) = self.file_hashes.get() {
            let _ = memo.save();
        }
    }

    /// How the inputs of checks are known.
    pub fn evidence(&self) -> InputEvidence {
        self.request.evidence.unwrap_or(self.config.trust.evidence)
    }

    /// What the graph for fingerprints holds.
    pub(crate) fn key_modelling(&self) -> Modelling {
        let is_watched = self.evidence() == InputEvidence::Observed && self.observer().is_some();
        if is_watched { Modelling::Declared } else { Modelling::Complete }
    }

    /// The variables that a unit's tests and commands are started with.
    pub(crate) fn variables(&self, unit: &Unit) -> Variables {
        let checkout = self.repository().map_or(&*self.location.root, Repository::root);
        Variables::new(&self.services.environment, self.config, unit, checkout)
    }

    /// What a unit's steps are watched with. `purpose` is `None` if it has only commands.
    pub(crate) fn watcher<'w>(
        &'w self,
        head: &'w Revision,
        unit: &'w Unit,
        purpose: Option<Purpose<'w>>,
    ) -> Result<Watcher<'w>, Failure> {
        let file = || self.services.cache_folder.as_ref().map(|folder| folder.join("hashes"));
        let mut terminals = self.services.terminals;
        if self.request.quiet_stdout {
            terminals.output = terminals.errors;
        }
        let surroundings = Surroundings {
            terminals,
            repository: self.repository()?,
            tree: &head.tree,
            ci: &*self.services.ci,
            memo: self
                .file_hashes
                .get_or_init(|| Memo::open(file(), format!("hashes {KEY_FORMAT}"))),
            harmless_services: &self.config.harmless_services,
            usual_outputs: &self.location.outputs,
            created_paths: &self.created_paths,
        };
        let purpose = purpose.unwrap_or(Purpose::Tests(unit));
        // Without the tool's answer, its outputs count as plain files. That only makes more run.
        let tools = move || {
            self.observer()
                .and_then(|observer| observer.tool_folders(head, purpose).ok())
                .unwrap_or_default()
        };
        let products = move || self.observer()?.products(head, purpose).ok();
        Ok(Watcher::new(surroundings, self.variables(unit), Box::new(tools), Box::new(products)))
    }

    /// How long the workspace's checks took when they last ran, by its own ids.
    pub(crate) fn times(&self) -> &Times {
        self.times.get_or_init(|| {
            let own = |timing: &Timing| {
                let target = self.config.own_name(&timing.target)?.to_owned();
                Some(Timing { target, ..timing.clone() })
            };
            Times::new(self.store().timings().iter().filter_map(own).collect())
        })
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

    /// The stored results that can decide a skip at some keys.
    pub(crate) fn results(&self, keys: Vec<Digest>) -> Lookup<Vec<StoredResult>> {
        self.store().results(keys, Some(&self.options().trust.trusted_scopes))
    }

    pub(crate) fn now(&self) -> Timestamp {
        (self.services.clock)()
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        self.services.events.emit(event);
    }
}
