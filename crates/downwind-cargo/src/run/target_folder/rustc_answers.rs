//! Cargo remembers what rustc has said of the platform, and gives that to build scripts. It goes by its own
//! arguments, and not by a file that rustc or a wrapper takes more of them from.

use crate::error::Error;
use crate::model::Side;
use crate::outputs::disk;
use crate::run::call::context::JobContext;
use crate::tool::{self, config_error};

const FILE: &str = ".rustc_info.json";

/// Has Cargo ask again where such a file may be in play.
pub(crate) fn forget_if_unsure(side: &Side<'_>, context: &JobContext<'_>) -> Result<(), Error> {
    let config = &context.config;
    let mut is_unsure =
        config.build.rustc_wrapper.is_some() || config.build.rustc_workspace_wrapper.is_some();
    let host = &side.cargo_version_with(&context.unit.env)?.host;
    for platform in tool::platforms(config, &context.unit.args, host)?.values() {
        let flags = config.rustflags(platform).map_err(config_error)?.unwrap_or_default().flags;
        is_unsure |= flags.iter().any(|flag| flag.starts_with('@'));
    }
    if is_unsure {
        context.folders.all().into_iter().for_each(|folder| disk::remove(&folder.join(FILE)));
    }
    Ok(())
}
