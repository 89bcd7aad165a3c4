//! Which step a thread works for.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use procfs_core::FromRead;
use procfs_core::process::Stat;

use super::programs::ProgramKind;

/// How long an answer is kept. No machine goes through all its process ids faster.
const MEMORY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    /// The tool that starts steps, or anything else that is part of none.
    Runner,
    /// The step at this position.
    Step(usize),
    /// It works for every step. So may a process that has lost its parent and its process group.
    Common,
}

/// What is known of a process. A child starts out as its parent is.
#[derive(Clone, Copy)]
pub(super) struct Caller {
    pub(super) owner: Owner,
    pub(super) kind: ProgramKind,
}

/// A process id, with the start time that tells its holders apart.
type Identity = (u32, u64);

#[derive(Clone, Copy)]
struct Process {
    identity: Identity,
    parent: u32,
    group: u32,
}

#[derive(Default)]
pub(super) struct Lineage {
    known: HashMap<Identity, Caller>,
    /// The process groups that steps lead. nextest gives each test one.
    groups: HashMap<u32, Owner>,
    /// By thread.
    recent: HashMap<u32, (Process, Instant)>,
    has_root: bool,
}

/// The start of a file in `/proc`, in one call.
fn read_start<'b>(path: &str, buffer: &'b mut [u8]) -> Option<&'b [u8]> {
    let length = File::open(path).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
}

fn process(id: u32) -> Option<Process> {
    let mut buffer = [0; 2048];
    let stat =
        Stat::from_read(read_start(&format!("/proc/{id}/task/{id}/stat"), &mut buffer)?).ok()?;
    Some(Process {
        identity: (id, stat.starttime),
        parent: stat.ppid.try_into().ok()?,
        group: stat.pgrp.try_into().ok()?,
    })
}

/// `procfs_core` refuses the status of a thread whose name was cut inside a UTF-8 character.
fn process_of(thread: u32) -> Option<Process> {
    let mut buffer = [0; 256];
    let status = read_start(&format!("/proc/{thread}/status"), &mut buffer)?;
    let id = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"Tgid:"))?;
    process(str::from_utf8(id).ok()?.trim().parse().ok()?)
}

impl Lineage {
    pub(super) fn caller(&mut self, thread: u32) -> Caller {
        match self.process_of(thread) {
            Some(process) => self.inherited(process),
            None => Caller { owner: Owner::Common, kind: ProgramKind::Other },
        }
    }

    /// Notes what the process of a thread is about to become, and gives its id.
    pub(super) fn assign(&mut self, thread: u32, caller: Caller) -> Option<u32> {
        // It may have joined a new group since it was last looked at.
        let process = process(self.process_of(thread)?.identity.0)?;
        let (id, _) = process.identity;
        self.known.insert(process.identity, caller);
        if process.group == id && caller.owner != Owner::Runner {
            self.groups.insert(id, caller.owner);
        }
        Some(id)
    }

    fn process_of(&mut self, thread: u32) -> Option<Process> {
        let now = Instant::now();
        match self.recent.get(&thread) {
            Some((process, at)) if now - *at < MEMORY => Some(*process),
            _ => {
                let process = process_of(thread)?;
                self.recent.insert(thread, (process, now));
                Some(process)
            }
        }
    }

    fn inherited(&mut self, first: Process) -> Caller {
        let of_owner = |owner| Caller { owner, kind: ProgramKind::Other };
        if let Some(&caller) = self.known.get(&first.identity) {
            return caller;
        }
        let own = std::process::id();
        if first.identity.0 == own {
            return of_owner(Owner::Runner);
        }
        let mut next = Some(first);
        let mut caller = None;
        while caller.is_none()
            && let Some(current) = next
        {
            // Later children of this process are orphans that it has adopted.
            if current.parent == own && !self.has_root {
                self.has_root = true;
                self.known.insert(current.identity, of_owner(Owner::Runner));
            }
            caller = self.known.get(&current.identity).copied();
            if caller.is_none() {
                next = if current.parent == own { None } else { process(current.parent) };
                if next.is_none() {
                    caller = self.groups.get(&current.group).copied().map(of_owner);
                }
            }
        }
        *self.known.entry(first.identity).or_insert(caller.unwrap_or(of_owner(Owner::Common)))
    }
}
