//! The filter, and the kernel's notices of the calls that it holds up.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Once;

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::calls::{ARCHITECTURE, CALLS};

/// Numbers from here on are of another calling convention.
const FOREIGN_NUMBERS: u32 = 0x4000_0000;
/// Asks the kernel to switch straight between the caller and the listener.
const SYNC_WAKE_UP: u64 = 1;
const PAGE: u64 = 4096;
/// Where a filter finds the two halves of a call's second argument.
const SECOND_ARGUMENT: [u32; 2] = [24, 28];
/// Where it finds the lower half of the first.
const FIRST_ARGUMENT: u32 = 16;
/// The same for the sixth.
const SIXTH_ARGUMENT: u32 = 56;
/// The descriptors below this are standard input, output and error.
const STANDARD_STREAMS: u32 = 3;
/// No handler of these can end a call that waits: they have none, or the thread brings them on itself.
const HARMLESS_SIGNALS: [i32; 9] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGKILL,
    libc::SIGSEGV,
    libc::SIGSTOP,
    libc::SIGSYS,
    libc::SIGTRAP,
];
/// The kernel's own result for a call that starts again once signals have been handled.
pub(super) const ERESTARTNOINTR: i32 = 513;

/// What becomes of a call that waits.
pub(super) enum Answer {
    Continue,
    /// It is made again. A signal must be pending for its thread.
    Restart,
    /// It is not made, and returns 0.
    Succeed,
    /// It is not made, and returns a descriptor for this file.
    Open(File),
}

/// Whether a filtered process can still gain privileges, as `sudo` does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Privileges {
    Obtainable,
    /// Without `CAP_SYS_ADMIN`, the kernel takes a filter only at that price.
    Renounced,
}

pub(super) struct Listener(pub(super) OwnedFd);

/// A system call that waits.
pub(super) struct Syscall {
    id: u64,
    /// The id of its thread.
    pub(super) thread: u32,
    /// `None` if it is in another calling convention.
    pub(super) number: Option<libc::c_long>,
    pub(super) arguments: [u64; 6],
}

fn program(architecture: u32) -> Vec<sock_filter> {
    let step = |code: u32, k, jt: usize| sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let load = |offset| step(BPF_LD | BPF_W | BPF_ABS, offset, 0);
    let notify = step(BPF_RET | BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0);
    let mut program =
        vec![load(4), step(BPF_JMP | BPF_JEQ | BPF_K, architecture, 1), notify, load(0)];
    let allow = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0);
    // Starting a program asks what every signal does, with a null pointer for the new action.
    let unless =
        |value, skipped| sock_filter { jf: skipped, ..step(BPF_JMP | BPF_JEQ | BPF_K, value, 0) };
    let count = HARMLESS_SIGNALS.len();
    program.extend([unless(libc::SYS_rt_sigaction as u32, count as u8 + 7), load(FIRST_ARGUMENT)]);
    for (position, signal) in HARMLESS_SIGNALS.into_iter().enumerate() {
        program.push(step(BPF_JMP | BPF_JEQ | BPF_K, signal as u32, count - position + 3));
    }
    program.extend([
        load(SECOND_ARGUMENT[0]),
        unless(0, 3),
        load(SECOND_ARGUMENT[1]),
        unless(0, 1),
        allow,
        notify,
    ]);
    // Most sends are on a connection, and have an address of no length.
    program.extend([
        unless(libc::SYS_sendto as u32, 4),
        load(SIXTH_ARGUMENT),
        unless(0, 1),
        allow,
        notify,
    ]);
    // Every thread names itself with `prctl`. Only the request for a filter matters.
    program.extend([
        unless(libc::SYS_prctl as u32, 4),
        load(FIRST_ARGUMENT),
        unless(libc::PR_SET_SECCOMP as u32, 1),
        notify,
        allow,
    ]);
    // Of all that `ioctl` does, only asking for a terminal's size, or whether a standard stream is one.
    program.extend([
        unless(libc::SYS_ioctl as u32, 8),
        load(SECOND_ARGUMENT[0]),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::TIOCGWINSZ as u32, 5),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::TCGETS as u32, 1),
        unless(libc::TCGETS2 as u32, 2),
        load(FIRST_ARGUMENT),
        sock_filter { jf: 1, ..step(BPF_JMP | BPF_JGE | BPF_K, STANDARD_STREAMS, 0) },
        allow,
        notify,
    ]);
    program.push(step(BPF_JMP | BPF_JGE | BPF_K, FOREIGN_NUMBERS, CALLS.len() + 1));
    for (position, (number, _)) in CALLS.iter().enumerate() {
        program.push(step(BPF_JMP | BPF_JEQ | BPF_K, *number as u32, CALLS.len() - position));
    }
    program.extend([allow, notify]);
    program
}

impl Listener {
    /// Filters the calling thread, for good.
    pub(super) fn install() -> io::Result<(Self, Privileges)> {
        match Self::install_filter() {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                rustix::thread::set_no_new_privs(true)?;
                Ok((Self::install_filter()?, Privileges::Renounced))
            }
            listener => Ok((listener?, Privileges::Obtainable)),
        }
    }

    fn install_filter() -> io::Result<Self> {
        let unknown = || io::Error::other("this processor's system calls are not known");
        let mut steps = program(ARCHITECTURE.ok_or_else(unknown)?);
        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER
            | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW
            | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: the program and its steps outlive the call, which copies them.
        let fd = unsafe {
            libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                flags,
                &raw const program,
            )
        };
        if fd < 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the kernel has just opened the descriptor, and nothing else owns it.
        let listener = unsafe { OwnedFd::from_raw_fd(fd as i32) };
        // SAFETY: the request takes its flags by value. Before Linux 6.6 it fails, which costs only time.
        unsafe { libc::ioctl(fd as i32, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        close_in_children(listener.as_raw_fd());
        Ok(Self(listener))
    }

    /// Waits for a call. `None` once `stop` is closed, or no process has the filter any more.
    pub(super) fn next(&self, stop: Option<BorrowedFd<'_>>) -> Option<Syscall> {
        loop {
            let own = || PollFd::new(&self.0, PollFlags::IN);
            let stop = stop.map_or_else(own, |stop| PollFd::from_borrowed_fd(stop, PollFlags::IN));
            let mut ends = [own(), stop];
            if poll(&mut ends, None).is_err() {
                continue;
            }
            if ends.iter().any(|end| end.revents().intersects(PollFlags::HUP | PollFlags::NVAL)) {
                return None;
            }
            // A signal may have ended the wait since.
            if ends[0].revents().contains(PollFlags::IN)
                && let Some(call) = self.receive()
            {
                return Some(call);
            }
        }
    }

    fn receive(&self) -> Option<Syscall> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut notice = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: the request fills in a zeroed `seccomp_notif`.
        let code = unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut notice)
        };
        if code != 0 {
            return None;
        }
        let libc::seccomp_data { nr, arch, args, .. } = notice.data;
        let is_native = Some(arch) == ARCHITECTURE && (nr as u32) < FOREIGN_NUMBERS;
        let number = is_native.then_some(nr.into());
        Some(Syscall { id: notice.id, thread: notice.pid, number, arguments: args })
    }

    /// Ends the wait of a call.
    pub(super) fn answer(&self, call: &Syscall, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Continue => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Restart => (-ERESTARTNOINTR, 0),
            Answer::Succeed => (0, 0),
            Answer::Open(file) if self.hand_file_over(call, &file) => return,
            Answer::Open(_) => (-libc::EMFILE, 0),
        };
        let answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags };
        let send = || {
            // SAFETY: the request reads a `seccomp_notif_resp`.
            unsafe {
                libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw const answer)
            }
        };
        // Any other error means that the caller has been killed.
        while send() < 0 && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted {}
    }

    /// Ends a call with a new descriptor of the caller's as its result. It says whether that worked.
    fn hand_file_over(&self, call: &Syscall, file: &File) -> bool {
        let request = libc::seccomp_notif_addfd {
            id: call.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: libc::O_CLOEXEC as u32,
        };
        // SAFETY: the request reads a `seccomp_notif_addfd`.
        unsafe {
            libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &raw const request)
                >= 0
        }
    }

    /// Whether no process has the filter any more, or will within this time.
    pub(super) fn is_unused(&self, within: &Timespec) -> bool {
        let mut ends = [PollFd::new(&self.0, PollFlags::empty())];
        poll(&mut ends, Some(within)).is_ok() && ends[0].revents().contains(PollFlags::HUP)
    }
}

impl Syscall {
    /// A call that a signal has ended, and so takes no answer.
    #[cfg(target_arch = "x86_64")]
    pub(super) fn interrupted(thread: u32, number: libc::c_long, arguments: [u64; 6]) -> Self {
        Self { id: 0, thread, number: Some(number), arguments }
    }

    /// Bytes of the caller's memory.
    pub(super) fn bytes(&self, address: u64, length: usize) -> nix::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let thread = nix::unistd::Pid::from_raw(self.thread as i32);
        let remote = [RemoteIoVec { base: address as usize, len: length }];
        let count = process_vm_readv(thread, &mut [IoSliceMut::new(&mut bytes)], &remote)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    /// The strings of a list in the caller's memory that ends with a null pointer.
    pub(super) fn texts(&self, mut list: u64) -> nix::Result<Vec<Vec<u8>>> {
        let mut texts = Vec::new();
        while list != 0 {
            let pointers = self.bytes(list, (PAGE - list % PAGE).max(8) as usize)?;
            let (pointers, _) = pointers.as_chunks::<8>();
            for &pointer in pointers {
                match u64::from_ne_bytes(pointer) {
                    0 => return Ok(texts),
                    address => texts.push(self.text(address)?),
                }
            }
            list = if pointers.is_empty() { 0 } else { list + 8 * pointers.len() as u64 };
        }
        Ok(texts)
    }

    /// A string in the caller's memory, or as much of it as a path can have.
    pub(super) fn text(&self, address: u64) -> nix::Result<Vec<u8>> {
        const MOST_AT_ONCE: u64 = 256;
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            // The next page may not exist.
            let at = address.wrapping_add(text.len() as u64);
            let part = self.bytes(at, (PAGE - at % PAGE).min(MOST_AT_ONCE) as usize)?;
            let end = part.iter().position(|&byte| byte == 0);
            text.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() || part.is_empty() {
                break;
            }
        }
        Ok(text)
    }
}

/// A child is held up before it starts its program. If this process were killed then, the child's own
/// copy of the listener would keep it waiting for ever, with all the locks that it has inherited.
fn close_in_children(listener: RawFd) {
    thread_local! {
        static LISTENER: Cell<Option<RawFd>> = const { Cell::new(None) };
    }
    extern "C" fn close() {
        if let Some(listener) = LISTENER.take() {
            // SAFETY: this is a new child, in which nothing uses or drops the descriptor.
            unsafe { libc::close(listener) };
        }
    }
    static HANDLER: Once = Once::new();
    LISTENER.set(Some(listener));
    // SAFETY: the handler makes only a system call.
    HANDLER.call_once(|| unsafe {
        libc::pthread_atfork(None, None, Some(close));
    });
}
