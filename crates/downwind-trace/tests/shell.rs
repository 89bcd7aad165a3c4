//! What is seen of real shell commands.

#![allow(clippy::unwrap_used)]
#![cfg(target_os = "linux")]

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use downwind_schema::reads::PathState;
use downwind_trace::{Launch, Role, Scope, Seen, Steps, Trace, add_go_between, trace};
use tempfile::TempDir;

struct Observation {
    folder: PathBuf,
    trace: Trace,
}

/// Each start of this program is the one step.
struct ProgramStep(PathBuf);

impl Steps for ProgramStep {
    fn role(&self, launch: &dyn Launch) -> Option<Role> {
        (launch.program() == self.0).then(|| Role::Step("step".to_owned()))
    }
}

impl Observation {
    /// Runs `script` as a test binary, after the runner has run `setup`.
    fn of(setup: &str, script: &str) -> Self {
        Self::of_program(setup, "/bin/sh", &["-ec", script])
    }

    /// Compiles a Rust program with these statements, and runs that as the step.
    #[cfg(target_arch = "x86_64")]
    fn of_rust(statements: &str) -> Self {
        let setup =
            format!("cat > main.rs <<'END'\nfn main() {{ {statements} }}\nEND\nrustc main.rs");
        Self::of_program(&setup, "main", &[])
    }

    fn of_program(setup: &str, program: &str, arguments: &[&str]) -> Self {
        let scratch = TempDir::new().unwrap();
        let folder = scratch.path().canonicalize().unwrap();
        let mut before = Command::new("/bin/sh");
        assert!(before.current_dir(&folder).args(["-ec", setup]).status().unwrap().success());
        let scope = Scope { checkout: folder.clone(), ..Scope::default() };
        let steps = ProgramStep(folder.join(program).canonicalize().unwrap());
        let mut runner = Command::new(&steps.0);
        add_go_between(runner.current_dir(&folder).args(arguments));
        let (status, traces) = trace(&scope, &steps, || runner.status().unwrap());
        assert!(status.success());
        Self { folder, trace: traces.unwrap().steps.pop_first().unwrap().1 }
    }

    fn seen(&self, path: &str) -> Option<Seen> {
        self.trace.seen.get(&self.folder.join(path)).copied()
    }

    fn has_opened(&self, path: &str) -> bool {
        matches!(self.seen(path), Some(Seen::File { is_opened: true, .. }))
    }
}

#[test]
fn each_kind_of_look_is_told_apart() {
    let run = Observation::of(
        "mkdir listed entered; touch read asked unused",
        "cat read; test -e asked; test ! -e no/such; ls listed; cd entered",
    );
    assert!(run.has_opened("read"));
    assert!(matches!(run.seen("asked"), Some(Seen::File { is_opened: false, .. })));
    assert_eq!(run.seen("no"), Some(Seen::Whole(PathState::Absent)));
    assert!(matches!(run.seen("listed"), Some(Seen::Whole(PathState::Listing(_)))));
    assert_eq!(run.seen("entered"), Some(Seen::Whole(PathState::Folder)));
    assert_eq!((run.seen("unused"), run.trace.blind_spot), (None, None));
}

#[test]
fn a_path_is_followed_as_the_kernel_does() {
    let run = Observation::of(
        "mkdir -p deep/er; touch deep/file file; ln -s deep/er link",
        "cat link/../file; cd deep; cat /proc/self/cwd/file",
    );
    assert!(matches!(run.seen("link"), Some(Seen::Whole(PathState::Link(_)))));
    assert!(run.has_opened("deep/file"));
    assert_eq!(run.seen("file"), None);
}

#[test]
fn a_path_that_was_absent_is_seen_again_once_it_leads_somewhere() {
    let run = Observation::of(
        "mkdir real; touch real/file",
        "test ! -e late/file; test ! -e late/file; ln -s real late; cat late/file",
    );
    assert_eq!(run.seen("late"), Some(Seen::Whole(PathState::Absent)));
    assert!(run.has_opened("real/file"));
}

#[test]
fn an_absent_path_is_seen_again_once_a_link_leads_elsewhere() {
    let run = Observation::of(
        "mkdir real",
        "test ! -e late/file; ln -s real late; test ! -e late/file; test ! -e .//other",
    );
    assert_eq!(run.seen("real/file"), Some(Seen::Whole(PathState::Absent)));
    assert_eq!(run.seen("other"), Some(Seen::Whole(PathState::Absent)));
}

#[test]
fn a_folder_that_goes_is_a_blind_spot_unless_they_remove_it() {
    let script = |removal| format!("test -d conf; {removal}; test ! -e ./conf");
    assert_eq!(Observation::of("mkdir conf", &script("rmdir conf")).trace.blind_spot, None);
    let outsider = "mkdir conf; mkfifo go gone; (read _ < go; rmdir conf; echo > gone) &";
    let run = Observation::of(outsider, &script("echo > go; read _ < gone"));
    assert!(run.trace.blind_spot.unwrap().ends_with("conf changed while it ran"));
}

#[test]
fn a_link_from_outside_leads_back_in() {
    let outside = TempDir::new().unwrap();
    let link = outside.path().join("link");
    let run = Observation::of("touch file", &format!("ln -s \"$PWD\" {link:?}; cat {link:?}/file"));
    assert!(run.has_opened("file") && fs::read_link(link).is_ok());
}

#[test]
fn the_interpreter_of_a_script_is_seen() {
    let run =
        Observation::of("cp /bin/true tool; echo '#!./tool' > script; chmod +x script", "./script");
    assert!(matches!(run.seen("tool"), Some(Seen::File { .. })));
}

#[test]
fn their_own_output_is_no_input_unless_they_add_to_what_was_there() {
    let run = Observation::of(
        "touch log moved",
        "echo > new; echo >> log; mv moved there; cat new log there",
    );
    assert!(!run.has_opened("new") && run.trace.written.contains(&run.folder.join("new")));
    assert!(run.has_opened("log") && run.has_opened("moved"));
}

#[test]
fn calls_of_git_are_told_from_other_looks_into_its_folder() {
    let by_git = Observation::of("git init -q", "git rev-parse --show-toplevel");
    assert_eq!(by_git.trace.git_calls, [vec!["rev-parse".into(), "--show-toplevel".into()]].into());
    assert!(!by_git.trace.reads_git_itself);
    assert!(Observation::of("git init -q", "cat .git/HEAD").trace.reads_git_itself);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_variable_is_heard_by_its_computed_name_and_the_program_sees_nothing_of_that() {
    let run = Observation::of_rust(
        r#"assert!(std::env::var(["FIRST", "SECOND"].join("_")).is_err());
        assert!(std::env::var("LD_PRELOAD").is_err() && std::env::var("PATH").is_ok());
        let _ = std::process::Command::new("/no/such").env("A", "b").spawn();"#,
    );
    assert!(run.trace.variables.contains(std::ffi::OsStr::new("FIRST_SECOND")));
    assert!(!run.trace.variables.contains(std::ffi::OsStr::new("HOME")));
    assert_eq!(run.trace.lister, None);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn each_way_to_list_the_variables_is_noticed() {
    for statements in [
        "assert!(std::env::vars_os().count() > 0);",
        r#"extern "C" { static environ: *const *const u8; } assert!(unsafe { !(*environ).is_null() });"#,
        r#"std::fs::read("/proc/self/environ").unwrap();"#,
        r#"std::process::Command::new("/bin/sh").args(["-c", ":"]).status().unwrap();"#,
    ] {
        assert!(Observation::of_rust(statements).trace.lister.is_some(), "{statements}");
    }
}

/// Each child that ends signals its shell, at any moment of the shell's own calls.
#[cfg(target_arch = "x86_64")]
#[test]
fn no_call_fails_in_shells_with_many_children() {
    let script = r#"work() {
            round=0
            while [ $((round += 1)) -le 100 ]; do
                : & : & : &
                for _ in 1 2 3 4 5 6; do test -e file; cd .; : < file; done
            done
            wait
        }
        work & first=$!
        work & second=$!
        work & third=$!
        wait $first; wait $second; wait $third"#;
    let observation = Observation::of("touch file", script);
    assert!(observation.has_opened("file"));
    assert_eq!(observation.trace.blind_spot, None);
}

#[test]
fn a_signal_still_ends_a_call_that_really_waits() {
    let script = r#"trap 'touch signalled; exit 0' USR1
        (while kill -USR1 $$; do sleep 0.1; done) 2> /dev/null &
        read _ < fifo || true"#;
    let observation = Observation::of("mkfifo fifo", script);
    assert!(observation.trace.written.contains(&observation.folder.join("signalled")));
}

#[test]
fn a_shell_can_still_be_stopped_and_continued() {
    let script = r#"sh -c 'kill -STOP $$; touch continued' &
        until grep -qi '^State:.t' /proc/$!/status; do sleep 0.01; done
        test ! -e continued
        until test -e continued; do kill -CONT $! || true; sleep 0.01; done"#;
    let observation = Observation::of("true", script);
    assert!(observation.trace.written.contains(&observation.folder.join("continued")));
}

#[test]
fn a_program_that_handles_signals_can_still_trace_its_children() {
    const DEBUGGER: &str = r#"extern "C" {
            fn signal(signal: i32, handler: extern "C" fn(i32)) -> usize;
            fn siginterrupt(signal: i32, interrupts: i32) -> i32;
            fn fork() -> i32;
            fn ptrace(request: i32, id: i32, address: usize, data: usize) -> i64;
            fn wait(status: &mut i32) -> i32;
            fn kill(id: i32, signal: i32) -> i32;
        }
        extern "C" fn ignore(_: i32) {}
        fn main() { unsafe {
            let (user_signal, trace_me, seize) = (10, 0, 0x4206);
            signal(user_signal, ignore);
            siginterrupt(user_signal, 1);
            if fork() == 0 { std::process::exit(ptrace(trace_me, 0, 0, 0) as i32) }
            let mut status = 1;
            wait(&mut status);
            let child = fork();
            if child == 0 { loop { std::thread::park() } }
            let seized = ptrace(seize, child, 0, 0);
            kill(child, 9);
            assert_eq!((status, seized), (0, 0));
        } }"#;
    let setup = format!("cat > debugger.rs <<'END'\n{DEBUGGER}\nEND\nrustc debugger.rs");
    assert!(Observation::of(&setup, "./debugger").seen("debugger").is_some());
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_compiler_resolves_paths_as_it_does_unwatched() {
    let source = r#"fn main() {
        for path in ["link/../file", "link/.", "odd (deleted)", "gone", "file/", ""] {
            let found = std::fs::canonicalize(path).map_err(|error| error.kind());
            std::fs::write("found", std::fs::read_to_string("found").unwrap() + &format!("{found:?}\n")).unwrap();
        }
        let (found, expected) = (std::fs::read("found").unwrap(), std::fs::read("expected"));
        assert!(expected.map_or(true, |expected| expected == found));
    }"#;
    let setup = format!(
        "mkdir -p deep/inner; ln -s deep/inner link; touch file deep/file 'odd (deleted)' found\n\
         cat > cc.rs <<'END'\n{source}\nEND\nrustc cc.rs; ./cc; mv found expected; touch found"
    );
    let observed = Observation::of_program(&setup, "cc", &[]);
    assert!(matches!(observed.seen("link"), Some(Seen::Whole(PathState::Link(_)))));
    assert!(matches!(observed.seen("deep/file"), Some(Seen::File { is_opened: false, .. })));
    assert_eq!(observed.seen("gone"), Some(Seen::Whole(PathState::Absent)));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_program_that_starts_again_gets_the_same_libraries_without_a_search() {
    let program = r#"fn main() {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let mut files: Vec<&str> = maps.lines().filter_map(|line| Some(&line[line.find('/')?..])).collect();
        files.sort();
        files.dedup();
        println!("{files:?}");
    }"#;
    let setup = format!(
        "cat > main.rs <<'END'\n{program}\nEND\nrustc main.rs; mkdir own
        cp \"$(ldd main | grep -o '/[^ ]*libgcc_s[^ ]*')\" own"
    );
    let script = "export LD_DEBUG=libs
        ./main > first 2> search; grep -q 'find library=libc' search
        ./main > second 2> search; test -z \"$(grep 'find library' search)\"; cmp first second
        export LD_LIBRARY_PATH=$PWD/own
        for _ in 1 2; do ./main 2> search | grep -q own/libgcc_s; done";
    assert!(Observation::of(&setup, script).has_opened("own/libgcc_s.so.1"));
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_that_is_appended_to_is_seen_once_its_size_is_asked_for() {
    let run = Observation::of_rust(
        r#"let open = |name| std::fs::File::options().append(true).create(true).open(name).unwrap();
        open("blind");
        open("measured").metadata().unwrap();"#,
    );
    assert_eq!(
        (run.seen("blind"), run.seen("measured")),
        (None, Some(Seen::Whole(PathState::Absent)))
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_server_that_comes_up_meanwhile_is_a_service_unless_the_step_has_started_it() {
    let folder = TempDir::new().unwrap();
    let [started, address] = ["started", "address"].map(|name| folder.path().join(name));
    let statements = format!(
        r#"use std::net::*;
        let own = TcpListener::bind("127.0.0.1:0").unwrap();
        TcpStream::connect(own.local_addr().unwrap()).unwrap();
        std::fs::write({started:?}, "").unwrap();
        while std::fs::read_to_string({address:?}).map_or(true, |it| TcpStream::connect(it).is_err()) {{}}"#
    );
    let server = std::thread::spawn(move || {
        while !started.exists() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        fs::write(address, listener.local_addr().unwrap().to_string()).unwrap();
        listener
    });
    let services = Observation::of_rust(&statements).trace.services;
    let port = server.join().unwrap().local_addr().unwrap().port();
    assert_eq!(Vec::from_iter(services), [port.to_string()]);
}
