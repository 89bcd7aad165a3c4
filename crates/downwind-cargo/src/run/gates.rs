//! Compiles each deployable binary by itself.

use downwind_engine::backend::JobReport;
use downwind_schema::results::{Status, SuiteResult};

use super::call::{Call, Context};
use super::compiler::Compiler;
use super::learning::Learner;
use super::timings::TIMINGS;
use crate::error::Error;

pub(super) fn build_gates<'a>(
    context: &'a Context<'a>,
    compiler: &mut Compiler<'a>,
    report: &mut JobReport,
) -> Result<(), Error> {
    for suite in context.job.suites {
        (context.job.progress)(&format!("Compiling the binary {} by itself", suite.name));
        let package = context.workspace.members_named([&*suite.target].into_iter());
        let call = Call::new(context, &package, &package, None);
        let start = std::time::Instant::now();
        let built = compiler.compile(
            &call,
            call.cargo_build("build").arg(format!("--bin={}", suite.name)).arg(TIMINGS),
        )?;
        report.learned_inputs.extend(Learner::new(context).of_build(&built));
        report.succeeded &= built.succeeded;
        if context.stop.get().is_some() {
            break;
        }
        let status = if built.succeeded {
            Status::Passed
        } else {
            (context.job.on_failure)(suite);
            Status::Failed
        };
        report.results.insert(
            suite.clone(),
            SuiteResult { ms: start.elapsed().as_millis() as u64, ..status.into() },
        );
    }
    Ok(())
}
