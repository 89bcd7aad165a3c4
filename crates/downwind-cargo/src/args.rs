//! Sorts the runner's arguments by what they affect, since one `test` makes several Cargo calls.

/// The arguments from config and after `--`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CargoArgs {
    pub(crate) features: Vec<String>,
    pub(crate) all_features: bool,
    pub(crate) no_default_features: bool,
    /// The values of `--target`.
    pub(crate) platforms: Vec<String>,
    /// The value of `--profile`, which is Cargo's or nextest's.
    pub(crate) profile: Option<String>,
    pub(crate) cargo_profile: Option<String>,
    pub(crate) nextest_profile: Option<String>,
    pub(crate) nextest_config: Option<String>,
    pub(crate) target_dir: Option<String>,
    pub(crate) build_jobs: Option<String>,
    /// For every Cargo command, such as `--locked`.
    pub(crate) global: Vec<String>,
    /// For every command that builds.
    pub(crate) building: Vec<String>,
    /// Which targets to test, such as `--lib`.
    pub(crate) selectors: Vec<String>,
    pub(crate) doctests_only: bool,
    pub(crate) no_run: bool,
    /// The user's own choice of when to stop, such as `--fail-fast`.
    pub(crate) stop_early: Vec<String>,
    pub(crate) filtersets: Vec<String>,
    /// nextest's other ways to choose tests, such as `--partition`.
    pub(crate) test_choice: Vec<String>,
    /// Parts of test names.
    pub(crate) names: Vec<String>,
    /// Everything else, for the runner alone.
    pub(crate) runner: Vec<String>,
    /// What follows a second `--`, for the test harness.
    pub(crate) harness: Vec<String>,
}

/// An argument that downwind cannot pass on.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct ArgsError {
    /// Its position in the list.
    pub(crate) index: usize,
    /// What is wrong with it.
    pub(crate) cause: String,
    /// What to do instead.
    pub(crate) fix: &'static str,
}

/// Flags of `cargo test` and `cargo nextest run` whose value may be the next argument.
pub(crate) const TAKE_A_VALUE: &[&str] = &[
    "--cargo-message-format",
    "--color",
    "--debugger",
    "--failure-output",
    "--final-status-level",
    "--flaky-result",
    "--jobs",
    "--max-progress-running",
    "--message-format",
    "--message-format-version",
    "--no-tests",
    "--retries",
    "--show-progress",
    "--status-level",
    "--stress-count",
    "--stress-duration",
    "--success-output",
    "--test-threads",
    "--tool-config-file",
    "--tracer",
    "--user-config-file",
    "-j",
];

/// The flags for the runner alone that nextest has, and `cargo test` does not.
const NEXTEST_ONLY: &[&str] = &[
    "--cargo-message-format",
    "--cargo-quiet",
    "--cargo-verbose",
    "--debugger",
    "--failure-output",
    "--final-status-level",
    "--flaky-result",
    "--hide-progress-bar",
    "--max-progress-running",
    "--message-format-version",
    "--no-capture",
    "--no-input-handler",
    "--no-output-indent",
    "--no-pager",
    "--no-tests",
    "--nocapture",
    "--override-version-check",
    "--retries",
    "--show-progress",
    "--status-level",
    "--stress-count",
    "--stress-duration",
    "--success-output",
    "--test-threads",
    "--tool-config-file",
    "--tracer",
    "--user-config-file",
    // Values of `--message-format`.
    "libtest-json",
    "libtest-json-plus",
];

impl CargoArgs {
    /// Every file that these name for nextest to take settings from.
    pub(crate) fn nextest_config_files(&self) -> impl Iterator<Item = &str> {
        let others = self.runner.array_windows().filter_map(|[flag, value]| match &**flag {
            "--tool-config-file" => Some(value.split_once(':')?.1),
            "--user-config-file" => Some(&**value),
            _ => None,
        });
        self.nextest_config.as_deref().into_iter().chain(others)
    }

    /// Adds arguments to those already given.
    pub(crate) fn extend(&mut self, args: &[String]) -> Result<(), ArgsError> {
        let mut rest = args.iter().enumerate();
        while let Some((index, argument)) = rest.next() {
            let refuse = |cause: String, fix| ArgsError { index, cause, fix };
            let (flag, attached) = split_flag(argument);
            let mut value = || {
                let value = attached.or_else(|| rest.next().map(|(_, value)| value.as_str()));
                let missing =
                    || refuse(format!("`{flag}` needs a value"), "add the value after it");
                value.map(str::to_owned).ok_or_else(missing)
            };
            match flag {
                "--" => self.harness.extend(rest.by_ref().map(|(_, argument)| argument.clone())),
                "--features" | "-F" => {
                    let list = value()?;
                    let names = list.split([',', ' ']).filter(|name| !name.is_empty());
                    self.features.extend(names.map(str::to_owned));
                }
                "--all-features" => self.all_features = true,
                "--no-default-features" => self.no_default_features = true,
                "--target" => self.platforms.push(value()?),
                "--profile" => self.profile = Some(value()?),
                "--cargo-profile" => self.cargo_profile = Some(value()?),
                "--release" | "-r" => self.cargo_profile = Some("release".to_owned()),
                "-P" => self.nextest_profile = Some(value()?),
                "--config-file" => self.nextest_config = Some(value()?),
                "--target-dir" => self.target_dir = Some(value()?),
                "--build-jobs" => self.build_jobs = Some(value()?),
                "--locked" | "--frozen" | "--offline" => push_once(&mut self.global, flag),
                "--ignore-rust-version" => push_once(&mut self.building, flag),
                "--config" | "-Z" => self.global.extend([flag.to_owned(), value()?]),
                "--lib" | "--bins" | "--tests" | "--examples" | "--benches" | "--all-targets" => {
                    push_once(&mut self.selectors, flag);
                }
                "--bin" | "--test" | "--example" | "--bench" => {
                    self.selectors.push(format!("{flag}={}", value()?));
                }
                "--doc" => self.doctests_only = true,
                "--no-run" => self.no_run = true,
                "--no-fail-fast" | "--nff" => self.stop_early.clear(),
                "--fail-fast" | "--ff" => self.stop_early = vec!["--fail-fast".to_owned()],
                "--max-fail" => self.stop_early = vec![format!("{flag}={}", value()?)],
                "-E" | "--filterset" | "--filter-expr" => self.filtersets.push(value()?),
                "--run-ignored" | "--partition" | "--platform-filter" => {
                    self.test_choice.push(format!("{flag}={}", value()?));
                }
                "--ignore-default-filter" => push_once(&mut self.test_choice, flag),
                // The whole workspace is what downwind selects from.
                "--workspace" | "--all" => {}
                "-p" | "--package" | "--exclude" | "--manifest-path" | "--archive-file" => {
                    return Err(refuse(
                        format!("`{flag}` would replace downwind's choice of packages"),
                        "give `-p` and `--exclude` before the `--`, and name the folder with `-C`",
                    ));
                }
                _ if TAKE_A_VALUE.contains(&flag) => {
                    self.runner.extend([flag.to_owned(), value()?])
                }
                _ if flag.starts_with('-') => self.runner.push(argument.clone()),
                _ => self.names.push(argument.clone()),
            }
        }
        Ok(())
    }

    /// Adds `--offline`.
    pub(crate) fn stay_offline(&mut self) {
        push_once(&mut self.global, "--offline");
    }

    /// An argument that `cargo test` cannot follow and nextest can, if there is one.
    pub(crate) fn refused_by_cargo(&self) -> Option<&str> {
        if !self.filtersets.is_empty() {
            return Some("--filterset");
        }
        if self.nextest_profile.is_some() {
            return Some("-P");
        }
        let for_runner =
            self.runner.iter().filter(|argument| NEXTEST_ONLY.contains(&argument.as_str()));
        self.test_choice.iter().chain(for_runner).next().map(|argument| split_flag(argument).0)
    }

    /// An argument that `cargo test` cannot follow, or can follow only in part.
    pub(crate) fn meant_for_nextest(&self) -> Option<&str> {
        // Cargo has no profile called `default`, and takes only one.
        let names_nextest_profile = self
            .profile
            .as_ref()
            .is_some_and(|name| name == "default" || self.cargo_profile.is_some());
        if self.nextest_config.is_some() {
            Some("--config-file")
        } else if self.stop_early.iter().any(|argument| argument.starts_with("--max-fail")) {
            Some("--max-fail")
        } else if names_nextest_profile {
            Some("--profile")
        } else {
            self.refused_by_cargo()
        }
    }

    /// The part that says where and for what to build, without features or anything about tests.
    pub(crate) fn for_any_build(&self) -> Self {
        let Self { platforms, cargo_profile, target_dir, build_jobs, global, building, .. } =
            self.clone();
        Self {
            platforms,
            cargo_profile,
            target_dir,
            build_jobs,
            global,
            building,
            ..Self::default()
        }
    }

    /// The feature flags, with only the named features that `applies` accepts.
    pub(crate) fn feature_flags(&self, applies: impl Fn(&str) -> bool) -> Vec<String> {
        let mut flags = Vec::new();
        if self.all_features {
            flags.push("--all-features".to_owned());
        }
        if self.no_default_features {
            flags.push("--no-default-features".to_owned());
        }
        let named = self.features.iter().filter(|feature| applies(feature));
        flags.extend(named.map(|feature| format!("--features={feature}")));
        flags
    }
}

/// Splits `--flag=value` and `-Fvalue`.
fn split_flag(argument: &str) -> (&str, Option<&str>) {
    match argument.as_bytes() {
        [b'-', b'-', ..] => {
            argument.split_once('=').map_or((argument, None), |(flag, value)| (flag, Some(value)))
        }
        [b'-', b'F' | b'E' | b'P' | b'Z' | b'p' | b'j', _, ..] => {
            let (flag, value) = argument.split_at(2);
            (flag, Some(value.strip_prefix('=').unwrap_or(value)))
        }
        _ => (argument, None),
    }
}

fn push_once(flags: &mut Vec<String>, flag: &str) {
    if !flags.iter().any(|given| given == flag) {
        flags.push(flag.to_owned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<CargoArgs, ArgsError> {
        let mut args = CargoArgs::default();
        args.extend(&line.split(' ').map(str::to_owned).collect::<Vec<_>>()).map(|()| args)
    }

    #[test]
    fn every_spelling_of_a_flag_means_the_same() {
        let expected = parse("--features a/x --features y -E test(t)").unwrap();
        assert_eq!(parse("-Fa/x,y --filterset=test(t)").unwrap(), expected);
        assert_eq!(expected.features, ["a/x", "y"]);
    }

    #[test]
    fn a_value_is_not_taken_for_a_test_name() {
        let args = parse("--retries 2 slow --no-capture -- --skip --features").unwrap();
        assert_eq!(args.runner, ["--retries", "2", "--no-capture"]);
        assert_eq!(args.names, ["slow"]);
        assert_eq!(args.harness, ["--skip", "--features"]);
    }

    #[test]
    fn only_arguments_that_cargo_lacks_are_meant_for_nextest() {
        for (line, expected) in [
            ("-Eall()", Some("--filterset")),
            ("--partition count:1/2", Some("--partition")),
            ("--retries=2", Some("--retries")),
            ("--no-capture", Some("--no-capture")),
            ("--message-format=libtest-json", Some("libtest-json")),
            ("--max-fail 3", Some("--max-fail")),
            ("--config-file ci.toml", Some("--config-file")),
            ("--profile default", Some("--profile")),
            ("--profile ci --release", Some("--profile")),
            ("--profile ci -j2 -q --fail-fast --message-format short", None),
            ("slow -- --nocapture --test-threads=1", None),
        ] {
            assert_eq!(parse(line).unwrap().meant_for_nextest(), expected, "{line}");
        }
    }

    #[test]
    fn a_choice_of_packages_or_a_missing_value_is_refused() {
        assert_eq!(parse("--locked -papi").unwrap_err().index, 1);
        assert!(parse("--target").unwrap_err().cause.contains("needs a value"));
    }
}
