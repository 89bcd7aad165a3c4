//! Cargo as a plug-in.

use crate::ci_tools;
use crate::workspace::top_folders;
use downwind_engine::backend::Tool;
use downwind_schema::path::RepoPath;
use std::path::Path;
use std::path::PathBuf;
use std::process::ExitCode;

use downwind_core::graph::Rule;
use downwind_engine::backend::{Backend, Location, Services, Workspace};
use downwind_engine::config::Config;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_engine::request::{Request, Usage};
use downwind_engine::storage::Memo;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::cargo::Cargo;
use crate::settings::{CONFIG_KEYS, CargoConfig, Settings};
use crate::workspace::{LOCKFILE, MANIFEST, nearest_manifest, top_folder};
use crate::{resolve, rules, run};

/// Cargo, with cargo-nextest or `cargo test` as the runner.
pub struct CargoBackend;

impl Backend for CargoBackend {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        rules::ALL
    }

    fn recognises(&self, folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    fn top_folders(&self, repository: &dyn Repository) -> Result<Vec<RepoPath>, Failure> {
        top_folders(repository)
    }

    fn tools(&self, folders: &[PathBuf]) -> Result<Vec<Tool>, Failure> {
        Ok(ci_tools::of_workspaces(folders)?)
    }

    fn can_name(&self, name: &str) -> bool {
        !name.contains(['/', ':', '.'])
    }

    fn toolchain_variable(&self) -> Option<&'static str> {
        Some("RUSTUP_TOOLCHAIN")
    }

    fn config_keys(&self) -> &'static [&'static str] {
        CONFIG_KEYS
    }

    fn config_schema(&self, generator: &mut SchemaGenerator) -> Option<Schema> {
        Some(CargoConfig::json_schema(generator))
    }

    fn check_config(&self, config: &Config) -> Result<(), Failure> {
        Settings::new(config, &Request::default()).map(drop)
    }

    fn locate(
        &self,
        request: &Request,
        repository: Result<&dyn Repository, &Failure>,
    ) -> Result<Location, Failure> {
        refuse_foreign_flags(request)?;
        let repository = repository.map_err(Failure::clone)?;
        let here = repository.inside(&request.folder).unwrap_or_default();
        let start = nearest_manifest(repository, &here)?;
        let root = repository.on_disk(&top_folder(repository, &start));
        let start = repository.on_disk(&start);
        let mut outputs = vec![start.join("target"), root.join("target")];
        outputs.extend(std::env::var_os("CARGO_TARGET_DIR").map(|path| root.join(path)));
        // GitLab caches only what is in the checkout, so its users keep Cargo's downloads there.
        let home = std::env::var_os("CARGO_HOME").map(|path| root.join(path));
        outputs.extend(
            home.filter(|home| repository.inside(home).is_some() && !start.starts_with(home)),
        );
        Ok(Location { root, start, outputs, generated_names: vec![LOCKFILE.to_owned()] })
    }

    fn open<'a>(
        &self,
        location: &Location,
        request: &Request,
        config: &Config,
        services: &'a Services,
    ) -> Result<Box<dyn Workspace + 'a>, Failure> {
        let repository = services.repository()?;
        let start = repository.inside(&location.start).unwrap_or_default();
        let settings = Settings::new(config, request)?;
        let memo = open_memo(services, config);
        Ok(Box::new(Cargo::new(repository, start, settings, memo, services.events.clone())))
    }

    fn run_as_helper(&self) -> Option<ExitCode> {
        resolve::run_as_rustc_wrapper().or_else(run::run_as_helper)
    }
}

fn refuse_foreign_flags(request: &Request) -> Result<(), Failure> {
    if request.via_cache || request.fresh {
        let cause = "`--via cache` and `--fresh` are for Bazel";
        return Err(Failure::usage(cause, "leave them out for Cargo"));
    }
    if !request.configurations.is_empty() {
        return Err(Failure::usage("`--configuration` is for Bazel", "leave it out for Cargo"));
    }
    if let Usage::Diagnosis { has_experiment } = request.usage
        && (has_experiment || !request.patterns.is_empty())
    {
        let cause = "`--experiment` and patterns are for Bazel";
        return Err(Failure::usage(cause, "leave them out for Cargo"));
    }
    Ok(())
}

/// The memo belongs to one build of downwind, since another may compute other values.
fn open_memo(services: &Services, config: &Config) -> Memo {
    let program = std::env::current_exe().and_then(std::fs::metadata).ok();
    match services.cache_folder.as_ref().zip(program) {
        Some((folder, program)) => {
            let stamp = format!("{} {:?}", program.len(), program.modified().ok());
            // A memo drops what its last user has not needed, so each workspace has its own.
            let name =
                config.position().map_or("memo".to_owned(), |position| format!("memo-{position}"));
            Memo::open(Some(folder.join(name)), stamp)
        }
        None => Memo::open(None, String::new()),
    }
}
