//! What is outside the repository.

use std::fs;

use downwind_testkit::{Crate, Dep, Run, write_program};

use super::{assert_caught, pass, passed, testing, workspace};
use crate::ci::with_named_store;

#[test]
fn a_file_outside_counts_by_its_content() {
    let repo = workspace([testing(
        "a",
        r#"assert_eq!(fs::read(env::var("FILE").unwrap()).unwrap(), b"1");"#,
    )])
    .build();
    let file = repo.scratch_folder().join("file");
    let repo = repo.with_env("FILE", &file);
    fs::write(&file, "1").unwrap();
    pass(&repo);
    fs::write(&file, "1").unwrap();
    repo.test().assert_journal(&[]);
    fs::write(&file, "2").unwrap();
    assert_caught(&repo);
}

#[test]
fn a_program_counts_by_its_content_and_by_its_place_on_the_path() {
    let repo = workspace([testing(
        "a",
        r#"assert!(Command::new("checker").status().unwrap().success());"#,
    )])
    .build();
    let [first, second] = [repo.scratch_folder(), repo.scratch_folder()];
    let inherited = std::env::var("PATH").unwrap();
    let repo =
        repo.with_env("PATH", format!("{}:{}:{inherited}", first.display(), second.display()));
    write_program(&second.join("checker"), "#!/bin/sh\nexit 0\n");
    pass(&repo);
    write_program(&first.join("checker"), "#!/bin/sh\nexit 1\n");
    assert_caught(&repo);
    fs::rename(first.join("checker"), second.join("checker")).unwrap();
    assert_caught(&repo);
}

#[test]
fn the_same_commit_in_another_folder_and_job_runs_nothing() {
    let body = r#"fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../data/value")).unwrap();
        assert!(env::vars().count() > 0);
        let scratch = env::temp_dir().join(std::process::id().to_string());
        fs::write(&scratch, "x").unwrap();
        fs::read(scratch).unwrap();"#;
    let repo = with_named_store(&workspace([testing("a", body).build_script("")]).build());
    let in_job = |repo: &downwind_testkit::Repo, number: &str| {
        ["GITHUB_RUN_ID", "RUNNER_NAME", "ImageVersion"]
            .iter()
            .fold(repo.clone(), |repo, name| repo.with_env(name, number))
    };
    in_job(&repo, "1").test_with("--all").assert_code(0);
    let clone = repo.cloned("");
    in_job(&clone, "2").test_with("--all").assert_code(0).assert_journal(&[]);
    assert!(!clone.path("target").exists());
}

#[test]
fn a_file_that_a_search_upwards_would_find_counts() {
    let body = r#"assert!(env::current_dir().unwrap().ancestors().all(|folder| !folder.join("app.cfg").exists()));"#;
    let repo = passed([testing("a", body)]);
    repo.write("../app.cfg", "");
    assert_caught(&repo);
}

#[test]
fn a_port_that_a_test_opens_must_still_be_free() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let body = format!(
        r#"let _server = std::net::TcpListener::bind("{address}").unwrap();
        std::net::TcpStream::connect("{address}").unwrap();"#
    );
    let repo = passed([testing("a", &body)]);
    let _other_server = std::net::TcpListener::bind(address).unwrap();
    assert_caught(&repo);
}

#[test]
fn another_umask_limit_or_ignored_signal_needs_another_pass() {
    let repo = workspace([testing("a", "")]).build();
    let skips_after = |setting: &str| {
        let mut shell = repo.command("sh");
        shell.args(["-c", &format!("umask 022; ulimit -n 512; {setting}; exec \"$0\" test")]);
        let run = Run::of(shell.arg(env!("CARGO_BIN_EXE_downwind")));
        run.assert_success().stderr.contains("0 of 2 targets run")
    };
    assert!(!skips_after("true") && skips_after("true"));
    assert!(!skips_after("umask 002"));
    assert!(!skips_after("ulimit -n 500"));
    assert!(!skips_after("trap '' USR1"));
    assert!(skips_after("trap '' INT QUIT"));
}

#[test]
fn so_must_a_udp_port() {
    let address = std::net::UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let repo =
        passed([testing("a", &format!(r#"std::net::UdpSocket::bind("{address}").unwrap();"#))]);
    let _other_server = std::net::UdpSocket::bind(address).unwrap();
    assert_caught(&repo);
}

#[test]
fn config_that_a_link_leads_to_outside_counts() {
    let repo = workspace([testing("a", r#"assert_eq!(env::var("MODE").unwrap(), "1");"#)]).build();
    repo.write("../shared.toml", "env.MODE = '1'");
    repo.symlink(".cargo/config.toml", "../../shared.toml");
    repo.commit();
    pass(&repo);
    repo.write("../shared.toml", "env.MODE = '2'");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn a_feature_that_an_outside_crate_turns_on_counts() {
    let a = testing("a", r#"assert!(!cfg!(feature = "x"));"#).feature("x", &[]);
    let repo = workspace([a, super::untested("b")]).build();
    let outside = |features: &str| {
        let a = repo.path("crates/a");
        let dependency = format!("a = {{ path = {a:?}, features = [{features}] }}");
        repo.write(
            "../outside/Cargo.toml",
            format!("[package]\nname = 'outside'\n[dependencies]\n{dependency}"),
        );
    };
    outside("");
    repo.write("../outside/src/lib.rs", "");
    repo.append("crates/b/Cargo.toml", "[dependencies.outside]\npath = '../../../outside'");
    repo.update_lockfile("--workspace");
    repo.commit_to_base();
    repo.test().assert_code(0);
    outside("'x'");
    repo.test().assert_code(1).assert_result("a", "failed");
}

#[test]
fn the_manifest_of_a_crate_that_overrides_another_counts() {
    let a = testing("a", "").dep(Dep::registry("dep", "1.0.0"));
    let repo = workspace([a]).published(Crate::lib("dep").version("1.0.0")).build();
    repo.write("../fork/Cargo.toml", "[package]\nname = 'dep'\nversion = '1.0.0'\n");
    repo.write("../fork/src/lib.rs", "pub fn value() {}");
    repo.write("../.cargo/config.toml", "paths = ['fork']");
    pass(&repo);
    repo.append("../fork/Cargo.toml", "[lints.rust]\nmissing_docs = 'deny'");
    repo.test().assert_code(1);
}

#[test]
fn a_datagram_to_a_service_is_a_hole() {
    let service = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = service.local_addr().unwrap();
    let body = format!(
        r#"std::net::UdpSocket::bind("127.0.0.1:0").unwrap().send_to(b"x", "{address}").unwrap();"#
    );
    let repo = workspace([testing("a", &body)]).build();
    repo.test().assert_code(0).run.assert_stderr_has("it talks to the service at");
    repo.test().assert_code(0).assert_journal(&["a"]);
}

#[test]
fn the_locale_counts_for_a_compiler_that_a_test_starts() {
    let body = r#"let output = Command::new("cc").args(["-fsyntax-only", "bad.c"]).output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains("'x'"));"#;
    let repo = workspace([testing("a", body).file("bad.c", "int f(void) { return x; }")]).build();
    pass(&repo.with_env("LC_ALL", "C"));
    repo.with_env("LC_ALL", "C.UTF-8").test().assert_journal(&["a"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_loader_of_a_program_counts() {
    let repo =
        workspace([testing("a", r#"Command::new(env::var("TOOL").unwrap()).status().unwrap();"#)])
            .build();
    let folder = repo.scratch_folder();
    let script = "cp /lib64/ld-linux-x86-64.so.2 loader
        echo 'int main() {}' | cc -xc - -o tool -Wl,--dynamic-linker=$PWD/loader";
    Run::of(repo.at(&folder).command("sh").args(["-ec", script])).assert_success();
    let repo = repo.with_env("TOOL", folder.join("tool"));
    pass(&repo);
    fs::remove_file(folder.join("loader")).unwrap();
    assert_caught(&repo);
}

#[test]
fn a_variable_counts_that_a_plugin_asks_the_c_library_for() {
    let body = r#"unsafe extern "C" {
            fn dlopen(path: *const std::ffi::c_char, flags: i32) -> *mut u8;
            fn dlsym(library: *mut u8, name: *const std::ffi::c_char) -> extern "C" fn() -> i32;
        }
        const NOW_AND_DEEPBIND: i32 = 2 | 8;
        let plugin = unsafe { dlopen(c"../../data/plugin.so".as_ptr(), NOW_AND_DEEPBIND) };
        assert_eq!(unsafe { dlsym(plugin, c"is_set".as_ptr()) }(), 0);"#;
    let repo = workspace([testing("a", body)]).unverified().build();
    let script = r#"echo 'char *getenv(const char *); int is_set() { return !!getenv("MODE"); }' |
        cc -xc - -shared -fPIC -o data/plugin.so"#;
    Run::of(repo.command("sh").args(["-ec", script])).assert_success();
    pass(&repo);
    assert_caught(&repo.with_env("MODE", "1"));
}

#[test]
fn a_temporary_file_that_a_test_makes_if_it_is_missing_must_be_missing_or_its_own() {
    let body = r#"let cached = PathBuf::from(env::var("CACHED").unwrap());
        if !cached.exists() { fs::write(&cached, "1").unwrap(); }
        assert_eq!(fs::read(cached).unwrap(), b"1");"#;
    let repo = workspace([testing("a", body)]).unverified().build();
    let cached = repo.scratch_folder().join("cached");
    let repo = repo.with_env("CACHED", &cached);
    pass(&repo);
    fs::remove_file(&cached).unwrap();
    repo.test().assert_code(0).assert_journal(&[]);
    fs::write(cached, "2").unwrap();
    assert_caught(&repo);
}

#[test]
#[cfg(target_os = "linux")]
fn an_abstract_socket_that_a_test_opens_must_be_free() {
    use std::os::linux::net::SocketAddrExt;
    use std::os::unix::net::{SocketAddr, UnixListener};
    let name = format!("downwind-test-{}", std::process::id());
    let repo = passed([testing(
        "a",
        &format!(
            "use std::os::{{linux::net::SocketAddrExt, unix::net::*}};
        UnixListener::bind_addr(&SocketAddr::from_abstract_name({name:?}).unwrap()).unwrap();"
        ),
    )]);
    let _holder = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    assert_caught(&repo);
}

#[test]
fn a_file_that_a_test_only_writes_counts_once_a_folder_has_its_name() {
    let repo =
        workspace([testing("a", r#"fs::write(env::var("REPORT").unwrap(), "1").unwrap();"#)])
            .unverified()
            .build();
    let report = repo.scratch_folder().join("report");
    let repo = repo.with_env("REPORT", &report);
    pass(&repo);
    fs::write(&report, "2").unwrap();
    repo.test().assert_code(0).assert_journal(&[]);
    fs::remove_file(&report).unwrap();
    fs::create_dir(report).unwrap();
    assert_caught(&repo);
}

#[test]
fn a_signal_that_only_a_background_job_ignores_reaches_a_tests_child() {
    let quits = r#"assert!(!Command::new("sh").args(["-c", "ulimit -c 0; kill -QUIT $$"]).status().unwrap().success());"#;
    let repo = workspace([testing("a", quits)]).build();
    let mut command = repo.command("sh");
    command.args(["-c", "trap '' QUIT; exec \"$0\" test", env!("CARGO_BIN_EXE_downwind")]);
    Run::of(&mut command).assert_success();
}

#[test]
fn a_port_that_is_served_by_the_other_protocol_is_another_input() {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    let repo =
        passed([testing("a", &format!(r#"std::net::TcpListener::bind("{address}").unwrap();"#))]);
    let _other_server = std::net::TcpListener::bind(address).unwrap();
    assert_caught(&repo);
}

#[test]
fn the_permissions_of_a_folder_count() {
    let body = r#"use std::os::unix::fs::MetadataExt;
        assert_eq!(fs::metadata(env::var("KEYS").unwrap()).unwrap().mode() & 0o077, 0);"#;
    let repo = workspace([testing("a", body)]).build();
    for folder in [repo.scratch_folder(), repo.path("data")] {
        let repo = repo.with_env("KEYS", &folder);
        let permit = |mode| Run::of(repo.command("chmod").arg(mode).arg(&folder)).succeeded();
        assert!(permit("700"));
        pass(&repo);
        assert!(permit("755"));
        assert_caught(&repo);
    }
}

#[test]
fn what_is_piped_into_a_run_reaches_no_test() {
    let reads = r#"assert_eq!(std::io::read_to_string(std::io::stdin()).unwrap(), "");"#;
    let repo = workspace([testing("a", reads)]).build();
    let mut shell = repo.command("sh");
    shell.args(["-c", "echo words | \"$0\" test", env!("CARGO_BIN_EXE_downwind")]);
    Run::of(&mut shell).assert_success().assert_stderr_has("2 of 2 targets run");
}
