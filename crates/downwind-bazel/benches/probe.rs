//! A warm probe beside one that keeps no state, and the memory that reading a large log takes.
//!
//!     cargo bench -p downwind-bazel --bench probe -- [BAZEL_VERSION…]

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use bazel_remote_apis::build::bazel::remote::execution::v2::RequestMetadata;
use bazel_remote_apis::google::rpc::Status;
use downwind_bazel::grpc_log::{self, Entry};
use downwind_bazel::{Bazel, BazelArgs, ProbeDepth, Session};
use downwind_testkit::{BazelRepo, BuildGrid};
use prost::Message;
use wait4::Wait4;

/// Each has one test and a chain of libraries.
const PACKAGES: usize = 400;
const LIBRARIES: usize = 4;
const REPETITIONS: usize = 5;
const LOG_ENTRIES: u64 = 1_000_000;
/// Names a log that this process is only to read.
const READER: &str = "DOWNWIND_BENCH_READ_LOG";

fn main() {
    if let Some(log) = std::env::var_os(READER) {
        let summary = grpc_log::summarise(BufReader::new(File::open(log).unwrap()), []).unwrap();
        let lookups = summary.lookups;
        return assert_eq!(lookups.hits + lookups.misses.values().sum::<u64>(), LOG_ENTRIES);
    }
    let (flags, mut versions): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // `cargo test --all-targets` starts this too, without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    if versions.is_empty() {
        versions = vec!["7.7.1".to_owned(), "9.0.0".to_owned()];
    }
    read_large_log();
    versions.iter().for_each(|version| compare_probes(version));
}

fn read_large_log() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut log = BufWriter::new(file.as_file());
    for number in 0..LOG_ENTRIES {
        let metadata = RequestMetadata {
            action_id: format!("{number:064x}"),
            action_mnemonic: "CppCompile".to_owned(),
            target_id: format!("//services/package{number}:library"),
            configuration_id: "c".repeat(64),
            ..RequestMetadata::default()
        };
        let code = if number % 2 == 0 { tonic::Code::Ok } else { tonic::Code::NotFound };
        let status = Status { code: code as i32, ..Status::default() };
        let method = grpc_log::LOOKUP.to_owned();
        let entry = Entry { metadata: Some(metadata), status: Some(status), method };
        log.write_all(&entry.encode_length_delimited_to_vec()).unwrap();
    }
    log.flush().unwrap();

    let mut reader = Command::new(std::env::current_exe().unwrap());
    let usage = reader.env(READER, file.path()).spawn().unwrap().wait4().unwrap();
    assert!(usage.status.success());
    println!(
        "A log of {LOG_ENTRIES} entries and {} MB is read in {:.1} MB (target: under 100)",
        file.as_file().metadata().unwrap().len() / 1_000_000,
        usage.rusage.maxrss as f64 / 1e6
    );
}

fn compare_probes(version: &str) {
    // Fixtures hold the JIT compiler back so as to start sooner. Users do not.
    const FULL_JIT: &str = "--host_jvm_args=-XX:TieredStopAtLevel=4";
    let repo = generate(version);
    let cache = BuildGrid::start(&repo);
    repo.append(".bazelrc", &format!("build --remote_cache={}", cache.url()));
    repo.bazel([FULL_JIT, "test", "//..."]).assert_success();
    repo.edit("p7/0.txt");
    let open = |flags: &[String]| {
        let program = repo.launcher().to_owned();
        let folder = repo.folder().to_owned();
        let startup_options = vec![FULL_JIT.to_owned()];
        Session::open(Bazel { program, folder, startup_options, args: BazelArgs::new(&[], flags) })
            .unwrap()
    };

    let sessions = [open(&[]), open(&["--nokeep_state_after_build".to_owned()])];
    // In turn, so that the JIT compiler has done as much for both.
    let mut warm = Vec::new();
    let mut preflights = Vec::new();
    let mut stateless = Vec::new();
    for _ in 0..REPETITIONS {
        warm.push(second_of_two(&sessions[0]));
        let start = Instant::now();
        open(&[]);
        preflights.push(start.elapsed());
        stateless.push(second_of_two(&sessions[1]));
    }
    let warm = median(warm);
    let preflight = median(preflights);
    let stateless = median(stateless);
    println!(
        "Bazel {version}, {} targets: warm {:.1?} ({} lookups), --nokeep_state_after_build {:.1?} \
         ({} lookups): {:.1} times as fast (target: 2.5); {:.1} times with the {preflight:.1?} of \
         reading the options first",
        PACKAGES * (LIBRARIES + 1),
        warm.0,
        warm.1,
        stateless.0,
        stateless.1,
        stateless.0.div_duration_f64(warm.0),
        stateless.0.div_duration_f64(warm.0 + preflight),
    );
}

fn median<T: Ord + Copy>(mut samples: Vec<T>) -> T {
    *samples.select_nth_unstable(REPETITIONS / 2).1
}

fn generate(version: &str) -> BazelRepo {
    let repo = BazelRepo::new(version);
    for package in 0..PACKAGES {
        let mut rules = format!("script_test(name = 'test', data = [':l{}'])\n", LIBRARIES - 1);
        for number in 0..LIBRARIES {
            let deps: Vec<_> =
                number.checked_sub(1).map(|below| format!(":l{below}")).into_iter().collect();
            rules +=
                &format!("lib(name = 'l{number}', srcs = ['{number}.txt'], deps = {deps:?})\n");
            repo.write(format!("p{package}/{number}.txt"), format!("{package} {number}\n"));
        }
        repo.package(&format!("p{package}"), &rules);
    }
    repo
}

/// The time and the number of lookups of a probe that follows one like it. It must find the one edit.
fn second_of_two(session: &Session) -> (Duration, u64) {
    let probe = || session.probe(ProbeDepth::default(), &|_| {}).unwrap();
    probe();
    let start = Instant::now();
    let probe = probe();
    let time = start.elapsed();
    assert_eq!(probe.affected().map(|(id, _)| id).collect::<Vec<_>>(), ["//p7:test"]);
    (time, probe.lookups.hits + probe.lookups.misses.values().sum::<u64>())
}
