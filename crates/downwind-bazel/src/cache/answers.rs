//! From Bazel's events and log to an answer for each test.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use downwind_core::graph::TargetInfo;
use downwind_core::select::{CacheAnswer, Obstacle, ObstacleKind};
use downwind_schema::path::RepoPath;

use super::grpc_log::{LogSummary, TEST_MNEMONIC};
use crate::client::events::wire::{Configured, TestResult};
use crate::client::events::{Events, FailedAction, NO_STRATEGY, TargetEvents};
use crate::client::messages::analysis_error;
use crate::client::messages::one_line;
use crate::client::options::Options;

/// Each keeps a test's result from being read from the cache.
const UNCACHEABLE_TAGS: [&str; 5] =
    ["external", "no-cache", "no-remote-cache", "no-remote", "local"];
/// These allow caching, but Bazel looks such a test up only on its way to running it.
const LOCAL_ONLY_TAGS: [&str; 3] = ["exclusive", "exclusive-if-local", "no-remote-exec"];

/// One answer for each test of the universe.
pub(super) fn answers(events: &Events, log: &LogSummary, options: &Options) -> Vec<CacheAnswer> {
    let denials: Vec<_> =
        events.actions.iter().map(|action| denial(action, events, log, options)).collect();
    let mut own_runs = HashMap::<&str, Vec<usize>>::new();
    for (number, action) in events.actions.iter().enumerate() {
        if &*action.mnemonic == TEST_MNEMONIC {
            own_runs.entry(&action.label).or_default().push(number);
        }
    }
    let answer = |(id, target): (&Arc<str>, &TargetEvents)| {
        let actions = target.blockers.iter().chain(own_runs.get(&**id).into_iter().flatten());
        let mut obstacles: BTreeSet<_> = actions.map(|&number| denials[number].clone()).collect();
        obstacles.extend(breakage(id, target, events));
        let is_cached = |attempts: &&Vec<TestResult>| attempts.iter().all(is_cached_pass);
        let cached_passes = target.attempts.values().filter(is_cached).count();
        let has_passed = target.summaries.iter().all(|summary| summary.overall_status == "PASSED");
        if obstacles.is_empty() && (target.summaries.is_empty() || !has_passed) {
            obstacles.insert(match barring_tag(target) {
                Some(tag) => obstacle(ObstacleKind::Uncacheable, id, TEST_MNEMONIC, &tag),
                None => obstacle(ObstacleKind::Unexplained, id, "", ""),
            });
        }
        let obstacles = obstacles.into_iter().collect();
        CacheAnswer { id: id.clone().into(), shards: target.shards, cached_passes, obstacles }
    };
    events.targets.iter().filter(|(_, target)| target.is_in_universe()).map(answer).collect()
}

/// What a plan can group each test by.
pub(super) fn target_info(events: &Events) -> BTreeMap<Arc<str>, TargetInfo> {
    let target_info = |(id, target): (&Arc<str>, &TargetEvents)| {
        let package = id.split_once("//").and_then(|(_, rest)| rest.split(':').next());
        let Configured { target_kind, test_size, tag } = &target.configured;
        let target_info = TargetInfo {
            folder: RepoPath::new(package.unwrap_or_default()),
            kind: target_kind.trim_end_matches(" rule").into(),
            tags: tag.iter().map(|tag| tag.as_str().into()).collect(),
            size: test_size.as_deref().map(Arc::from),
        };
        (id.clone(), target_info)
    };
    events.targets.iter().map(target_info).collect()
}

/// The actions that failed for real, in a build of the test `id`.
pub(super) fn build_failures(id: &str, build: &Events) -> Vec<Obstacle> {
    let blockers = build.targets.get(id).into_iter().flat_map(|target| &target.blockers);
    let failures = blockers.map(|&number| failure(&build.actions[number]));
    failures.collect::<BTreeSet<_>>().into_iter().collect()
}

fn is_cached_pass(attempt: &TestResult) -> bool {
    let how = &attempt.execution_info;
    attempt.status == "PASSED" && how.cached_remotely && how.strategy == "remote cache hit"
}

/// Why an action did not complete in the probe, where nothing may be executed.
fn denial(action: &FailedAction, events: &Events, log: &LogSummary, options: &Options) -> Obstacle {
    let with = |kind, detail: &str| obstacle(kind, &action.label, &action.mnemonic, detail);
    let is_test = &*action.mnemonic == TEST_MNEMONIC;
    // The tags of a test do not apply to the actions that build it.
    let tag = if is_test { events.targets.get(&action.label).and_then(barring_tag) } else { None };
    let uncacheable =
        |otherwise: &str| with(ObstacleKind::Uncacheable, tag.as_deref().unwrap_or(otherwise));
    let key = (action.label.to_string(), action.mnemonic.to_string());
    let replies = log.replies.get(&key).copied().unwrap_or_default();
    match &*action.detail.spawn.code {
        NO_STRATEGY => uncacheable("it must run locally"),
        "EXECUTION_DENIED" if replies.miss => with(ObstacleKind::Miss, ""),
        "EXECUTION_DENIED" if replies.hit => with(ObstacleKind::Unusable, ""),
        "EXECUTION_DENIED" => {
            uncacheable(barring_option(options, is_test).unwrap_or("Bazel does not look it up"))
        }
        _ if action.mnemonic.is_empty() => with(ObstacleKind::Unexplained, ""),
        _ => failure(action),
    }
}

fn failure(action: &FailedAction) -> Obstacle {
    obstacle(ObstacleKind::Broken, &action.label, &action.mnemonic, &action.detail.message)
}

/// What is wrong with a target apart from its actions.
fn breakage(id: &Arc<str>, target: &TargetEvents, events: &Events) -> Option<Obstacle> {
    let message = match (analysis_error(target, events), &target.unbuilt) {
        (Some(message), _) => message,
        // The validation aspect names neither the action that was denied nor a reason.
        (None, Some(message)) if target.blockers.is_empty() && message.is_empty() => {
            return Some(obstacle(ObstacleKind::Unexplained, id, "", ""));
        }
        (None, Some(message)) if target.blockers.is_empty() => message,
        _ => return None,
    };
    Some(obstacle(ObstacleKind::Broken, id, "", message))
}

fn barring_tag(target: &TargetEvents) -> Option<String> {
    let mut tags = UNCACHEABLE_TAGS.iter().chain(&LOCAL_ONLY_TAGS);
    let tag = tags.find(|tag| target.tags.iter().any(|own| own == *tag))?;
    Some(format!("it is tagged `{tag}`"))
}

fn barring_option(options: &Options, is_test: bool) -> Option<&'static str> {
    if options.switch("remote_accept_cached") == Some(false) {
        Some("--noremote_accept_cached is set")
    } else if is_test && options.switch("cache_test_results") == Some(false) {
        Some("--nocache_test_results is set")
    } else if is_test && options.value("runs_per_test").is_some_and(|runs| runs != "1") {
        Some("--runs_per_test is set")
    } else {
        None
    }
}

fn obstacle(kind: ObstacleKind, target: &Arc<str>, mnemonic: &str, detail: &str) -> Obstacle {
    let unless_empty = |text: &str| (!text.is_empty()).then(|| text.into());
    let mnemonic = unless_empty(mnemonic);
    let detail = unless_empty(&one_line(detail));
    Obstacle { kind, target: target.clone(), mnemonic, detail }
}
