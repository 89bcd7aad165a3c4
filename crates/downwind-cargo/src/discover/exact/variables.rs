//! The environment variables that a source names, and the files that Cargo's own variables lead to.

use crate::discover::finding::{Findings, Input, Method};
use crate::discover::source::{Source, Visit};
use crate::inventory::{Crate, Inventory};
use crate::scan::Language;

pub(in crate::discover) fn find(
    inventory: &Inventory<'_>,
    krate: &Crate<'_>,
    source: &Source,
    findings: &mut Findings,
) {
    if !inventory.evidence.is_resolved() || source.is_standalone_script() {
        return;
    }
    for variable in &source.facts.variables {
        if !is_replaced_for_children(&variable.text) {
            let node = krate.node(source.role_at(variable.place));
            findings.add(Method::Variable, node, Input::Variable(variable.text.clone()));
        }
    }
}

/// Follows the variables in which Cargo passes on a path from the manifest.
pub(in crate::discover) fn queue_manifest_files(
    krate: &Crate<'_>,
    source: &Source,
    pending: &mut Vec<Visit>,
) {
    for variable in &source.facts.variables {
        let path = match &*variable.text {
            "CARGO_PKG_README" => krate.package.readme.as_deref().or(Some("README.md")),
            "CARGO_PKG_LICENSE_FILE" => krate.package.license_file.as_deref(),
            _ => None,
        };
        if let Some(path) = path {
            let role = source.role_at(variable.place);
            let visit = Visit::new(krate.folder.clone(), path.into(), role, Language::Markdown);
            pending.push(Visit { site: Some(source.site(variable.place)), ..visit });
        }
    }
}

/// Whether downwind's own value of a variable says nothing about the one that code will see.
pub(crate) fn is_replaced_for_children(name: &str) -> bool {
    matches!(name, "CARGO" | "OUT_DIR" | "PWD")
        || name.starts_with("CARGO_MANIFEST_")
        || name.starts_with("CARGO_PKG_")
}
