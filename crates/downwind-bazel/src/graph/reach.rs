//! The part of a model in which two trees that it both serves can differ.

use downwind_schema::path::RepoPath;
use foldhash::HashSet;

use crate::model::graph::{Model, Vertex};

/// For each vertex, whether it reaches a changed file, an unmodelled input or a file that git
/// does not track. Any other has one digest in both trees, so a comparison need not compute it.
pub(crate) fn of_changes(model: &Model, changed: &HashSet<&RepoPath>) -> Vec<bool> {
    let touched: HashSet<_> = changed.iter().flat_map(|path| path.ancestors()).collect();
    let is_start = |vertex: &Vertex| {
        vertex.unmodelled.is_some()
            || !vertex.sources.untracked.is_empty()
            || vertex.sources.tracked.iter().any(|path| touched.contains(path))
    };
    let mut edges = Vec::new();
    for (user, vertex) in model.vertices.iter().enumerate() {
        edges.extend(vertex.edges().map(|&dep| (dep as usize, user)));
    }
    edges.sort_unstable();
    let mut reaches: Vec<_> = model.vertices.iter().map(is_start).collect();
    let mut pending: Vec<_> = (0..reaches.len()).filter(|&index| reaches[index]).collect();
    while let Some(reached) = pending.pop() {
        let from_here = &edges[edges.partition_point(|&(dep, _)| dep < reached)..];
        for &(_, user) in from_here.iter().take_while(|&&(dep, _)| dep == reached) {
            if !reaches[user] {
                reaches[user] = true;
                pending.push(user);
            }
        }
    }
    reaches
}
