//! The keys under which the store has a pointer to the model of a tree.

use downwind_schema::digest::{Digest, Encoder};

use super::setup::GraphSetup;
use crate::client::bazel::Bazel;
use crate::model::cache::pointer_key;
use crate::model::graph::Model;

/// By the arguments that the user gave, which are known without starting Bazel.
pub(super) fn key_by_call(
    setup: &GraphSetup<'_>,
    bazel: &Bazel,
    tree: &Digest,
    is_of_a_copy: bool,
) -> Digest {
    let mut key = common_key(setup, "bazel call", bazel, tree);
    key.number(is_of_a_copy.into());
    // Where the server keeps its files differs from job to job, and changes no answer.
    let matters = |option: &&String| !option.starts_with("--output_") || !option.contains('=');
    key.list(&bazel.startup_options.iter().filter(matters).collect::<Vec<_>>());
    key.list(&bazel.args.flags).bytes(start_folder(setup)).finish()
}

/// By the options that Bazel made of those arguments, as `model` has them.
pub(super) fn key_by_identity(
    setup: &GraphSetup<'_>,
    bazel: &Bazel,
    tree: &Digest,
    model: &Model,
) -> Digest {
    let mut key = common_key(setup, "bazel identity", bazel, tree);
    // A flag that the user gave at the base must not pass for one that the wrapper adds now.
    if model.is_wrapped {
        key.list(&bazel.args.flags);
    }
    key.digest(&model.identity).finish()
}

fn common_key(setup: &GraphSetup<'_>, kind: &str, bazel: &Bazel, tree: &Digest) -> Encoder {
    let scope = setup.scope();
    let patterns = &bazel.args.patterns;
    let is_relative = |pattern: &String| !pattern.contains("//");
    let mut key = pointer_key(kind, tree);
    key.bytes(setup.workspace.as_bytes()).list(patterns);
    key.list(patterns.iter().any(is_relative).then(|| start_folder(setup)).as_slice());
    key.bytes(scope.universe.flag()).number(scope.has_all_branches.into());
    key
}

/// Where in the checkout Bazel is started.
fn start_folder<'s>(setup: &'s GraphSetup<'_>) -> &'s [u8] {
    let folder = &setup.bazel.folder;
    folder.strip_prefix(setup.repository.root()).unwrap_or(folder).as_os_str().as_encoded_bytes()
}
