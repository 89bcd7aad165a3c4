//! Compiles each deployable binary by itself.

use std::time::Instant;

use downwind_engine::backend::JobReport;
use downwind_schema::results::{Status, SuiteResult};
use downwind_trace::Traces;

use crate::error::Error;
use crate::outputs::timings::TIMINGS;
use crate::run::build::compiler::Compiler;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::call::scope::BuildScope;
use crate::run::observe::learning::InputLearner;

pub(super) fn run_compile_checks<'a>(
    context: &'a JobContext<'a>,
    compiler: &mut Compiler<'a>,
    report: &mut JobReport,
) -> Result<(), Error> {
    for suite in context.job.suites {
        (context.job.progress)(&format!("Compiling the binary {} by itself", suite.name));
        let package = context.workspace.members_named([&*suite.target].into_iter());
        let call = BuildCall::new(context, &BuildScope::of(package), None);
        let start = Instant::now();
        let built = compiler.compile(
            &call,
            call.cargo_build("build").arg(format!("--bin={}", suite.name)).arg(TIMINGS),
        )?;
        report.learned_inputs.extend(InputLearner::new(context).of_build(&built));
        report.succeeded &= built.succeeded;
        if context.stop.get().is_some() || context.redo.borrow().of_build.is_some() {
            break;
        }
        let status = if built.succeeded {
            compiler.report_steps(&built, &[suite], &Traces::default(), report);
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
