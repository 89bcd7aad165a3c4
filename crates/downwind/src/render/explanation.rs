//! The whole way from a target to what changed, for `why`.

use std::collections::BTreeMap;
use std::collections::BTreeSet;

use downwind_core::graph::EdgeKind;
use downwind_core::select::{ChangeTrace, Hop, Reason, Verdict};
use downwind_engine::select::FileUsers;
use downwind_engine::selected::Selected;
use downwind_schema::path::RepoPath;

use super::reason;

/// Each verdict, followed by the lines that `decisions` gives for its target.
pub(crate) fn of_selection(
    selected: &Selected,
    config_folder: &RepoPath,
    decisions: &BTreeMap<String, Vec<String>>,
) -> String {
    let mut text = String::new();
    // The tasks of a target are explained with it.
    let tasks = selected.tasks.iter().filter(|_| selected.selection.verdicts.is_empty());
    for (target, verdict) in selected.selection.verdicts.iter().chain(&selected.units).chain(tasks)
    {
        text += &of_verdict(&target.id, verdict, config_folder);
        let configurations = selected.selection.configurations.get(&target.id);
        text.extend(
            configurations.map(|names| format!("  It is affected under {}\n", names.join(", "))),
        );
        text.extend(
            decisions.get(&*target.id).into_iter().flatten().map(|line| format!("{line}\n")),
        );
    }
    text
}

fn of_verdict(id: &str, verdict: &Verdict, config_folder: &RepoPath) -> String {
    let Verdict::Affected(reasons) = verdict else {
        return format!("{id} is unchanged: all its inputs are those of the base\n");
    };
    let mut text = format!("{id} is affected:\n");
    for cause in reasons {
        let (title, details) = match cause {
            Reason::InputChanged(trace) => (reason::change(&trace.change), steps(id, trace)),
            Reason::Invalidator(changed) => (
                reason::invalidator(changed),
                reason::hint(changed, config_folder).into_iter().collect::<Vec<_>>(),
            ),
            other => (reason::brief(id, other), Vec::new()),
        };
        text += &format!("  {title}\n");
        text.extend(details.iter().map(|detail| format!("    {detail}\n")));
    }
    text
}

fn steps(id: &str, trace: &ChangeTrace) -> Vec<String> {
    let mut from = id;
    let mut steps = Vec::new();
    for Hop { kind, label, origin } in trace.hops() {
        let to = label.as_deref().map_or_else(|| origin.to_string(), str::to_owned);
        steps.extend(match kind {
            EdgeKind::Part => label.as_deref().filter(|label| *label != from).map(|label| format!("that includes {label}")),
            EdgeKind::Configuration(name) => Some(format!("in the configuration {name}")),
            EdgeKind::OtherBranch => Some(format!("in a branch of {from} that is not taken here")),
EdgeKind::Dependency => Some(format!("{from} depends on {to}")),
            EdgeKind::DevDependency => Some(format!("{from} has a dev-dependency on {to}")),
            EdgeKind::BuildDependency => Some(format!("{from} has a build-dependency on {to}")),
            EdgeKind::Assumed(why) => Some(format!("{from} may depend on it: {why}")),
            EdgeKind::Starts(site) => Some(format!("{site} may start a program of the workspace")),
            EdgeKind::NamedPath(site) => Some(format!("{site} names {to}")),
            EdgeKind::Folder(site) => {
                let area = if origin.is_root() { "the repository".to_owned() } else { to };
                Some(format!("{site} has a path that cannot be resolved, so all of {area} counts; declare the crate's `inputs` or `test_inputs` to narrow it"))
            }
            EdgeKind::Used => Some(format!("{from} uses what {to} builds")),
            EdgeKind::Declared => Some(format!("config declares that {from} needs {}", label.as_deref().unwrap_or("it"))),
            EdgeKind::Learned { .. } => Some(format!("an earlier build or run has shown that {from} needs it")),
            EdgeKind::Invalidator(rule) => Some(format!("{to} counts for {} (`{}`)", rule.scope, rule.id)),
        });
        from = label.as_deref().unwrap_or(from);
    }
    steps
}

/// Which targets have a file among their inputs.
pub(crate) fn of_file(path: &RepoPath, FileUsers { known, guessed }: &FileUsers) -> String {
    let lines =
        |ids: &BTreeSet<String>| ids.iter().map(|id| format!("  {id}\n")).collect::<String>();
    let mut text = String::new();
    if !known.is_empty() {
        text += &format!("{path} is an input of:\n{}", lines(known));
    }
    if !guessed.is_empty() {
        text +=
            &format!("By a scan of the sources, {path} may be an input of:\n{}", lines(guessed));
    }
    if text.is_empty() {
        format!("{path} is an input of no target, so an edit to it runs nothing\n")
    } else {
        text
    }
}
