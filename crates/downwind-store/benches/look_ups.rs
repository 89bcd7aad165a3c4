//! The requests and the time that look-ups take in each shared store.
//!
//!     cargo bench -p downwind-store --bench look_ups

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::path::Path;
use std::time::{Duration, Instant};

use downwind_schema::digest::Digest;
use downwind_schema::records::{Record, ResultState, StoredResult};
use downwind_store::Address;
use downwind_testkit::{ClickHouse, Minio, Relay, StoreServer};
use jiff::Timestamp;

const GREENS: usize = 20_000;
const GREENS_PER_WRITE: usize = 100;
const LOOK_UPS: [usize; 2] = [50, 5_000];
const REPETITIONS: usize = 5;

fn main() {
    // `cargo test --all-targets` starts this too, without the flag.
    if !std::env::args().any(|word| word == "--bench") {
        return;
    }
    println!("{GREENS} greens, written {GREENS_PER_WRITE} at a time; medians\n");
    println!("| Store | Work | Requests | Time |\n|---|---|---|---|");
    measure("ClickHouse", &ClickHouse::start());
    measure("S3 (MinIO)", &Minio::start());
}

fn key(number: usize) -> Digest {
    Digest::of("key", number.to_le_bytes())
}

fn green(number: usize) -> Record {
    let parts = ["inputs", "unit", "command", "toolchain", "runner", "environment"];
    Record::Result(StoredResult {
        key: key(number),
        suite: "lib".into(),
        scope: "main".into(),
        target: format!("package-{number}"),
        unit: "default".into(),
        state: ResultState::Green,
        at: Timestamp::now(),
        run: format!("{:.36}", key(number / GREENS_PER_WRITE)),
        commit: Some(format!("{:.40}", key(number / GREENS_PER_WRITE))),
        link: Some("https://ci.example/runs/1234567890".into()),
        parts: parts.map(|part| (part.into(), format!("{:.12}", key(number)))).into(),
        observed: None,
        step: None,
        failed_tests: Vec::new(),
    })
}

fn measure(name: &str, server: &StoreServer) {
    let relay = Relay::to(server);
    let access = relay.access();
    let address = Address::new(access.url.as_ref(), Path::new("/"));
    let mut store = address.open_in(&access.variables.into_iter().collect()).unwrap();
    let report = |work: String, repetitions: usize, once: &mut dyn FnMut(usize)| {
        let mut samples: Vec<(Duration, usize)> = (0..repetitions)
            .map(|round| {
                relay.take_requests();
                let start = Instant::now();
                once(round);
                (start.elapsed(), relay.take_requests())
            })
            .collect();
        samples.sort();
        let (time, requests) = samples[repetitions / 2];
        println!("| {name} | {work} | {requests} | {} ms |", time.as_millis());
    };
    report(format!("Write {GREENS_PER_WRITE} greens"), GREENS / GREENS_PER_WRITE, &mut |round| {
        let numbers = round * GREENS_PER_WRITE..(round + 1) * GREENS_PER_WRITE;
        store.append(&numbers.map(green).collect::<Vec<_>>()).unwrap();
    });
    for count in LOOK_UPS {
        // Spread over as many writes as can be, which is the worst case for S3.
        let keys: Vec<_> = (0..GREENS).step_by(GREENS / count).map(key).collect();
        report(format!("Look up {count} keys"), REPETITIONS, &mut |_| {
            assert_eq!(store.results(&keys).unwrap().len(), count);
        });
    }
}
