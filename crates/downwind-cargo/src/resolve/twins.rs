//! Makes `cargo tree` show what the integration tests of a macro are built with.
//!
//! Cargo resolves a macro that is a member twice: for the host, and for the target, where its tests
//! and examples are built. The tree shows only the first. A twin is an ordinary library with the
//! macro's dependencies and features, so it changes no feature, and its tree is the second.

use std::fs;
use std::path::Path;

use toml::{Table, Value};

use crate::error::Error;
use crate::files::Files;
use crate::workspace::{MANIFEST, Package, Skeleton, Workspace, is_dependency_table};

/// A twin's folder, in that of its macro.
const FOLDER: &str = "downwind-twin";

/// The name of a macro's twin.
pub(super) fn name(package: &Package) -> String {
    format!("{}-{FOLDER}", package.name)
}

/// Whether a package is a twin, and so no part of the revision.
pub(super) fn is_twin(name: &str) -> bool {
    name.ends_with(FOLDER)
}

/// Adds a twin of each macro to the members in a skeleton.
pub(super) fn add(
    skeleton: &Skeleton,
    files: &Files<'_>,
    workspace: &Workspace,
    macros: &[&Package],
) -> Result<(), Error> {
    let text = |path: &Path| Value::from(path.to_string_lossy().as_ref());
    let mut root: Table = files.toml(&workspace.manifest())?.unwrap_or_default();
    let mut members = Vec::new();
    for package in macros {
        let mut manifest: Table = files.toml(&package.folder.child(MANIFEST))?.unwrap_or_default();
        manifest.retain(|key, _| {
            is_dependency_table(key) || matches!(key, "cargo-features" | "features" | "target")
        });
        lengthen_paths(&mut manifest);
        let mut description = Table::new();
        description.insert("name".to_owned(), name(package).into());
        description.insert("version".to_owned(), package.version.as_str().into());
        description.insert("workspace".to_owned(), text(&skeleton.path(&workspace.folder)));
        manifest.insert("package".to_owned(), description.into());

        let folder = skeleton.path(&package.folder).join(FOLDER);
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("src/lib.rs"), "")?;
        fs::write(folder.join(MANIFEST), manifest.to_string())?;
        members.push(text(&folder));
    }
    if let Some(Value::Table(table)) = root.get_mut("workspace") {
        members
            .extend(table.get("members").and_then(Value::as_array).into_iter().flatten().cloned());
        table.insert("members".to_owned(), members.into());
    }
    Ok(fs::write(skeleton.path(&workspace.manifest()), root.to_string())?)
}

/// Makes the paths of dependencies hold from one folder further down.
fn lengthen_paths(manifest: &mut Table) {
    for (key, value) in manifest.iter_mut() {
        let entries = value.as_table_mut().into_iter().flat_map(|table| table.iter_mut());
        for entry in entries.filter_map(|(_, entry)| entry.as_table_mut()) {
            if key == "target" {
                lengthen_paths(entry);
            } else if !entry.contains_key("base")
                && let Some(Value::String(path)) = entry.get_mut("path")
                && !path.starts_with('/')
            {
                path.insert_str(0, "../");
            }
        }
    }
}
