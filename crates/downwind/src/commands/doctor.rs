//! `downwind doctor`.

use downwind_engine::doctor::{DoctorRequest, diagnose};
use downwind_engine::failure::Failure;
use downwind_engine::request::{Request, Usage};
use downwind_schema::documents::Versioned;

use crate::args::{DoctorArgs, Format, Global};
use crate::exit::Exit;
use crate::output::{print, print_json};
use crate::render::diagnosis;
use crate::setup::Setup;

pub(crate) fn doctor(global: &Global, args: &DoctorArgs) -> Result<Exit, Failure> {
    let request = Request {
        usage: Usage::Diagnosis { has_experiment: args.experiment },
        evidence: args.evidence.map(Into::into),
        ..global.request(&args.patterns, &args.args)?
    };
    let wanted = DoctorRequest { fix: args.fix, no_build: args.no_build };
    let found = Setup::of_nearest(global, request)?
        .with_workspaces(|workspaces| diagnose(&workspaces.first, wanted))?;
    match args.format {
        Format::Text => print(&diagnosis::text(&found))?,
        Format::Json => print_json(&Versioned::new(found))?,
    }
    Ok(Exit::Done)
}
