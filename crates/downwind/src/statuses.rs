//! Tells the forge of the units that are skipped on a green.

use downwind_ci::Forge;
use downwind_engine::context::Context;
use downwind_engine::record::clean_commit;
use downwind_engine::selected::Selected;
use downwind_schema::plan_file::{PlannedCheck, units_skipped_on_greens};

use crate::environment::variable;
use crate::output::say;

/// Does nothing without a token for the forge. A failure only warns.
pub(crate) fn post(
    context: &Context<'_>,
    selected: &Selected,
    checks: impl Iterator<Item = PlannedCheck>,
) {
    let Some(forge) = Forge::from_environment(&variable) else { return };
    let checks: Vec<_> = checks.collect();
    let units = units_skipped_on_greens(checks.iter());
    if units.is_empty() {
        return;
    }
    let Some(commit) = clean_commit(context, selected) else { return };
    let posted = units.iter().try_for_each(|green| {
        let description = "Skipped: it has passed on the same content";
        let link = green.link.as_deref().map(downwind_os::redact_link);
        forge.post_skipped(&commit.to_string(), &green.id.unit, link.as_deref(), description)
    });
    if let Err(error) = posted {
        say(format_args!("warning: cannot post a commit status: {error}; {}", error.fix()));
    }
}
