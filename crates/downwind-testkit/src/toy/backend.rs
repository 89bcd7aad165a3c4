//! How a toy workspace is found and opened.

use std::path::Path;

use downwind_core::graph::{Rule, UNOWNED_FILE};
use downwind_engine::backend::{Backend, Location, Services, Workspace};
use downwind_engine::config::Config;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Repository;
use downwind_engine::request::Request;

use super::graph::MANIFEST;
use super::workspace::ToyWorkspace;

static RULES: &[&Rule] = &[&UNOWNED_FILE];

/// The toy build system.
pub struct ToyBackend;

impl Backend for ToyBackend {
    fn name(&self) -> &'static str {
        "toy"
    }

    fn rules(&self) -> &'static [&'static Rule] {
        RULES
    }

    fn recognises(&self, folder: &Path) -> bool {
        folder.join(MANIFEST).is_file()
    }

    fn locate(
        &self,
        request: &Request,
        repository: Result<&dyn Repository, &Failure>,
    ) -> Result<Location, Failure> {
        refuse_unsupported_flags(request)?;
        let checkout = repository.map_err(Failure::clone)?.root();
        let mut folders = request.folder.ancestors().filter(|folder| folder.starts_with(checkout));
        let Some(root) = folders.find(|folder| self.recognises(folder)) else {
            let cause = format!("there is no {MANIFEST} in this folder or above it");
            return Err(Failure::usage(cause, "run downwind in a toy workspace"));
        };
        Ok(Location { root: root.to_owned(), start: root.to_owned(), ..Location::default() })
    }

    fn open<'a>(
        &self,
        location: &Location,
        _request: &Request,
        _config: &Config,
        services: &'a Services,
    ) -> Result<Box<dyn Workspace + 'a>, Failure> {
        Ok(Box::new(ToyWorkspace::new(services.repository()?, location)))
    }
}

/// A flag that was ignored would promise something that the run does not do.
fn refuse_unsupported_flags(request: &Request) -> Result<(), Failure> {
    let flags = [
        ("`--via cache`", request.via_cache),
        ("`--fresh`", request.fresh),
        ("`--mode precise`", request.precise),
        ("`--hermetic`", request.hermetic),
        ("`--configuration`", !request.configurations.is_empty()),
        ("arguments after `--`", !request.tool.args.is_empty()),
    ];
    for (flag, is_given) in flags {
        if is_given {
            let cause = format!("the toy build system does not take {flag}");
            return Err(Failure::usage(cause, "leave that out"));
        }
    }
    Ok(())
}
