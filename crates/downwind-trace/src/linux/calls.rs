//! The system calls that are held up, and what each does.

use libc::c_long;

/// This processor, as seccomp names it.
pub(super) const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(target_arch = "aarch64") {
    Some(0xC000_00B7)
} else {
    None
};

/// What a call does with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Access {
    /// Learns no more than what kind of thing is there, and whether it is executable.
    Probe,
    /// Asks about the file. Its size and times stand for its content.
    Inspect,
    /// Changes its owner or times, or gives it a second name by which it can be read.
    Touch,
    /// Sets its permissions.
    Permit,
    Execute,
    Read,
    List,
    /// Reads and writes the file.
    Update,
    /// Writes part of the file, and learns nothing of the rest.
    Append,
    /// Makes or empties the file, whether or not it is there.
    Overwrite,
    /// Makes or replaces the file, and learns whether it was there.
    Replace,
    /// Removes it, and learns the same.
    Remove,
    /// Gives the file another name.
    Move,
}

/// Whether a link at the end of a path is followed.
#[derive(Clone, Copy)]
pub(super) enum Follows {
    Yes,
    No,
    /// Unless this argument has this flag.
    Unless(usize, i32),
    /// If this argument has this flag.
    If(usize, i32),
}

/// Where a path is among the arguments.
#[derive(Clone, Copy)]
pub(super) enum PathArgument {
    /// The argument at this position, relative to the working folder.
    Path(usize),
    /// The argument after this position, relative to the folder whose descriptor is at it.
    At(usize),
}

#[derive(Clone, Copy)]
pub(super) enum SyscallEffect {
    Uses(&'static [(PathArgument, Access, Follows)]),
    /// Its flags are in this argument.
    Opens(PathArgument, usize),
    /// Its flags are in a struct.
    OpensWithOptions,
    /// It may swap two paths.
    RenamesWithOptions,
    /// It uses the file or the folder whose descriptor comes first.
    UsesOpen(Access),
    Binds,
    Connects,
    /// It sends a datagram, to the address in its fifth argument.
    SendsTo,
    /// The same, to the address in the header that its second argument points to.
    SendsMessage,
    /// It asks whether a descriptor is a terminal, or for the size of that.
    AsksForTerminal,
    /// It sets what a signal does.
    HandlesSignal,
    /// It asks for a seccomp filter of its own.
    Filters,
    /// The call is `ptrace`.
    Traces,
    /// After this call, files can be reached unseen. The text says how.
    Hides(&'static str),
}

use Access::{
    Execute, Inspect, Move, Overwrite, Permit, Probe, Read, Remove, Replace, Touch, Update,
};
use Follows::{If, No, Unless, Yes};
use PathArgument::{At, Path};
use SyscallEffect::{Hides, Opens, Uses};

const NO_FOLLOW: i32 = libc::AT_SYMLINK_NOFOLLOW;
const MOUNTS: SyscallEffect = Hides("changes its view of the file system");
pub(super) const RENAMES: &[(PathArgument, Access, Follows)] =
    &[(At(0), Move, No), (At(2), Replace, No)];
pub(super) const SWAPS: &[(PathArgument, Access, Follows)] =
    &[(At(0), Move, No), (At(2), Move, No)];

pub(super) const CALLS: &[(c_long, SyscallEffect)] = &[
    (libc::SYS_openat, Opens(At(0), 2)),
    (libc::SYS_statx, Uses(&[(At(0), Inspect, Unless(2, NO_FOLLOW))])),
    (libc::SYS_openat2, SyscallEffect::OpensWithOptions),
    (libc::SYS_faccessat, Uses(&[(At(0), Probe, Yes)])),
    (libc::SYS_faccessat2, Uses(&[(At(0), Probe, Unless(3, NO_FOLLOW))])),
    (libc::SYS_readlinkat, Uses(&[(At(0), Probe, No)])),
    (libc::SYS_execve, Uses(&[(Path(0), Execute, Yes)])),
    (libc::SYS_execveat, Uses(&[(At(0), Execute, Unless(4, NO_FOLLOW))])),
    (libc::SYS_getdents64, SyscallEffect::UsesOpen(Access::List)),
    (libc::SYS_chdir, Uses(&[(Path(0), Probe, Yes)])),
    (libc::SYS_statfs, Uses(&[(Path(0), Probe, Yes)])),
    (libc::SYS_getxattr, Uses(&[(Path(0), Inspect, Yes)])),
    (libc::SYS_lgetxattr, Uses(&[(Path(0), Inspect, No)])),
    (libc::SYS_listxattr, Uses(&[(Path(0), Inspect, Yes)])),
    (libc::SYS_llistxattr, Uses(&[(Path(0), Inspect, No)])),
    (libc::SYS_inotify_add_watch, Uses(&[(Path(1), Inspect, Yes)])),
    (libc::SYS_name_to_handle_at, Uses(&[(At(0), Read, If(4, libc::AT_SYMLINK_FOLLOW))])),
    (libc::SYS_fchmodat, Uses(&[(At(0), Permit, Yes)])),
    (libc::SYS_fchmod, SyscallEffect::UsesOpen(Permit)),
    (FCHMODAT2, Uses(&[(At(0), Permit, Unless(3, NO_FOLLOW))])),
    (libc::SYS_fchownat, Uses(&[(At(0), Touch, Unless(4, NO_FOLLOW))])),
    (libc::SYS_utimensat, Uses(&[(At(0), Touch, Unless(3, NO_FOLLOW))])),
    (libc::SYS_truncate, Uses(&[(Path(0), Update, Yes)])),
    (libc::SYS_mkdirat, Uses(&[(At(0), Replace, No)])),
    (libc::SYS_mknodat, Uses(&[(At(0), Replace, No)])),
    (libc::SYS_unlinkat, Uses(&[(At(0), Remove, No)])),
    (libc::SYS_symlinkat, Uses(&[(At(1), Replace, No)])),
    (
        libc::SYS_linkat,
        Uses(&[(At(0), Touch, If(4, libc::AT_SYMLINK_FOLLOW)), (At(2), Replace, No)]),
    ),
    (libc::SYS_renameat2, SyscallEffect::RenamesWithOptions),
    (libc::SYS_bind, SyscallEffect::Binds),
    (libc::SYS_connect, SyscallEffect::Connects),
    (libc::SYS_sendto, SyscallEffect::SendsTo),
    (libc::SYS_sendmsg, SyscallEffect::SendsMessage),
    (libc::SYS_sendmmsg, SyscallEffect::SendsMessage),
    (libc::SYS_ioctl, SyscallEffect::AsksForTerminal),
    (libc::SYS_rt_sigaction, SyscallEffect::HandlesSignal),
    (libc::SYS_seccomp, SyscallEffect::Filters),
    (libc::SYS_prctl, SyscallEffect::Filters),
    (libc::SYS_ptrace, SyscallEffect::Traces),
    (libc::SYS_io_uring_setup, Hides("uses io_uring")),
    (libc::SYS_open_by_handle_at, Hides("opens a file by its handle")),
    (libc::SYS_chroot, MOUNTS),
    (libc::SYS_pivot_root, MOUNTS),
    (libc::SYS_mount, MOUNTS),
    (libc::SYS_move_mount, MOUNTS),
    (libc::SYS_open_tree, MOUNTS),
    (libc::SYS_setns, MOUNTS),
    #[cfg(target_arch = "aarch64")]
    (38, Uses(RENAMES)),
    #[cfg(target_arch = "aarch64")]
    (79, Uses(&[(At(0), Inspect, Unless(3, NO_FOLLOW))])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_renameat, Uses(RENAMES)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_newfstatat, Uses(&[(At(0), Inspect, Unless(3, NO_FOLLOW))])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, Opens(Path(0), 1)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, Uses(&[(Path(0), Overwrite, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_stat, Uses(&[(Path(0), Inspect, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lstat, Uses(&[(Path(0), Inspect, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_access, Uses(&[(Path(0), Probe, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_readlink, Uses(&[(Path(0), Probe, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_getdents, SyscallEffect::UsesOpen(Access::List)),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, Uses(&[(Path(0), Permit, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, Uses(&[(Path(0), Touch, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, Uses(&[(Path(0), Touch, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utime, Uses(&[(Path(0), Touch, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_utimes, Uses(&[(Path(0), Touch, Yes)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, Uses(&[(Path(0), Replace, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, Uses(&[(Path(0), Replace, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, Uses(&[(Path(0), Remove, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, Uses(&[(Path(0), Remove, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, Uses(&[(Path(1), Replace, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, Uses(&[(Path(0), Touch, No), (Path(1), Replace, No)])),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, Uses(&[(Path(0), Move, No), (Path(1), Replace, No)])),
];

/// `fchmodat2` has this number on every processor.
const FCHMODAT2: c_long = 452;

impl Access {
    /// Whether it leaves the path and its content as they are.
    pub(super) fn only_looks(self) -> bool {
        matches!(self, Probe | Inspect | Touch | Execute | Read | Self::List)
    }
}

impl Follows {
    pub(super) fn given(self, arguments: &[u64; 6]) -> bool {
        match self {
            Yes => true,
            No => false,
            Unless(position, flag) => arguments[position] as i32 & flag == 0,
            If(position, flag) => arguments[position] as i32 & flag != 0,
        }
    }
}

/// What opening with these flags does, and whether it follows a link.
pub(super) fn opening(flags: i32) -> (Access, bool) {
    let has = |flag: i32| flags & flag == flag;
    let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
    let access = match flags & libc::O_ACCMODE {
        _ if has(libc::O_PATH) || has(libc::O_TMPFILE) => Inspect,
        _ if is_exclusive => Replace,
        _ if has(libc::O_CREAT | libc::O_TRUNC) => Overwrite,
        libc::O_WRONLY if has(libc::O_CREAT) => Access::Append,
        libc::O_RDONLY if !has(libc::O_CREAT) && !has(libc::O_TRUNC) => Read,
        _ => Update,
    };
    (access, !has(libc::O_NOFOLLOW) && !is_exclusive)
}
