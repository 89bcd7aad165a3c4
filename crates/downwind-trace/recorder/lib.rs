//! Stands in for the C library's `getenv` in a traced process, and reports each name once
//! for each caller.
//!
//! The report is a system call that the tracer holds up, and that fails harmlessly without one.
//! This runs inside allocators and signal handlers, so it neither allocates nor locks.

#![no_std]

use core::ffi::c_char;
use core::ptr;
use core::sync::atomic::{AtomicU64, Ordering};

const FACCESSAT: usize = 269;
/// No file has this descriptor. `src/linux/recorder.rs` has the same number.
const REPORT_DESCRIPTOR: isize = -0x6477;

/// The hashes of names that have been reported. A name that loses its place is reported again.
static REPORTED: [AtomicU64; 256] = [const { AtomicU64::new(0) }; 256];

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// # Safety
///
/// `name` must be a C string, and no other thread may be changing the environment.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn getenv(name: *const c_char) -> *const c_char {
    // The return address becomes the second argument.
    core::arch::naked_asm!("mov rsi, [rsp]", "jmp {}", sym look_up)
}

/// The address of the `caller` tells a macro from the compiler that it runs in.
unsafe extern "C" fn look_up(name: *const c_char, caller: u64) -> *const c_char {
    // SAFETY: the caller vouches for the name, and the list ends with a null pointer.
    unsafe {
        report(name, caller);
        let mut entry = environ;
        while !entry.is_null() && !(*entry).is_null() && *name != 0 {
            let value = value_of(*entry, name);
            if !value.is_null() {
                return value;
            }
            entry = entry.add(1);
        }
    }
    ptr::null()
}

/// The recorder is never loaded into a privileged program, where this would hide every variable.
///
/// # Safety
///
/// As for [`getenv`].
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn secure_getenv(name: *const c_char) -> *const c_char {
    core::arch::naked_asm!("mov rsi, [rsp]", "jmp {}", sym look_up)
}

/// What follows `NAME=` in an entry, or null if the entry has another name.
unsafe fn value_of(mut entry: *const c_char, mut name: *const c_char) -> *const c_char {
    // SAFETY: both are C strings, and neither pointer passes its terminator.
    unsafe {
        while *name != 0 && *name == *entry {
            name = name.add(1);
            entry = entry.add(1);
        }
        if *name == 0 && *entry == b'=' as c_char { entry.add(1) } else { ptr::null() }
    }
}

unsafe fn report(name: *const c_char, caller: u64) {
    // FNV-1a.
    let mut hash: u64 = 0xcbf2_9ce4_8422_2325 ^ caller;
    let mut rest = name;
    // SAFETY: the name is a C string. The call only reads it, and leaves `errno` alone.
    unsafe {
        while *rest != 0 {
            hash = (hash ^ u64::from(*rest as u8)).wrapping_mul(0x0100_0000_01b3);
            rest = rest.add(1);
        }
        let place = &REPORTED[usize::from(hash as u8)];
        if place.load(Ordering::Relaxed) == hash {
            return;
        }
        core::arch::asm!(
            "syscall",
            inlateout("rax") FACCESSAT => _,
            in("rdi") REPORT_DESCRIPTOR,
            in("rsi") name,
            in("rdx") 0,
            in("r10") caller,
            lateout("rcx") _,
            lateout("r11") _,
            options(nostack),
        );
        place.store(hash, Ordering::Relaxed);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
