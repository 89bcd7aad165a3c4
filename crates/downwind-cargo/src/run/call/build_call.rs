//! The arguments that every command of one job shares, so that all of them reuse one build.

use std::ops::Deref;
use std::process::Command;

use downwind_engine::backend::Purpose;

use super::context::JobContext;
use super::nextest_config::NextestConfig;
use super::scope::{BuildScope, FeatureSource};
use super::selectors::Selectors;
use crate::args::CargoArgs;
use crate::outputs::timings::{TIMINGS, asks_for_timings};
use crate::resolve::package_flags;
use crate::tool;
use crate::workspace::Package;

/// One choice of members to build. It derefs to the context of its job.
pub(crate) struct BuildCall<'a> {
    context: &'a JobContext<'a>,
    pub(crate) members: Vec<&'a Package>,
    pub(crate) selectors: Selectors,
    pub(crate) args: &'a CargoArgs,
    /// `None` if nextest is not the runner.
    pub(crate) nextest: Option<&'a NextestConfig>,
    /// Cargo's profile, unless it is the default.
    profile: Option<&'a str>,
    packages: Vec<String>,
    features: FeatureSource,
}

impl<'a> Deref for BuildCall<'a> {
    type Target = JobContext<'a>;

    fn deref(&self) -> &JobContext<'a> {
        self.context
    }
}

impl<'a> BuildCall<'a> {
    pub(crate) fn new(
        context: &'a JobContext<'a>,
        scope: &BuildScope<'a>,
        nextest: Option<&'a NextestConfig>,
    ) -> Self {
        let args = &context.unit.args;
        let members = scope.members.clone();
        let profile = cargo_profile(args, nextest);
        let packages = package_flags(context.workspace, &members, args);
        let selectors = Selectors::new(scope, args);
        Self {
            context,
            members,
            selectors,
            args,
            nextest,
            profile,
            packages,
            features: scope.features,
        }
    }

    /// Whether its Cargo is a stable one that has been told to act as a nightly.
    pub(crate) fn is_unlocked(&self) -> bool {
        self.features == FeatureSource::Workspace { must_unlock: true }
    }

    /// The profile that holds the settings for this call.
    pub(crate) fn base_profile(&self) -> &str {
        base_profile(self.profile)
    }

    /// The name of the folder that it builds in.
    pub(crate) fn profile_folder(&self) -> &str {
        profile_folder(self.args, self.nextest)
    }

    /// A call that runs tests. Its timing report tells what it has compiled on the way.
    pub(crate) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = self.cargo_build(subcommand);
        if !asks_for_timings(self.cargo_options()) {
            command.arg(TIMINGS);
        }
        command
    }

    /// `cargo test` or `cargo build`. For tests, both use the profile of tests.
    pub(crate) fn cargo_build(&self, subcommand: &str) -> Command {
        let mut command = self.in_profile(subcommand);
        command.args(&self.packages).args(&self.args.building);
        self.features.apply(&mut command);
        command.args(self.args.build_jobs.iter().map(|jobs| format!("--jobs={jobs}")));
        command
    }

    /// A Cargo command for the same output folders, and for no packages yet.
    pub(crate) fn in_profile(&self, subcommand: &str) -> Command {
        let default = if let Purpose::CompileChecks = self.job.purpose { "dev" } else { "test" };
        let mut command = self.command(&[subcommand]);
        command.arg(format!("--profile={}", self.profile.unwrap_or(default)));
        command
    }

    /// `cargo nextest SUBCOMMAND`.
    pub(crate) fn nextest(&self, subcommand: &str) -> Command {
        let mut command = self.command(&["nextest", subcommand]);
        command.args(&self.packages).args(&self.args.building);
        self.features.apply(&mut command);
        if subcommand != "run" || !asks_for_timings(&self.args.runner) {
            command.arg(TIMINGS);
        }
        command.args(self.profile.map(|profile| format!("--cargo-profile={profile}")));
        command.args(self.args.build_jobs.iter().map(|jobs| format!("--build-jobs={jobs}")));
        command
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = tool::cargo(&self.folder, words[0]);
        command.args(&words[1..]).args(&self.args.global).envs(&self.unit.env);
        command.args(self.args.platforms.iter().map(|platform| format!("--target={platform}")));
        command.args(self.args.target_dir.iter().map(|folder| format!("--target-dir={folder}")));
        command
    }

    /// The user's other arguments, if they are meant for Cargo.
    pub(crate) fn cargo_options(&self) -> &[String] {
        if self.nextest.is_some() { &[] } else { &self.args.runner }
    }
}

/// The name of the folder that tests are built in.
pub(crate) fn profile_folder<'a>(args: &'a CargoArgs, nextest: Option<&NextestConfig>) -> &'a str {
    match base_profile(cargo_profile(args, nextest)) {
        "dev" => "debug",
        name => name,
    }
}

/// `None` for the default.
fn cargo_profile<'a>(args: &'a CargoArgs, nextest: Option<&NextestConfig>) -> Option<&'a str> {
    let is_cargos = |name: &&str| nextest.is_none_or(|config| config.profile != *name);
    args.cargo_profile.as_deref().or(args.profile.as_deref().filter(is_cargos))
}

/// `test` and `bench` take the settings of another profile.
fn base_profile(profile: Option<&str>) -> &str {
    match profile {
        None | Some("test") => "dev",
        Some("bench") => "release",
        Some(name) => name,
    }
}
