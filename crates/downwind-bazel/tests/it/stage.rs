//! The workspace and the filled cache that all scenarios share.

use std::collections::BTreeSet;
use std::sync::Arc;

use downwind_bazel::{Bazel, BazelArgs, ProbeDepth, Session};
use downwind_core::graph::{SnapshotBuilder, Unit};
use downwind_core::repo::Tree;
use downwind_core::select::{CacheAnswer, Probe};
use downwind_engine::backend::{Job, JobReport, Purpose, RunMode};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Checkout, Revision};
use downwind_schema::ids::Suite;
use downwind_testkit::{BazelRepo, BuildGrid};

const APP: &str = r#"
lib(name = "base", srcs = ["base.txt"])
lib(name = "api", srcs = ["api.txt"], deps = [":base"])
lib(name = "db", srcs = ["db.txt"], deps = [":base"])
script_test(name = "api_test", data = [":api"], script = "echo said by the api test")
script_test(name = "db_test", data = [":db"], shard_count = 2)
script_test(name = "data_test", data = ["data.txt"], tags = ["small-data"])
script_test(name = "manual_test", tags = ["manual"])
script_test(name = "other_platform_test", target_compatible_with = ["@platforms//:incompatible"])
"#;

/// The tests of `//...`.
pub const TESTS: [&str; 3] = ["//app:api_test", "//app:data_test", "//app:db_test"];

pub const PRECISE: ProbeDepth = ProbeDepth { precise: true, fresh: false };
pub const FRESH: ProbeDepth = ProbeDepth { precise: false, fresh: true };

pub struct Stage {
    pub repo: BazelRepo,
    pub cache: BuildGrid,
    pub is_bazel_7: bool,
}

impl Stage {
    pub fn new(version: &str) -> Self {
        let repo = BazelRepo::new(version);
        let cache = BuildGrid::start(&repo);
        repo.package("app", APP);
        for name in ["base", "api", "db", "data"] {
            repo.write(format!("app/{name}.txt"), format!("{name}\n"));
        }
        repo.append(".bazelrc", &format!("build --remote_cache={}", cache.url()));
        // `bazel build` would not read this, and would discard the analysis.
        repo.append(".bazelrc", "test --define=only_for=tests");
        repo.commit();
        repo.bazel("test //...").assert_success();
        assert_eq!(repo.take_tests_run(), TESTS);
        Self { repo, cache, is_bazel_7: version.starts_with("7.") }
    }

    /// Bazel with these arguments, which are split at spaces.
    pub fn bazel(&self, args: &str) -> Bazel {
        let words: Vec<_> = args.split_whitespace().map(str::to_owned).collect();
        Bazel {
            program: self.repo.launcher().to_owned(),
            folder: self.repo.folder().to_owned(),
            startup_options: Vec::new(),
            args: BazelArgs::new(&[], &words),
        }
    }

    /// Runs these tests, as the engine would after a probe.
    pub fn run(&self, args: &str, labels: &[&str]) -> JobReport {
        let suites: Vec<Suite> = labels.iter().map(|label| suite(label)).collect();
        let tree = Arc::<Tree>::default();
        let job = Job {
            parts: &Default::default(),
            watch: None,
            snapshot: &SnapshotBuilder::default().build(tree.clone()),
            head: &Revision { tree, commit: None, checkout: Checkout::Absent, evidence_lost: None },
            learned_inputs: &BTreeSet::new(),
            purpose: Purpose::Tests(&Unit::catch_all()),
            mode: RunMode::Run,
            suites: &suites,
            first: &BTreeSet::new(),
            recorded_ms: &|_| None,
            deadline: None,
            forces_execution: false,
            content: &|_| None,
            disturbed: &Vec::new,
            on_failure: &|_| {},
            quiet_stdout: true,
            progress: &|_| {},
        };
        Session::open(self.bazel(args)).unwrap().run(&job).unwrap()
    }

    /// A probe in which nothing may be executed.
    pub fn try_probe(&self, bazel: &Bazel) -> Result<Probe, Failure> {
        self.repo.take_journal();
        let probe = probe(bazel, ProbeDepth::default());
        assert_eq!(self.repo.journal(), [""; 0], "the probe executed something");
        probe
    }

    pub fn probe(&self, args: &str) -> Probe {
        self.try_probe(&self.bazel(args)).unwrap()
    }

    /// A probe in which no test may run.
    pub fn probe_with(&self, args: &str, depth: ProbeDepth) -> Probe {
        self.repo.take_journal();
        let probe = probe(&self.bazel(args), depth).unwrap();
        let journal = self.repo.journal();
        assert!(journal.iter().all(|entry| entry.starts_with("build ")), "{journal:?}");
        probe
    }
}

pub fn suite(label: &str) -> Suite {
    Suite { target: label.into(), name: "test".into() }
}

pub fn probe(bazel: &Bazel, depth: ProbeDepth) -> Result<Probe, Failure> {
    Session::open(bazel.clone())?.probe(depth, &|_| {})
}

pub fn universe(probe: &Probe) -> Vec<&str> {
    probe.answers.iter().map(|answer| &*answer.id).collect()
}

/// The tests without a hit, in a probe that must have lost no evidence.
#[track_caller]
pub fn affected(probe: &Probe) -> Vec<&str> {
    assert_eq!(probe.evidence_lost, None);
    probe.answers.iter().filter(|answer| !answer.is_hit()).map(|answer| &*answer.id).collect()
}

/// Each obstacle of each test, as `TEST: KIND TARGET MNEMONIC DETAIL`.
#[track_caller]
pub fn causes(probe: &Probe) -> Vec<String> {
    let explained = probe.answers.iter().filter(|answer| !answer.obstacles.is_empty());
    assert_eq!(affected(probe), explained.map(|answer| &*answer.id).collect::<Vec<_>>());
    let mut lines = Vec::new();
    for answer in &probe.answers {
        for obstacle in &answer.obstacles {
            let mut line = format!("{}: {:?} {}", answer.id, obstacle.kind, obstacle.target);
            for part in [&obstacle.mnemonic, &obstacle.detail].into_iter().flatten() {
                line += &format!(" {part}");
            }
            lines.push(line);
        }
    }
    lines
}

/// Why evidence was lost, in a probe that must still list every test.
#[track_caller]
pub fn evidence_lost(probe: &Probe) -> &str {
    assert_eq!(universe(probe), TESTS);
    assert!(!probe.answers.iter().any(CacheAnswer::is_hit));
    &probe.evidence_lost.as_ref().expect("evidence to be lost").cause
}
