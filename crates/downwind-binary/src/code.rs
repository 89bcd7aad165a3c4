//! Finds the addresses in x86-64 machine code.

use std::ops::Range;

use downwind_schema::digest::{Digest, Encoder};
use iced_x86::{Instruction, Mnemonic, OpKind};

use crate::image::{Image, Role};
use crate::listing::Listing;
use crate::operands::{Operand, Usage, decoder, usage};

/// A function, or the code between two.
pub(crate) struct Function {
    pub(crate) range: Range<u64>,
    /// What it refers to outside itself.
    pub(crate) operands: Vec<Operand>,
    pub(crate) form: Form,
}

pub(crate) enum Form {
    /// Its bytes, but for the addresses in them.
    Verbatim(Digest),
    Listed(Listing),
}

impl Function {
    /// Encodes an address at which execution enters the function: as an offset in verbatim code,
    /// and as a count of instructions in a listing.
    pub(crate) fn encode_entry(&self, image: &Image<'_>, address: u64, encoder: &mut Encoder) {
        let offset = address.wrapping_sub(self.range.start);
        match &self.form {
            Form::Verbatim(_) => encoder.number(offset),
            // A jump table sends impossible cases to the end.
            Form::Listed(listing) if address == self.range.end => {
                encoder.number(listing.count_before(offset))
            }
            Form::Listed(listing) => match listing.entry(offset) {
                Some(position) => encoder.number(position),
                None => {
                    encoder.number(u64::MAX).number(offset).bytes(image.bytes(self.range.clone()))
                }
            },
        };
    }
}

/// The functions of the image, sorted by address.
pub(crate) fn functions(image: &Image<'_>) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut add = |range: Range<u64>, name: Option<&str>| {
        let range = if name.is_none() { without_padding(image, range) } else { range };
        if !range.is_empty() {
            let is_rust = name.is_some_and(|name| rustc_demangle::try_demangle(name).is_ok());
            let listed = if is_rust { Listing::of(image, &range) } else { None };
            let listed = listed.map(|(listing, operands)| (Form::Listed(listing), operands));
            let (form, operands) = listed.unwrap_or_else(|| verbatim(image, &range));
            functions.push(Function { range, operands, form });
        }
    };
    for section in image.sections.iter().filter(|section| section.role == Role::Code) {
        let mut done = section.range.start;
        for symbol in
            image.symbols.iter().filter(|symbol| section.range.contains(&symbol.range.start))
        {
            add(done..symbol.range.start, None);
            done = symbol.range.end.min(section.range.end);
            add(symbol.range.start..done, Some(symbol.name));
        }
        add(done..section.range.end, None);
    }
    functions
}

fn without_padding(image: &Image<'_>, between_symbols: Range<u64>) -> Range<u64> {
    let is_code = |instruction: &Instruction| {
        !matches!(instruction.mnemonic(), Mnemonic::Int3 | Mnemonic::Nop)
    };
    let mut code = decoder(image, between_symbols).into_iter().filter(is_code);
    code.next().map_or(0..0, |first| first.ip()..code.last().unwrap_or(first).next_ip())
}

/// For code that may be written by hand, and hold data.
fn verbatim(image: &Image<'_>, function: &Range<u64>) -> (Form, Vec<Operand>) {
    let mut code = decoder(image, function.clone());
    let mut operands = Vec::new();
    let mut bytes = image.bytes(function.clone()).to_vec();
    let mut encoder = Encoder::new("code");
    while code.can_decode() {
        let start = code.position();
        let instruction = code.decode();
        let is_memory = instruction.is_ip_rel_memory_operand();
        let target = match instruction.op0_kind() {
            _ if is_memory => instruction.ip_rel_memory_address(),
            OpKind::NearBranch64 => instruction.near_branch64(),
            _ => continue,
        };
        if function.contains(&target) {
            continue;
        }
        let fields = code.get_constant_offsets(&instruction);
        let (offset, size) = if is_memory {
            (fields.displacement_offset(), fields.displacement_size())
        } else {
            (fields.immediate_offset(), fields.immediate_size())
        };
        for byte in bytes.iter_mut().skip(start + offset).take(size) {
            *byte = 0;
        }
        encoder.number(start as u64);
        let next = instruction.next_ip();
        let usage = match instruction.mnemonic() {
            Mnemonic::Lea => usage(image, instruction.op0_register(), next..function.end),
            _ => Usage::Direct,
        };
        operands.push(Operand { next, target, usage });
    }
    (Form::Verbatim(encoder.bytes(bytes).finish()), operands)
}
