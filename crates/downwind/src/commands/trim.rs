//! `downwind trim`.

use downwind_engine::failure::Failure;
use indicatif::DecimalBytes;

use crate::args::{Global, TrimArgs};
use crate::exit::Exit;
use crate::output::say;
use crate::setup::Setup;

pub(crate) fn trim(global: &Global, args: &TrimArgs) -> Result<Exit, Failure> {
    let trimmed = Setup::new(global, global.request(&[], &args.args)?)?
        .with_context(|context| context.workspace.trim(&context.repository()?.head(None)?))?;
    say(format_args!(
        "Removed {} from {}; {} are left",
        DecimalBytes(trimmed.removed_bytes),
        trimmed.folder.display(),
        DecimalBytes(trimmed.kept_bytes)
    ));
    Ok(Exit::Done)
}
