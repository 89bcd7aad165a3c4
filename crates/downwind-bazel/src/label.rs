//! Labels, spelt as build events spell them: `//pkg:name` or `@@repo//pkg:name`.

use std::sync::Arc;

use crate::text::repaired;

pub(crate) struct Label<'a> {
    /// Canonical, and empty for the main repository.
    pub(crate) repository: &'a str,
    pub(crate) package: &'a str,
    pub(crate) name: &'a str,
}

impl<'a> Label<'a> {
    pub(crate) fn parse(label: &'a str) -> Self {
        let (repository, rest) = label.split_once("//").unwrap_or(("", label));
        let (package, name) = rest.split_once(':').unwrap_or((rest, ""));
        Self { repository: repository.trim_start_matches('@'), package, name }
    }
}

/// A label from a query, which puts `@@` before those of the main repository too.
pub(crate) fn from_query(label: &[u8]) -> Arc<str> {
    let label = String::from_utf8_lossy(label);
    let bare = label.trim_start_matches('@');
    repaired(if bare.starts_with("//") { bare } else { &label }).into()
}

/// A query for exactly these targets.
pub(crate) fn set<'l>(labels: impl IntoIterator<Item = &'l Arc<str>>) -> String {
    let quoted = |label: &Arc<str>| {
        if label.contains('"') { format!("'{label}'\n") } else { format!("\"{label}\"\n") }
    };
    format!("set({})", labels.into_iter().map(quoted).collect::<String>())
}
