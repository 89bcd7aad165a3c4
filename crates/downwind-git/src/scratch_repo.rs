//! A scratch repository that takes on the files of one revision after another.
//!
//! A worktree would write to the user's repository, and a clone could not get what a shallow or
//! partial one lacks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use downwind_core::repo::{Difference, Tree};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Repository, export, scratch_failure};
use downwind_schema::path::RepoPath;

use crate::repository::GitCommand;

/// No hook, filter or signature of the user's applies there.
const CONFIG: &str = "[user]\nname = downwind\nemail = downwind@invalid\n[commit]\ngpgsign = false\n\
                      [core]\nhooksPath = /dev/null\n[gc]\nauto = 0\n[maintenance]\nauto = false\n";
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

/// Files that two revisions share keep their times, so builds stay incremental.
pub struct ScratchRepo {
    root: PathBuf,
    /// The folder of the build's output, which lasts.
    output: RepoPath,
    tree: Arc<Tree>,
}

impl ScratchRepo {
    /// Makes an empty repository in a new folder.
    pub fn new(root: &Path, output: RepoPath) -> Result<Self, Failure> {
        fs::create_dir_all(root).map_err(scratch_failure)?;
        GitCommand::new(root, &["init", "--quiet", "--template="]).stdout()?;
        let configure = || {
            let config = root.join(".git/config");
            fs::write(&config, fs::read_to_string(&config)? + CONFIG)?;
            fs::create_dir_all(root.join(".git/info"))?;
            fs::write(root.join(".git/info/attributes"), ATTRIBUTES)
        };
        configure().map_err(scratch_failure)?;
        Ok(Self { root: root.to_owned(), output, tree: Arc::new(Tree::new(Vec::new())) })
    }

    /// Undoes what tests have written, and commits `tree`. `borrowed` has files of the checkout to
    /// lay over it.
    pub fn show(
        &mut self,
        source: &dyn Repository,
        tree: Arc<Tree>,
        borrowed: &[RepoPath],
    ) -> Result<(), Failure> {
        let git = |arguments: &[&str]| GitCommand::new(&self.root, arguments);
        let all_but_output = [
            "--".to_owned(),
            ".".to_owned(),
            format!(":(exclude,literal){}", self.output.to_text()),
        ];
        git(&["reset", "--quiet", "--hard"]).stdout()?;
        git(&["clean", "-ffdxq"]).args(&all_but_output).stdout()?;
        let changes = tree.changes_since(&self.tree);
        let outdated = changes
            .iter()
            .filter(|(_, difference)| *difference != Difference::Added)
            .map(|(path, _)| *path);
        for path in outdated.chain(borrowed) {
            let place = self.root.join(downwind_os::path_of_bytes(path.as_bytes()));
            let _ = fs::remove_file(&place);
            // A file may take the place of its folder.
            let mut folders = place.ancestors().skip(1).take_while(|folder| *folder != self.root);
            let _ = folders.try_for_each(fs::remove_dir);
        }
        let fresh = changes.iter().map(|(path, _)| *path).filter(|path| !borrowed.contains(path));
        export(
            source,
            &fresh.filter_map(|path| tree.get(path)).collect::<Vec<_>>(),
            borrowed,
            &self.root,
        )?;
        git(&["add", "--all", "--force"]).args(&all_but_output).stdout()?;
        git(&["commit", "--quiet", "--allow-empty", "--message=replay"]).stdout()?;
        self.tree = tree;
        Ok(())
    }
}
