//! The size and alignment of constants, which have no symbols to tell them.
//!
//! Code that has an address can see its alignment, and can read on to a terminator. So both count
//! as the file has them, padding and luck included. Text is the exception, as far as it is shown
//! to be plain text: there is much of it, and it moves with every copy of a generic function.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use iced_x86::Instruction;

use crate::code::Function;
use crate::image::{Image, trimmed};
use crate::operands::{Usage, decoder};
use crate::options::DigestOptions;
use crate::standard;

/// Text seldom has this alignment by luck, and a multiple of it as its size.
const DELIBERATE_ALIGNMENT: u64 = 64;
/// How many instructions may come between the address of a text and its length.
const NEARBY: usize = 6;
/// Starts the messages that unoptimised builds copy from the standard library, only to panic with.
const PRECONDITION: &[u8] = b"unsafe precondition(s) violated: ";

pub(crate) struct Constants<'a> {
    image: &'a Image<'a>,
    /// Those that instructions read, and whose address neither code nor data holds.
    only_loaded: HashSet<u64>,
    /// The length of each text whose trailing zeros are shown to be padding.
    padded: HashMap<u64, u64>,
    /// They come last, and so move whenever anything else does.
    standard_tables: HashSet<u64>,
}

impl<'a> Constants<'a> {
    /// `ranges` are those of all pieces, sorted.
    pub(crate) fn new(
        image: &'a Image<'a>,
        functions: &[Function],
        ranges: &[Range<u64>],
        options: DigestOptions,
    ) -> Self {
        let is_table = |range: &&Range<u64>| {
            let bytes = image.bytes((*range).clone());
            image.section_at(range.start).is_some_and(|section| section.name == ".rodata")
                && !is_text(bytes)
        };
        let tables = ranges.iter().filter(is_table).map(|range| range.start).collect();
        let standard_tables = standard::among(tables, image, functions, options);
        let mut padded: HashMap<u64, u64> = ranges
            .windows(2)
            .filter_map(|pair| Some((pair[0].start, padded_text(image, &pair[0], &pair[1])?)))
            .collect();
        let operands = functions.iter().flat_map(|function| &function.operands);
        let mut only_loaded: HashSet<u64> = operands.map(|operand| operand.target).collect();
        // Code that gets a text without its length may look for a terminator.
        for function in functions {
            for operand in function.operands.iter().filter(|operand| operand.usage != Usage::Direct)
            {
                only_loaded.remove(&operand.target);
                if let Some(&length) = padded.get(&operand.target) {
                    let nearby =
                        decoder(image, operand.next..function.range.end).into_iter().take(NEARBY);
                    if !nearby.filter_map(immediate).any(|number| is_length(number, length)) {
                        padded.remove(&operand.target);
                    }
                }
            }
        }
        for &slot in image.pointers.keys() {
            let Some(target) = image.pointee(slot) else { continue };
            only_loaded.remove(&target);
            if let Some(&length) = padded.get(&target) {
                let next =
                    image.bytes(slot.saturating_add(8)..slot.saturating_add(16)).first_chunk();
                if !next.is_some_and(|&bytes| is_length(u64::from_le_bytes(bytes), length)) {
                    padded.remove(&target);
                }
            }
        }
        Self { image, only_loaded, padded, standard_tables }
    }

    /// What a program can learn of the size and alignment of a constant.
    pub(crate) fn layout(&self, range: &Range<u64>) -> Option<(u64, u64)> {
        if self.only_loaded.contains(&range.start) {
            return None;
        }
        let bytes = self.image.bytes(range.clone());
        let extent = range.end - range.start;
        // The size of a type is a multiple of its alignment, and so is any padding after it.
        let alignment = self.image.alignment(range.start).min(1 << extent.trailing_zeros().min(63));
        if self.standard_tables.contains(&range.start) && alignment < DELIBERATE_ALIGNMENT {
            return Some((extent, 1));
        }
        if bytes.starts_with(PRECONDITION) {
            return None;
        }
        let has_pointers = self.image.pointers.range(range.clone()).next().is_some();
        let template = template_length(bytes);
        if has_pointers
            || alignment >= DELIBERATE_ALIGNMENT
            || template.is_none() && !is_text(bytes)
        {
            return Some((extent, alignment));
        }
        Some((template.or(self.padded.get(&range.start).copied()).unwrap_or(extent), 1))
    }
}

/// The length of a text whose trailing zeros may be there to align what follows. Linkers pack the
/// texts that end in a terminator together, so more text follows those.
fn padded_text(image: &Image<'_>, range: &Range<u64>, next: &Range<u64>) -> Option<u64> {
    let bytes = image.bytes(range.clone());
    let length = trimmed(bytes).len() as u64;
    let zeros = bytes.len() as u64 - length;
    let following = image.bytes(next.clone());
    let is_padded = zeros > 0
        && is_text(bytes)
        && zeros < image.alignment(range.end)
        && template_length(following).is_none()
        // An unreferenced text can lie after a terminator.
        && !following.split(|&byte| byte == 0).all(|part| part.is_empty() || part.len() > 1 && is_text(part));
    is_padded.then_some(length)
}

fn is_text(bytes: &[u8]) -> bool {
    let is_printed = |character: char| !character.is_control() || "\t\n\r\x1b".contains(character);
    str::from_utf8(trimmed(bytes))
        .is_ok_and(|text| !text.is_empty() && text.chars().all(is_printed))
}

/// `fmt::Arguments` keeps the length of a plain text with a tag in its lowest bit.
fn is_length(number: u64, length: u64) -> bool {
    number == length || number == 2 * length + 1
}

fn immediate(instruction: Instruction) -> Option<u64> {
    instruction.try_immediate(1).ok()
}

/// The length, with its terminator, of what `format_args!` has made of a text with placeholders.
fn template_length(bytes: &[u8]) -> Option<u64> {
    const LONG_TEXT: u8 = 0x80;
    const PLACEHOLDER: u8 = 0xc0;
    /// The sizes of the options that the low bits of a placeholder announce.
    const OPTIONS: [usize; 4] = [4, 2, 2, 2];
    let mut rest = bytes;
    let mut has_placeholder = false;
    loop {
        let (&tag, mut after) = rest.split_first()?;
        let size = match tag {
            0 => {
                let is_whole = has_placeholder && trimmed(after).is_empty();
                return is_whole.then_some((bytes.len() - after.len()) as u64);
            }
            1..LONG_TEXT => tag.into(),
            LONG_TEXT => {
                let (size, text) = after.split_first_chunk()?;
                after = text;
                u16::from_le_bytes(*size).into()
            }
            PLACEHOLDER.. => {
                (0..OPTIONS.len()).filter(|bit| tag >> bit & 1 == 1).map(|bit| OPTIONS[bit]).sum()
            }
            _ => return None,
        };
        let (part, after) = after.split_at_checked(size)?;
        if tag >= PLACEHOLDER {
            has_placeholder = true;
        } else if part.contains(&0) || !is_text(part) {
            return None;
        }
        rest = after;
    }
}
