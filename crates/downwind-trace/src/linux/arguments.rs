//! The paths and addresses that a call's arguments stand for.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use super::calls::{Access, PathArgument};
use super::seccomp::Syscall;
use super::services::Endpoint;

/// The absolute path in an argument. `None` for a file that is open, and so has been seen.
pub(super) fn named_path(
    call: &Syscall,
    place: PathArgument,
    access: Access,
) -> io::Result<Option<PathBuf>> {
    let (folder, address) = match place {
        PathArgument::Path(position) => (libc::AT_FDCWD, call.arguments[position]),
        PathArgument::At(position) => {
            (call.arguments[position] as i32, call.arguments[position + 1])
        }
    };
    let text = if address == 0 { Vec::new() } else { call.text(address)? };
    if !text.is_empty() {
        absolute(call, folder, OsString::from_vec(text).into()).map(Some)
    } else if access == Access::Execute {
        descriptor(call, folder)
    } else {
        Ok(None)
    }
}

pub(super) fn absolute(call: &Syscall, folder: i32, path: PathBuf) -> io::Result<PathBuf> {
    if path.is_absolute() {
        return Ok(path);
    }
    Ok(descriptor(call, folder)?.ok_or(io::Error::from_raw_os_error(libc::EFAULT))?.join(path))
}

/// What a descriptor of the caller stands for, if it is valid and has a path.
pub(super) fn descriptor(call: &Syscall, number: i32) -> io::Result<Option<PathBuf>> {
    let name = if number == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{number}") };
    match fs::read_link(format!("/proc/{}/{name}", call.thread)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        path => Ok(Some(path?).filter(|path| path.is_absolute())),
    }
}

pub(super) fn endpoint(call: &Syscall, address: &[u8]) -> io::Result<Option<Endpoint>> {
    Ok(match Endpoint::parse(address) {
        Some(Endpoint::Socket(path)) => {
            Some(Endpoint::Socket(absolute(call, libc::AT_FDCWD, path)?))
        }
        other => other,
    })
}

/// The inode of the socket whose descriptor is the call's first argument.
pub(super) fn socket(call: &Syscall) -> Option<u64> {
    let link = format!("/proc/{}/fd/{}", call.thread, call.arguments[0] as i32);
    fs::metadata(link).ok().map(|socket| socket.ino())
}
