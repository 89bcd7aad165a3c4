//! Says what to trace of test binaries, and turns their traces into reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use downwind_engine::backend::JobReport;
use downwind_schema::ids::Suite;
use downwind_schema::reads::{Observed, PathState, Reads};
use downwind_trace::{Seen, Stamp, Trace, TracedPaths};
use foldhash::HashMap;

use super::identity;
use super::learning::InputLearner;
use crate::error::Error;
use crate::outputs::built::Built;
use crate::outputs::places::Places;
use crate::run::call::build_call::BuildCall;
use crate::run::call::nextest_config::NextestConfig;
use crate::tool::{self, CargoVersion};
use crate::unit_call::UnitCall;

/// More would make every look-up of the suite slow.
const MOST_READS: usize = 20_000;
/// What any call of Cargo may read in the target folder.
const BOOKKEEPING: [&str; 2] = [".rustc_info.json", "CACHEDIR.TAG"];

/// Why the test binaries of a unit cannot be traced, if they cannot.
pub(crate) fn obstacle(
    folder: &Path,
    unit: &UnitCall<'_>,
    uses_nextest: bool,
) -> Result<Option<String>, Error> {
    let config = tool::config(folder, &unit.env, &unit.args)?;
    let host = CargoVersion::ask(folder, &unit.env)?.host;
    let mut platforms = tool::platforms(&config, &unit.args, &host)?.into_values();
    Ok(if let Err(cause) = downwind_trace::check() {
        Some(cause.to_string())
    } else if platforms.any(|platform| !matches!(config.runner(&platform), Ok(None))) {
        Some("a target runner starts them".to_owned())
    } else if uses_nextest && NextestConfig::read(folder, unit).has_scripts {
        Some("nextest's config has scripts".to_owned())
    } else if unit.args.platforms.len() > 1 {
        Some("they are built for several platforms".to_owned())
    } else {
        None
    })
}

pub(crate) fn trace_scope(
    call: &BuildCall<'_>,
    built: &Built<'_>,
    suites: &[&Suite],
) -> TracedPaths {
    let places = call.places();
    let binary = |suite: &&Suite| built.executables[*suite].canonicalize().unwrap_or_default();
    TracedPaths {
        folders: [&places.checkout, &places.output, &places.intermediate]
            .map(PathBuf::clone)
            .into(),
        git_folders: places.git_folders(),
        binaries: suites.iter().map(binary).collect(),
        harmless_services: call.settings.harmless_services.clone(),
    }
}

/// Reports what each suite is and has read. The traces are in the order of the suites.
pub(crate) fn report(
    call: &BuildCall<'_>,
    built: &Built<'_>,
    suites: &[&Suite],
    traces: &[Trace],
    report: &mut JobReport,
) {
    let started =
        suites.iter().zip(traces).filter_map(|(suite, trace)| Some((*suite, trace.binary?)));
    report.binaries.extend(identity::of_binaries(call, built, started.collect()));
    let is_unoptimised = built.optimised.is_empty() && !built.has_optimising_flags;
    let mut reader = ReadsCollector { call, built, is_unoptimised, known: HashMap::default() };
    let learner = InputLearner::new(call);
    for (&suite, trace) in
        suites.iter().zip(traces).filter(|(suite, _)| report.results.contains_key(suite))
    {
        let reads = match &trace.blind_spot {
            Some(cause) => Err(cause.clone()),
            None if !report.binaries.contains_key(suite) => {
                Err("its binary was not seen to start, or was replaced".to_owned())
            }
            None => reader.reads(trace),
        };
        report
            .observed
            .insert(suite.clone(), reads.map_or_else(Observed::Incomplete, Observed::Reads));
        let (learned_inputs, undeclared_reads) = learner.of_run(&suite.target, trace, traces);
        report.learned_inputs.extend(learned_inputs);
        if !undeclared_reads.is_empty() {
            report.undeclared_reads.insert(suite.clone(), undeclared_reads);
        }
    }
}

struct ReadsCollector<'a> {
    call: &'a BuildCall<'a>,
    built: &'a Built<'a>,
    is_unoptimised: bool,
    /// Many suites read the same files.
    known: HashMap<(Stamp, bool), Option<PathState>>,
}

impl ReadsCollector<'_> {
    fn reads(&mut self, trace: &Trace) -> Result<Reads, String> {
        let places = self.call.places();
        let tree = self.call.job.snapshot.tree();
        // Skipping a suite that writes a source would leave the tree other than a full run does.
        if let Some(path) = trace
            .written
            .iter()
            .filter_map(|path| places.source(path))
            .find(|path| tree.find(path).is_some())
        {
            return Err(format!("it writes {path}"));
        } else if trace.seen.len() > MOST_READS {
            return Err(format!("it uses over {MOST_READS} paths"));
        }
        let mut reads = BTreeMap::new();
        for (path, seen) in &trace.seen {
            let Some((prefix, inside)) = places.name(path) else { continue };
            let name =
                inside.to_str().ok_or_else(|| format!("{} is not UTF-8", inside.display()))?;
            let found = match *seen {
                Seen::Whole(found) => Some(found),
                Seen::File { stamp, is_opened } => {
                    let is_library = path.extension().is_some_and(|extension| extension == "so");
                    self.content(path, stamp, !prefix.is_empty() && (!is_opened || is_library))
                }
            };
            let found =
                found.ok_or_else(|| format!("{} changed after it was read", path.display()))?;
            if !prefix.is_empty() && found.has_content() && !self.is_cargos(path, inside, found) {
                return Err(format!(
                    "it reads {name}, which an earlier run left in the target folder"
                ));
            }
            reads.insert(format!("{prefix}{name}"), found);
        }
        Ok(Reads(reads))
    }

    /// Whether a file in Cargo's folders is of this build. What any other was made from is not known.
    fn is_cargos(&self, path: &Path, inside: &Path, found: PathState) -> bool {
        let binary = self.built.executables.values().next();
        let profile = binary.and_then(|binary| binary.parent()?.parent()?.file_name());
        let is_in_profile =
            !inside.starts_with("tmp") && inside.iter().take(2).any(|name| Some(name) == profile);
        let has_suffix =
            |suffix: &&str| path.extension().is_some_and(|extension| extension == *suffix);
        let is_same = |a: &Path, b: &Path| a.iter().rev().take(2).eq(b.iter().rev().take(2));
        let is_built =
            || {
                matches!(found, PathState::Program(_))
                    || ["a", "rlib", "rmeta", "so"].iter().any(has_suffix)
                    || self.built.scripts.iter().any(|script| {
                        path.ancestors().any(|folder| is_same(folder, &script.out_dir))
                    })
                    || self
                        .built
                        .outputs
                        .iter()
                        .flat_map(|output| &output.files)
                        .any(|file| file.ends_with(inside))
            };
        is_in_profile && is_built() || BOOKKEEPING.iter().any(|name| inside == Path::new(name))
    }

    fn content(&mut self, path: &Path, stamp: Stamp, may_be_program: bool) -> Option<PathState> {
        let program = || identity::program(self.call.memo, path, stamp, self.is_unoptimised);
        let file = || downwind_trace::found_at(path, &PathState::File(Default::default())).ok();
        let found = *self
            .known
            .entry((stamp, may_be_program))
            .or_insert_with(|| if may_be_program { program().or_else(file) } else { file() });
        if Stamp::at(path) == Some(stamp) { found } else { None }
    }
}

/// A later job will not find the temporary files of this one. So a binary that writes one which
/// another binary uses must not be skipped for its reads.
pub(crate) fn flag_providers(places: &Places, traces: &mut [Trace]) {
    let is_temporary = |path: &&PathBuf| {
        places.name(path).is_some_and(|(prefix, inside)| {
            !prefix.is_empty() && inside.iter().take(2).any(|name| name == "tmp")
        })
    };
    for writer in 0..traces.len() {
        let is_used_by_another = |path: &PathBuf| {
            let mut others = traces.iter().enumerate().filter(|(reader, _)| *reader != writer);
            others.any(|(_, other)| other.seen.contains_key(path) && !other.written.contains(path))
        };
        if traces[writer].written.iter().filter(is_temporary).any(is_used_by_another) {
            let cause = "another test binary uses what it leaves in CARGO_TARGET_TMPDIR";
            traces[writer].blind_spot.get_or_insert_with(|| cause.to_owned());
        }
    }
}
