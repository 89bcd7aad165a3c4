//! The arguments that a plan hands on to its shards.

use super::split::Planning;
use downwind_schema::plan_file::PlannedWorkspace;
use std::path::Path;
use std::sync::Arc;

use downwind_schema::ids::CheckKind;
use downwind_schema::plan_file::PlanArguments;

use crate::context::Context;
use crate::failure::Failure;
use crate::ports::Event;
use crate::repository::with_real_folder;
use crate::request::{Assignment, Request, ToolCall, Work};

/// What each shard must repeat. A plan is passed around, so it keeps no credentials.
pub(crate) fn plan_arguments(
    context: &Context<'_>,
    first: &PlannedWorkspace,
    planning: Planning<'_>,
) -> PlanArguments {
    let Planning { request, named_config, .. } = planning;
    let options = context.options();
    let place = |path: &Path| Some(context.repository().ok()?.inside(path)?.to_text().into_owned());
    let args = downwind_os::redact_arguments(&request.tool.args);
    let has_credentials = args != request.tool.args;
    if has_credentials {
        context.emit(Event::ArgumentsMasked(&args));
    }
    PlanArguments {
        build_system: context.backend.to_owned(),
        via_cache: first.via_cache,
        folder: place(&request.folder).unwrap_or_default(),
        config: named_config.and_then(with_real_folder).and_then(|path| place(&path)),
        config_digest: context.config.digest,
        patterns: request.patterns.clone(),
        excluded: request.excluded.clone(),
        toolchain: request.tool.toolchain.clone(),
        args,
        has_credentials,
        all_kinds: request.all_kinds,
        configurations: request.configurations.clone(),
        shadow: options.trust.shadow,
        no_cache: options.trust.no_cache,
        precise: first.precise,
        hermetic: request.hermetic,
        // The id of a pipeline tells a leftover plan better, where there is one.
        reported_commit: match options.origin.pipeline {
            Some(_) => None,
            None => context.services.ci.reported_commit(),
        },
    }
}

/// The request of a shard: the selection of its plan, under the stricter of the two's rules.
///
/// `given` has what the shard's own command line says.
pub fn shard_request(
    assignment: Arc<Assignment>,
    checkout: &Path,
    given: Request,
) -> Result<Request, Failure> {
    let planned = &assignment.plan().call;
    let differs = |own: &[String], planned: &[String]| !own.is_empty() && own != planned;
    if differs(&given.patterns, &planned.patterns) || differs(&given.excluded, &planned.excluded) {
        return Err(Failure::usage(
            "a shard runs what its plan gives it, and takes no patterns",
            "give them to `downwind plan`",
        ));
    }
    let has_tasks = assignment.plan().checks().any(|check| check.id.kind() == CheckKind::Task);
    Ok(Request {
        folder: checkout.join(&planned.folder),
        patterns: planned.patterns.clone(),
        excluded: planned.excluded.clone(),
        work: if has_tasks { Work::Everything } else { Work::Tests },
        against: None,
        head: None,
        strict: false,
        evidence: Some(assignment.plan().evidence),
        via_cache: planned.via_cache,
        fresh: false,
        precise: planned.precise,
        hermetic: given.hermetic || planned.hermetic,
        all_kinds: planned.all_kinds,
        configurations: planned.configurations.clone(),
        tool: ToolCall {
            args: assignment.arguments(&given.tool.args)?,
            toolchain: planned.toolchain.clone().or(given.tool.toolchain),
            ..given.tool
        },
        no_cache: given.no_cache || planned.no_cache,
        shadow: given.shadow || planned.shadow,
        assignment: Some(assignment.clone()),
        ..given
    })
}
