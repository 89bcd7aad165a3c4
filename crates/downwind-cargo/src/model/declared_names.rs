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
    let members = workspace.members().map(|package| &package.name).chain(&workspace.excluded);
    let members: Vec<&str> = members.map(String::as_str).collect();
    let units = settings.units.iter().chain(&settings.tasks);
    let of_tasks = settings.tasks.iter().flat_map(|unit| &unit.task).map(|task| &task.excluded);
    let patterns = units.map(|unit| &unit.targets).chain(of_tasks).chain([&settings.excluded]);
    let unmatched = patterns.filter_map(|patterns| patterns.unmatched(members.iter().copied()));
    let Some(name) = unknown.chain(unmatched).next() else { return Ok(()) };
    let place = settings.places.get(name).map_or("`exclude`", String::as_str);
    let fix = match nearest_name(name, names()) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => "use the name in the crate's `[package]` table, or remove the entry".to_owned(),
    };
    Err(Failure::usage(format!("{place}: the workspace has no crate `{name}`"), fix))
}
