//! A copy of a commit with an output base of its own, for a tree that is not checked out.

use std::fs;
use std::path::PathBuf;

use downwind_core::repo::Tree;
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, export, scratch_failure};
use downwind_schema::path::RepoPath;

use crate::client::bazel::Bazel;
use crate::client::output_base::OutputBase;
use crate::model::wrapper;
use crate::query::layout::on_disk;

/// Its server is stopped and its files are deleted when it is dropped.
pub(super) struct ScratchCopy {
    /// The canonical path of the copy.
    pub(super) root: PathBuf,
    /// With the user's call, moved here.
    pub(super) output: OutputBase,
}

impl ScratchCopy {
    /// `borrowed` has files of the checkout that git does not track, and that Bazel needs.
    pub(super) fn new(
        repository: &dyn Repository,
        tree: &Tree,
        bazel: &Bazel,
        borrowed: &[RepoPath],
    ) -> Result<Self, Failure> {
        let mut output = OutputBase::new(bazel)?;
        let checkout = repository.root();
        let root = output.move_from(checkout)?;
        export(repository, &tree.entries().iter().collect::<Vec<_>>(), borrowed, &root)?;
        fs::create_dir_all(&output.bazel.folder).map_err(scratch_failure)?;
        // A wrapper finds its workspace and its files from its own path.
        let own_copy = wrapper::program_in(checkout, bazel).map(|path| on_disk(&root, &path));
        if let Some(program) = own_copy.filter(|program| program.is_file()) {
            output.bazel.program = program;
        }
        Ok(Self { root, output })
    }
}
