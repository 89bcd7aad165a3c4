//! Bazel as a plug-in.

use downwind_schema::path::RepoPath;
use std::path::{Path, PathBuf};

use downwind_core::graph::Rule;
use downwind_engine::backend::{Backend, Location, Services, Workspace};
use downwind_engine::config::Config;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_engine::request::{Request, ToolCall, Usage};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::cache::probe::ProbeDepth;
use crate::cache::workspace::CacheWorkspace;
use crate::client::args::BazelArgs;
use crate::client::bazel::Bazel;
use crate::client::lockfile::LOCKFILE;
use crate::config::{BazelConfig, BazelTable, CONFIG_KEYS};
use crate::graph::setup::{Configuration, GraphSettings, GraphSetup};
use crate::graph::workspace::GraphWorkspace;
use crate::model::scope::Universe;
use crate::rules;
use crate::workspace_root::{WORKSPACE_FILES, workspace_of};

/// Bazel, selected by its target graph or by its cache.
pub struct BazelBackend;

impl Backend for BazelBackend {
    fn name(&self) -> &'static str {
        "bazel"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        rules::ALL
    }

    fn recognises(&self, folder: &Path) -> bool {
        WORKSPACE_FILES.iter().any(|name| folder.join(name).is_file())
    }

    /// One that is inside another is most often a module of it.
    fn top_folders(&self, repository: &dyn Repository) -> Result<Vec<RepoPath>, Failure> {
        let mut all = Vec::new();
        for name in WORKSPACE_FILES {
            all.extend(repository.files_named(name)?.iter().map(RepoPath::parent));
        }
        let is_outermost =
            |folder: &&RepoPath| !folder.ancestors().skip(1).any(|outer| all.contains(&outer));
        Ok(all.iter().filter(is_outermost).cloned().collect())
    }

    fn has_result_cache(&self) -> bool {
        true
    }

    fn toolchain_variable(&self) -> Option<&'static str> {
        Some("USE_BAZEL_VERSION")
    }

    fn config_keys(&self) -> &'static [&'static str] {
        CONFIG_KEYS
    }

    fn config_schema(&self, generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(BazelConfig::json_schema(generator))
    }

    fn check_config(&self, config: &Config) -> Result<(), Failure> {
        config.section::<BazelConfig>(CONFIG_KEYS).map(drop)
    }

    fn locate(
        &self,
        request: &Request,
        _: Result<&dyn Repository, &Failure>,
    ) -> Result<Location, Failure> {
        refuse_foreign_flags(request)?;
        let root = workspace_of(&request.folder).ok_or_else(|| {
            Failure::usage(
                format!(
                    "this is for Bazel, and {} is in no Bazel workspace",
                    request.folder.display()
                ),
                "start in the folder of MODULE.bazel, or name it with `-C`",
            )
        })?;
        Ok(Location {
            root: root.to_owned(),
            start: request.folder.clone(),
            outputs: convenience_links(root).into(),
            generated_names: vec![LOCKFILE.to_owned()],
        })
    }

    fn open<'a>(
        &self,
        location: &Location,
        request: &Request,
        config: &Config,
        services: &'a Services,
    ) -> Result<Box<dyn Workspace + 'a>, Failure> {
        let table = config.section::<BazelConfig>(CONFIG_KEYS)?.bazel;
        let bazel = user_call(request, &table);
        // `doctor` examines options and actions, and needs neither a graph nor a repository.
        if asks_cache(request) || matches!(request.usage, Usage::Diagnosis { .. }) {
            let depth = ProbeDepth { precise: request.precise, fresh: request.fresh };
            return Ok(Box::new(CacheWorkspace::new(bazel, depth, services)));
        }

        let workspace = services.repository()?.inside(&location.root).ok_or_else(|| {
            Failure::usage(
                "the Bazel workspace starts above the repository",
                "select with `--via cache`",
            )
        })?;
        let settings = GraphSettings {
            universe: if request.all_kinds { Universe::All } else { Universe::Tests },
            configurations: configurations(&table, &request.configurations)?,
            inert: config.inert.clone(),
            is_for_any_platform: request.usage == Usage::Listing && !request.is_for_history,
        };
        if let Some(unit) = config.units.iter().find(|unit| !unit.args.is_empty()) {
            return Err(Failure::usage(
                format!("the unit {} has `args` or `features`, which are for Cargo", unit.name),
                "declare the flags under `[bazel.configurations]`",
            ));
        }
        let setup = GraphSetup::new(services.repository()?, bazel, workspace, settings);
        Ok(Box::new(GraphWorkspace::new(setup, services)))
    }
}

/// Only the cache knows what a build has made, so precise mode asks it too.
fn asks_cache(request: &Request) -> bool {
    request.via_cache || request.precise || request.fresh
}

fn refuse_foreign_flags(request: &Request) -> Result<(), Failure> {
    if !request.excluded.is_empty() {
        let fix = "leave targets out with a negative pattern, such as `-//slow/...`";
        return Err(Failure::usage("`--exclude` is for Cargo", fix));
    }
    if request.hermetic {
        let fix = "leave it out, since Bazel's sandbox keeps tests to their inputs";
        return Err(Failure::usage("`--hermetic` is for Cargo", fix));
    }
    if asks_cache(request) && (request.all_kinds || !request.configurations.is_empty()) {
        return Err(Failure::usage(
            "`--kind all` and `--configuration` are for `--via graph`",
            "leave them out, and put a configuration's flags after `--`",
        ));
    }
    Ok(())
}

/// Config's options come first, so that the command line's win.
fn user_call(request: &Request, table: &BazelTable) -> Bazel {
    let ToolCall { program, startup_args, args, .. } = &request.tool;
    // The command line puts a space before a negative pattern, to keep it from being read as flags.
    let patterns = request.patterns.iter().map(|pattern| pattern.trim_start().to_owned());
    Bazel {
        program: program.clone().unwrap_or_else(|| "bazel".into()),
        folder: request.folder.clone(),
        startup_options: [&table.startup_args[..], startup_args].concat(),
        args: BazelArgs::new(&patterns.collect::<Vec<_>>(), &[&table.args[..], args].concat()),
    }
}

/// The declared configurations with the given names, or all of them if there are no names.
fn configurations(table: &BazelTable, names: &[String]) -> Result<Vec<Configuration>, Failure> {
    let declared = &table.configurations;
    if let Some(name) = names.iter().find(|name| !declared.contains_key(*name)) {
        return Err(Failure::usage(
            format!("no configuration is called `{name}`"),
            "declare it under `[bazel.configurations]` in downwind.toml",
        ));
    }
    let wanted = declared.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    Ok(wanted
        .map(|(name, flags)| Configuration { name: name.as_str().into(), flags: flags.clone() })
        .collect())
}

/// The links to its outputs that Bazel makes at the top of a workspace.
fn convenience_links(top: &Path) -> [PathBuf; 4] {
    let own = top.file_name().unwrap_or_default().to_string_lossy();
    ["bin", "out", "testlogs", &own].map(|name| top.join(format!("bazel-{name}")))
}
