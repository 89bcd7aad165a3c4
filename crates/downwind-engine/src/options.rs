//! Joins config, flags and the CI system's word into the rules of one run.

use std::sync::Arc;

use downwind_core::decide::{Trust, TrustedScopes, job_scope};
use downwind_core::graph::Unit;
use downwind_schema::records::Origin;

use crate::backend::Services;
use crate::config::Config;
use crate::request::Request;

/// The rules of one run.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) trust: Trust,
    /// Where the run takes place, but for its commit and tree.
    pub(crate) origin: Origin,
    /// Changing any of these changes every fingerprint.
    pub(crate) salts: Vec<String>,
    /// Tells apart runs that cover different things: the folder, the config, the evidence and the patterns.
    pub(crate) run_coverage: Vec<String>,
}

impl Options {
    pub(crate) fn new(request: &Request, config: &Config, services: &Services) -> Self {
        let repository = services.repository().ok();
        let origin = origin(request, config, services);

        let mut trust = config.trust.clone();
        trust.no_cache |= request.no_cache || services.ci.distrusts_passes();
        trust.shadow |= request.shadow;
        trust.evidence = request.evidence.unwrap_or(trust.evidence);
        if services.store.location().is_shared() && !config.shares_greens {
            let named = config.trusted_branch.clone().or_else(|| services.ci.default_branch());
            let trusted = named.or_else(|| repository?.default_branch()).unwrap_or_default();
            trust.trusted_scopes = TrustedScopes::Branch { own: origin.scope.clone(), trusted };
        }

        // Two workspaces may have crates of one name, and must not share what is known of their steps.
        let workspace = Some(config.prefix().to_string()).filter(|prefix| !prefix.is_empty());
        let salts = [
            config.salt.clone(),
            services.environment.get("DOWNWIND_SALT"),
            request.salt.clone(),
            workspace,
        ];

        let folder = repository.and_then(|repository| repository.inside(&request.folder));
        let mut run_coverage = vec![
            folder.unwrap_or_default().to_string(),
            config.digest.to_string(),
            trust.evidence.name().to_owned(),
        ];
        run_coverage.extend_from_slice(&request.patterns);
        run_coverage.extend(request.excluded.iter().map(|name| format!("--exclude={name}")));
        let tasks = requested_tasks(request, config).map(|unit| unit.name.to_string());
        run_coverage.extend(tasks);
        if !request.work.has_tests() {
            run_coverage.push("no tests".to_owned());
        }
        if request.all_kinds {
            run_coverage.push("--kind=all".to_owned());
        }
        Self { trust, origin, salts: salts.into_iter().flatten().collect(), run_coverage }
    }
}

/// The tasks of the config that a request is about.
pub(crate) fn requested_tasks<'a>(
    request: &Request,
    config: &'a Config,
) -> impl Iterator<Item = &'a Arc<Unit>> {
    let is_requested = |name: &str| request.work.has_task(name);
    config.tasks.iter().filter(move |unit| unit.name.task().is_some_and(is_requested))
}

fn origin(request: &Request, config: &Config, services: &Services) -> Origin {
    let lane = request.lane.clone().filter(|lane| !lane.is_empty()).or_else(|| config.lane.clone());
    let own = Origin { lane, ..services.ci.origin(services.repository().ok()) };
    let Some(assignment) = &request.assignment else { return own };
    // A shard is recorded as its plan was, since its checkout is often on no branch.
    let planned = &assignment.plan().origin;
    Origin {
        scope: job_scope(&planned.scope, &own.scope).to_owned(),
        link: own.link.or_else(|| planned.link.clone()),
        ..planned.clone()
    }
}
