//! `downwind trim`.

use downwind_engine::failure::Failure;
use downwind_engine::pipeline;
use indicatif::DecimalBytes;

use crate::args::{Global, TrimArgs};
use crate::exit::Exit;
use crate::output::say;
use crate::setup::Setup;

pub(crate) fn trim(global: &Global, args: &TrimArgs) -> Result<Exit, Failure> {
    Setup::new(global, global.request(&[], &args.args)?)?.with_workspaces(|workspaces| {
        for trimmed in pipeline::trim(workspaces)? {
            say(format_args!(
                "Removed {} from {}; {} are left",
                DecimalBytes(trimmed.removed_bytes),
                trimmed.folder.display(),
                DecimalBytes(trimmed.kept_bytes)
            ));
        }
        Ok(Exit::Done)
    })
}
