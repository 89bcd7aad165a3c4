//! Searches the text of the sources that a job's tests are built from.

use std::fs;

use bstr::ByteSlice;
use downwind_core::graph::NodeId;

use crate::run::call::context::JobContext;

/// How sources name Cargo when they call it.
const CALLS_OF_CARGO: [&str; 5] =
    ["\"cargo\"", "\"CARGO\"", "escargot", "cargo run", "cargo build"];

pub(crate) fn tests_call_cargo(context: &JobContext<'_>) -> bool {
    files_with(context, &CALLS_OF_CARGO).next().is_some()
}

/// The Rust files and shell scripts that have one of `words` outside a line comment, each with its
/// node and its text.
pub(super) fn files_with<'a>(
    context: &'a JobContext<'_>,
    words: &'a [impl AsRef<[u8]>],
) -> impl Iterator<Item = (NodeId, Vec<u8>)> + 'a {
    let snapshot = context.job.snapshot;
    let targets = context.job.suites.iter().filter_map(|suite| snapshot.target(&suite.target));
    let nodes = snapshot.reachable(targets.map(|target| target.node));
    let files = nodes
        .into_iter()
        .flat_map(|node| snapshot.nodes()[node].files.iter().map(move |&file| (node, file)));
    files.filter_map(|(node, file)| {
        let path = snapshot.tree()[file].path.to_text();
        if !path.ends_with(".rs") && !path.ends_with(".sh") {
            return None;
        }
        let text = fs::read(context.checkout.join(&*path)).ok()?;
        let has_word = |text: &[u8]| words.iter().any(|word| text.contains_str(word));
        let mut code = text.lines().filter(|line| !line.trim_ascii_start().starts_with(b"//"));
        // Searching the whole text first is much faster, and rules out most files.
        (has_word(&text) && code.any(has_word)).then(|| (node, text.clone()))
    })
}
