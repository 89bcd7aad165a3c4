//! Where each function, static and constant starts and ends.
//!
//! Each loaded byte is in one range, unless it is padding or in a table. Constants have no symbols,
//! so one is taken to reach from an address that something refers to up to the next, with any
//! padding.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::code::Function;
use crate::image::{Image, Role};
use crate::operands::Usage;

pub(crate) struct Bounds {
    /// Sorted, after an empty one for the entrance.
    pub(crate) ranges: Vec<Range<u64>>,
    /// The entries of the tables in which optimised code looks up constants, with where they lead.
    pub(crate) offsets: BTreeMap<u64, u64>,
}

impl Bounds {
    pub(crate) fn of(image: &Image<'_>, functions: &[Function]) -> Self {
        let mut cuts = cuts(image, functions);
        let offsets = offsets(image, functions, &cuts);
        cuts.extend(offsets.values().filter(|&&target| image.symbol_at(target).is_none()));
        Self { ranges: ranges(image, functions, cuts), offsets }
    }
}

/// The addresses at which something is known to start or end, sorted.
fn cuts(image: &Image<'_>, functions: &[Function]) -> Vec<u64> {
    let operands =
        functions.iter().flat_map(|function| &function.operands).map(|operand| operand.target);
    let stored = image.pointers.keys().filter_map(|&at| image.pointee(at));
    let mut cuts: Vec<_> = operands.chain(stored).collect();
    cuts.retain(|&address| image.symbol_at(address).is_none());
    let slots = image.pointers.keys().filter(|&&slot| image.linked(slot).is_some());
    cuts.extend(slots.flat_map(|&slot| [slot, slot.saturating_add(8)]));
    cuts.extend(image.symbols.iter().flat_map(|symbol| [symbol.range.start, symbol.range.end]));
    cuts.extend(image.sections.iter().flat_map(|section| [section.range.start, section.range.end]));
    cuts.sort_unstable();
    cuts
}

fn offsets(image: &Image<'_>, functions: &[Function], cuts: &[u64]) -> BTreeMap<u64, u64> {
    let operands = functions.iter().flat_map(|function| &function.operands);
    let entries = |start: u64| {
        let end = cuts.get(cuts.partition_point(|&cut| cut <= start)).map_or(start, |end| *end);
        let section = image.section_at(start).map_or(0..0, |section| section.range.clone());
        table(image, start..end)
            .take_while(move |(_, target)| section.contains(target) && *target != start)
    };
    operands
        .filter(|operand| operand.usage == Usage::Offsets)
        .flat_map(|operand| entries(operand.target))
        .collect()
}

/// Reads a range as offsets from its start, and gives the address of each with its target.
pub(crate) fn table<'a>(
    image: &Image<'a>,
    range: Range<u64>,
) -> impl Iterator<Item = (u64, u64)> + use<'a> {
    let start = range.start;
    let entries = image.bytes(range.clone()).as_chunks().0.iter();
    let targets =
        entries.map(move |offset| start.wrapping_add_signed(i32::from_le_bytes(*offset).into()));
    range.step_by(4).zip(targets)
}

fn ranges(image: &Image<'_>, functions: &[Function], mut cuts: Vec<u64>) -> Vec<Range<u64>> {
    cuts.sort_unstable();
    cuts.dedup();
    let is_pooled = |range: &Range<u64>| {
        image.section_at(range.start).is_some_and(|section| section.role == Role::Pool)
    };
    let whole = image.sections.iter().filter(|section| section.role == Role::Whole);
    let mut ranges: Vec<_> =
        cuts.windows(2).map(|pair| pair[0]..pair[1]).filter(is_pooled).collect();
    ranges.extend(whole.map(|section| section.range.clone()));
    ranges.extend(functions.iter().map(|function| function.range.clone()));
    ranges.push(0..0);
    ranges.sort_unstable_by_key(|range| (range.start, range.end));
    ranges
}
