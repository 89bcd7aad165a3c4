//! Which binary a thread works for.

use std::fs;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use procfs_core::FromRead;
use procfs_core::process::Stat;

/// How long an answer is kept. No machine goes through all its process ids faster.
const MEMORY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    /// Cargo, nextest, or anything else that starts tests.
    Runner,
    /// The binary at this position.
    Binary(usize),
    /// It has lost its parent and its process group, so it could be any binary's.
    Unknown,
}

/// A process id, with the start time that tells its holders apart.
type Identity = (u32, u64);

struct Process {
    identity: Identity,
    parent: u32,
    group: u32,
}

#[derive(Default)]
pub(super) struct Lineage {
    known: HashMap<Identity, Owner>,
    /// The process groups that binaries lead. nextest gives each test one.
    groups: HashMap<u32, Owner>,
    recent: HashMap<u32, (Owner, Instant)>,
    has_root: bool,
}

fn process(id: u32) -> Option<Process> {
    let stat = Stat::from_read(&fs::read(format!("/proc/{id}/stat")).ok()?[..]).ok()?;
    Some(Process {
        identity: (id, stat.starttime),
        parent: stat.ppid.try_into().ok()?,
        group: stat.pgrp.try_into().ok()?,
    })
}

/// `procfs_core` refuses the status of a thread whose name was cut inside a UTF-8 character.
fn process_of(thread: u32) -> Option<Process> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let id = status.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(b"Tgid:"))?;
    process(str::from_utf8(id).ok()?.trim().parse().ok()?)
}

impl Lineage {
    pub(super) fn owner(&mut self, thread: u32) -> Owner {
        let now = Instant::now();
        match self.recent.get(&thread) {
            Some((owner, at)) if now - *at < MEMORY => *owner,
            _ => {
                let owner =
                    process_of(thread).map_or(Owner::Unknown, |process| self.inherited(process));
                self.recent.insert(thread, (owner, now));
                owner
            }
        }
    }

    fn inherited(&mut self, first: Process) -> Owner {
        let own = std::process::id();
        let identity = first.identity;
        let mut next = Some(first);
        if identity.0 == own {
            return Owner::Runner;
        }
        let mut owner = None;
        while owner.is_none()
            && let Some(current) = next
        {
            // Later children of this process are orphans that it has adopted.
            if current.parent == own && !self.has_root {
                self.has_root = true;
                self.known.insert(current.identity, Owner::Runner);
            }
            owner = self.known.get(&current.identity).copied();
            next = if current.parent == own { None } else { process(current.parent) };
            if next.is_none() {
                owner = owner.or(self.groups.get(&current.group).copied());
            }
        }
        *self.known.entry(identity).or_insert(owner.unwrap_or(Owner::Unknown))
    }

    /// Gives the runner's thread, which is about to execute a binary, to that binary.
    pub(super) fn assign(&mut self, thread: u32, binary: usize) -> Option<()> {
        let process = process_of(thread)?;
        let owner = Owner::Binary(binary);
        self.known.insert(process.identity, owner);
        self.recent.insert(process.identity.0, (owner, Instant::now()));
        if process.group == process.identity.0 {
            self.groups.insert(process.group, owner);
        }
        Some(())
    }
}
