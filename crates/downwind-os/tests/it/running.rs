use std::process::Command;

use downwind_os::{Error, Stdout, capture, replace_process, stream};
use rustix::process::{Pid, Signal, kill_process};

use crate::shell;

#[test]
fn large_input_and_output_do_not_deadlock() {
    let input: Vec<u8> = (0..3_000_000).map(|number| number as u8).collect();
    let output = capture(&mut shell("head -c 200000 /dev/zero >&2; cat; exit 3"), &input).unwrap();
    assert!(output.stdout == input);
    assert_eq!((output.stderr.len(), output.status.code()), (200_000, Some(3)));
}

#[test]
fn a_child_may_leave_its_input_unread() {
    assert_eq!(capture(&mut shell("echo done"), &vec![0; 1_000_000]).unwrap().stdout, b"done\n");
}

#[test]
fn a_daemon_that_holds_the_pipes_is_neither_awaited_nor_killed() {
    let output = capture(&mut shell("sleep 60 & printf $!"), b"").unwrap();
    let daemon = String::from_utf8(output.stdout).unwrap().parse().unwrap();
    kill_process(Pid::from_raw(daemon).unwrap(), Signal::KILL).expect("it should still be there");
}

#[test]
fn lines_arrive_whole() {
    let mut lines = Vec::new();
    let mut receive = |line: &[u8]| lines.push(String::from_utf8(line.to_vec()).unwrap());
    let mut command = shell(r"printf 'a\n\nb'; sleep 0.05; printf 'c\nlast'");
    assert!(stream(&mut command, Stdout::Lines(&mut receive), None).unwrap().success());
    assert_eq!(lines, ["a", "", "bc", "last"]);
}

#[test]
fn a_missing_program_is_told_from_a_missing_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let absent = scratch.path().join("absent");
    assert!(matches!(capture(&mut Command::new(&absent), b""), Err(Error::NotFound { .. })));
    assert!(matches!(replace_process(&mut Command::new(&absent)), Error::NotFound { .. }));
    assert!(matches!(capture(shell("true").current_dir(&absent), b""), Err(Error::Io { .. })));
}
