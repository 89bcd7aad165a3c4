//! What `-v` and `-vv` print.

use crate::fixture::{toy, workspace};

const VARIABLE_SECRET: &str = "made-up-value-of-a-variable";
const ARGUMENT_SECRET: &str = "made-up-value-of-a-flag";

#[test]
fn the_log_goes_to_stderr_with_secrets_masked() {
    let config = format!(
        "[units.deploy]\ncrates = ['app']\n\
         build = 'true {VARIABLE_SECRET} --password={ARGUMENT_SECRET} visible-argument'"
    );
    let repo = workspace(&config).with_env("DEPLOY_TOKEN", VARIABLE_SECRET);
    repo.edit("core/code");

    let quiet = toy(&repo, "affected --base main");
    for flag in ["-v", "-vv"] {
        let logged = toy(&repo, ["affected", "--base", "main", flag]);
        assert_eq!(logged.assert_success().stdout, quiet.stdout);
    }
    assert!(!quiet.stderr.contains("time.busy"), "{quiet}");

    let stages = toy(&repo, "test --base main -v");
    for stage in ["select", "decide", "execute", "record"] {
        let is_timed = |line: &str| line.contains(&format!("{stage}: close time.busy="));
        assert!(stages.stderr.lines().any(is_timed), "no time for {stage}\n{stages}");
    }
    assert!(!stages.stderr.contains("DEBUG"), "{stages}");

    let details = toy(&repo, "test --base main -vv");
    details.assert_success().assert_stderr_has("target=other").assert_stderr_has("Unchanged");
    details.assert_stderr_has("git ").assert_stderr_has("visible-argument");
    assert_eq!(details.stdout, stages.stdout);
    for secret in [VARIABLE_SECRET, ARGUMENT_SECRET] {
        assert!(!details.stderr.contains(secret), "{details}");
    }
}
