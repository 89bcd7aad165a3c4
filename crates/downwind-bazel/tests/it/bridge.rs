//! HTTP and disk caches.

use std::fs;

use downwind_core::select::MassMiss;
use downwind_testkit::{HttpCache, write_program};

use crate::stage::{PRECISE, Stage, TESTS, affected, causes, evidence_lost, probe};

fn holds(entry: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(entry).contains(text)
}

/// A new cache with the results of the tests of `//...`, and the flag that names it.
fn filled(stage: &Stage) -> (HttpCache, String) {
    let cache = HttpCache::start();
    let flag = format!("--remote_cache={}", cache.url());
    stage.repo.bazel("clean").assert_success();
    stage.repo.bazel(format!("test //... {flag}")).assert_success();
    cache.state().writes = 0;
    (cache, flag)
}

pub fn an_http_cache_is_read_and_distrusted(stage: &Stage) {
    let (cache, flag) = filled(stage);
    let whole = cache.state().entries.clone();
    assert_eq!(affected(&stage.probe(&format!("{flag} --remote_cache_compression"))), [""; 0]);

    // One shard of two is gone, and only the entry that makes the `test.xml` of another test.
    let is_evicted =
        |entry: &[u8]| holds(entry, "shard_2_of_2") || holds(entry, "data_test/test.xml");
    cache.state().entries.retain(|path, entry| !(path.contains("/ac/") && is_evicted(entry)));
    // This cache still serves the result whose log is gone.
    cache.state().entries.retain(|path, entry| path.contains("/ac/") || !holds(entry, "said by"));
    assert_eq!(affected(&stage.probe(&flag)), TESTS);

    cache.state().entries = whole.clone();
    for (_, entry) in cache.state().entries.iter_mut().filter(|(path, _)| path.contains("/ac/")) {
        const EXIT_CODE_1: [u8; 2] = [4 << 3, 1];
        entry.extend(EXIT_CODE_1);
    }
    let failures = TESTS.map(|test| format!("{test}: Unusable {test} TestRunner"));
    assert_eq!(causes(&stage.probe(&flag)), failures);

    // It fails halfway through a probe.
    cache.state().entries = whole;
    cache.state().budget = Some(6);
    evidence_lost(&stage.probe(&format!("{flag} --remote_local_fallback")));
    assert_eq!(cache.state().writes, 0);
}

pub fn an_http_cache_gets_the_users_credentials(stage: &Stage) {
    // `me:s3cret`
    const BASIC: &str = "Basic bWU6czNjcmV0";
    let repo = &stage.repo;
    let (cache, flag) = filled(stage);
    cache.state().authorization = Some(BASIC.to_owned());
    let refused = stage.probe(&flag.replace("://", "://me:wr0ng@"));
    assert!(
        evidence_lost(&refused).contains("403") && !evidence_lost(&refused).contains("wr0ng"),
        "{refused:?}"
    );

    let reply = format!(r#"{{"headers": {{"Authorization": ["{BASIC}"]}}}}"#);
    write_program(&repo.path("helper"), format!("#!/bin/sh\ncat >/dev/null\necho '{reply}'\n"));
    repo.append(".bazelrc", &format!("build:header '--remote_header=Authorization={BASIC}'"));
    let hits = |args: &str| affected(&stage.probe(&format!("//app:data_test {args}"))).is_empty();
    assert!(hits(&flag.replace("://", "://me:s3cret@")));
    assert!(hits(&format!("{flag} --config=header")));
    assert!(hits(&format!("{flag} --credential_helper=%workspace%/helper")));
    repo.write("../home/.netrc", "machine 127.0.0.1 login me password s3cret\n");
    let from_netrc = hits(&flag);
    repo.remove("../home/.netrc");
    assert!(from_netrc);
}

pub fn a_disk_cache_works_with_another_digest_function(stage: &Stage) {
    let repo = &stage.repo;
    repo.append(".bazelrc", "build --remote_cache= --disk_cache=~/disk");
    // It knows no host, so the bridge's must not be put to it.
    repo.append(".bazelrc", "build --credential_helper=/bin/false");
    let mut bazel = stage.bazel("");
    bazel.startup_options.push("--digest_function=blake3".to_owned());
    let empty = stage.try_probe(&bazel).unwrap();
    assert_eq!((affected(&empty), empty.mass_miss()), (TESTS.to_vec(), Some(MassMiss::Baseline)));

    repo.bazel("--digest_function=blake3 test //...").assert_success();
    let disk = repo.at("../home/disk");
    let modified = |file| (fs::metadata(&file).unwrap().modified().unwrap(), file);
    let listing = || disk.files().into_iter().map(modified).collect::<Vec<_>>();
    let before = listing();
    repo.append("app/db.txt", "# gives the same output");
    assert_eq!(causes(&stage.try_probe(&bazel).unwrap()), ["//app:db_test: Miss //app:db Strip"]);
    assert_eq!(listing(), before);

    let logs = disk.files().into_iter().filter(|file| holds(&fs::read(file).unwrap(), "said by"));
    for log in logs {
        fs::remove_file(log).unwrap();
    }
    let precise = probe(&bazel, PRECISE).unwrap();
    assert_eq!(causes(&precise), ["//app:api_test: Miss //app:api_test TestRunner"]);
    assert_eq!(repo.journal(), ["build //app:db"]);
}
