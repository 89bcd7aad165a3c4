//! Wires the adapters together for one command.

mod signals;
mod store;

use std::path::PathBuf;
use std::sync::Arc;

use downwind_ci::CurrentJob;
use downwind_engine::backend::{Backend, Location, Services, choose_backend};
use downwind_engine::config::{Config, ConfigSearch};
use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::ports::Environment;
use downwind_engine::repository::{Repository, with_real_folder};
use downwind_engine::request::Request;
use downwind_git::Git;

use crate::args::{Global, PLAN_FILE, canonical_folder};
use crate::backends::{bazel_name, config_keys};
use crate::clock::clock;
use crate::render::events::Terminal;
use crate::toolchain;
use signals::ProcessSignals;
use store::{repository_cache_folder, user_cache_folder};

pub(crate) use store::{ChosenStore, named_store};

/// A workspace that has been found, with its config and all that the engine needs around it.
pub(crate) struct Setup {
    pub(crate) backend: &'static dyn Backend,
    pub(crate) location: Location,
    pub(crate) request: Request,
    pub(crate) config: Config,
    pub(crate) store: ChosenStore,
    pub(crate) services: Services,
}

impl Setup {
    /// The paths in `global` start from its own folder, which need not be the request's.
    pub(crate) fn new(global: &Global, request: Request) -> Result<Self, Failure> {
        let request = Request { folder: canonical_folder(&request.folder)?, ..request };
        let process_limits = downwind_os::process_limits();
        let backend = backend_for(global, &request)?;
        if let Some(toolchain) = &request.tool.toolchain {
            toolchain::switch_to(backend, toolchain)?;
        }
        let git = Git::open(&request.folder);
        let repository = git.as_ref().map(|git| git as &dyn Repository);
        let location = backend.locate(&request, repository)?;
        let mut config = load_config(global, &location, repository.ok())?;
        if let Some(variable) = backend.toolchain_variable() {
            config.choose_toolchains_by(variable);
        }

        let store = ChosenStore::new(global, git.as_ref())?;
        let cache_folder = git.as_ref().ok().and_then(repository_cache_folder);
        let repository = git.map(|git| {
            let written =
                own_files(global, &request, &store).chain(location.outputs.iter().cloned());
            let written = written.filter_map(|path| git.inside(&path)).collect();
            Box::new(git.without_untracked(written, location.generated_names.clone())) as Box<_>
        });
        let events = Arc::new(Terminal { shows_selection: !request.is_for_history });
        let services = Services {
            repository,
            store: store.guarded(config.store_timeout, events.clone()),
            ci: Box::new(CurrentJob::new(environment())),
            environment: environment(),
            process_limits,
            events,
            signals: Arc::new(ProcessSignals),
            clock: Box::new(clock()?),
            cache_folder,
        };
        Ok(Self { backend, location, request, config, store, services })
    }

    /// Opens the workspace, lends it to `work`, and closes it.
    pub(crate) fn with_context<T>(
        &self,
        work: impl FnOnce(&Context<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let Self { backend, location, request, config, services, .. } = self;
        let context = Context::open(*backend, location, request, config, services)?;
        let result = work(&context);
        context.close();
        if !request.is_for_history {
            leave_to_exit(context);
        }
        result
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

pub(crate) fn backend_for(
    global: &Global,
    request: &Request,
) -> Result<&'static dyn Backend, Failure> {
    let implied = global.bazel.as_ref().map(|_| bazel_name());
    let named = global.build_system.as_deref().or(implied);
    choose_backend(global.backends, named, request).ok_or_else(|| {
        let cause = format!("this program has no build system {:?}", named.unwrap_or_default());
        Failure::usage(cause, "`--help` lists them under `--build-system`")
    })
}

fn load_config(
    global: &Global,
    location: &Location,
    repository: Option<&dyn Repository>,
) -> Result<Config, Failure> {
    let here = global.starting_folder()?;
    let named = global.config.as_ref().map(|path| here.join(path));
    let search = ConfigSearch {
        repository,
        workspace: &location.root,
        named: named.as_deref(),
        backend_keys: &config_keys(global.backends),
    };
    let config = search.load()?;
    global.backends.iter().try_for_each(|backend| backend.check_config(&config))?;
    Ok(config)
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
    of_store.chain(user_cache_folder()).chain(usual).chain(named).chain(redirected)
}
