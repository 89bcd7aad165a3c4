//! Adds to a config that the user already has.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_schema::learned::{LearnedInput, LearnedKind};
use toml_edit::{Array, DocumentMut, Item, Table};

use super::file::File;
use super::settings::{CONFIG_FILE, Config};
use super::text::ConfigText;
use crate::failure::Failure;

/// The text at `path`, with the values that `fresh` has under `[trust]`, and with its workspaces and
/// tasks if the user has none. A branch that the user named stays, and so does all else, comments included.
pub fn merged_with(path: &Path, fresh: &str, backend_keys: &[&str]) -> Result<String, Failure> {
    let text = ConfigText::read(path, CONFIG_FILE.to_owned())?;
    text.parse::<File>(|key| !backend_keys.contains(&key), backend_keys)?;
    let mut own = editable(text.content())?;
    let fresh = editable(fresh)?;
    let trust = own.entry("trust").or_insert_with(|| Item::Table(Table::new()));
    for (key, value) in fresh["trust"].as_table().into_iter().flatten() {
        if key != "branch" || trust.get(key).is_none() {
            trust[key] = value.clone();
        }
    }
    for key in ["build_system", "workspaces"] {
        if let Some(value) = fresh.get(key).filter(|_| !own.contains_key(key)) {
            own[key] = value.clone();
        }
    }
    let mut merged = own.to_string();
    // A table keeps its place in its own document, so these are added as text.
    if let Some(tasks) = fresh.get("tasks").filter(|_| !own.contains_key("tasks")) {
        let mut added = DocumentMut::new();
        added["tasks"] = tasks.clone();
        merged += &added.to_string();
    }
    Ok(text.with_own_endings(merged))
}

/// The config's text, with these added to the `learned` table of each crate.
pub(crate) fn with_learned_inputs(
    config: &Config,
    learned_inputs: &BTreeSet<LearnedInput>,
) -> Result<String, Failure> {
    let text = config.path.exists().then(|| ConfigText::read(&config.path, CONFIG_FILE.to_owned()));
    let text = text.transpose()?.unwrap_or_default();
    let mut document = editable(text.content())?;
    for LearnedInput { package, input } in learned_inputs {
        let path = input.path().map(|(path, is_listing)| {
            path.spelt_from(&config.folder) + if is_listing { "/" } else { "" }
        });
        let (key, value) = match input {
            LearnedKind::Input(_) => ("inputs", path),
            LearnedKind::TestInput(_) => ("test_inputs", path),
            LearnedKind::Program(name) => ("programs", Some(name.clone())),
            LearnedKind::Variable(_) => continue,
        };
        let Some(value) = value else { continue };
        let package = &config.prefix().qualify(package);
        let mut table = document.as_item_mut();
        for name in ["crates", package, "learned"] {
            let is_inline = table.is_inline_table();
            let mut new = Table::new();
            new.set_implicit(true);
            table = table[name].or_insert(if is_inline {
                new.into_inline_table().into()
            } else {
                Item::Table(new)
            });
        }
        if let Some(list) = table[key].or_insert(Array::new().into()).as_array_mut() {
            list.push_formatted(toml_edit::Value::from(value).decorated("\n    ", ""));
            list.set_trailing_comma(true);
            if list.trailing().as_str().is_none_or(|trailing| !trailing.contains('\n')) {
                list.set_trailing("\n");
            }
        }
    }
    Ok(text.with_own_endings(document.to_string()))
}

fn editable(text: &str) -> Result<DocumentMut, Failure> {
    let fix = "move it aside, and merge it with the one that is then written";
    text.parse().map_err(|error| Failure::usage(format!("cannot edit {CONFIG_FILE}: {error}"), fix))
}
