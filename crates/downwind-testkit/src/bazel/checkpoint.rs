//! Puts a repository back as it was, so that a scenario which fails halfway fails no other.

use crate::{Repo, Run};

/// The commit that is checked out, and the ignored files beside it.
pub(super) struct Checkpoint {
    branch: String,
    commit: String,
    /// Arguments for `git clean` that spare the files which were ignored from the start.
    spared: Vec<String>,
}

impl Checkpoint {
    pub(super) fn of(repo: &Repo) -> Self {
        let ignored = repo.git("ls-files --others --ignored --exclude-standard --directory");
        Self {
            branch: repo.git("branch --show-current"),
            commit: repo.git("rev-parse HEAD"),
            spared: ignored.lines().map(|path| format!("--exclude=/{path}")).collect(),
        }
    }

    /// Drops all commits, edits and files since, apart from Bazel's links to its outputs.
    pub(super) fn restore(&self, repo: &Repo) {
        repo.git(["checkout", "--force", "-B", &self.branch, &self.commit]);
        let mut clean = repo.command("git");
        clean.args(["clean", "-d", "-x", "--force", "--exclude=/bazel-*"]).args(&self.spared);
        Run::of(&mut clean).assert_success();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Crate, Workspace};

    #[test]
    fn commits_branches_and_ignored_files_do_not_reach_the_next_scenario() {
        let repo = Workspace::new().unverified().with(Crate::lib("a")).build();
        repo.append(".gitignore", "*.local");
        let start = repo.commit();
        let branch = repo.git("branch --show-current");
        repo.write("old.local", "");
        let checkpoint = Checkpoint::of(&repo);

        repo.git("switch --create other");
        repo.write("committed", "");
        repo.commit();
        repo.write("new.local", "");
        checkpoint.restore(&repo);

        assert_eq!(repo.git("rev-parse HEAD"), start);
        assert_eq!(repo.git("branch --show-current"), branch);
        let exists = ["old.local", "new.local", "committed"].map(|name| repo.path(name).exists());
        assert_eq!(exists, [true, false, false]);
    }
}
