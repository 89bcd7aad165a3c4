//! Builds packages and runs their tests.

mod build;
mod build_reads;
mod build_set;
mod call;
mod compiler;
mod doctor;
mod feature_cover;
mod gates;
mod identity;
mod inspection;
mod learning;
mod ledger;
mod leftovers;
mod libtest;
mod line;
mod nextest;
mod nextest_config;
mod nextest_status;
mod observation;
mod places;
mod runner;
mod selectors;
mod shim;
mod suite;
mod telemetry;
mod testing;
mod transcript;

use std::collections::BTreeMap;

use downwind_core::{Look, Suite, SuiteResult, Unit};
use downwind_engine::{Job, Purpose, Revision, RunReport};
use downwind_trace::Trace;

pub use doctor::Examination;
pub(crate) use observation::obstacle;
pub(crate) use runner::nextest_version;
pub(crate) use suite::{is_binary, suites};

use crate::Cargo;
use crate::error::Error;
use crate::tool::{self, Folders};
use call::Context;
use compiler::Compiler;
use places::Places;

/// What one runner made of its share of the suites.
struct Ran {
    succeeded: bool,
    results: BTreeMap<Suite, SuiteResult>,
    /// In the order of the suites, if they were watched.
    traces: Vec<Trace>,
}

/// Does the work of a shim or of a trace's keeper if this process was started as one, and returns
/// its exit code.
pub fn run_as_helper() -> Option<std::process::ExitCode> {
    shim::run_as_shim().or_else(downwind_trace::run_as_keeper)
}

pub(crate) fn look<'a>(
    cargo: &'a Cargo<'_>,
    head: &Revision,
    unit: &Unit,
) -> Result<Box<Look<'a>>, Error> {
    let folder = cargo.folder(&cargo.side(head)?.workspace);
    let args = cargo.settings.args_for(Purpose::Tests(unit))?;
    let folders = Folders::new(&folder, &tool::config(&folder, &unit.env)?, &args);
    let (places, memo) =
        (Places::new(cargo.contents.source.root(), &folders), &cargo.contents.memo);
    Ok(Box::new(move |name, like| identity::look(memo, &places, name, like)))
}

pub(crate) fn run(cargo: &Cargo<'_>, job: &Job<'_>) -> Result<RunReport, Error> {
    let side = cargo.side(job.head)?;
    let unit = cargo.settings.call(&side.workspace, job.purpose)?;
    let context = Context::new(cargo, &side.workspace, unit, job)?;
    let mut compiler = Compiler::new(&context);
    let mut report = RunReport { succeeded: true, ..RunReport::default() };
    match job.purpose {
        Purpose::Tests(_) => {
            testing::run_tests(cargo, &side, &context, &mut compiler, &mut report)?
        }
        Purpose::Gates => gates::build_gates(&context, &mut compiler, &mut report)?,
    }
    (report.compiled, report.sccache) = compiler.telemetry.finish();
    Ok(RunReport { stop: context.stop.get(), ..report })
}
