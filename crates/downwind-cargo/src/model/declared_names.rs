//! Checks the crate names in config, where a misspelt one would silently lose an input.

use downwind_core::repo::nearest_name;
use downwind_engine::failure::Failure;

use crate::settings::Settings;
use crate::workspace::Workspace;

pub(super) fn check(settings: &Settings, workspace: &Workspace) -> Result<(), Failure> {
    let names = || workspace.packages.iter().map(|package| &*package.name);
    let unknown = settings
        .crates
        .iter()
        .flat_map(|(name, declared)| declared.depends_on.iter().flatten().chain([name]))
        .map(String::as_str)
        .filter(|name| !names().any(|known| known == *name));
    let members: Vec<_> = workspace.members().map(|package| &*package.name).collect();
    let unmatched =
        settings.units.iter().filter_map(|unit| unit.targets.unmatched(members.iter().copied()));
    let Some(name) = unknown.chain(unmatched).next() else { return Ok(()) };
    let place = settings.places.get(name).map_or("the config", String::as_str);
    let fix = match nearest_name(name, names()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "use the name in the crate's `[package]` table, or remove the entry".to_owned(),
    };
    Err(Failure::usage(format!("{place}: the workspace has no crate `{name}`"), fix))
}
