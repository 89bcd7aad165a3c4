//! Signal handling is global, so each test starts itself again to play downwind.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio, exit};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use downwind_os::{Error, Stdout, capture, handle_signals, stream};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::shell;

const PLAYING: &str = "DOWNWIND_PROCESS_TEST_PLAYING";

/// Starts three descendants that ignore signals: a plain one, one in its own session, and an
/// orphan. The shell itself cleans up when asked.
const STUBBORN_TREE: &str = r#"
    stubborn='trap "" INT TERM HUP; echo $$ >> pids; exec sleep 60'
    trap 'touch cleaned; exit 1' INT TERM HUP
    sh -c "$stubborn" &
    setsid sh -c "$stubborn" &
    (setsid sh -c "$stubborn" &)
    wait
"#;

struct Player {
    child: Child,
    folder: TempDir,
}

impl Player {
    /// Runs `main` in a new process, in an empty folder, with signals handled.
    fn start(main: impl FnOnce() -> i32) -> Self {
        if env::var_os(PLAYING).is_some() {
            handle_signals();
            exit(main());
        }
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--nocapture"]);
        command.env(PLAYING, "1").current_dir(&folder).process_group(0).stdout(Stdio::null());
        Self { child: command.spawn().unwrap(), folder }
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    fn has(&self, file: &str) -> bool {
        self.folder.path().join(file).exists()
    }

    fn await_tree(&self) -> Vec<String> {
        let pids = || fs::read_to_string(self.folder.path().join("pids")).unwrap_or_default();
        eventually(|| pids().lines().count() == 3);
        pids().lines().map(str::to_owned).collect()
    }

    fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

fn eventually(condition: impl Fn() -> bool) {
    let since = Instant::now();
    while !condition() {
        assert!(since.elapsed() < Duration::from_secs(20));
        thread::sleep(Duration::from_millis(5));
    }
}

fn is_running(pid: &String) -> bool {
    let stat = fs::read_to_string(Path::new("/proc").join(pid).join("stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}

fn run_until_interrupted() -> i32 {
    let outcome = stream(&mut shell(STUBBORN_TREE), Stdout::Inherit, None);
    let Err(Error::Interrupted { signal }) = outcome else { panic!("{outcome:?}") };
    assert!(matches!(capture(&mut shell("touch late"), b""), Err(Error::Interrupted { .. })));
    fs::write("unwound", "").unwrap();
    128 + signal
}

#[test]
fn a_signal_to_downwind_alone_ends_every_descendant() {
    let mut player = Player::start(run_until_interrupted);
    let tree = player.await_tree();
    kill_process(player.pid(), Signal::TERM).unwrap();
    assert_eq!(player.exit_code(), Some(143));
    assert!(!tree.iter().any(is_running));
    assert!(player.has("cleaned") && player.has("unwound") && !player.has("late"));
}

#[test]
fn a_signal_to_the_whole_group_ends_those_outside_it_too() {
    let mut player = Player::start(run_until_interrupted);
    let tree = player.await_tree();
    kill_process_group(player.pid(), Signal::INT).unwrap();
    assert_eq!(player.exit_code(), Some(130));
    assert!(!tree.iter().any(is_running) && player.has("unwound"));
}

#[test]
fn a_second_signal_cuts_the_grace_short() {
    let mut player = Player::start(run_until_interrupted);
    let tree = player.await_tree();
    let since = Instant::now();
    kill_process(player.pid(), Signal::TERM).unwrap();
    eventually(|| player.has("cleaned"));
    kill_process(player.pid(), Signal::INT).unwrap();
    assert_eq!(player.exit_code(), Some(143));
    assert!(since.elapsed() < Duration::from_secs(2) && !tree.iter().any(is_running));
}

#[test]
fn a_main_that_does_not_unwind_is_ended_anyway() {
    let mut player = Player::start(|| {
        fs::write("ready", "").unwrap();
        thread::sleep(Duration::from_secs(60));
        0
    });
    eventually(|| player.has("ready"));
    kill_process(player.pid(), Signal::TERM).unwrap();
    assert_eq!(player.exit_code(), Some(143));
}

#[test]
fn a_timeout_ends_its_own_tree_and_spares_an_earlier_daemon() {
    let mut player = Player::start(|| {
        let daemon = capture(&mut shell("sleep 60 & printf $!"), b"").unwrap().stdout;
        let daemon = String::from_utf8(daemon).unwrap();
        let limit = Some(Duration::from_secs(1));
        let outcome = stream(&mut shell(STUBBORN_TREE), Stdout::Inherit, limit);
        assert!(matches!(outcome, Err(Error::TimedOut { .. })), "{outcome:?}");
        assert!(is_running(&daemon));
        kill_process(Pid::from_raw(daemon.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        0
    });
    let tree = player.await_tree();
    assert_eq!(player.exit_code(), Some(0));
    assert!(!tree.iter().any(is_running) && player.has("cleaned"));
}

#[test]
fn an_orphan_that_exits_does_not_linger_as_a_zombie() {
    let mut player = Player::start(|| {
        let script =
            "orphan=$(sleep 0.1 & echo $!); while [ -e /proc/$orphan ]; do sleep 0.02; done";
        let status = stream(&mut shell(script), Stdout::Inherit, Some(Duration::from_secs(20)));
        status.unwrap().code().unwrap()
    });
    assert_eq!(player.exit_code(), Some(0));
}
