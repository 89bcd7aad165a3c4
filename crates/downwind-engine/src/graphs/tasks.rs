//! The nodes of tasks: one for each target that a task checks.

use std::sync::Arc;

use downwind_core::graph::{EdgeKind, PlacedTask, SnapshotBuilder, Target, Unit};
use downwind_core::repo::{FileId, Tree};

use super::input_set::InputSet;
use crate::backend::Modelling;

/// A task, and what its command names.
pub(super) struct TaskInputs<'a> {
    pub(super) unit: &'a Arc<Unit>,
    pub(super) named: InputSet,
    pub(super) modelling: Modelling,
}

/// Where no watch will show what a task reads, it depends on every file that no target has, since any
/// of those may be its config. A task for the whole repository then depends on all files.
pub(super) fn add(graph: &mut SnapshotBuilder, tree: &Tree, tasks: &[TaskInputs<'_>]) {
    if tasks.is_empty() {
        return;
    }
    let mut is_of_target = vec![false; tree.entries().len()];
    for &file in graph.nodes().iter().flat_map(|node| &node.files) {
        is_of_target[file] = true;
    }
    for TaskInputs { unit, named, modelling } in tasks {
        let is_for_repository = unit.task.as_ref().is_some_and(|task| task.is_for_repository);
        let (own, _) = graph.node(&format!("inputs of {}", unit.name));
        graph[own].files.extend(&named.files);
        named.add_externals(graph, Some(own));
        if *modelling == Modelling::Complete {
            let is_input = |file: &FileId| is_for_repository || !is_of_target[*file];
            graph[own].files.extend((0..is_of_target.len()).filter(is_input));
        }

        let members = graph.targets.iter().filter(|target| unit.has_task_for(&target.id));
        let members: Vec<Target> = members.cloned().collect();
        let mut targets = Vec::new();
        for member in members {
            if is_for_repository {
                graph.link(own, member.node, EdgeKind::Declared);
                continue;
            }
            let (node, _) = graph.node(&format!("{} of {}", unit.name, member.id));
            graph[node].label = Some(member.id.to_shared());
            graph[node].origin = graph[member.node].origin.clone();
            graph.link(node, member.node, EdgeKind::Part);
            graph.link(node, own, EdgeKind::Declared);
            targets.push(Target { id: member.id, node });
        }
        if is_for_repository {
            graph[own].label = Some(unit.name.to_shared());
            targets.push(Target { id: unit.name.to_shared().into(), node: own });
        }
        graph.tasks.push(PlacedTask { unit: Arc::clone(unit), targets });
    }
}
