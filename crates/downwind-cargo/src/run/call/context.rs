//! What all the calls of Cargo in one job share.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::PoisonError;
use std::time::{Duration, Instant, SystemTime};

use crate::outputs::report_line::ReportLineFilter;
use downwind_engine::backend::{Job, Stop};
use downwind_engine::storage::Memo;
use downwind_os::Stdout;
use downwind_schema::ids::Suite;
use downwind_schema::steps::StepId;
use foldhash::HashSet;

use super::roles::Roles;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::outputs::folders::Folders;
use crate::outputs::output_check::OutputCheck;
use crate::outputs::places::Places;
use crate::outputs::timings::{DatedReports, asks_for_timings};
use crate::settings::Settings;
use crate::tool;
use crate::unit_call::UnitCall;
use crate::workspace::{Package, Workspace};

/// Gets a child's output as it comes.
type Reader<'a> = &'a mut (dyn FnMut(&[u8]) + Send);

pub(crate) struct JobContext<'a> {
    pub(crate) job: &'a Job<'a>,
    pub(crate) workspace: &'a Workspace,
    pub(crate) unit: UnitCall<'a>,
    pub(crate) checkout: &'a Path,
    /// The workspace's folder.
    pub(crate) folder: PathBuf,
    pub(crate) folders: Folders,
    places: OnceCell<Places>,
    pub(crate) settings: &'a Settings,
    pub(crate) memo: &'a Memo,
    pub(crate) config: cargo_config2::Config,
    pub(crate) start: SystemTime,
    /// From the start of the run to the end of the job before this one.
    pub(crate) earlier_jobs: Range<SystemTime>,
    /// The outputs that the tests are using.
    pub(crate) outputs: RefCell<OutputCheck>,
    pub(crate) reports: DatedReports,
    /// The members that every call builds, if a smaller build has proved wrong.
    pub(crate) whole_build: Option<Vec<&'a Package>>,
    /// What the job must do over, since its first try shows nothing.
    pub(crate) redo: RefCell<Redo>,
    /// Once this is set, nothing more is started.
    pub(crate) stop: Cell<Option<Stop>>,
}

/// Why some suites did not run as they would in a plain, full run.
#[derive(Default)]
pub(crate) struct Redo {
    /// The watch has got in the build's way, as this says.
    pub(crate) of_build: Option<String>,
    /// The same for single suites.
    pub(crate) disturbed: BTreeMap<Suite, String>,
    /// These have looked for the outputs of steps that a full run has, and that this build has left out.
    pub(crate) lacking: BTreeMap<Suite, BTreeSet<StepId>>,
    /// These have changed the checkout, so a second attempt would not start as the first did.
    pub(crate) unrepeatable: BTreeSet<Suite>,
}

impl<'a> JobContext<'a> {
    pub(crate) fn new(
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
            earlier_jobs: cargo
                .finished_jobs
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .clone(),
            outputs: RefCell::default(),
            whole_build: whole_build
                .map(|names| workspace.members_named(names.iter().map(String::as_str))),
            redo: RefCell::default(),
            stop: Cell::new(None),
        })
    }

    /// For use once the build has made its folders.
    pub(crate) fn places(&self) -> &Places {
        self.places.get_or_init(|| Places::new(self.checkout, &self.folders))
    }

    /// The keys of the nodes that the job's suites are built from.
    pub(crate) fn needed_nodes(&self) -> HashSet<&'a str> {
        let snapshot = self.job.snapshot;
        let targets = self.job.suites.iter().filter_map(|suite| snapshot.target(&suite.target));
        let nodes = snapshot.reachable(targets.map(|target| target.node));
        nodes.into_iter().map(|node| &*snapshot.nodes()[node].key).collect()
    }

    /// Whether the steps of the build are watched.
    pub(crate) fn watches_build(&self) -> bool {
        self.job.watch.is_some_and(|watch| watch.covers_build)
    }

    /// Whether a server compiles in the place of rustc.
    pub(crate) fn has_compiler_cache(&self) -> bool {
        let wrapper = self.config.build.rustc_wrapper.as_ref();
        wrapper
            .and_then(|wrapper| wrapper.file_stem())
            .is_some_and(|name| name == "sccache" || name == "cachepot")
    }

    /// Runs tests, whose output goes to the user. There is no status if the job was stopped.
    pub(crate) fn stream(
        &self,
        command: &mut Command,
        roles: Option<&Roles>,
        stderr_reader: Option<Reader<'_>>,
    ) -> Result<Option<ExitStatus>, Error> {
        // No pass could record what is piped in.
        if !std::io::stdin().is_terminal() {
            command.stdin(Stdio::null());
        }
        let is_quiet = self.job.quiet_stdout;
        self.relayed(command, stderr_reader, |command, relay| {
            let stdout = || match relay {
                Some(relay) if is_quiet || downwind_os::outputs_are_one() => Stdout::Relayed(relay),
                _ if is_quiet => Stdout::ToStderr,
                _ => Stdout::Inherit,
            };
            self.with_outputs_checked(|limit| {
                self.watched(command, roles, |command| {
                    downwind_os::stream(command, stdout(), limit)
                })
            })
        })?
    }

    /// Runs a build, whose messages tell what it has replaced.
    pub(crate) fn stream_build(
        &self,
        command: &mut Command,
        read: Reader<'_>,
        roles: Option<&Roles>,
    ) -> Result<Option<ExitStatus>, Error> {
        self.relayed(command, None, |command, _| {
            self.within_limit(|limit| {
                self.watched(command, roles, |command| {
                    downwind_os::stream(command, Stdout::Lines(read), limit)
                })
            })
        })?
    }

    /// Relays the command's standard error, if it has a reader or will name downwind's own timing report.
    fn relayed<T>(
        &self,
        command: &mut Command,
        mut reader: Option<Reader<'_>>,
        run: impl FnOnce(&mut Command, Option<Stdio>) -> T,
    ) -> Result<T, Error> {
        let has_own_report = self.reports.is_own(command);
        if reader.is_none() && !has_own_report {
            return Ok(run(command, None));
        }
        let mut filter = ReportLineFilter::default();
        let edit = |chunk: &[u8]| {
            if let Some(read) = &mut reader {
                read(chunk);
            }
            if has_own_report { filter.filter(chunk) } else { chunk.to_vec() }
        };
        Ok(downwind_os::relay_stderr(command, edit, |command, relay| run(command, Some(relay)))?)
    }

    /// Makes a call, and adds the traces of its steps to `roles`.
    pub(crate) fn watched<T: Send>(
        &self,
        command: &mut Command,
        roles: Option<&Roles>,
        run: impl FnOnce(&mut Command) -> T + Send,
    ) -> T {
        self.reports.note(command, |command| {
            let Some((roles, watch)) = roles.zip(self.job.watch) else { return run(command) };
            downwind_trace::add_go_between(command);
            // With no trace, no step is known, and no pass counts.
            let (ended, traces) =
                downwind_trace::trace(&watch.watcher.scope(), roles, || run(command));
            roles.add_traces(traces.unwrap_or_default());
            ended
        })
    }

    /// Checks the outputs before and after, so that a later call cannot hide another build's work.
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
