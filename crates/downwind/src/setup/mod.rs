//! Wires the adapters together for one command.

mod own_documents;
mod signals;
mod store;

use crate::output::say;
use downwind_engine::context::Workspaces;
use downwind_engine::workspaces::{Finder, Found, FoundWorkspace};
use std::path::Path;
use std::path::PathBuf;
use std::sync::Arc;

use downwind_ci::CurrentJob;
use downwind_engine::backend::Services;
use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::ports::Environment;
use downwind_engine::repository::{Repository, with_real_folder};
use downwind_engine::request::Request;
use downwind_git::Git;

use crate::args::{Global, PLAN_FILE, canonical_folder};
use crate::backends::bazel_name;
use crate::clock::clock;
use crate::render::events::Terminal;
use crate::toolchain;
use signals::ProcessSignals;
use store::{repository_cache_folder, user_cache_folder};

pub(crate) use store::{ChosenStore, named_store};

/// The workspaces of a command, with all that the engine needs around them.
pub(crate) struct Setup {
    pub(crate) found: Found,
    /// What the user has asked of all of them together.
    pub(crate) request: Request,
    pub(crate) store: ChosenStore,
    pub(crate) services: Services,
}

impl Setup {
    /// The paths in `global` start from its own folder, which need not be the request's.
    pub(crate) fn new(global: &Global, request: Request) -> Result<Self, Failure> {
        let request = Request { folder: canonical_folder(&request.folder)?, ..request };
        let process_limits = downwind_os::process_limits();
        let git = Git::open(&request.folder);
        let config_file = global.config_file()?;
        let found = finder(global, config_file.as_deref(), git.as_ref()).find(request.clone())?;
        if let Some(toolchain) = &request.tool.toolchain {
            toolchain::switch_to(found.first.backend, toolchain)?;
        }

        let store = ChosenStore::new(global, git.as_ref())?;
        let cache_folder = git.as_ref().ok().and_then(repository_cache_folder);
        let repository = git.map(|git| {
            let written = own_files(global, &request, &store).chain(found.outputs.iter().cloned());
            let written = written.filter_map(|path| git.inside(&path)).collect();
            Box::new(git.without_untracked(written, found.generated_names.clone())) as Box<_>
        });
        let events = Arc::new(Terminal {
            shows_selection: !request.is_for_history,
            is_verbose: global.verbose > 0,
        });
        let services = Services {
            repository,
            store: store.guarded(found.first.config.store_timeout, events.clone()),
            ci: Box::new(CurrentJob::new(environment())),
            environment: environment(),
            process_limits,
            terminals: downwind_os::Terminals::own(),
            events,
            signals: Arc::new(ProcessSignals),
            clock: Box::new(clock()?),
            cache_folder,
        };
        Ok(Self { found, request, store, services })
    }

    /// For a command that examines one workspace at a time.
    pub(crate) fn of_nearest(global: &Global, request: Request) -> Result<Self, Failure> {
        let mut setup = Self::new(global, request)?;
        if setup.found.keep_nearest(&setup.request.folder)
            && let Some(own) = &setup.found.first.config.membership
        {
            say(format_args!(
                "note: this covers only the workspace {}; `-C FOLDER` and `--build-system` name another",
                own.listed.text.get_ref()
            ));
        }
        Ok(setup)
    }

    /// Opens the workspaces, lends them to `work`, and closes them.
    pub(crate) fn with_workspaces<T>(
        &self,
        work: impl FnOnce(&Workspaces<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Found { first, others, passed_over, .. } = &self.found;
        if let Some(other) = passed_over {
            say(format_args!(
                "note: this is for {}, and leaves out the {other} workspace in the same folder; choose with \
                 `--build-system` or `build_system` in downwind.toml, or take both with `workspaces = [\".\"]`",
                first.backend.name()
            ));
        }
        let workspaces = Workspaces {
            first: self.open(first)?,
            others: others.iter().map(|other| self.open(other)).collect::<Result<_, _>>()?,
        };
        let result = work(&workspaces);
        workspaces.iter().for_each(Context::close);
        if !self.request.is_for_history {
            leave_to_exit(workspaces);
        }
        result
    }

    fn open<'a>(&'a self, found: &'a FoundWorkspace) -> Result<Context<'a>, Failure> {
        let FoundWorkspace { backend, location, request, config } = found;
        Context::open(*backend, location, request, config, &self.services)
    }
}

/// Freeing a large graph piece by piece takes longer than the exit that follows most commands.
pub(crate) fn leave_to_exit<T>(value: T) {
    std::mem::forget(value);
}

/// The variables of this process.
pub(crate) fn environment() -> Environment {
    std::env::vars_os().collect()
}

pub(crate) fn finder<'a>(
    global: &'a Global,
    config_file: Option<&'a Path>,
    git: Result<&'a Git, &'a Failure>,
) -> Finder<'a> {
    Finder {
        backends: global.backends,
        named: global.build_system.as_deref(),
        implied: global.bazel.as_ref().map(|_| bazel_name()),
        repository: git.map(|git| git as &dyn Repository),
        config_file,
    }
}

/// What downwind itself may write in the checkout. None of it is an input, or a change.
fn own_files(
    global: &Global,
    request: &Request,
    store: &ChosenStore,
) -> impl Iterator<Item = PathBuf> {
    let redirected = downwind_os::redirected_outputs();
    let usual = [PLAN_FILE, downwind_ci::GITLAB_PIPELINE].map(|name| request.folder.join(name));
    let named = global.own_files.iter().filter_map(|path| with_real_folder(path));
    let of_store = store.address.iter().flat_map(downwind_store::Address::files);
    of_store
        .chain(user_cache_folder())
        .chain(usual)
        .chain(named)
        .chain(redirected)
        .chain(own_documents::in_folder(&request.folder))
}
