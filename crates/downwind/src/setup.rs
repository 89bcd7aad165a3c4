//! Joins config, arguments and the environment into what a run needs on any build system.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use downwind_ci::Context;
use downwind_core::records::Origin;
use downwind_core::{Digest, Finding, Readership, RepoPath};
use downwind_engine::{
    Against, Failure, GuardedStore, Options, Outbox, Request, Source, StoreNotice, Watcher,
};
use downwind_git::Git;
use downwind_store::Address;
use etcetera::BaseStrategy;

use crate::cli::{Global, PLAN_FILE, SelectionArgs, TrustArgs};
use crate::clock::clock;
use crate::config::Config;
use crate::output::say;

/// Where a command was started, and with what.
pub(crate) struct Setup {
    /// The folder that the user started in.
    pub(crate) here: PathBuf,
    pub(crate) config: Config,
    pub(crate) address: Result<Address, Failure>,
    /// Targets that are no tests are candidates too.
    pub(crate) has_all_kinds: bool,
    /// Test binaries are built to decide.
    pub(crate) is_precise: bool,
    /// The default store is one user's own.
    is_store_named: bool,
    ci: Context,
    store: OnceCell<GuardedStore<'static>>,
}

impl Setup {
    pub(crate) fn new(
        global: &Global,
        here: PathBuf,
        config: Config,
        git: Result<&Git, &Failure>,
    ) -> Self {
        let named = named_store(global, &here);
        Self {
            is_store_named: named.is_some(),
            address: named.map_or_else(|| default_store(git.map_err(Failure::clone)?), Ok),
            ci: downwind_ci::context(&variable),
            store: OnceCell::new(),
            has_all_kinds: false,
            is_precise: false,
            here,
            config,
        }
    }

    /// What downwind itself writes in the checkout. None of it is an input, or a change.
    pub(crate) fn own_files(&self, global: &Global, git: &Git) -> Vec<RepoPath> {
        let redirected =
            ["/dev/stdout", "/dev/stderr"].map(std::fs::canonicalize).into_iter().flatten();
        let files = (self.address.iter().flat_map(Address::files))
            .chain(user_cache_folder())
            .chain([PLAN_FILE, downwind_ci::GITLAB_PIPELINE].map(|name| self.here.join(name)))
            .chain(global.own_files.iter().filter_map(|path| located(path)))
            .chain(redirected);
        files.filter_map(|path| inside(git, &path)).collect()
    }

    /// Opens the store on first use.
    pub(crate) fn store(&self) -> &GuardedStore<'static> {
        self.store.get_or_init(|| guarded(self.address.clone(), self.config.store_timeout))
    }

    /// The same, unless that would create a file in which there can be nothing to find.
    pub(crate) fn existing_store(&self) -> Option<&GuardedStore<'static>> {
        let is_new = matches!(&self.address, Ok(Address::File(path)) if !path.exists());
        let is_lacking = self.address.is_err() && !self.is_store_named;
        (!is_new && !is_lacking).then(|| self.store())
    }

    pub(crate) fn request(
        &self,
        patterns: &[String],
        args: &SelectionArgs,
        max_reasons: usize,
    ) -> Request {
        let unnamed = if args.all { Against::Nothing } else { self.ci.against() };
        let against = args.base.clone().map_or(unnamed, Against::Revision);
        Request { patterns: patterns.to_vec(), against, head: args.head.clone(), max_reasons }
    }

    pub(crate) fn options(
        &self,
        git: Option<&Git>,
        patterns: &[String],
        args: &TrustArgs,
    ) -> Options {
        let (mut options, ci) = (self.config.options.clone(), self.ci.clone());
        options.trust.no_cache |= args.no_cache || ci.distrusts_passes();
        options.trust.shadow |= args.shadow;
        (options.precise, options.hermetic) = (self.is_precise, args.hermetic);
        options.salts.extend(variable("DOWNWIND_SALT"));
        options.image = downwind_ci::image(&variable);
        options.is_ci = ci.has_known_system();
        options.origin = Origin {
            lane: args.lane.clone().filter(|lane| !lane.is_empty()).or(options.origin.lane),
            pipeline: ci.pipeline,
            series: ci.series,
            order: ci.order,
            ..downwind_ci::origin(
                &variable,
                || git?.branch(),
                || Some(git?.checked_out()?.to_string()),
            )
        };
        if self.is_store_named && !self.config.shares_greens {
            let named = self.config.trusted_branch.clone().or(ci.default_branch);
            let trusted = named.or_else(|| git?.default_branch()).unwrap_or_default();
            options.trust.readership =
                Readership::Branch { own: options.origin.scope.clone(), trusted };
        }
        let folder = git.and_then(|git| inside(git, &self.here)).unwrap_or_default();
        options.purview =
            [&[folder.to_string(), self.config.digest.to_string()], patterns].concat();
        options.purview.extend(self.has_all_kinds.then(|| "--kind=all".to_owned()));
        options
    }

    /// Stops the run if a newer one starts, for as long as the result is kept.
    pub(crate) fn watch(
        &self,
        git: Option<&Git>,
        options: &Options,
    ) -> Result<Option<Watcher>, Failure> {
        let address = self.address.clone();
        let commit = || Some(git?.checked_out()?.to_string());
        Ok(Watcher::start(move || address?.open(), options, commit, clock()?(), |line| say(line)))
    }
}

/// A store whose failure is one warning.
pub(crate) fn guarded(
    address: Result<Address, Failure>,
    timeout: std::time::Duration,
) -> GuardedStore<'static> {
    fn notify(notice: StoreNotice<'_>) {
        say(match notice {
            StoreNotice::Failed(Failure { cause, fix, .. }) => {
                format!("warning: going on without earlier results: {cause}; {fix}")
            }
            StoreNotice::ReadOnly(failure) => {
                format!("note: using earlier results, and saving none: {failure}")
            }
            StoreNotice::Undelivered { targets, is_kept: true } => format!(
                "note: the store has not taken the failures of {}; the next run on this machine delivers them, and so does `downwind gate` for a shard",
                Finding::some_of(targets)
            ),
            StoreNotice::Undelivered { targets, is_kept: false } => format!(
                "warning: the failures of {} could be neither stored nor kept; remove their greens with `downwind store forget`",
                Finding::some_of(targets)
            ),
        });
    }
    let outbox = address.as_ref().ok().and_then(outbox);
    GuardedStore::new(move || address?.open(), outbox, timeout, &notify)
}

/// Where the failures that a store has not taken yet are kept. All checkouts share it.
fn outbox(address: &Address) -> Option<Outbox> {
    let name = match address {
        Address::File(path) => located(path).unwrap_or_else(|| path.clone()).display().to_string(),
        Address::Unusable(..) => return None,
        _ => address.to_string(),
    };
    let name = Digest::of("store", name);
    Some(Outbox::new(user_cache_folder()?.join(format!("undelivered/{name:.16}"))))
}

/// A variable that is set and not empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(value.to_string_lossy().into_owned())
}

pub(crate) fn starting_folder(global: &Global) -> Result<PathBuf, Failure> {
    let named = global.folder.as_deref().unwrap_or(Path::new("."));
    let fix = "name a folder of the repository with `-C`";
    named
        .canonicalize()
        .map_err(|error| Failure::usage(format!("cannot open {}: {error}", named.display()), fix))
}

/// The store that an argument or the environment names.
pub(crate) fn named_store(global: &Global, here: &Path) -> Option<Address> {
    global.store.as_ref().filter(|text| !text.is_empty()).map(|text| Address::new(text, here))
}

pub(crate) fn default_store(git: &Git) -> Result<Address, Failure> {
    let homeless = || {
        Failure::usage(
            "there is no cache folder for the store",
            "set HOME, or name a file with `--store`",
        )
    };
    Ok(Address::File(cache_folder(git).ok_or_else(homeless)?.join("store.sqlite")))
}

/// One folder for all worktrees of a repository.
pub(crate) fn cache_folder(git: &Git) -> Option<PathBuf> {
    let name = Digest::of("repository", git.common_dir().as_os_str().as_encoded_bytes());
    Some(user_cache_folder()?.join(format!("{name:.16}")))
}

fn user_cache_folder() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("downwind"))
}

/// The repository path of a place on disk.
pub(crate) fn inside(source: &dyn Source, path: &Path) -> Option<RepoPath> {
    RepoPath::root().join(path.strip_prefix(source.root()).ok()?.as_os_str().as_encoded_bytes())
}

/// The path with no links among its folders. The file itself need not exist.
pub(crate) fn located(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
