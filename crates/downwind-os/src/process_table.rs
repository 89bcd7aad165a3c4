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

    use rustix::process::{self, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

    use super::Process;

    /// Every process that is visible.
    pub(crate) fn read() -> Vec<Process> {
        let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
        let row = |folder: fs::DirEntry| {
            let pid = Pid::from_raw(folder.file_name().to_str()?.parse().ok()?)?;
            parse_stat(pid, &String::from_utf8_lossy(&fs::read(folder.path().join("stat")).ok()?))
        };
        folders.filter_map(row).collect()
    }

    fn parse_stat(pid: Pid, stat: &str) -> Option<Process> {
        // The program's name comes first, and may itself hold spaces and parentheses.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let pid_at = |field: usize| {
            fields.get(field)?.parse().ok().filter(|&raw| raw > 0).and_then(Pid::from_raw)
        };
        // A process whose first thread has ended shows as a zombie while the others run on.
        let single_threaded = matches!(*fields.get(17)?, "0" | "1");
        Some(Process {
            pid,
            parent: pid_at(1),
            group: pid_at(2),
            started: fields.get(19)?.parse().ok()?,
            exited: matches!(*fields.first()?, "Z" | "X") && single_threaded,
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
            let stat = "9 (a) Z 1 (b) S 7 8 8 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0";
            let pid = Pid::from_raw(9).unwrap();
            let parent = Pid::from_raw(7);
            let group = Pid::from_raw(8);
            let expected = Process { pid, parent, group, started: 4242, exited: false };
            assert_eq!(parse_stat(pid, stat), Some(expected));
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
