//! Tells the source locations that only a panic's message can show from those that code can read.

use foldhash::HashSet;

use crate::code::Function;
use crate::image::Image;
use crate::liveness::{Liveness, ValueUse};
use crate::operands::{Operand, Usage};
use crate::options::DigestOptions;

/// A file name, its length, a line and a column.
pub(crate) const LOCATION_SIZE: u64 = 24;

/// The modules whose functions take their caller's location only to panic with it.
const PANICKING: &[&str] = &[
    "alloc::collections::",
    "alloc::raw_vec::",
    "alloc::string::",
    "alloc::vec::",
    "core::array::",
    "core::cell::",
    "core::char::",
    "core::hint::",
    "core::num::",
    "core::option::",
    "core::panicking::",
    "core::ptr::",
    "core::result::",
    "core::slice::",
    "core::str::",
    "std::collections::",
    "std::thread::local::",
];
/// The names of those that take one. Others may take one as a value, as `push` does.
const CHECKING: &[&str] = &[
    "borrow",
    "borrow_mut",
    "copy_from_slice",
    "expect",
    "expect_err",
    "index",
    "index_mut",
    "precondition_check",
    "remove",
    "split_at",
    "split_at_mut",
    "swap_remove",
    "unwrap",
    "unwrap_err",
    "with",
];
/// The same for these traits, where the standard library implements them.
const INDEXING: [&str; 2] = ["core::ops::index::Index", "core::slice::index::SliceIndex"];
/// Where the test harness sets its hook. Inlining decides which.
const HARNESS: [&str; 2] = ["test::test_main", "test::test_main_with_exit_callback"];

pub(crate) struct Panics<'a> {
    image: &'a Image<'a>,
    options: DigestOptions,
    liveness: Liveness<'a>,
    /// The addresses that are shown to be rustc's own names for files, and not a program's data.
    files: HashSet<u64>,
}

impl<'a> Panics<'a> {
    /// A panic hook can read every location. That of the test harness only prints them.
    pub(crate) fn new(
        image: &'a Image<'a>,
        functions: &[Function],
        mut options: DigestOptions,
    ) -> Self {
        let hooks = image.symbols.iter().filter(|symbol| {
            symbol.name.contains("panicking8set_hook") || symbol.name.contains("11update_hook")
        });
        let hooks: Vec<_> = hooks.map(|symbol| symbol.range.start).collect();
        let slots = image.pointers.keys().copied();
        let slots =
            slots.filter(|&slot| image.pointee(slot).is_some_and(|target| hooks.contains(&target)));
        let ways: Vec<_> = slots.chain(hooks.iter().copied()).collect();
        let sets_hook = |function: &&Function| {
            function.operands.iter().any(|operand| ways.contains(&operand.target))
        };
        let mut setters =
            functions.iter().filter(sets_hook).map(|function| image.name(function.range.start));
        options.panic_lines &=
            setters.next().is_none_or(|name| HARNESS.contains(&&*name)) && setters.next().is_none();
        let liveness = Liveness::new(image, is_panic);
        let mut panics = Self { image, options, liveness, files: HashSet::default() };
        if options.panic_lines {
            for operand in functions.iter().flat_map(|function| &function.operands) {
                if let Some(file) = panics.location(operand.target)
                    && !panics.files.contains(&file)
                    && panics.only_panics(operand)
                {
                    panics.files.insert(file);
                }
            }
        }
        if options.is_unoptimised {
            panics.liveness = Liveness::new(image, is_checking);
        }
        panics
    }

    /// The address of the file name, if the operand is a location whose line does not matter.
    pub(crate) fn file_of(&mut self, operand: &Operand, function: &Function) -> Option<u64> {
        let file = self.location(operand.target).filter(|file| self.files.contains(file))?;
        let is_hidden = match operand.usage {
            // Unoptimised code keeps a copy for the debugger where it inlines `unwrap`.
            Usage::Spilled if self.options.is_unoptimised => {
                let mut others =
                    function.operands.iter().filter(|other| other.target == operand.target);
                others.any(|other| self.only_panics(other))
            }
            _ => self.only_panics(operand),
        };
        is_hidden.then_some(file)
    }

    /// The address of the file name, if there is a location at this one.
    pub(crate) fn location(&self, address: u64) -> Option<u64> {
        let file = self.image.pointee(address)?;
        let rest = self.image.bytes(address.checked_add(8)?..address.checked_add(LOCATION_SIZE)?);
        let (length, line_and_column) = rest.split_first_chunk()?;
        let end = file.checked_add(u64::from_le_bytes(*length))?.checked_add(1)?;
        let is_counted = line_and_column.as_chunks().0.iter().all(|number| *number != [0; 4]);
        (is_counted && self.image.bytes(file..end).ends_with(b".rs\0")).then_some(file)
    }

    fn only_panics(&mut self, operand: &Operand) -> bool {
        let Usage::Taken(register) = operand.usage else { return false };
        // Optimised code may be returning it.
        let harmless =
            if self.options.is_unoptimised { ValueUse::Returned } else { ValueUse::Discarded };
        self.liveness.value_use(operand.next, register) <= harmless
    }
}

/// In optimised code a location can be a plain value, as where one is pushed onto a vector. So only
/// the functions that do nothing but panic count.
fn is_panic(function: &str) -> bool {
    let name = function.rsplit("::").next().unwrap_or_default();
    let fails = name.starts_with("panic") || name.ends_with("_fail") || name.ends_with("_failed");
    function.starts_with("core::panicking::") || fails && is_panicking(function)
}

fn is_checking(function: &str) -> bool {
    let name = function.rsplit("::").next().unwrap_or_default();
    is_panic(function)
        || (CHECKING.contains(&name) || name.contains("unchecked")) && is_panicking(function)
}

fn is_panicking(function: &str) -> bool {
    let is_standard = |path: &str| PANICKING.iter().any(|module| path.starts_with(module));
    let Some(qualified) = function.strip_prefix('<') else { return is_standard(function) };
    match qualified.split_once(" as ") {
        Some((owner, name)) => {
            let [index, sealed] = INDEXING.map(|prefix| name.starts_with(prefix));
            sealed || index && is_standard(owner)
        }
        None => is_standard(qualified),
    }
}

#[cfg(test)]
mod tests {
    use super::is_checking;

    #[test]
    fn functions_that_may_hand_a_location_on_are_not_taken_for_panics() {
        for name in [
            "core::panicking::panic_fmt",
            "core::result::Result<T,E>::expect",
            "<core::option::Option<u8>>::unwrap",
            "<alloc::vec::Vec<T,A> as core::ops::index::IndexMut<I>>::index_mut",
            "<usize as core::slice::index::SliceIndex<[T]>>::index",
        ] {
            assert!(is_checking(name), "{name}");
        }
        for name in [
            "core::panic::location::Location::caller",
            "alloc::vec::Vec<T,A>::push",
            "core::option::Option<T>::unwrap_or",
            "<T as core::convert::Into<U>>::into",
            "<core::result::Result<T,F> as core::ops::try_trait::FromResidual<R>>::from_residual",
            "<core::result::Result<T,E> as errors::Context>::context",
            "<grid::Grid as core::ops::index::Index<usize>>::index",
            "",
        ] {
            assert!(!is_checking(name), "{name}");
        }
    }
}
