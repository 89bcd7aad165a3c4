//! The options that Bazel really uses, with rc files and configs expanded.

use std::path::PathBuf;

use crate::events::wire::{CommandLine, Flag};

/// It holds the client's environment and credentials, and so has no `Debug`.
pub(crate) struct Options {
    pub(crate) startup: Vec<Flag>,
    pub(crate) command: Vec<Flag>,
    /// What Bazel took for target patterns.
    pub(crate) patterns: Vec<String>,
    /// Where Bazel was started.
    folder: PathBuf,
}

impl Options {
    pub(crate) fn new(line: CommandLine, folder: PathBuf) -> Self {
        let mut options =
            Self { startup: Vec::new(), command: Vec::new(), patterns: Vec::new(), folder };
        for section in line.sections {
            match &*section.section_label {
                "startup options" => options.startup = section.option_list.option,
                "command options" => options.command.extend(section.option_list.option),
                "residual" => options.patterns = section.chunk_list.chunk,
                _ => {}
            }
        }
        options
    }

    /// Every value of an option that can be repeated.
    pub(crate) fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a str> {
        let named = self.command.iter().filter(move |flag| flag.option_name == name);
        named.map(|flag| &*flag.option_value)
    }

    /// The value of an option, unless it is unset or empty.
    pub(crate) fn value(&self, name: &str) -> Option<&str> {
        self.all(name).last().filter(|value| !value.is_empty())
    }

    /// The value of a boolean option, if it is set.
    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        let is_off = |value: &str| ["0", "false", "no", "f", "n"].contains(&&*value.to_lowercase());
        self.value(name).map(|value| !is_off(value))
    }

    /// A variable as Bazel's client saw it, which a wrapper script may have changed.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.all("client_env").find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }

    /// Where Bazel looks for the folder that `--disk_cache` gives.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(self.home()?.join(rest)));
        in_home.unwrap_or_else(|| self.folder.join(path))
    }

    /// Java's idea of it, which is the account's and not `HOME`, unless a property sets it.
    fn home(&self) -> Option<PathBuf> {
        let jvm_args = self.startup.iter().filter(|flag| flag.option_name == "host_jvm_args");
        let set = jvm_args.filter_map(|flag| flag.option_value.strip_prefix("-Duser.home="));
        (set.map(PathBuf::from).next_back().or_else(downwind_os::account_home))
            .or_else(|| self.variable("HOME").map(PathBuf::from))
    }
}
