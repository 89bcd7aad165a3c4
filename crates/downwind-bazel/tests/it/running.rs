//! Running the chosen tests.

use downwind_schema::results::Status::{Failed, Flaky, Passed};

use crate::stage::{Stage, suite};

const RULES: &str = r#"
lib(name = "bad", srcs = ["bad.txt"])
script_test(name = "unbuilt", data = [":bad"])
script_test(name = "red", script = "false")
script_test(name = "flaky", flaky = True, script = "[ -e MARKER ] || { touch MARKER; false; }")
script_test(name = "unchosen")
script_test(name = "unchosen#not")
"#;

pub fn results_are_read_for_each_test(stage: &Stage) {
    let repo = &stage.repo;
    let marker = repo.scratch_folder().join("marker");
    repo.package("run", &RULES.replace("MARKER", marker.to_str().unwrap()));
    repo.write("run/bad.txt", "does not build\n");

    let report = stage.run("--keep_going", &["//run:flaky", "//run:red", "//run:unbuilt"]);
    assert!(!report.succeeded);
    assert_eq!(
        report.results.values().map(|result| result.status).collect::<Vec<_>>(),
        [Flaky, Failed, Failed]
    );
    let red = &report.results[&suite("//run:red")];
    assert!(red.ms > 0);
    assert_eq!(
        red.tests.iter().map(|test| (&*test.name, test.status)).collect::<Vec<_>>(),
        [("run/red.sh", Failed)]
    );
    assert_eq!(repo.take_tests_run(), ["//run:flaky", "//run:red"]);

    let report = stage.run("--build_event_json_file=mine.json", &["//run:unchosen#not"]);
    assert_eq!(
        (report.succeeded, report.results[&suite("//run:unchosen#not")].status),
        (true, Passed)
    );
    assert_eq!(repo.take_tests_run(), ["//run:unchosen#not"]);
    assert!(repo.read("mine.json").contains("testSummary"));
}
