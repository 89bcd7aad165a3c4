//! `--mode precise` on Cargo: a test is skipped if its binary and all that it read are the same.

use downwind_testkit::{Crate, Repo, Runner, TestResults, Workspace, journal_entry, switch};

use crate::fixtures::{A_LIB, trusting, with_each_runner};

pub const PRECISE: &str = "--base main --mode precise";
pub const UNUSED: &str = "pub fn unused() -> String { format!(\"{:?}\", vec![1u8]) }";

/// A path from a test's folder to the repository's root, which no scan can see.
pub fn hidden(path: &str) -> String {
    let reversed = format!("../../{path}").chars().rev().collect::<String>().replace('.', "*");
    format!("String::from_iter({reversed:?}.chars().rev()).replace('*', \"\\x2e\")")
}

/// The crate `b`, whose only suite is a test that runs `body`.
pub fn b_with(body: &str) -> Crate {
    Crate::empty("b").test(&format!("{}\n{body}", journal_entry("b")))
}

/// `b` depends on `a`, and has passed while it was traced.
fn passed(workspace: Workspace, a: Crate, b: Crate, runner: Runner) -> Repo {
    let repo = trusting(workspace.with(a).with(b.dep("a")), "").build().with_runner(runner);
    repo.test_with("--all --mode precise").assert_code(0).assert_journal(&["b"]);
    repo
}

fn passed_with(workspace: Workspace, body: &str) -> Repo {
    passed(workspace, Crate::lib("a"), b_with(body), Runner::Nextest)
}

#[track_caller]
fn assert_spared(repo: &Repo) -> TestResults {
    repo.edit(A_LIB);
    let results = repo.test_with(PRECISE);
    results.assert_code(0).assert_skipped("b", "green").assert_journal(&[]);
    results
}

#[track_caller]
fn assert_fails(repo: &Repo) {
    repo.test_with(PRECISE).assert_code(1).assert_result("b", "failed");
}

fn why(repo: &Repo) -> downwind_testkit::Run {
    repo.downwind(format!("why b {PRECISE}").as_str()).assert_success().clone()
}

with_each_runner!(
    only_a_change_to_code_that_is_linked_in_runs_a_test,
    a_child_that_reads_a_fixture_depends_on_it,
    a_started_binary_counts_by_what_it_is,
);

fn only_a_change_to_code_that_is_linked_in_runs_a_test(runner: Runner) {
    let b = b_with("assert_eq!(a::value(), 1);");
    let repo = passed(Workspace::new(), Crate::lib("a"), b, runner);
    repo.append(A_LIB, UNUSED);
    repo.affected().assert_mapped(&["a", "b"]);
    assert!(!repo.affected_with(PRECISE).ids().contains("b"));
    why(&repo).assert_stdout_has("rebuilt, identical binary, same 0 files read");
    assert_spared(&repo).run.assert_stderr_has("2 of 2 test binaries unchanged");

    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    repo.affected_with(PRECISE).assert_includes(&["b"]);
    why(&repo).assert_stdout_has("rebuilt, and the binary differs");
    assert_eq!(repo.journal(), [""; 0], "deciding ran a test");
    assert_fails(&repo);
}

fn a_child_that_reads_a_fixture_depends_on_it(runner: Runner) {
    let b = b_with(
        r#"let child = std::process::Command::new("sh").args(["-c", "cd data && cat x*"]).output();
        assert_eq!(child.unwrap().stdout, b"1");"#,
    );
    let b = b.file("data/x.txt", "1").file("data/y.txt", "1");
    let repo = passed(Workspace::new(), Crate::lib("a"), b, runner);
    repo.write("crates/b/data/y.txt", "2");
    repo.edit(A_LIB);
    why(&repo).assert_stdout_has("identical binary, same 1 file read");
    assert_spared(&repo);
    repo.write("crates/b/data/x.txt", "2");
    why(&repo).assert_stdout_has("differs in crates/b/data/x.txt");
    assert_fails(&repo);
}

fn a_started_binary_counts_by_what_it_is(runner: Runner) {
    let b = b_with(
        r#"let child = std::process::Command::new(env!("CARGO_BIN_EXE_b")).output();
        assert_eq!(child.unwrap().stdout, b"1");"#,
    );
    let b = b.file("src/main.rs", "fn main() { print!(\"{}\", a::value()); }\n");
    let repo = passed(Workspace::new(), Crate::lib("a"), b, runner);
    repo.append(A_LIB, UNUSED);
    assert_spared(&repo);
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    why(&repo).assert_stdout_has("it reads debug/b in the target folder");
    assert_fails(&repo);
}

#[test]
fn a_new_file_in_a_listed_folder_runs_the_test() {
    let b = b_with(r#"assert_eq!(std::fs::read_dir("cases").unwrap().count(), 1);"#);
    let b = b.file("cases/one.txt", "1");
    let repo = passed(Workspace::new(), Crate::lib("a"), b, Runner::Nextest);
    repo.write("crates/b/cases/one.txt", "only its name is used");
    assert_spared(&repo);
    repo.write("crates/b/cases/two.txt", "2");
    assert_fails(&repo);
}

#[test]
fn a_file_that_appears_runs_the_test_that_missed_it() {
    let repo = passed_with(Workspace::new(), r#"assert!(std::fs::read("conf/b.ini").is_err());"#);
    repo.write("crates/b/other.ini", "");
    assert_spared(&repo);
    repo.write("crates/b/conf/b.ini", "");
    assert_fails(&repo);
}

#[test]
fn a_link_that_leads_elsewhere_runs_the_test() {
    let workspace = Workspace::new()
        .file("crates/b/one.txt", "1")
        .file("crates/b/two.txt", "2")
        .symlink("crates/b/link", "one.txt");
    let repo = passed_with(workspace, r#"assert_eq!(std::fs::read("link").unwrap(), b"1");"#);
    assert_spared(&repo);
    repo.remove("crates/b/link");
    repo.symlink("crates/b/link", "two.txt");
    assert_fails(&repo);
}

#[test]
fn a_compile_fail_test_depends_on_the_sources_that_it_compiles() {
    let b = b_with(
        r#"let mut rustc = std::process::Command::new("rustc");
        rustc.args(["--emit=metadata", "--out-dir", env!("CARGO_TARGET_TMPDIR"), "ui/private.rs"]);
        assert!(String::from_utf8(rustc.output().unwrap().stderr).unwrap().contains("E0603"));"#,
    );
    let case = "#[path = \"../../a/src/api.rs\"]\nmod api;\nfn main() { api::secret() }\n";
    let a = Crate::lib("a").code("pub mod api;").file("src/api.rs", "fn secret() {}\n");
    let repo = passed(Workspace::new(), a, b.file("ui/private.rs", case), Runner::Nextest);
    assert_spared(&repo);
    repo.write("crates/a/src/api.rs", "pub fn secret() {}\n");
    assert_fails(&repo);
}

#[test]
fn a_loaded_library_counts_by_what_it_is() {
    let a = Crate::empty("a")
        .manifest("[lib]\ncrate-type = [\"cdylib\", \"rlib\"]")
        .code("#[no_mangle]\npub extern \"C\" fn plugin() -> u32 { 1 }");
    let b = b_with(
        r#"extern "C" {
            fn dlopen(name: *const u8, flags: i32) -> *mut u8;
            fn dlsym(library: *mut u8, name: *const u8) -> extern "C" fn() -> u32;
        }
        let library = unsafe { dlopen(b"liba.so\0".as_ptr(), 2) };
        assert!(!library.is_null());
        assert_eq!(unsafe { dlsym(library, b"plugin\0".as_ptr())() }, 1);"#,
    );
    let repo = passed(Workspace::new(), a, b, Runner::Nextest);
    repo.append(A_LIB, UNUSED);
    assert_spared(&repo);
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    why(&repo).assert_stdout_has("liba.so in the target folder");
    assert_fails(&repo);
}

#[test]
fn what_a_build_script_left_in_its_earlier_folder_proves_nothing() {
    let b = b_with(
        r#"let made = std::env::var("OUT_DIR").unwrap() + "/made";
        assert_eq!(std::fs::read(made).unwrap(), b"1");"#,
    );
    let script = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/made", "1").unwrap();"#;
    let repo = passed(Workspace::new(), Crate::lib("a"), b.build_script(script), Runner::Nextest);
    assert_spared(&repo);
    repo.append("crates/b/Cargo.toml", "[features]\ndefault = []");
    repo.replace("crates/b/build.rs", "\"1\"", "\"2\"");
    assert_fails(&repo);
}

#[test]
fn a_manifest_counts_by_what_tests_can_see_of_it() {
    let repo = passed_with(Workspace::new(), "");
    repo.append("crates/b/Cargo.toml", "[lints.rust]\nunused = \"allow\"");
    assert_spared(&repo);
    repo.replace("crates/b/Cargo.toml", "[package]", "[package]\ndescription = \"new\"");
    repo.test_with(PRECISE).assert_journal(&["b"]);
}

#[test]
fn a_test_that_writes_into_the_tree_keeps_running() {
    let body =
        r#"std::fs::write("generated.txt", format!("{:?}", std::time::Instant::now())).unwrap();"#;
    let workspace = Workspace::new().with(Crate::lib("a")).with(b_with(body).dep("a"));
    let repo = trusting(workspace.file("crates/b/generated.txt", "new"), "").build();
    for _ in 0..2 {
        repo.edit(A_LIB);
        let results = repo.test_with(PRECISE);
        results.assert_code(0).assert_journal(&["b"]);
        results.run.assert_stderr_has("it changes crates/b/generated.txt");
    }
}

#[test]
fn what_a_test_makes_and_reads_itself_is_no_input() {
    let repo = passed_with(
        Workspace::new(),
        r#"std::fs::create_dir("scratch").unwrap();
        std::fs::write("scratch/x", "1").unwrap();
        assert_eq!(std::fs::read("scratch/x").unwrap(), b"1");
        std::fs::remove_dir_all("scratch").unwrap();"#,
    );
    assert_spared(&repo);
    repo.write("crates/b/scratch/in-the-way", "");
    assert_fails(&repo);
}

#[test]
fn a_file_that_another_binary_left_in_the_target_folder_proves_nothing() {
    let path = r#"concat!(env!("CARGO_TARGET_TMPDIR"), "/value")"#;
    let first = format!(
        "#[test]\nfn prepare() {{ std::fs::write({path}, a::value().to_string()).unwrap() }}"
    );
    let b = b_with(&format!("assert_eq!(std::fs::read({path}).unwrap(), b\"1\");"));
    let b = b.file("tests/first.rs", &first);
    let repo = passed(Workspace::new(), Crate::lib("a"), b, Runner::Cargo);
    repo.append("crates/b/tests/it.rs", "#[test]\nfn runs_alone() {}");
    repo.test_with(PRECISE).assert_code(0).assert_journal(&["b"]);
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    assert_fails(&repo);
}

#[test]
fn a_binary_that_uses_anothers_file_or_server_always_runs() {
    let place = r#"(std::env::var("FIXTURE_JOURNAL").unwrap() + "-shared")"#;
    for (prepare, check) in [
        ("std::fs::write(PLACE, text).unwrap();", "std::fs::read(PLACE).unwrap();"),
        (
            "std::os::unix::net::UnixListener::bind(PLACE).unwrap();",
            "drop(std::os::unix::net::UnixStream::connect(PLACE));",
        ),
    ] {
        let first = format!("#[test]\nfn prepare() {{ let text = \"\"; {prepare} }}");
        let b = b_with(&check.replace("PLACE", place))
            .file("tests/first.rs", &first.replace("PLACE", place));
        let repo = passed(Workspace::new(), Crate::lib("a"), b, Runner::Cargo);
        repo.edit(A_LIB);
        repo.test_with(PRECISE).assert_code(0).assert_journal(&["b"]);
    }
}

#[test]
fn cargo_config_that_git_ignores_is_in_the_key_of_a_binary() {
    let body = r#"assert!(!std::process::Command::new("printenv").arg("MODE").output().unwrap().status.success());"#;
    let repo = passed_with(Workspace::new().file(".cargo/.gitignore", "config.toml"), body);
    repo.write(".cargo/config.toml", "[env]\nMODE = \"on\"\n");
    repo.test_with("--all --mode precise").assert_code(1);
}

#[test]
fn a_failure_stays_a_failure_though_the_test_would_now_pass() {
    let body = r#"let script = "test -e generated || { touch generated; exit 1; }";
        assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());"#;
    let repo = trusting(Workspace::new().with(b_with(body)), "").build();
    repo.test_with("--all --mode precise").assert_code(1).assert_journal(&["b"]);
}

#[test]
fn doctests_keep_the_source_key() {
    let b = Crate::lib("b").dep("a").unit_test("").doctest("");
    let repo = trusting(Workspace::new().with(Crate::lib("a")).with(b), "").build();
    repo.test_with("--all --mode precise").assert_journal(&["b:doc", "b:unit"]);
    repo.edit(A_LIB);
    repo.test_with(PRECISE).assert_code(0).assert_journal(&["b:doc"]);
}

#[test]
fn arguments_and_variables_are_in_the_key_of_a_binary() {
    let repo = passed_with(Workspace::new(), r#"assert!(std::env::var("B_MODE").is_err());"#);
    assert_spared(&repo);
    repo.test_with(format!("{PRECISE} -- --run-ignored all").as_str()).assert_journal(&["b"]);
    assert_fails(&repo.with_env("B_MODE", "strict"));
}

#[test]
fn a_commit_that_the_build_embeds_shows_in_the_binary() {
    let a = Crate::lib("a").code("pub const COMMIT: &str = env!(\"COMMIT\");").build_script(
        r#"let git = std::process::Command::new("git").args(["log", "-1", "--format=%s"]).output();
        println!("cargo:rustc-env=COMMIT={}", String::from_utf8(git.unwrap().stdout).unwrap());"#,
    );
    let b = b_with("assert!(a::COMMIT.starts_with(\"Change\"));");
    let repo = passed(Workspace::new(), a, b, Runner::Nextest);
    assert_spared(&repo);
    repo.git("commit --all --message Other");
    repo.edit(A_LIB);
    assert_fails(&repo);
}

#[test]
fn a_failure_in_any_mode_revokes_the_green_of_the_binary() {
    let repo = passed_with(Workspace::new(), &format!("assert!(!{});", switch("b")));
    repo.set_switch("b", true);
    repo.edit(A_LIB);
    repo.test().assert_code(1);
    repo.edit(A_LIB);
    assert_fails(&repo);
}

#[test]
fn a_test_that_talks_to_a_running_service_runs_until_config_calls_that_harmless() {
    let service = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = service.local_addr().unwrap().port();
    let body = format!("std::net::TcpStream::connect((\"127.0.0.1\", {port})).unwrap();");
    let repo = passed_with(Workspace::new(), &body);
    repo.edit(A_LIB);
    let results = repo.test_with(PRECISE);
    results.assert_journal(&["b"]).run.assert_stderr_has(&format!("the service at {port}"));
    why(&repo).assert_stdout_has(&format!("the service at {port}"));

    repo.append("downwind.toml", &format!("services = [\"{port}\"]"));
    repo.edit(A_LIB);
    repo.commit_to_base();
    repo.test_with("--all --mode precise").assert_journal(&["b"]);
    assert_spared(&repo);
}

#[test]
fn a_test_under_a_target_runner_is_watched_too() {
    let config = "[target.'cfg(unix)']\nrunner = \"env\"\n";
    let workspace = Workspace::new().file(".cargo/config.toml", config).file("data", "1");
    let repo = passed_with(
        workspace,
        &format!("assert_eq!(std::fs::read({}).unwrap(), b\"1\");", hidden("data")),
    );
    assert_spared(&repo);
    repo.write("data", "2");
    assert_fails(&repo);
}

#[test]
fn a_daemon_that_outlives_the_run_can_still_open_files() {
    let repo = passed_with(
        Workspace::new(),
        r#"let script = "until [ -e $CARGO_HOME/go ]; do sleep 0.1; done; echo daemon >> $FIXTURE_JOURNAL";
        let null = std::process::Stdio::null;
        let mut daemon = std::process::Command::new("setsid");
        daemon.args(["-f", "timeout", "60", "sh", "-c", script]).stdout(null()).stderr(null());
        daemon.status().unwrap();"#,
    );
    repo.write("../cargo-home/go", "");
    let has_written = (0..300).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        repo.journal() == ["daemon"]
    });
    assert!(has_written);
}

#[test]
fn a_plan_leaves_out_identical_binaries_and_its_shards_trace_the_rest() {
    let repo = passed_with(Workspace::new(), "assert!(a::value() > 0);");
    let plan = repo.scratch_folder().join("plan.json");
    let shard_of_plan = || {
        let planned = repo.downwind(format!("plan --shards 1 {PRECISE}").as_str());
        std::fs::write(&plan, &planned.assert_success().stdout).unwrap();
        let results = repo.scratch_folder();
        let [plan, results] = [&plan, &results].map(|path| path.to_str().unwrap());
        if !planned.json::<serde_json::Value>()["shards"].as_array().unwrap().is_empty() {
            repo.downwind(["test", "--plan", plan, "--shard", "1", "--results", results])
                .assert_success();
        }
        repo.downwind(["gate", "--plan", plan, "--results", results]).assert_success();
        repo.take_journal()
    };
    repo.replace(A_LIB, "{ 1 }", "{ 2 }");
    assert_eq!(shard_of_plan(), ["b"]);
    repo.append(A_LIB, UNUSED);
    assert_eq!(shard_of_plan(), [""; 0]);
}
