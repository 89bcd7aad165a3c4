//! The arguments that every command of one job shares, so that all of them reuse one build.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};

use downwind_engine::backend::{Job, Purpose, Stop};
use downwind_os::Stdout;
use downwind_trace::{Trace, Watched};

use super::aside;
use super::folders::Folders;
use super::nextest_config::NextestConfig;
use super::output_check::OutputCheck;
use super::places::Places;
use super::selectors::Selectors;
use super::timings::{DatedReports, TIMINGS};
use crate::args::CargoArgs;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::memo::Memo;
use crate::resolve::package_flags;
use crate::settings::Settings;
use crate::tool;
use crate::unit_call::UnitCall;
use crate::workspace::{Package, Workspace};

/// What holds for a whole job.
pub(super) struct Context<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) workspace: &'a Workspace,
    pub(super) unit: UnitCall<'a>,
    pub(super) checkout: &'a Path,
    pub(super) folder: PathBuf,
    pub(super) folders: Folders,
    places: OnceCell<Places>,
    pub(super) settings: &'a Settings,
    pub(super) memo: &'a Memo,
    pub(super) config: cargo_config2::Config,
    pub(super) start: SystemTime,
    /// The outputs that the tests are using.
    pub(super) outputs: RefCell<OutputCheck>,
    pub(super) reports: DatedReports,
    /// The members that every call builds, if a smaller build has proved wrong.
    whole_build: Option<Vec<&'a Package>>,
    /// Once this is set, nothing more is started.
    pub(super) stop: Cell<Option<Stop>>,
}

/// One choice of members to build.
pub(super) struct Call<'a> {
    context: &'a Context<'a>,
    pub(super) members: &'a [&'a Package],
    pub(super) selectors: Selectors,
    pub(super) args: &'a CargoArgs,
    /// `None` if nextest is not the runner.
    pub(super) nextest: Option<&'a NextestConfig>,
    /// Cargo's profile, unless it is the default.
    profile: Option<&'a str>,
    packages: Vec<String>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        cargo: &'a Cargo<'_>,
        workspace: &'a Workspace,
        unit: UnitCall<'a>,
        job: &'a Job<'a>,
        folders: &Folders,
        whole_build: Option<&[String]>,
    ) -> Result<Self, Error> {
        let folder = cargo.folder(workspace);
        let config = tool::config(&folder, &unit.env, &unit.args)?;
        let reports = DatedReports::new(folders, asks_for_timings(&unit.args.runner));
        Ok(Self {
            job,
            reports,
            workspace,
            unit,
            checkout: cargo.contents.source.root(),
            folder,
            folders: folders.clone(),
            places: OnceCell::new(),
            settings: &cargo.settings,
            memo: &cargo.contents.memo,
            config,
            start: SystemTime::now(),
            outputs: RefCell::default(),
            whole_build: whole_build
                .map(|names| workspace.members_named(names.iter().map(String::as_str))),
            stop: Cell::new(None),
        })
    }

    /// For use once the build has made its folders.
    pub(super) fn places(&self) -> &Places {
        self.places.get_or_init(|| Places::new(self.checkout, &self.folders))
    }

    /// Runs tests for the user to watch. There is no status if the job was stopped.
    pub(super) fn stream(
        &self,
        command: &mut Command,
        watched: Option<&Watched>,
    ) -> Result<(Option<ExitStatus>, Vec<Trace>), Error> {
        let is_quiet = self.job.quiet_stdout;
        let mut traces = Vec::new();
        let mut start = |command: &mut Command, limit| {
            let mut run = || {
                let stdout = if is_quiet { Stdout::ToStderr } else { Stdout::Inherit };
                downwind_os::stream(command, stdout, limit)
            };
            let Some(watched) = watched else { return run() };
            let (ended, seen) = downwind_trace::trace(watched, run);
            let unseen = |cause: String| Trace { blind_spot: Some(cause), ..Trace::default() };
            traces = seen
                .unwrap_or_else(|cause| vec![unseen(cause.to_string()); watched.binaries.len()]);
            ended
        };
        let status = self.with_outputs_checked(|limit| {
            self.reports.note(command, |command| start(command, limit))
        })?;
        if watched.is_some() {
            aside::mark_providers(self.places(), &mut traces);
        }
        Ok((status, traces))
    }

    /// Runs a build, whose messages tell what it has replaced.
    pub(super) fn stream_build(
        &self,
        command: &mut Command,
        stdout: Stdout<'_>,
    ) -> Result<Option<ExitStatus>, Error> {
        self.within_limit(|limit| {
            self.reports.note(command, |command| downwind_os::stream(command, stdout, limit))
        })
    }

    /// Looks at the outputs before and after, so that a later call cannot hide another build's work.
    fn with_outputs_checked(
        &self,
        run: impl FnOnce(Option<Duration>) -> Result<ExitStatus, downwind_os::Error>,
    ) -> Result<Option<ExitStatus>, Error> {
        self.outputs.borrow_mut().review(&self.folders);
        let status = self.within_limit(run);
        self.outputs.borrow_mut().review(&self.folders);
        status
    }

    fn within_limit(
        &self,
        run: impl FnOnce(Option<Duration>) -> Result<ExitStatus, downwind_os::Error>,
    ) -> Result<Option<ExitStatus>, Error> {
        if self.stop.get().is_some() {
            return Ok(None);
        }
        let limit =
            self.job.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        self.stop.set(Some(match run(limit) {
            Err(downwind_os::Error::TimedOut { .. }) => Stop::TimedOut,
            Err(downwind_os::Error::Interrupted { .. } | downwind_os::Error::Cancelled) => {
                Stop::Interrupted
            }
            other => return Ok(Some(other?)),
        }));
        Ok(None)
    }
}

impl<'a> Deref for Call<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        self.context
    }
}

impl<'a> Call<'a> {
    pub(super) fn new(
        context: &'a Context<'a>,
        members: &'a [&'a Package],
        tested: &[&Package],
        nextest: Option<&'a NextestConfig>,
    ) -> Self {
        let args = &context.unit.args;
        let members = context.whole_build.as_deref().unwrap_or(members);
        let is_cargos = |name: &&str| nextest.is_none_or(|config| config.profile != *name);
        let profile = args.cargo_profile.as_deref().or(args.profile.as_deref().filter(is_cargos));
        let packages = package_flags(context.workspace, members, args);
        let selectors = Selectors::new(members, tested, args);
        Self { context, members, selectors, args, nextest, profile, packages }
    }

    /// A call that runs tests. Its timing report tells what it has compiled on the way.
    pub(super) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = self.cargo_build(subcommand);
        if !asks_for_timings(self.cargo_options()) {
            command.arg(TIMINGS);
        }
        command
    }

    /// `cargo test` or `cargo build`. For tests, both use the profile of tests.
    pub(super) fn cargo_build(&self, subcommand: &str) -> Command {
        let mut command = self.in_profile(subcommand);
        command.args(&self.packages).args(&self.args.building);
        command.args(self.args.build_jobs.iter().map(|jobs| format!("--jobs={jobs}")));
        command
    }

    /// A Cargo command for the same output folders, and for no packages yet.
    pub(super) fn in_profile(&self, subcommand: &str) -> Command {
        let default = if let Purpose::CompileChecks = self.job.purpose { "dev" } else { "test" };
        let mut command = self.command(&[subcommand]);
        command.arg(format!("--profile={}", self.profile.unwrap_or(default)));
        command
    }

    /// `cargo nextest SUBCOMMAND`.
    pub(super) fn nextest(&self, subcommand: &str) -> Command {
        let mut command = self.command(&["nextest", subcommand]);
        command.args(&self.packages).args(&self.args.building);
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
    pub(super) fn cargo_options(&self) -> &[String] {
        if self.nextest.is_some() { &[] } else { &self.args.runner }
    }
}

fn asks_for_timings(options: &[String]) -> bool {
    options.iter().any(|option| option.starts_with(TIMINGS))
}
