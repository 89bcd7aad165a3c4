//! The adapter against real Bazel servers and real caches.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod bridge;
mod causes;
mod lost_evidence;
mod modes;
mod oracle;
mod passing_through;
mod running;
mod stage;

use downwind_testkit::scenarios;
use stage::Stage;

fn play_all(version: &str) {
    let stage = Stage::new(version);
    stage.repo.play(
        &stage,
        scenarios![
            causes::a_miss_is_traced_to_its_action_and_changes_nothing,
            causes::uncacheable_and_failed_tests_are_affected_whatever_the_rc_says,
            causes::a_broken_test_is_affected_alone,
            causes::evicted_blobs_are_a_miss,
            modes::precise_builds_and_runs_no_test,
            modes::a_failed_build_blocks_its_tests,
            modes::fresh_looks_everything_up,
            oracle::the_probe_foretells_what_bazel_executes,
            passing_through::the_universe_is_that_of_bazel_test,
            passing_through::patterns_in_an_rc_file_count,
            passing_through::a_configured_executor_lends_only_its_cache,
            passing_through::bad_arguments_are_usage_errors,
            lost_evidence::a_loading_error_gives_no_short_list,
            lost_evidence::an_unreachable_cache_loses_the_evidence,
            lost_evidence::a_cut_log_loses_the_evidence,
            lost_evidence::no_cache_is_an_error_with_a_fix,
            running::results_are_read_for_each_test,
            // From here on each discards the analysis or restarts the server.
            passing_through::external_and_unusual_labels_come_back_usable,
            passing_through::analysis_may_be_kept_apart_from_execution,
            passing_through::the_lockfile_is_left_as_it_was,
            bridge::an_http_cache_is_read_and_distrusted,
            bridge::an_http_cache_gets_the_users_credentials,
            causes::options_that_bar_the_cache_are_named,
            passing_through::other_flags_miss_and_show_in_the_key_options,
            bridge::a_disk_cache_works_with_another_digest_function,
        ],
    );
}

#[test]
fn buildgrid_and_bazel_7() {
    play_all("7.7.1");
}

#[test]
fn buildgrid_and_bazel_9() {
    play_all("9.0.0");
}

#[test]
#[ignore = "for any other version: set DOWNWIND_TEST_BAZEL to it"]
fn another_bazel() {
    play_all(&std::env::var("DOWNWIND_TEST_BAZEL").unwrap());
}
