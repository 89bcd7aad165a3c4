//! Has glibc's loader put the recorder into a program, with no variable that the program could see.
//!
//! The loader preloads the libraries that `/etc/ld.so.preload` names. Its look at that file is held
//! up like any other, and is answered with a list that names the recorder. A compiler also gets a
//! `realpath` that makes fewer calls.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::fs::{MemfdFlags, memfd_create};

use super::calls::Access;
use super::programs::ProgramKind;
use super::seccomp::{Answer, Syscall};

const RECORDER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/recorder.so"));
const REAL_PATH: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/real_path.so"));
const PRELOAD_LIST: &str = "/etc/ld.so.preload";
/// No files are there. Opening them gives the two libraries.
const RECORDER_NAME: &str = "/dev/downwind-recorder.so";
const REAL_PATH_NAME: &str = "/dev/downwind-real-path.so";
/// In the place of a folder's descriptor, it marks a call of `faccessat` as the report of a variable.
const REPORT_DESCRIPTOR: i32 = -0x6477;

/// The libraries, which are in memory.
pub(super) struct Recorder {
    /// What the machine itself preloads.
    own_list: Vec<u8>,
    library: File,
    real_path: File,
}

impl Recorder {
    /// `None` if it cannot be loaded on this system.
    pub(super) fn get() -> Option<&'static Self> {
        static RECORDER: LazyLock<Option<Recorder>> = LazyLock::new(|| Recorder::new().ok());
        RECORDER.as_ref()
    }

    fn new() -> io::Result<Self> {
        let library = in_memory(RECORDER)?;
        check_executable(&library)?;
        let own_list = fs::read(PRELOAD_LIST).unwrap_or_default();
        Ok(Self { own_list, library, real_path: in_memory(REAL_PATH)? })
    }

    pub(super) fn is_preload_list(path: &OsStr) -> bool {
        path == PRELOAD_LIST
    }

    /// The answer to a loader that opens the list. `libraries` come last, as they would without one.
    pub(super) fn serve_list(
        &self,
        kind: ProgramKind,
        libraries: &[PathBuf],
    ) -> io::Result<Answer> {
        let mut lines = vec![&self.own_list[..], RECORDER_NAME.as_bytes()];
        if kind == ProgramKind::Compiler {
            lines.push(REAL_PATH_NAME.as_bytes());
        }
        lines.extend(libraries.iter().map(|path| path.as_os_str().as_encoded_bytes()));
        // The loader maps the list, so the position in the file does not matter.
        in_memory(&lines.join(&b'\n')).map(Answer::Open)
    }

    /// The answer to a call that opens one of the libraries. `None` for any other.
    pub(super) fn serve_library(&self, path: &OsStr, access: Access) -> Option<io::Result<Answer>> {
        match access {
            Access::Read if path == RECORDER_NAME => Some(reopen(&self.library)),
            Access::Read if path == REAL_PATH_NAME => Some(reopen(&self.real_path)),
            _ => None,
        }
    }
}

/// Whether a call is the recorder's report. Its second argument is then the variable's name,
/// and its fourth the address of the code that has asked.
pub(super) fn is_report(call: &Syscall) -> bool {
    call.number == Some(libc::SYS_faccessat) && call.arguments[0] as i32 == REPORT_DESCRIPTOR
}

fn in_memory(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("downwind-recorder", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    Ok(file)
}

/// Each caller needs a position of its own in the file.
fn reopen(file: &File) -> io::Result<Answer> {
    File::open(format!("/proc/self/fd/{}", file.as_raw_fd())).map(Answer::Open)
}

/// A security policy may forbid code from memory, and every loader would then print an error. The
/// library is empty on processors that have no recorder, and that fails too.
#[allow(unsafe_code)]
fn check_executable(library: &File) -> io::Result<()> {
    use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
    let rights = ProtFlags::READ | ProtFlags::EXEC;
    // SAFETY: the mapping is new, is never used, and is removed at once.
    unsafe {
        let start =
            mmap(std::ptr::null_mut(), RECORDER.len(), rights, MapFlags::PRIVATE, library, 0)?;
        Ok(munmap(start, RECORDER.len())?)
    }
}

/// The file of the code that has asked for the variable in a report.
pub(super) fn asker(report: &Syscall) -> io::Result<Option<PathBuf>> {
    let maps = fs::read(format!("/proc/{}/maps", report.thread))?;
    let file = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let addresses = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        addresses.contains(&report.arguments[3]).then(|| Some(line[line.find('/')?..].into()))?
    };
    Ok(String::from_utf8_lossy(&maps).lines().find_map(file))
}
