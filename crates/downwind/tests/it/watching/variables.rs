//! The variables that code reads.

use super::{assert_caught, passed, testing};
use crate::fixtures::table;

fn counts_and_no_other_does(body: &str, name: &str) {
    let repo = passed([testing("a", body)]);
    repo.with_env("UNREAD", "1").test().assert_code(0).assert_journal(&[]);
    assert_caught(&repo.with_env(name, "XXX-3"));
}

table!(counts_and_no_other_does {
    one_with_a_computed_name: r#"assert!(env::var(["MY", "MODE"].join("_")).is_err());"#, "MY_MODE";
    one_of_the_job_that_is_asked_for: r#"assert!(env::var("GITHUB_SHA").is_err());"#, "GITHUB_SHA";
    one_that_the_c_library_reads: r#"extern "C" { fn tzset(); static timezone: i64; } unsafe { tzset(); assert!(timezone != -3 * 3600); }"#, "TZ";
});

fn depends_on_all_but_those_of_the_job(body: &str) {
    let repo = passed([testing("a", body)]);
    let other_job = repo.with_env("GITHUB_RUN_ID", "7").with_env("SSH_AUTH_SOCK", "/none");
    other_job.test().assert_code(0).assert_journal(&[]);
    assert_caught(&repo.with_env("APP_MODE", "1"));
}

table!(depends_on_all_but_those_of_the_job {
    code_that_lists_them: r#"assert!(env::vars().all(|(name, _)| !name.starts_with("APP_")));"#;
    a_shell: r#"assert!(Command::new("sh").args(["-c", "test -z $APP_MODE"]).status().unwrap().success());"#;
});
