//! What the operating system tells about processes. All that is specific to Linux is here.

use rustix::process::Pid;

pub(crate) use platform::*;

/// One row of the process table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub(crate) struct Process {
    pub pid: Pid,
    pub parent: Option<Pid>,
    pub group: Option<Pid>,
    /// Clock ticks since boot. With the pid, it names a process even after the pid is reused.
    pub started: u64,
    /// Whether it only waits to be reaped.
    pub exited: bool,
}

#[cfg(target_os = "linux")]
mod platform {
    use std::fs;
    use std::os::fd::OwnedFd;

    use procfs_core::FromRead;
    use procfs_core::process::Stat;
    use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

    use super::Process;

    /// Every process that is visible.
    pub(crate) fn read() -> Vec<Process> {
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
        let is_process = |folder: &fs::DirEntry| {
            folder.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit)
        };
        let row = |folder: fs::DirEntry| parse_stat(&fs::read(folder.path().join("stat")).ok()?);
        folders.filter(is_process).filter_map(row).collect()
    }

    fn parse_stat(text: &[u8]) -> Option<Process> {
        let stat = Stat::from_read(text).ok()?;
        // A process that is being torn down shows -1 as its group.
        let pid = |raw: i32| Pid::from_raw(raw.max(0));
        Some(Process {
            pid: pid(stat.pid)?,
            parent: pid(stat.ppid),
            group: pid(stat.pgrp),
            started: stat.starttime,
            // A process whose first thread has ended shows as a zombie while the others run on.
            exited: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
        })
    }

    /// Makes descendants that lose their parent children of this process, where they can be found.
    pub(crate) fn adopt_orphans(adopt: bool) {
        let _ = process::set_child_subreaper(adopt.then(process::getpid));
    }

    pub(crate) fn adopts_orphans() -> bool {
        matches!(process::child_subreaper(), Ok(Some(_)))
    }

    pub(crate) fn has_exited_child() -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        matches!(process::waitid(WaitId::All, peek), Ok(Some(_)))
    }

    /// A descriptor that becomes readable when the child exits.
    pub(crate) fn exit_notice(child: Pid) -> Option<OwnedFd> {
        process::pidfd_open(child, PidfdFlags::empty()).ok()
    }

    /// Whether this process was started with the signal ignored, as `nohup` does.
    pub(crate) fn ignores(signal: Signal) -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok())
            .is_some_and(|mask| mask & (1 << (signal.as_raw() - 1)) != 0)
    }

    /// Whether a signal's `si_code` is `SI_KERNEL`, as for a key pressed at the terminal.
    pub(crate) fn sent_by_kernel(code: i32) -> bool {
        code == 0x80
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn a_program_name_cannot_shift_the_fields() {
            let stat = "9 (a) Z 1 (b) S 7 8 8 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242".to_owned()
                + &" 0".repeat(30);
            let pid = Pid::from_raw(9).unwrap();
            let parent = Pid::from_raw(7);
            let group = Pid::from_raw(8);
            let expected = Process { pid, parent, group, started: 4242, exited: false };
            assert_eq!(parse_stat(stat.as_bytes()), Some(expected));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::os::fd::OwnedFd;

    use rustix::process::{Pid, Signal};

    use super::Process;

    pub(crate) fn read() -> Vec<Process> {
        Vec::new()
    }

    pub(crate) fn adopt_orphans(_adopt: bool) {}

    pub(crate) fn adopts_orphans() -> bool {
        false
    }

    pub(crate) fn has_exited_child() -> bool {
        false
    }

    pub(crate) fn exit_notice(_child: Pid) -> Option<OwnedFd> {
        None
    }

    pub(crate) fn ignores(_signal: Signal) -> bool {
        false
    }

    pub(crate) fn sent_by_kernel(_code: i32) -> bool {
        false
    }
}
