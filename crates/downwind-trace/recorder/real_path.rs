//! Stands in for the C library's `realpath` in a traced compiler.
//!
//! glibc asks about each name on a path, and rustc resolves every library that it considers. Those
//! were half of all the calls that a build is held up at. The kernel gives the same answer in two.

#![no_std]

use core::ffi::{c_char, c_int};

const PATH_MAX: usize = 4096;
const ENOENT: c_int = 2;
const O_PATH: c_int = 0o1000_0000;
const O_CLOEXEC: c_int = 0o200_0000;
/// What the kernel adds to the path of a file that has just been removed.
const REMOVED: &[u8] = b" (deleted)";

unsafe extern "C" {
    /// glibc's own `realpath`, under a name that this library does not hide.
    fn __realpath_chk(path: *const c_char, resolved: *mut c_char, size: usize) -> *mut c_char;
    fn __errno_location() -> *mut c_int;
    fn open(path: *const c_char, flags: c_int, ...) -> c_int;
    fn close(descriptor: c_int) -> c_int;
    fn readlink(path: *const c_char, target: *mut c_char, size: usize) -> isize;
    fn snprintf(text: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
    fn strdup(text: *const c_char) -> *mut c_char;
}

/// # Safety
///
/// As for the C library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn realpath(path: *const c_char, resolved: *mut c_char) -> *mut c_char {
    let mut found = [0; PATH_MAX];
    // SAFETY: the caller vouches for both pointers, and `found` ends with a null byte.
    unsafe {
        if resolved.is_null() {
            let descriptor = open(path, O_PATH | O_CLOEXEC);
            if descriptor < 0 && *__errno_location() == ENOENT {
                return core::ptr::null_mut();
            } else if descriptor >= 0 && take_path(descriptor, &mut found) {
                return strdup(found.as_ptr().cast());
            }
        }
        __realpath_chk(path, resolved, PATH_MAX)
    }
}

/// Closes a descriptor, puts its file's path into `found`, and gives whether that is the real path.
unsafe fn take_path(descriptor: c_int, found: &mut [u8; PATH_MAX]) -> bool {
    let mut link: [c_char; 40] = [0; 40];
    // SAFETY: the calls write no more than the sizes that they are given.
    let length = unsafe {
        snprintf(link.as_mut_ptr(), link.len(), c"/proc/thread-self/fd/%d".as_ptr(), descriptor);
        let length = readlink(link.as_ptr(), found.as_mut_ptr().cast(), PATH_MAX);
        close(descriptor);
        length as usize
    };
    let whole = found.get(..length).filter(|_| length < PATH_MAX);
    whole.is_some_and(|text| text.starts_with(b"/") && !text.ends_with(REMOVED))
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
