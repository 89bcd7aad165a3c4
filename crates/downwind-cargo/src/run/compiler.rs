//! Runs one Cargo build until nothing in it is stale, and reads from its messages what happened.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use bstr::ByteSlice;
use downwind_core::Suite;
use downwind_engine::{Attention, Stop};
use downwind_process::Stdout;
use foldhash::HashMap;
use serde::Deserialize;

use super::call::{Call, Context};
use super::ledger::{Ledger, Output};
use super::telemetry::Telemetry;
use super::{leftovers, suite};
use crate::error::Error;
use crate::graph::Part;
use crate::tool;
use crate::workspace::{MANIFEST, Package, TargetKind, target_kind};

/// What came of a build.
#[derive(Default)]
pub(super) struct Built<'a> {
    pub(super) succeeded: bool,
    /// What did not compile.
    pub(super) broken: Vec<(&'a Package, Part)>,
    /// The test binaries of every member that was built.
    pub(super) executables: BTreeMap<Suite, PathBuf>,
    pub(super) outputs: Vec<Output<'a>>,
    /// The runs of build scripts, those of third-party crates too.
    pub(super) scripts: Vec<Script>,
    /// The packages of the repository that a profile optimises.
    pub(super) optimised: Vec<&'a Package>,
    /// Flags for rustc may optimise any package.
    pub(super) has_optimising_flags: bool,
}

/// Cargo's message on one run of a build script.
#[derive(Deserialize)]
pub(super) struct Script {
    pub(super) package_id: String,
    /// What it sets for rustc and for its package's tests.
    pub(super) env: Vec<(String, String)>,
    pub(super) out_dir: PathBuf,
    /// Folders of libraries, each perhaps after its kind and a `=`.
    pub(super) linked_paths: Vec<String>,
}

impl<'a> Built<'a> {
    /// With a later build that makes no test binaries.
    pub(super) fn and(mut self, mut later: Self) -> Self {
        self.outputs.append(&mut later.outputs);
        self.scripts.append(&mut later.scripts);
        self.optimised.append(&mut later.optimised);
        Self { succeeded: later.succeeded, broken: later.broken, ..self }
    }

    /// `None` for a third-party crate.
    pub(super) fn package_of(&self, id: &str) -> Option<&'a Package> {
        self.outputs.iter().find(|output| output.package_id == id).map(|output| output.package)
    }
}

impl Script {
    /// An id is `URL#NAME@VERSION`, or `URL#VERSION` if the URL's path ends in the name.
    pub(super) fn package_name(&self) -> &str {
        let (url, fragment) = self.package_id.rsplit_once('#').unwrap_or_default();
        let in_url = || url.split('?').next()?.rsplit('/').next();
        fragment.split_once('@').map(|(name, _)| name).or_else(in_url).unwrap_or_default()
    }
}

pub(super) struct Compiler<'a> {
    by_manifest: HashMap<PathBuf, &'a Package>,
    ledger: Ledger<'a>,
    start: SystemTime,
    pub(super) telemetry: Telemetry<'a>,
}

/// The parts of Cargo's JSON messages that are used.
#[derive(Deserialize)]
struct Message {
    package_id: String,
    manifest_path: PathBuf,
    target: MessageTarget,
    profile: Option<Profile>,
    #[serde(default)]
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
    fresh: Option<bool>,
    message: Option<Diagnostic>,
}

#[derive(Deserialize)]
struct MessageTarget {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
    opt_level: String,
}

#[derive(Deserialize)]
struct Diagnostic {
    level: String,
    rendered: Option<String>,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let manifest = |package: &Package| {
            context
                .checkout
                .join(Path::new(&*package.folder.child(MANIFEST).as_bytes().to_path_lossy()))
        };
        let by_manifest =
            context.workspace.packages.iter().map(|package| (manifest(package), package)).collect();
        Self {
            by_manifest,
            start: SystemTime::now(),
            ledger: Ledger::open(context),
            telemetry: Telemetry::start(context),
        }
    }

    /// An output that Cargo takes for fresh, and the ledger cannot vouch for, is removed and built
    /// again. If Cargo does not notice that, it is told to clean the package.
    pub(super) fn compile(
        &mut self,
        call: &Call<'_>,
        command: &mut Command,
    ) -> Result<Built<'a>, Error> {
        let is_coloured = std::io::stderr().is_terminal() && !downwind_process::wants_no_colour();
        command.arg(if is_coloured {
            "--message-format=json-diagnostic-rendered-ansi"
        } else {
            "--message-format=json"
        });
        let mut strikes: HashMap<Vec<PathBuf>, usize> = HashMap::default();
        loop {
            let built = self.compile_once(call, command)?;
            let runs = self.script_runs(&built, &strikes);
            let stale = [self.ledger.review(&built.outputs), self.ledger.review(&runs)].concat();
            if stale.is_empty() || call.stop.get().is_some() {
                self.ledger.save();
                return Ok(built);
            }
            (call.job.progress)("Rebuilding what the target folder holds from unknown sources");
            for output in stale {
                match *strikes
                    .entry(output.files.clone())
                    .and_modify(|count| *count += 1)
                    .or_default()
                {
                    0 => output.remove(),
                    1 => drop(tool::answer(
                        call.in_profile("clean").arg("--package").arg(&output.package_id),
                        "clean",
                    )?),
                    _ => {
                        return Err(Error::Usage(
                            format!("Cargo will not rebuild {}", output.package.name),
                            "delete the target folder",
                        ));
                    }
                }
            }
        }
    }

    /// What the repository's build scripts have written. It counts as fresh if some of it is older
    /// than this job, unless the job has `emptied` it, which holds whatever the clocks say.
    fn script_runs(
        &self,
        built: &Built<'a>,
        emptied: &HashMap<Vec<PathBuf>, usize>,
    ) -> Vec<Output<'a>> {
        let run = |script: &Script| {
            let package = built.package_of(&script.package_id)?;
            let (marker, has_older_files) = leftovers::examine(&script.out_dir, self.start)?;
            let (package_id, files) = (script.package_id.clone(), vec![marker]);
            let is_fresh = has_older_files && !emptied.contains_key(&files);
            Some(Output {
                package,
                package_id,
                part: Part::Library,
                is_build_script: false,
                files,
                is_fresh,
            })
        };
        built.scripts.iter().filter_map(run).collect()
    }

    fn compile_once(&mut self, call: &Call<'_>, command: &mut Command) -> Result<Built<'a>, Error> {
        let (mut built, mut has_begun) = (Built::default(), false);
        self.telemetry.before_build();
        let mut take = |line: &[u8]| {
            has_begun = true;
            if let Ok(message) = serde_json::from_slice(line) {
                self.take(call, message, &mut built);
            } else {
                built.scripts.extend(serde_json::from_slice::<Script>(line));
            }
        };
        let status = call.stream_to(command, Stdout::Lines(&mut take))?;
        self.telemetry.after_build();
        if !has_begun && status.is_some_and(|status| status.code().is_some_and(|code| code != 0)) {
            call.stop.set(Some(Stop::Refused));
        }
        Ok(Built { succeeded: status.is_some_and(|status| status.success()), ..built })
    }

    fn take(&self, call: &Call<'_>, message: Message, built: &mut Built<'a>) {
        let (package, kind) = (
            self.by_manifest.get(&message.manifest_path).copied(),
            target_kind(&message.target.kind),
        );
        let is_test = message.profile.as_ref().is_some_and(|profile| profile.test);
        let part = match kind {
            TargetKind::Example | TargetKind::Test | TargetKind::Bench => Part::Tests,
            _ if is_test => Part::Tests,
            TargetKind::Binary => Part::Binaries,
            _ => Part::Library,
        };
        if let Some(Diagnostic { level, rendered }) = message.message {
            let is_error = level.starts_with("error");
            built.broken.extend(package.filter(|_| is_error).map(|package| (package, part)));
            // The runner replays the warnings.
            if (is_error || call.args.no_run) && call.job.attention != Attention::Inspect {
                let _ = std::io::stderr().write_all(rendered.unwrap_or_default().as_bytes());
            }
        }
        let Some((package, is_fresh)) = package.zip(message.fresh) else { return };
        if let Some(executable) = message.executable.filter(|_| is_test) {
            built.executables.extend(
                suite::binary(&package.name, kind, &message.target.name)
                    .map(|suite| (suite, executable)),
            );
        }
        let is_build_script = kind == TargetKind::BuildScript;
        let is_linked = is_test || !matches!(kind, TargetKind::BuildScript | TargetKind::ProcMacro);
        if is_linked && message.profile.is_some_and(|profile| profile.opt_level != "0") {
            built.optimised.push(package);
        }
        built.outputs.push(Output {
            package,
            package_id: message.package_id,
            part,
            is_build_script,
            files: message.filenames,
            is_fresh,
        });
    }
}
