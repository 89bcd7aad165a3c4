//! The options that Bazel really uses, with rc files and configs expanded.

use std::path::PathBuf;

use super::events::wire::{CommandLine, Flag};

/// The options that give a variable to a test, to the actions that build it, or to the repository
/// rules behind those. Bazel passes the whole environment of its client as `client_env`.
const VARIABLE_OPTIONS: [&str; 5] =
    ["test_env", "action_env", "host_action_env", "repo_env", "client_env"];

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

    /// Has the value of each variable masked in results. An rc file or a wrapper can give a test a
    /// secret that is neither in downwind's environment nor among its arguments.
    pub(crate) fn hide_variables(&self) {
        let entries = VARIABLE_OPTIONS.into_iter().flat_map(|option| self.all(option));
        // `NAME` alone takes its value from `client_env`, and `=NAME` unsets the variable.
        for (name, value) in entries.filter_map(|entry| entry.split_once('=')) {
            if !name.is_empty() {
                downwind_os::hide_variable(name, value);
            }
        }
    }

    /// Where Bazel looks for the folder that `--disk_cache` gives.
    pub(crate) fn resolve(&self, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").and_then(|rest| Some(self.home()?.join(rest)));
        in_home.unwrap_or_else(|| self.folder.join(path))
    }

    /// The home folder as Java sees it, which is the account's and not `HOME`, unless a property sets it.
    fn home(&self) -> Option<PathBuf> {
        let jvm_args = self.startup.iter().filter(|flag| flag.option_name == "host_jvm_args");
        let set = jvm_args.filter_map(|flag| flag.option_value.strip_prefix("-Duser.home="));
        set.map(PathBuf::from)
            .next_back()
            .or_else(downwind_os::account_home)
            .or_else(|| self.variable("HOME").map(PathBuf::from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_variables_are_masked_and_those_of_other_options_are_not() {
        let flags = [
            ("test_env", "A=walrus=1"),
            ("action_env", "B=narwhal"),
            ("host_action_env", "C=dugong"),
            ("repo_env", "D=manatee"),
            ("test_env", "INHERITED"),
            ("client_env", "INHERITED=beluga"),
            ("test_env", "=UNSET"),
            ("test_env", "TZ=Pacific/Nauru"),
            ("strategy", "Strip=sandboxed"),
        ];
        let mut options = Options::new(CommandLine::default(), PathBuf::new());
        options.command.extend(flags.map(|(name, value)| Flag {
            option_name: name.to_owned(),
            option_value: value.to_owned(),
            ..Flag::default()
        }));
        options.hide_variables();

        let secrets = "walrus=1 narwhal dugong manatee beluga";
        assert_eq!(downwind_os::redact_output(secrets), "*** *** *** *** ***");
        let harmless = "INHERITED UNSET Pacific/Nauru sandboxed";
        assert_eq!(downwind_os::redact_output(harmless), harmless);
    }
}
