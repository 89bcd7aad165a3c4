//! How the user calls Bazel, and the check that an answer comes from where the call was meant to go.

use std::path::{Path, PathBuf};

use super::args::BazelArgs;
use super::events::Events;
use crate::error::Error;
use crate::workspace_root::workspace_of;

/// One Bazel workspace, and how the user calls Bazel in it.
#[derive(Clone, Debug)]
pub struct Bazel {
    /// Bazel itself, a launcher or a wrapper.
    pub program: PathBuf,
    /// Where it is started. Relative patterns and paths start here.
    pub folder: PathBuf,
    /// What goes before the command's name.
    pub startup_options: Vec<String>,
    /// What goes after the command's name.
    pub args: BazelArgs,
}

impl Bazel {
    /// Checks that an answer is from the workspace and the output base that were meant, since a
    /// wrapper can send a call elsewhere.
    ///
    /// Events that do not name their workspace yet pass, since they hold no answer either.
    pub(crate) fn check_origin(&self, events: &Events) -> Result<(), Error> {
        let answered = &events.started.workspace_directory;
        if answered.is_empty() && events.targets.is_empty() && !events.expanded {
            return Ok(());
        }
        let folder = canonical(&self.folder);
        check_same_folder(
            "workspace",
            workspace_of(&folder).unwrap_or(&folder),
            Path::new(answered),
        )?;
        let sections = events.command_line.sections.iter();
        let startup = sections.filter(|section| section.section_label == "startup options");
        let mut flags = startup.flat_map(|section| &section.option_list.option);
        let used = flags.rfind(|flag| flag.option_name == "output_base");
        match (self.named_output_base(), used) {
            (Some(meant), Some(used)) => {
                check_same_folder("output base", meant, Path::new(&used.option_value))
            }
            _ => Ok(()),
        }
    }

    /// Only Bazel's client knows what a path means that is not absolute.
    fn named_output_base(&self) -> Option<&Path> {
        let mut named = None;
        let mut words = self.startup_options.iter().map(String::as_str);
        while let Some(word) = words.next() {
            if word == "--output_base" {
                named = words.next();
            } else if let Some(path) = word.strip_prefix("--output_base=") {
                named = Some(path);
            }
        }
        named.map(Path::new).filter(|path| path.is_absolute())
    }
}

fn check_same_folder(what: &'static str, meant: &Path, answered: &Path) -> Result<(), Error> {
    if canonical(meant) == canonical(answered) {
        return Ok(());
    }
    Err(Error::Elsewhere { what, meant: meant.to_owned(), answered: answered.to_owned() })
}

fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
