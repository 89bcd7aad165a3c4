//! Whatever goes wrong, the list of tests never gets shorter.

use std::net::TcpListener;

use downwind_engine::failure::FailureKind;

use crate::stage::{Stage, evidence_lost, universe};

pub fn a_loading_error_gives_no_short_list(stage: &Stage) {
    stage.repo.write("bad/BUILD", "script_test(\n");
    let failure = stage.try_probe(&stage.bazel("--keep_going")).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Unavailable);
    assert!(failure.cause.contains("bad/BUILD"), "{failure:?}");

    stage.repo.package("user", r#"script_test(name = "t", data = ["//bad:x"])"#);
    let probe = stage.probe("//user/... //app:api_test");
    assert_eq!(universe(&probe), ["//app:api_test", "//user:t"]);
    assert!(probe.evidence_lost.unwrap().cause.contains("//bad:x"));
}

pub fn an_unreachable_cache_loses_the_evidence(stage: &Stage) {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (flag, cause) in [
        (format!("--remote_cache=grpc://{closed}"), "Connection refused (os error"),
        (format!("--remote_cache=http://{closed}"), "Connection refused"),
        ("--remote_instance_name=none".to_owned(), "Invalid instance name"),
    ] {
        let probe = stage.probe(&format!("{flag} --remote_local_fallback --remote_retries=1"));
        let evidence_lost = evidence_lost(&probe);
        assert!(evidence_lost.starts_with("the cache cannot be read"), "{evidence_lost}");
        assert!(evidence_lost.contains(cause), "{evidence_lost}");
    }
}

pub fn a_cut_log_loses_the_evidence(stage: &Stage) {
    for (flag, size) in
        [("remote_grpc_log", "-7"), ("remote_grpc_log", "0"), ("build_event_json_file", "-7")]
    {
        // Real Bazel, and then what a full disk would do to the probe's file.
        let script = format!(
            r#"#!/bin/sh
'{}' "$@"
status=$?
case "$*" in *--remote_grpc_log=*)
    for word; do case $word in --{flag}=*) truncate -s {size} "${{word#*=}}";; esac; done
esac
exit $status
"#,
            stage.repo.launcher().display()
        );
        let mut bazel = stage.bazel("");
        bazel.program = stage.repo.scratch_folder().join("bazel");
        downwind_testkit::write_program(&bazel.program, script);
        let probe = stage.try_probe(&bazel).unwrap();
        assert!(evidence_lost(&probe).contains("cut short"), "{:?}", probe.evidence_lost);
    }
}

pub fn no_cache_is_an_error_with_a_fix(stage: &Stage) {
    let failure = stage.try_probe(&stage.bazel("--remote_cache=")).unwrap_err();
    assert_eq!(failure.kind, FailureKind::Usage);
    assert!(failure.fix.contains("--disk_cache"), "{failure:?}");
}
