//! How well a plan is balanced on skewed durations, and how its cost grows with the targets.
//!
//!     cargo bench -p downwind --bench plan

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use downwind_core::plan_file::{Call, PlanFile};
use downwind_core::records::{CheckRecord, Record};
use downwind_core::sharding::ShardPolicy;
use downwind_core::{CacheAnswer, Digest, Probe, Status, SuiteResult};
use downwind_engine::{
    CachingSystem, Depth, Failure, GuardedStore, Options, Planning, ProbeTester, StoreNotice,
    TestJob, TestReport,
};
use downwind_store::Address;
use jiff::Timestamp;
use tempfile::TempDir;

const SEEDS: u64 = 20;
const REPETITIONS: usize = 9;

/// Tests that all missed the cache, and a store with a time for each.
struct Suite {
    probe: Probe,
    times: Vec<u64>,
    folder: TempDir,
}

fn main() {
    // `cargo test --all-targets` starts this too, without the flag.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    println!("Slowest shard over a bound that no split can beat, at worst over {SEEDS} seeds");
    for (targets, shards) in [(50, 4), (200, 16), (2_000, 16), (2_000, 64), (10_000, 256)] {
        let excess = |seed| {
            let suite = Suite::new(targets, seed);
            let slowest = suite.plan(shards).shards.iter().map(|it| it.estimate_ms).max().unwrap();
            let even = suite.times.iter().sum::<u64>().div_ceil(shards as u64);
            slowest as f64 / suite.times.iter().copied().fold(even, u64::max) as f64
        };
        let worst = (0..SEEDS).map(excess).fold(1.0, f64::max);
        println!("{targets:>7} targets, {shards:>3} shards: +{:.1}%", 100.0 * (worst - 1.0));
    }

    let suites = [10_000, 100_000].map(|targets| Suite::new(targets, 0));
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..REPETITIONS {
        for (suite, samples) in suites.iter().zip(&mut samples) {
            let start = Instant::now();
            std::hint::black_box(serde_json::to_string(&suite.plan(64)).unwrap());
            samples.push(start.elapsed());
        }
    }
    let [small, large] = samples.map(|mut it| *it.select_nth_unstable(REPETITIONS / 2).1);
    let growth = large.as_secs_f64() / small.as_secs_f64();
    println!("A plan for 10,000 targets: {small:.1?}; for 100,000: {large:.1?}, {growth:.1}×");
}

impl Suite {
    /// The times have a Pareto tail: most take a second or two, and a few take minutes.
    fn new(count: usize, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let time = |_| (1000.0 / (1.0 - random.f64()).powf(0.9)).min(600_000.0) as u64;
        let times = Vec::from_iter((0..count).map(time));
        let label = |number: usize| {
            Arc::from(format!("//area{:03}/package{number:06}:test", number / 1000))
        };
        let answers = Vec::from_iter((0..count).map(label).map(CacheAnswer::none));
        let record = |(answer, &ms): (&CacheAnswer, &u64)| {
            let (key, proof, cause, earlier_run, changed, changed_in) = Default::default();
            let (run, unit, suite) = ("earlier".into(), "default".into(), "test".into());
            let (at, target) = (Timestamp::now(), answer.id.to_string());
            let result = Some(SuiteResult { ms, ..Status::Passed.into() });
            Record::Check(CheckRecord {
                run,
                at,
                unit,
                target,
                suite,
                key,
                proof,
                cause,
                earlier_run,
                changed,
                changed_in,
                result,
            })
        };
        let records = Vec::from_iter(answers.iter().zip(&times).map(record));
        let probe = Probe { answers, ..Probe::default() };
        let suite = Self { probe, times, folder: TempDir::new().unwrap() };
        suite.address().open().unwrap().append(&records).unwrap();
        suite
    }

    fn address(&self) -> Address {
        Address::File(self.folder.path().join("store"))
    }

    /// All that `downwind plan` does once the build tool has answered.
    fn plan(&self, shards: usize) -> PlanFile {
        let (address, fail) = (self.address(), |notice: StoreNotice<'_>| panic!("{notice:?}"));
        let tester = ProbeTester {
            system: self,
            probe: &self.probe,
            store: &GuardedStore::new(move || address.open(), None, Duration::from_secs(60), &fail),
            options: &Options::default(),
            head: None,
            clock: &Timestamp::now,
        };
        let policy = &ShardPolicy { shards: Some(shards), ..ShardPolicy::default() };
        let describe = &|id: &str, _: &_| format!("cache miss in {id}");
        tester.plan_file(Planning { policy, call: &Call::default(), describe }).unwrap()
    }
}

/// Planning asks it nothing but its version and its options.
impl CachingSystem for Suite {
    fn probe(&self, _: Depth, _: &dyn Fn(&str)) -> Result<Probe, Failure> {
        Ok(self.probe.clone())
    }

    fn run(&self, _: TestJob<'_>) -> Result<TestReport, Failure> {
        panic!("a plan runs nothing")
    }

    fn key_options(&self) -> BTreeMap<String, Digest> {
        BTreeMap::new()
    }

    fn toolchain(&self) -> Digest {
        Digest::default()
    }

    fn fills_cache(&self) -> bool {
        false
    }
}
