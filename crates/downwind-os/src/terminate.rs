//! Ending a tree of processes: ask, wait a moment, then kill.

use std::collections::HashSet;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpid, kill_process};

use crate::process_table::Process;
use crate::{children, process_table};

/// How long processes get to clean up after the first signal.
const GRACE: Duration = Duration::from_secs(2);
/// How long killed processes get to vanish. One that is stuck in the kernel never does.
const KILL_LIMIT: Duration = Duration::from_secs(1);
const RECHECK: Duration = Duration::from_millis(10);

/// Which processes to end.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    /// Every descendant of downwind.
    Everything,
    /// One child and its descendants.
    Child(Pid),
}

/// Sends `signal` to all in `scope` but the process group `already_told`, and kills what is left
/// after the grace, or as soon as `hurry` says so.
pub(crate) fn terminate(
    scope: Scope,
    signal: Signal,
    already_told: Option<Pid>,
    hurry: &mut dyn FnMut() -> bool,
) {
    let mut family = Family { scope, known: HashSet::new() };
    for (pid, group) in family.living() {
        if already_told.is_none() || group != already_told {
            let _ = kill_process(pid, signal);
        }
    }
    let asked = Instant::now();
    while asked.elapsed() < GRACE && !hurry() && !family.living().is_empty() {
        thread::sleep(RECHECK);
    }
    // A process can fork between being listed and being killed, so repeat until none is left.
    let killing = Instant::now();
    loop {
        let living = family.living();
        for &(pid, _) in &living {
            let _ = kill_process(pid, Signal::KILL);
        }
        if living.is_empty() || killing.elapsed() > KILL_LIMIT {
            return;
        }
        thread::sleep(RECHECK);
    }
}

/// The processes in a scope. Members are remembered, since one whose parent dies leaves the tree.
struct Family {
    scope: Scope,
    known: HashSet<(Pid, u64)>,
}

impl Family {
    /// Each living member, with its process group.
    fn living(&mut self) -> Vec<(Pid, Option<Pid>)> {
        // In this order, any child that another thread started is in `running` if it is in `table`.
        let table = process_table::read();
        let running = children::running();
        if table.is_empty() {
            return match self.scope {
                Scope::Everything => running.into_iter().map(|pid| (pid, None)).collect(),
                Scope::Child(pid) => vec![(pid, None)],
            };
        }
        let (mut members, mut others): (Vec<Process>, Vec<Process>) = {
            let is_root = self.roots(&table, &running);
            let is_known = |process: &Process| self.known.contains(&(process.pid, process.started));
            table.iter().partition(|process| is_root(process) || is_known(process))
        };
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid) {
            members.extend(others.extract_if(.., |process| process.parent == Some(parent)));
            next += 1;
        }
        self.known.extend(members.iter().map(|member| (member.pid, member.started)));
        let living = members.iter().filter(|member| !member.exited);
        living.map(|member| (member.pid, member.group)).collect()
    }

    /// Tells which of downwind's own children, started or adopted, are in scope.
    fn roots(&self, table: &[Process], running: &[Pid]) -> impl Fn(&Process) -> bool + use<> {
        let age = |process: &Process| (process.started, process.pid.as_raw_nonzero());
        let own = getpid();
        let scope = self.scope;
        // An adopted orphan does not say where it came from. It counts as the child's if it is
        // younger than the child, and no other child is running that could have started it.
        let orphans_since = match (scope, running) {
            (Scope::Child(child), &[only]) if only == child && process_table::adopts_orphans() => {
                table.iter().find(|process| process.pid == child).map(age)
            }
            _ => None,
        };
        move |process| {
            process.parent == Some(own)
                && match scope {
                    Scope::Everything => true,
                    Scope::Child(child) => {
                        process.pid == child
                            || orphans_since.is_some_and(|since| age(process) > since)
                    }
                }
        }
    }
}
