//! How well a plan is balanced on skewed durations, and how its cost grows with the targets.
//!
//!     cargo bench -p downwind --bench plan

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use downwind_core::graph::{Target, TargetInfo, Unit};
use downwind_core::select::{CacheAnswer, Probe};
use downwind_core::shard::ShardPolicy;
use downwind_engine::backend::{
    EvidenceSource, Examination, Job, JobReport, Location, ResultCache,
};
use downwind_engine::config::Config;
use downwind_engine::context::Context;
use downwind_engine::failure::Failure;
use downwind_engine::repository::Revision;
use downwind_engine::request::{Request, Usage};
use downwind_engine::selected::Selected;
use downwind_engine::shard::Planning;
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::Suite;
use downwind_schema::plan_file::PlanFile;
use downwind_schema::records::{CheckRecord, Record};
use downwind_schema::results::{Status, SuiteResult};
use downwind_store::Address;
use downwind_testkit::ports::{self, OpenedBy};
use downwind_testkit::{Repo, Workspace};
use jiff::Timestamp;
use tempfile::TempDir;

const SEEDS: u64 = 20;
const REPETITIONS: usize = 9;

/// Tests that all missed the cache, and a store with a time for each.
struct CacheMisses {
    probe: Probe,
    times: Vec<u64>,
    folder: TempDir,
    repo: Repo,
}

fn main() {
    // `cargo test --all-targets` starts this too, without the flag.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    println!("Slowest shard over a bound that no split can beat, at worst over {SEEDS} seeds");
    for (targets, shards) in [(50, 4), (200, 16), (2_000, 16), (2_000, 64), (10_000, 256)] {
        let excess = |seed| {
            let case = CacheMisses::new(targets, seed);
            let slowest =
                case.plan(shards).shards.iter().map(|shard| shard.estimate_ms).max().unwrap();
            let even = case.times.iter().sum::<u64>().div_ceil(shards as u64);
            slowest as f64 / case.times.iter().copied().fold(even, u64::max) as f64
        };
        let worst = (0..SEEDS).map(excess).fold(1.0, f64::max);
        println!("{targets:>7} targets, {shards:>3} shards: +{:.1}%", 100.0 * (worst - 1.0));
    }

    let cases = [10_000, 100_000].map(|targets| CacheMisses::new(targets, 0));
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..REPETITIONS {
        for (case, samples) in cases.iter().zip(&mut samples) {
            let start = Instant::now();
            std::hint::black_box(serde_json::to_string(&case.plan(64)).unwrap());
            samples.push(start.elapsed());
        }
    }
    let [small, large] = samples.map(|mut times| *times.select_nth_unstable(REPETITIONS / 2).1);
    let growth = large.as_secs_f64() / small.as_secs_f64();
    println!("A plan for 10,000 targets: {small:.1?}; for 100,000: {large:.1?}, {growth:.1}×");
}

impl CacheMisses {
    /// The times have a Pareto tail: most take a second or two, and a few take minutes.
    fn new(count: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let time = |_| (1000.0 / (1.0 - random.f64()).powf(0.9)).min(600_000.0) as u64;
        let times: Vec<_> = (0..count).map(time).collect();
        let label =
            |number: usize| format!("//area{:03}/package{number:06}:test", number / 1000).into();
        let answers: Vec<_> = (0..count).map(label).map(CacheAnswer::none).collect();
        let record = |(answer, &ms): (&CacheAnswer, &u64)| {
            Record::Check(CheckRecord {
                is_part: false,
                mismatch: None,
                run: "earlier".into(),
                at: Timestamp::now(),
                unit: "default".into(),
                target: answer.id.to_string(),
                suite: "test".into(),
                key: None,
                proof: None,
                cause: None,
                earlier_run: None,
                changed: None,
                changed_in: None,
                result: Some(SuiteResult { ms, ..Status::Passed.into() }),
            })
        };
        let records: Vec<_> = answers.iter().zip(&times).map(record).collect();
        let repo = Workspace::new().build();
        let probe = Probe { answers, ..Probe::default() };
        let case = Self { probe, times, folder: TempDir::new().unwrap(), repo };
        case.address().open().unwrap().append(&records).unwrap();
        case
    }

    fn address(&self) -> Address {
        Address::File(self.folder.path().join("store"))
    }

    /// All that `downwind plan` does once the build tool has answered.
    fn plan(&self, shards: usize) -> PlanFile {
        let address = self.address();
        let git = downwind_git::Git::open(self.repo.folder()).unwrap();
        let services = ports::services(git, OpenedBy(move || address.open()), Arc::default());
        let location = Location::default();
        let request = Request { usage: Usage::Testing, ..Request::default() };
        let config = Config::default();
        let workspace = Box::new(Answered(&self.probe));
        let context = Context::new("bazel", workspace, &location, &request, &config, &services);
        let policy = &ShardPolicy { shards: Some(shards), ..ShardPolicy::default() };
        let describe = &|id: &str, _: &_| format!("cache miss in {id}");
        let planning = Planning { request: &request, policy, named_config: None, describe };
        downwind_engine::pipeline::plan(&context.into(), planning).unwrap().1
    }
}

/// A workspace whose cache has already answered. Planning runs and examines nothing.
struct Answered<'a>(&'a Probe);

impl downwind_engine::backend::Workspace for Answered<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Cache(self)
    }

    fn suites(&self, _: &Revision, _: &Unit, targets: &[&Target]) -> Result<Vec<Suite>, Failure> {
        Ok(targets
            .iter()
            .map(|target| Suite { target: target.id.clone(), name: "test".into() })
            .collect())
    }

    fn target_info(&self, _: &Selected, _: &Target) -> TargetInfo {
        TargetInfo::default()
    }

    fn arguments(&self, _: &Revision, _: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        panic!("a plan lists no arguments")
    }

    fn toolchain(&self, _: &Revision) -> Result<Digest, Failure> {
        Ok(Digest::default())
    }

    fn run(&self, _: &Job<'_>) -> Result<JobReport, Failure> {
        panic!("a plan runs nothing")
    }

    fn diagnose(&self, _: &Examination<'_>) -> Result<Diagnosis, Failure> {
        panic!("a plan examines nothing")
    }
}

impl ResultCache for Answered<'_> {
    fn probe(&self) -> Result<Probe, Failure> {
        Ok(self.0.clone())
    }

    fn key_options(&self) -> Result<Option<BTreeMap<String, Digest>>, Failure> {
        Ok(None)
    }

    fn is_filled(&self) -> Result<bool, Failure> {
        Ok(false)
    }
}
