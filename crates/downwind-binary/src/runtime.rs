//! What any Rust program takes from other files, whatever its own code does.

use object::LittleEndian as LE;
use object::elf::{self, Sym64};

use crate::symbols::{Data, Sections, Symbols, libraries};

const RUNTIME_LIBRARIES: &[&str] =
    &["ld-linux", "libc.so", "libdl.so", "libgcc_s.so", "libm.so", "libpthread.so", "librt.so"];
/// The starts of the names of imports that the compiler puts into any function, and that reach nothing outside it.
const HARMLESS_IMPORTS: &[&str] = &[
    "_Unwind_",
    "__cxa_finalize",
    "__errno_location",
    "__tls_get_addr",
    "bcmp",
    "close",
    "free",
    "malloc",
    "mem",
    "realloc",
    "strlen",
];

/// Whether a file needs no other library. The code and the statics of such a one would be unknown.
pub(crate) fn needs_only_runtime(sections: &Sections<'_>, data: Data<'_>) -> Option<bool> {
    Some(libraries(sections, data)?.iter().all(|name| starts_with_any(name, RUNTIME_LIBRARIES)))
}

/// Whether it says nothing of a function that it uses this import.
pub(crate) fn is_harmless_import(dynamic: &Symbols<'_>, import: &Sym64<LE>) -> bool {
    // Only the runtime asks for a function that may be missing.
    import.st_bind() != elf::STB_GLOBAL
        || starts_with_any(&String::from_utf8_lossy(dynamic.name(import)), HARMLESS_IMPORTS)
}

pub(crate) fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}
