//! Asks the cache for every test, through a `bazel test` that may execute nothing.

use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use downwind_core::select::{CacheAnswer, ObstacleKind, Probe};
use downwind_engine::failure::Failure;

use super::endpoint::Endpoint;
use super::grpc_log::{self, LogError};
use super::{answers, flags};
use crate::client::bazel::Bazel;
use crate::client::cache_address::CacheAddress;
use crate::client::exit;
use crate::client::invocation::{Invocation, MATCH_NO_TEST, Targets};
use crate::client::lockfile::LockfileGuard;
use crate::client::messages::loading_error;
use crate::client::options::Options;
use crate::client::preflight::Preflight;
use crate::error::Error;

/// How thorough a probe is.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProbeDepth {
    /// Builds what stands between a test and its own lookup.
    pub precise: bool,
    /// Looks up every action, also those that Bazel's server remembers.
    pub fresh: bool,
}

/// What the cache holds for each test. It is an error only if the tests cannot be listed, or
/// there is no cache; after any other failure the probe says that evidence was lost.
pub(super) fn probe(
    bazel: &Bazel,
    preflight: &Preflight,
    depth: ProbeDepth,
    progress: &dyn Fn(&str),
) -> Result<Probe, Failure> {
    let cache = CacheAddress::of(&preflight.options).ok_or(Error::NoCache)?;
    if preflight.candidates.is_empty() {
        return Ok(Probe::default());
    }
    let _lockfile = LockfileGuard::new(&bazel.folder);
    progress(&format!("Asking the cache at {cache}"));
    let probe = check_listening(&cache, &preflight.options).and_then(|()| {
        let endpoint = Endpoint::start(&cache, preflight)?;
        let flags = flags::probe_flags(&preflight.options, &cache, &endpoint.address);
        Prober { bazel, preflight, flags }.probe(depth, progress)
    });
    match probe {
        Ok(probe) => Ok(probe),
        Err(error @ Error::Process(_)) => Err(error.into()),
        Err(error) => {
            Ok(Probe { evidence_lost: Some(error.into()), ..unanswered(bazel, preflight) })
        }
    }
}

/// Bazel 7 can wait for ever on a gRPC cache that refuses connections. Only one on this machine is
/// tried first, since Bazel may reach any other through a proxy.
fn check_listening(cache: &CacheAddress, options: &Options) -> Result<(), Error> {
    let CacheAddress::Grpc(url) = cache else { return Ok(()) };
    let authority = url.rsplit("://").next().unwrap_or_default().trim_end_matches('/');
    let is_local = authority.starts_with("localhost:")
        || authority.parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback());
    if is_local
        && options.value("remote_proxy").is_none()
        && let Err(error) = TcpStream::connect(authority)
        && error.kind() == ErrorKind::ConnectionRefused
    {
        return Err(Error::Cache(error.to_string()));
    }
    Ok(())
}

/// Lists the tests without the cache, each with no hit. If analysis fails too, the incompatible
/// tests stay in the list.
fn unanswered(bazel: &Bazel, preflight: &Preflight) -> Probe {
    let flags = ["--nobuild", "--keep_going", "--remote_cache=", "--remote_executor="];
    let reply =
        Invocation::new(bazel).and_then(|invocation| invocation.ask(flags, Targets::Patterns));
    let events = reply.and_then(|reply| reply.events).unwrap_or_default();
    let stays =
        |id: &&Arc<str>| events.targets.get(*id).is_none_or(|target| target.is_in_universe());
    let answers =
        preflight.candidates.iter().filter(stays).map(|id| CacheAnswer::none(id.clone().into()));
    Probe {
        answers: answers.collect(),
        target_info: answers::target_info(&events),
        ..Probe::default()
    }
}

struct Prober<'a> {
    bazel: &'a Bazel,
    preflight: &'a Preflight,
    flags: Vec<String>,
}

impl Prober<'_> {
    fn probe(&self, depth: ProbeDepth, progress: &dyn Fn(&str)) -> Result<Probe, Error> {
        if depth.fresh {
            self.forget_actions()?;
        }
        let mut probe = self.ask(Targets::Patterns)?;
        if depth.precise {
            self.refine(&mut probe, progress)?;
        }
        Ok(probe)
    }

    /// Other execution properties make the server drop its action results and keep its analysis.
    fn forget_actions(&self) -> Result<(), Error> {
        let change = [MATCH_NO_TEST, "--remote_default_exec_properties=downwind-fresh=1"];
        let flags = self.flags.iter().map(String::as_str).chain(change);
        let reply = Invocation::new(self.bazel)?.ask(flags, Targets::Patterns)?;
        match reply.code() {
            Some(exit::NO_TESTS) => Ok(()),
            _ => Err(reply.unexpected()),
        }
    }

    fn ask(&self, targets: Targets<'_>) -> Result<Probe, Error> {
        let invocation = Invocation::new(self.bazel)?;
        let log = invocation.file("grpc.log");
        let log_flag = format!("--remote_grpc_log={}", log.display());
        let reply = invocation.ask(self.flags.iter().chain([&log_flag]), targets)?;
        match reply.code() {
            Some(exit::SUCCESS | exit::BUILD_FAILED | exit::TESTS_FAILED | exit::NO_TESTS) => {}
            _ => return Err(reply.unexpected()),
        }
        let events = reply.events?;
        let expected = match targets {
            Targets::Patterns => &self.preflight.candidates,
            Targets::Labels(labels) => labels,
        };
        if !events.targets.keys().eq(expected) {
            return Err(Error::TestsChanged);
        }
        if let Some(message) = loading_error(&events) {
            return Err(Error::Loading(message));
        }
        let log = BufReader::with_capacity(1 << 16, File::open(log).map_err(LogError::Io)?);
        let denied = events
            .actions
            .iter()
            .map(|action| (action.label.to_string(), action.mnemonic.to_string()));
        let log = grpc_log::summarise(log, denied)?;
        if let Some(code) = log.failure {
            return Err(Error::Cache(format!("a lookup failed with {code:?}")));
        }
        let answers = answers::answers(&events, &log, &self.preflight.options);
        // A log that is cut between two entries still parses, but lacks hits that the events claim.
        if answers.iter().map(|answer| answer.cached_passes as u64).sum::<u64>() > log.test_hits {
            return Err(LogError::Truncated.into());
        }
        Ok(Probe {
            answers,
            evidence_lost: None,
            lookups: log.lookups,
            target_info: answers::target_info(&events),
        })
    }

    /// Builds the tests that never got as far as their own lookup, and asks for those again.
    fn refine(&self, probe: &mut Probe, progress: &dyn Fn(&str)) -> Result<(), Error> {
        let is_blocked = |answer: &CacheAnswer| {
            let mut mnemonics =
                answer.obstacles.iter().filter_map(|obstacle| obstacle.mnemonic.as_deref());
            mnemonics.any(|mnemonic| mnemonic != grpc_log::TEST_MNEMONIC)
                || answer
                    .obstacles
                    .iter()
                    .any(|obstacle| obstacle.kind == ObstacleKind::Unexplained)
        };
        let mut blocked: Vec<_> =
            probe.answers.iter_mut().filter(|answer| is_blocked(answer)).collect();
        if blocked.is_empty() {
            return Ok(());
        }
        let labels: Vec<_> = blocked.iter().map(|answer| answer.id.to_shared()).collect();
        progress(&format!("Building what {} of the tests need", labels.len()));
        // With the user's own strategies, executor and uploads. The filter leaves no test to run.
        let flags = [MATCH_NO_TEST, "--nobuild_tests_only", "--build_tag_filters=", "--keep_going"];
        let reply = Invocation::new(self.bazel)?.ask(flags, Targets::Labels(&labels))?;
        if !matches!(reply.code(), Some(exit::NO_TESTS | exit::BUILD_FAILED)) {
            return Err(reply.unexpected());
        }
        let build = reply.events?;

        // Bazel adds an rc file's patterns to any labels, so only the patterns give a known set.
        let has_more = self.bazel.args.rc_has_patterns;
        let mut again =
            self.ask(if has_more { Targets::Patterns } else { Targets::Labels(&labels) })?;
        again.answers.retain(|answer| labels.binary_search(&answer.id.to_shared()).is_ok());
        if !again.answers.iter().map(|answer| &*answer.id).eq(labels.iter().map(|label| &**label)) {
            return Err(Error::TestsChanged);
        }
        for (old, mut new) in blocked.iter_mut().zip(again.answers) {
            let failures = answers::build_failures(&new.id, &build);
            if !failures.is_empty() {
                new.obstacles = failures;
            }
            **old = new;
        }
        probe.lookups.hits += again.lookups.hits;
        for (mnemonic, count) in again.lookups.misses {
            *probe.lookups.misses.entry(mnemonic).or_default() += count;
        }
        Ok(())
    }
}
