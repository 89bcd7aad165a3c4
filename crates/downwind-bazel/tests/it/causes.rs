//! Which tests are affected, and why.

use crate::stage::{Stage, TESTS, affected, causes, universe};

pub fn a_miss_is_traced_to_its_action_and_changes_nothing(stage: &Stage) {
    let repo = &stage.repo;
    let clean = stage.probe("");
    assert_eq!((universe(&clean), affected(&clean)), (TESTS.to_vec(), vec![]));

    let blobs = stage.cache.blobs();
    repo.edit("app/api.txt");
    repo.edit("app/data.txt");
    let status = repo.git("status --porcelain --ignored");
    let probe = stage.probe("");
    assert_eq!(
        causes(&probe),
        [
            "//app:api_test: Miss //app:api Strip",
            "//app:data_test: Miss //app:data_test TestRunner"
        ]
    );
    let misses: Vec<_> =
        probe.lookups.misses.iter().map(|(name, count)| (&**name, *count)).collect();
    assert_eq!(misses, [("Strip", 1), ("TestRunner", 1)]);
    assert_eq!(stage.probe("").answers, probe.answers);
    assert_eq!(stage.cache.blobs(), blobs);
    assert_eq!(repo.git("status --porcelain --ignored"), status);

    // The next build analyses nothing, and executes only what the edits demand.
    let next = repo.bazel("test //...");
    next.assert_success().assert_stderr_has("(0 packages loaded, 0 targets configured)");
    assert_eq!(repo.journal(), ["build //app:api", "test //app:api_test", "test //app:data_test"]);
}

pub fn uncacheable_and_failed_tests_are_affected_whatever_the_rc_says(stage: &Stage) {
    let repo = &stage.repo;
    let tags = ["exclusive", "external", "local", "no-cache", "no-remote", "no-remote-exec"];
    repo.package(
        "odd",
        &format!(
            r#"
[script_test(name = tag, tags = [tag]) for tag in {tags:?}]
script_test(name = "red", script = "false")
lib(name = "here", srcs = ["here.txt"], tags = ["local"])
script_test(name = "user", data = [":here"])"#
        ),
    );
    repo.write("odd/here.txt", "here\n");
    repo.bazel("test //odd/... --keep_going").assert_code(3);
    repo.edit("odd/here.txt");
    repo.edit("app/api.txt");

    let disk = repo.scratch_folder();
    let blobs = stage.cache.blobs();
    let rc = format!(
        "test --remote_local_fallback --strategy=TestRunner=local --strategy=Strip=local \
         --strategy_regexp=.*=local --disk_cache={} --remote_upload_local_results \
         --notest_keep_going --nokeep_going --build_event_binary_file=events.bin",
        disk.display()
    );
    repo.append(".bazelrc", &rc);
    let mut expected = vec!["//app:api_test: Miss //app:api Strip".to_owned()];
    let tagged =
        |tag| format!("//odd:{tag}: Uncacheable //odd:{tag} TestRunner it is tagged `{tag}`");
    expected.extend(tags.map(tagged));
    expected.push("//odd:red: Miss //odd:red TestRunner".to_owned());
    expected.push("//odd:user: Uncacheable //odd:here Strip it must run locally".to_owned());
    assert_eq!(causes(&stage.probe("")), expected);
    assert_eq!((stage.cache.blobs(), repo.at(disk).files()), (blobs, vec![]));
    assert!(!repo.path("events.bin").exists());
}

pub fn a_broken_test_is_affected_alone(stage: &Stage) {
    let rules = r#"
script_test(name = "lacks_file", data = ["gone.txt"])
script_test(name = "wrong_kind", target_compatible_with = ["//app:api"])"#;
    stage.repo.package("broken", rules);
    let found = causes(&stage.probe(""));
    assert_eq!(found.len(), 2, "{found:?}");
    assert!(found[0].contains("Broken //broken:lacks_file missing input file"), "{found:?}");
    assert!(found[1].starts_with("//broken:wrong_kind: Broken"), "{found:?}");

    // Bazel fails over an incompatible test that is asked for by name.
    let named = stage.probe("//app:other_platform_test //app:api_test");
    assert_eq!(affected(&named), ["//app:other_platform_test"]);
}

pub fn evicted_blobs_are_a_miss(stage: &Stage) {
    stage.repo.package("gone", r#"script_test(name = "t", script = "echo soon evicted")"#);
    stage.repo.bazel("test //gone:t").assert_success();
    stage.cache.evict_blobs_with("soon evicted");
    assert_eq!(causes(&stage.probe("")), ["//gone:t: Miss //gone:t TestRunner"]);
}

pub fn options_that_bar_the_cache_are_named(stage: &Stage) {
    for (flag, name) in [
        ("--nocache_test_results", "--nocache_test_results"),
        ("--runs_per_test=2", "--runs_per_test"),
    ] {
        let probe = stage.probe(&format!("//app:data_test {flag}"));
        let expected =
            format!("//app:data_test: Uncacheable //app:data_test TestRunner {name} is set");
        assert_eq!(causes(&probe), [expected]);
    }
}
