//! A copy of a commit with an output base of its own, for a tree that is not checked out.

use std::fs;
use std::path::Path;
use std::path::PathBuf;

use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_engine::repository::{Repository, export, scratch_failure};
use downwind_schema::path::RepoPath;

use crate::client::bazel::Bazel;
use crate::client::output_base::OutputBase;
use crate::model::wrapper;
use crate::query::layout::on_disk;
use crate::workspace_root::workspace_of;

/// Its server is stopped and its files are deleted when it is dropped.
pub(super) struct ScratchCopy {
    /// The canonical path of the copy.
    pub(super) root: PathBuf,
    /// With the user's call, moved here.
    pub(super) output: OutputBase,
}

/// How the server of a copy is started.
#[derive(Clone, Copy)]
pub(super) struct ScratchServer {
    /// Whether it has so little to do that only the quick compiler of its JVM pays.
    pub(super) is_short_lived: bool,
    /// Whether its startup options go into the copy's rc file, and not on the command line.
    pub(super) is_set_up_by_rc: bool,
}

impl ScratchCopy {
    /// `borrowed` has files of the checkout that git does not track, and that Bazel needs.
    pub(super) fn new(
        repository: &dyn Repository,
        revision: &Revision,
        bazel: &Bazel,
        borrowed: &[RepoPath],
        server: ScratchServer,
    ) -> Result<Self, Failure> {
        let mut output = OutputBase::new(bazel)?;
        let checkout = repository.root();
        let root = output.move_from(checkout)?;
        export(repository, &revision.tree.entries().iter().collect::<Vec<_>>(), borrowed, &root)?;
        fs::create_dir_all(&output.bazel.folder).map_err(scratch_failure)?;
        for option in &mut output.bazel.startup_options {
            let named = option
                .strip_prefix("--bazelrc=")
                .and_then(|path| Path::new(path).strip_prefix(checkout).ok());
            if let Some(own) = named.map(|path| root.join(path)).filter(|own| own.is_file()) {
                *option = format!("--bazelrc={}", own.display());
            }
        }
        // Only a script that asks git needs this, and its failure is then reported.
        let _ = repository.share_history(&root, revision.commit);
        if server.is_short_lived {
            output.bazel.startup_options.push("--host_jvm_args=-XX:TieredStopAtLevel=1".to_owned());
        }
        let workspace = workspace_of(&output.bazel.folder).map(Path::to_owned);
        if let Some(workspace) =
            workspace.filter(|top| server.is_set_up_by_rc && top.starts_with(&root))
        {
            output
                .move_options_to_rc(bazel.startup_options.len(), &workspace)
                .map_err(scratch_failure)?;
        }
        // A wrapper finds its workspace and its files from its own path.
        let own_copy = wrapper::program_in(checkout, bazel).map(|path| on_disk(&root, &path));
        if let Some(program) = own_copy.filter(|program| program.is_file()) {
            output.bazel.program = program;
        }
        Ok(Self { root, output })
    }
}
