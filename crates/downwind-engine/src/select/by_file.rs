//! Finds the targets that an edit to one file would select.

use std::collections::BTreeSet;

use downwind_core::graph::Dependents;
use downwind_core::select::{Changes, StepChanges};
use downwind_schema::decisions::InputEvidence;
use downwind_schema::ids::TargetId;
use downwind_schema::path::RepoPath;
use downwind_schema::steps::StepId;

use super::by_graphs::Comparison;
use super::by_reads::RecordedReads;
use crate::backend::Modelling;
use crate::checks::list_checks;
use crate::context::Context;
use crate::failure::Failure;
use crate::graphs::load_key_graph;

/// Who uses a file. Ids are those that users see.
#[derive(Debug, Default)]
pub struct FileUsers {
    /// Those that declare it as an input, or were seen to read it.
    pub known: BTreeSet<String>,
    /// Those that may use it by the scan, and have no watched pass to say more.
    pub guessed: BTreeSet<String>,
}

pub(crate) fn users_of_file(context: &Context<'_>, path: &RepoPath) -> Result<FileUsers, Failure> {
    let (selected, _) =
        Comparison::of_working_tree(context)?.select(context, context.key_modelling())?;
    let by_graph = |modelling| {
        let graph = load_key_graph(context, &selected.head, &selected.learned_inputs, modelling)?;
        let uses = Dependents::new(&graph).of_files(std::slice::from_ref(path));
        let targets =
            graph.targets().iter().chain(graph.units().iter().map(|placed| &placed.target));
        let users = targets.filter(|target| uses[target.node]).map(|target| target.id.clone());
        Ok::<BTreeSet<TargetId>, Failure>(users.collect())
    };
    let mut known = by_graph(context.key_modelling())?;
    let mut guessed = BTreeSet::new();
    if context.evidence() == InputEvidence::Observed {
        let units = list_checks(context, &selected)?;
        let reads = RecordedReads::load(context, &selected, &units);
        let mut unwatched = BTreeSet::new();
        for unit in &units {
            let changed = reads
                .steps
                .get(&unit.unit.name)
                .map(|steps| StepChanges::new(steps, &Changes::of_edit(path), 1));
            for check in unit.checks.iter().filter(|check| check.is_watched) {
                if changed
                    .as_ref()
                    .is_some_and(|changed| changed.touch(&StepId::of_check(&check.id)))
                {
                    known.insert(check.id.target.clone());
                } else if !reads.current.contains(&check.id) {
                    unwatched.insert(check.id.target.clone());
                }
            }
        }
        if !unwatched.is_subset(&known) && context.observer().is_some() {
            guessed = &by_graph(Modelling::Complete)? & &(&unwatched - &known);
        }
    } else if context.observer().is_some() {
        guessed = std::mem::take(&mut known);
    }
    let prefix = context.config.prefix();
    let qualified = |ids: BTreeSet<TargetId>| ids.iter().map(|id| prefix.qualify(id)).collect();
    Ok(FileUsers { known: qualified(known), guessed: qualified(guessed) })
}
