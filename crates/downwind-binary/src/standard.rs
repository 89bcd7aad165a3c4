//! Tells the data of the standard library, which changes only with the toolchain.

use foldhash::HashSet;

use crate::code::Function;
use crate::image::Image;
use crate::operands::Usage;
use crate::options::DigestOptions;

/// Those that come with the toolchain and have tables.
const CRATES: [&str; 5] = ["alloc::", "core::", "miniz_oxide::", "rustc_demangle::", "std::"];

/// Whether the function or static at an address is the standard library's.
pub(crate) fn is_standard(image: &Image<'_>, address: u64) -> bool {
    let name = image.name(address);
    CRATES.iter().any(|prefix| name.trim_start_matches('<').starts_with(prefix))
}

/// Those of `constants` that only the standard library's functions refer to. An optimiser puts the
/// program's own code into those functions, so then there are none.
pub(crate) fn among(
    mut constants: HashSet<u64>,
    image: &Image<'_>,
    functions: &[Function],
    options: DigestOptions,
) -> HashSet<u64> {
    if !options.is_unoptimised {
        return HashSet::default();
    }
    for function in functions {
        let taken = function.operands.iter().filter(|operand| operand.usage != Usage::Direct);
        let taken = taken.map(|operand| operand.target).filter(|target| constants.contains(target));
        let taken: Vec<u64> = taken.collect();
        if !taken.is_empty() && !is_standard(image, function.range.start) {
            for target in taken {
                constants.remove(&target);
            }
        }
    }
    for target in image.pointers.keys().filter_map(|&slot| image.pointee(slot)) {
        constants.remove(&target);
    }
    constants
}
