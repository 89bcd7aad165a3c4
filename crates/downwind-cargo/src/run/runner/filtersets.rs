//! What nextest's filtersets make of the whole workspace.
//!
//! nextest refuses a filterset that names no package or binary, and `deps()` picks a crate by its
//! dependents. So a change to one crate can decide how all the others are tested.

use std::collections::BTreeSet;
use std::path::Path;

use downwind_core::repo::NamePatterns;

use crate::run::call::nextest_config::NextestConfig;
use crate::run::suite;
use crate::unit_call::UnitCall;
use crate::workspace::{Origin, Workspace};

/// The facts about the workspace that the call's filtersets go by. Most have none.
pub(crate) fn filterset_facts(
    workspace: &Workspace,
    folder: &Path,
    unit: &UnitCall<'_>,
) -> BTreeSet<String> {
    let configured = NextestConfig::read(folder, unit).filtersets;
    let mut facts = BTreeSet::new();
    for (predicate, matcher) in
        configured.iter().chain(&unit.args.filtersets).flat_map(|it| terms(it))
    {
        let Some(names) = names(workspace, predicate) else { continue };
        match matches_any(matcher, &names) {
            Some(true) => {}
            Some(false) => drop(facts.insert(format!("no {predicate}({matcher})"))),
            None => facts.extend(names),
        }
        if predicate == "deps" {
            for package in &workspace.packages {
                let local =
                    package.dependencies.iter().filter(|it| it.origin != Origin::ThirdParty);
                facts.extend(local.map(|it| format!("{} needs {}", package.name, it.name)));
            }
        }
    }
    facts
}

/// The word before each opening bracket, and the text from there to the next closing one.
fn terms(filterset: &str) -> impl Iterator<Item = (&str, &str)> {
    filterset.match_indices('(').filter_map(|(at, _)| {
        let mut words =
            filterset[..at].trim_end().rsplit(|it: char| !it.is_alphabetic() && it != '_');
        Some((words.next()?, filterset[at + 1..].split(')').next()?.trim()))
    })
}

/// `None` if the predicate may match nothing.
fn names(workspace: &Workspace, predicate: &str) -> Option<Vec<String>> {
    let targets = workspace
        .members()
        .flat_map(|package| package.targets.iter().map(move |target| (package, target)));
    Some(match predicate {
        "package" | "deps" | "rdeps" => {
            workspace.members().map(|package| package.name.clone()).collect()
        }
        "binary" => targets.map(|(_, target)| target.name.clone()).collect(),
        "binary_id" => targets
            .filter_map(|(package, target)| suite::binary(&package.name, target.kind, &target.name))
            .map(|suite| suite::binary_id(&suite))
            .collect(),
        _ => return None,
    })
}

/// `None` for a regular expression, and for any other matcher that only nextest can read.
fn matches_any(matcher: &str, names: &[String]) -> Option<bool> {
    if matcher.starts_with('/') || matcher.contains('\\') {
        return None;
    } else if let Some(whole) = matcher.strip_prefix('=') {
        return Some(names.iter().any(|name| name == whole));
    } else if let Some(part) = matcher.strip_prefix('~') {
        return Some(names.iter().any(|name| name.contains(part)));
    }
    let glob = NamePatterns::new(&[matcher.trim_start_matches('#').to_owned()]).ok()?;
    Some(names.iter().any(|name| glob.matches(name)))
}
