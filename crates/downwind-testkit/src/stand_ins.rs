//! Scripts in the place of programs.

use std::fs;
use std::io::Write;
use std::path::Path;

use crate::{Repo, Run};

/// Writes an executable file, and the folders above it.
pub fn write_program(path: &Path, script: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // A file that is written over would keep its old mode.
    if path.exists() {
        fs::remove_file(path).unwrap();
    }
    downwind_os::create_new(path, true).unwrap().write_all(script.as_ref()).unwrap();
}

impl Repo {
    /// The path of a program that this view finds.
    pub fn found(&self, program: &str) -> String {
        let run = Run::of(self.command("sh").args(["-c", &format!("command -v {program}")]));
        run.assert_success().stdout.trim().to_owned()
    }

    /// A view that finds `script` as `program`. In it, `PROGRAM` stands for the path of the real one.
    pub fn with_stand_in(&self, program: &str, script: &str) -> Self {
        let folder = self.scratch_folder();
        write_program(&folder.join(program), script.replace("PROGRAM", &self.found(program)));
        let path = Run::of(self.command("printenv").arg("PATH")).stdout;
        self.with_env("PATH", format!("{}:{}", folder.display(), path.trim()))
    }
}
