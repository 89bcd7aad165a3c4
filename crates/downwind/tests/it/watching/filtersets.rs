//! nextest's filtersets let one crate decide how another is tested.

use downwind_testkit::Crate;

use super::{pass, testing, workspace};

const CONFIG: &str = ".config/nextest.toml";

#[test]
fn nextest_is_asked_once_its_config_names_a_binary_that_is_gone() {
    let config = "[[profile.default.overrides]]\nfilter = 'test(x) | binary(slo*)'\nretries = 1";
    let repo = workspace([testing("a", "").file("tests/slow.rs", "")]).file(CONFIG, config).build();
    pass(&repo);
    repo.write("crates/a/tests/new.rs", "");
    repo.test().assert_code(0).assert_journal(&[]);
    repo.remove("crates/a/tests/slow.rs");
    repo.test().run.assert_stderr_has("didn't match any binary names");
}

#[test]
fn a_new_dependent_brings_a_crate_into_a_filterset_of_nextest() {
    let config = "[profile.default]\ndefault-filter = 'deps(a)'";
    let crates = [testing("a", "").manifest("[dependencies]"), Crate::lib("b").test("panic!()")];
    let repo = workspace(crates).file(CONFIG, config).unverified().build();
    pass(&repo);
    repo.append("crates/a/Cargo.toml", "b = { path = '../b' }");
    repo.update_lockfile("--workspace");
    repo.test().assert_code(1).assert_result("b", "failed");
}

#[test]
fn a_file_of_a_setup_script_of_nextest_proves_a_pass_only_for_the_tests_in_its_filter() {
    let reads = r#"fs::read("../../target/seed").unwrap();"#;
    let with_filter = |filter: &str, idle: &str| {
        let config = format!(
            "experimental = ['setup-scripts']\n[scripts.setup.seed]\ncommand = 'cp data/value target/seed'\n\
             [[profile.default.scripts]]\nfilter = '{filter}'\nsetup = 'seed'\n\
             [scripts.setup.idle]\ncommand = ['true', 'idle']\n\
             [[profile.default.scripts]]\nfilter = 'package(other) | package({idle})'\nsetup = ['idle']"
        );
        workspace([testing("a", ""), testing("b", reads)])
            .file(CONFIG, &config)
            .unverified()
            .build()
    };
    pass(&with_filter("package(b)", "a"));
    let repo = with_filter("package(a)", "b");
    repo.test().assert_code(0).run.assert_stderr_has("add it to that script's filter");
    repo.test().assert_code(0).assert_journal(&["a", "b"]);
}

#[test]
fn so_does_a_port_that_a_setup_script_of_nextest_opens() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let server = Crate::empty("server").file(
        "src/main.rs",
        &format!(r#"fn main() {{ std::net::TcpListener::bind("{port}").unwrap(); }}"#),
    );
    let config = "experimental = ['setup-scripts']\n[scripts.setup.serve]\ncommand = 'target/debug/server'\n\
                  [[profile.default.scripts]]\nfilter = 'package(other)'\nsetup = 'serve'";
    let client = testing("b", &format!(r#"let _ = std::net::TcpStream::connect("{port}");"#));
    let repo = workspace([server.test(""), client]).file(CONFIG, config).unverified().build();
    repo.test().assert_code(0).run.assert_stderr_has(&format!("b::it uses port {}", port.port()));
}
