//! From the folder that a command starts in to its workspaces.

use std::path::{Path, PathBuf};

use downwind_schema::abridge::abridged_list;

use super::narrowing::{Listed, Listing};
use crate::backend::{Backend, Location, choose_backend};
use crate::config::{Config, ConfigSearch};
use crate::failure::Failure;
use crate::repository::Repository;
use crate::request::{Request, Work};

/// How many tasks an error names.
const MOST_NAMED: usize = 10;

/// What is known before any config is read.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    /// The build systems. Where a folder has the files of several, the earlier one is meant.
    pub backends: &'a [&'static dyn Backend],
    /// The build system that the user has named.
    pub named: Option<&'a str>,
    /// The one that another flag suggests, unless config lists workspaces.
    pub implied: Option<&'a str>,
    /// The checkout, or why there is none.
    pub repository: Result<&'a dyn Repository, &'a Failure>,
    /// The config file that the user has named.
    pub config_file: Option<&'a Path>,
}

/// The workspaces of a command.
pub struct Found {
    /// There is always one.
    pub first: FoundWorkspace,
    /// In the order of the config.
    pub others: Vec<FoundWorkspace>,
    /// Where the build tools write, also those of the listed workspaces that the command leaves out.
    pub outputs: Vec<PathBuf>,
    /// The names of the files that they write in any folder.
    pub generated_names: Vec<String>,
    /// Another build system whose files are in the only workspace's folder, if nothing has chosen between them.
    pub passed_over: Option<&'static str>,
}

/// A workspace that can be opened.
pub struct FoundWorkspace {
    /// Its build system.
    pub backend: &'static dyn Backend,
    /// Where it is.
    pub location: Location,
    /// What the user asks of it.
    pub request: Request,
    /// What config says of it.
    pub config: Config,
}

impl Finder<'_> {
    /// Those that config lists and the request concerns, or else the one that it was started in.
    pub fn find(&self, request: Request) -> Result<Found, Failure> {
        let mut backend = self.backend(self.named.or(self.implied), &request)?;
        let mut location = backend.locate(&request, self.repository);
        let mut config = self.config(location.as_ref().ok(), &request)?;
        let mut named = self.named.map(str::to_owned);
        if let Some(configured) = config.build_system.as_ref().filter(|_| named.is_none()) {
            let names: Vec<&str> = self.backends.iter().map(|backend| backend.name()).collect();
            let fix = format!("write one of {}", names.join(", "));
            backend = self
                .backend(Some(configured.get_ref()), &request)
                .map_err(|failure| config.refuse(configured, &failure.cause, &fix))?;
            named = Some(configured.get_ref().clone());
            location = backend.locate(&request, self.repository);
            config = self.config(location.as_ref().ok(), &request)?;
        }
        check_task_names(&request, &config)?;

        if !config.workspaces.is_empty()
            && !self.is_unlisted(location.as_ref().ok(), &config, &request)
        {
            return self.listed(named.as_deref(), &request, &config);
        }
        let location = location?;
        let is_chosen =
            named.is_some() || self.implied.is_some() || request.via_cache || request.fresh;
        let mut others = self.backends.iter().filter(|other| other.name() != backend.name());
        let passed_over = others.find(|other| !is_chosen && other.recognises(&location.root));
        Ok(Found {
            outputs: location.outputs.clone(),
            generated_names: location.generated_names.clone(),
            passed_over: passed_over.map(|other| other.name()),
            first: FoundWorkspace::new(backend, location, request, config),
            others: Vec::new(),
        })
    }

    fn backend(
        &self,
        named: Option<&str>,
        request: &Request,
    ) -> Result<&'static dyn Backend, Failure> {
        choose_backend(self.backends, named, request).ok_or_else(|| {
            let cause = format!("this program has no build system {:?}", named.unwrap_or_default());
            Failure::usage(cause, "`--help` lists them under `--build-system`")
        })
    }

    /// Where no workspace is found, the config may still list some.
    fn config(&self, location: Option<&Location>, request: &Request) -> Result<Config, Failure> {
        let keys = self.backends.iter().flat_map(|backend| backend.config_keys());
        let search = ConfigSearch {
            repository: self.repository.ok(),
            workspace: location.map_or(&request.folder, |location| &location.root),
            named: self.config_file,
            backend_keys: &keys.copied().collect::<Vec<_>>(),
        };
        let config = search.load()?;
        self.backends.iter().try_for_each(|backend| backend.check_config(&config))?;
        Ok(config)
    }

    /// Whether the user is inside a workspace below the config that it does not list.
    fn is_unlisted(&self, location: Option<&Location>, config: &Config, request: &Request) -> bool {
        let Some((location, repository)) = location.zip(self.repository.ok()) else { return false };
        let Some(root) = repository.inside(&location.root) else { return false };
        request.folder.starts_with(&location.root)
            && !config.folder.is_within(&root)
            && config.workspaces.iter().all(|listed| listed.folder != root)
    }

    fn listed(
        &self,
        named: Option<&str>,
        request: &Request,
        config: &Config,
    ) -> Result<Found, Failure> {
        let repository = self.repository.map_err(Failure::clone)?;
        let listing = Listing::new(self.backends, repository, config)?;
        let is_wanted = |Listed { backend, .. }: &Listed| {
            named.is_none_or(|name| backend.name() == name)
                && (backend.has_result_cache() || !request.via_cache && !request.fresh)
        };
        let mut workspaces = Vec::new();
        let mut outputs = Vec::new();
        let mut generated_names = Vec::new();
        for (position, listed) in listing.workspaces.iter().enumerate() {
            let folder = repository.on_disk(&listed.entry.folder);
            let plain = Request { folder: folder.clone(), ..Request::default() };
            let location = listed.backend.locate(&plain, self.repository)?;
            outputs.extend(location.outputs);
            generated_names.extend(location.generated_names);

            let config = listing.config_of(position)?;
            let is_wanted = request.assignment.is_some() || is_wanted(listed);
            if let Some(own) = listing.request_of(position, request, &config).filter(|_| is_wanted)
            {
                let own = Request { folder, ..own };
                let location = listed.backend.locate(&own, self.repository)?;
                workspaces.push(FoundWorkspace::new(listed.backend, location, own, config));
            }
        }
        let mut workspaces = workspaces.into_iter();
        let first = workspaces.next().ok_or_else(|| {
            Failure::usage(
                "none of the workspaces that config lists is left for this command",
                "check its patterns and its build system; a pattern starts with `FOLDER:` unless it is for the first",
            )
        })?;
        let others: Vec<FoundWorkspace> = workspaces.collect();
        if !request.tool.args.is_empty()
            && others.iter().any(|other| other.backend.name() != first.backend.name())
        {
            return Err(Failure::usage(
                "the arguments after `--` would go to several build systems",
                "put them into config, as each build system's `args`, or choose one with `--build-system`",
            ));
        }
        Ok(Found { first, others, outputs, generated_names, passed_over: None })
    }
}

impl FoundWorkspace {
    fn new(
        backend: &'static dyn Backend,
        location: Location,
        request: Request,
        mut config: Config,
    ) -> Self {
        if let Some(variable) = backend.toolchain_variable() {
            config.choose_toolchains_by(variable);
        }
        Self { backend, location, request, config }
    }
}

impl Found {
    /// Keeps only the innermost workspace that holds `folder`, or else the first. It gives whether
    /// there were others.
    pub fn keep_nearest(&mut self, folder: &Path) -> bool {
        let depth = |workspace: &FoundWorkspace| {
            let own = &workspace.request.folder;
            folder.starts_with(own).then(|| own.components().count())
        };
        let had_others = !self.others.is_empty();
        for other in std::mem::take(&mut self.others) {
            if depth(&other) > depth(&self.first) {
                self.first = other;
            }
        }
        had_others
    }
}

/// It is an error if the request names a task that the config lacks.
fn check_task_names(request: &Request, config: &Config) -> Result<(), Failure> {
    let Work::Tasks(names) = &request.work else { return Ok(()) };
    let known = || config.tasks.iter().filter_map(|unit| unit.name.task());
    if known().next().is_none() {
        let fix = "add one to downwind.toml, as `[tasks.NAME]` with `run = \"COMMAND {packages}\"`";
        return Err(Failure::usage("the config has no task", fix));
    } else if let Some(name) = names.iter().find(|name| known().all(|task| task != *name)) {
        let fix = format!("its tasks are {}", abridged_list(known(), MOST_NAMED));
        return Err(Failure::usage(format!("the config has no task `{name}`"), fix));
    }
    Ok(())
}
