//! Finds the addresses in x86-64 machine code.

use std::ops::Range;

use downwind_schema::digest::{Digest, Encoder};
use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, OpKind, Register};

use crate::image::{Image, Role};
use crate::listing::Listing;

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

/// An address in an instruction.
pub(crate) struct Operand {
    /// Where the next instruction starts.
    pub(crate) next: u64,
    pub(crate) target: u64,
    pub(crate) usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    /// It jumps there, or reads or writes what is there.
    Direct,
    /// It puts the address in this register.
    Taken(Register),
    /// It takes the address and stores it on the stack.
    Spilled,
    /// It takes the address, and adds one of the 32-bit numbers that are there.
    Offsets,
}

impl Function {
    /// Names an address in it, at which execution goes on, as its form does.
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

/// By address.
pub(crate) fn functions(image: &Image<'_>) -> Vec<Function> {
    let mut functions = Vec::new();
    let mut add = |range: Range<u64>, name: Option<&str>| {
        let range = if name.is_none() { without_padding(image, range) } else { range };
        if !range.is_empty() {
            let is_rust = name.is_some_and(|name| rustc_demangle::try_demangle(name).is_ok());
            let listed = is_rust.then(|| Listing::of(image, &range)).flatten();
            let listed = listed.map(|(listing, operands)| (Form::Listed(listing), operands));
            let (form, operands) = listed.unwrap_or_else(|| verbatim(image, &range));
            functions.push(Function { range, operands, form });
        }
    };
    for section in image.sections.iter().filter(|section| section.role == Role::Code) {
        let mut done = section.range.start;
        for symbol in image.symbols.iter().filter(|it| section.range.contains(&it.range.start)) {
            add(done..symbol.range.start, None);
            done = symbol.range.end.min(section.range.end);
            add(symbol.range.start..done, Some(symbol.name));
        }
        add(done..section.range.end, None);
    }
    functions
}

pub(crate) fn decoder<'a>(image: &Image<'a>, range: Range<u64>) -> Decoder<'a> {
    Decoder::with_ip(64, image.bytes(range.clone()), range.start, DecoderOptions::NONE)
}

fn without_padding(image: &Image<'_>, unmodelled: Range<u64>) -> Range<u64> {
    let is_code = |it: &Instruction| !matches!(it.mnemonic(), Mnemonic::Int3 | Mnemonic::Nop);
    let mut code = decoder(image, unmodelled).into_iter().filter(is_code);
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
        let (offset, size) = match is_memory {
            true => (fields.displacement_offset(), fields.displacement_size()),
            false => (fields.immediate_offset(), fields.immediate_size()),
        };
        bytes.iter_mut().skip(start + offset).take(size).for_each(|byte| *byte = 0);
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

/// What the rest of a function does first with an address in a register.
pub(crate) fn usage(image: &Image<'_>, register: Register, rest: Range<u64>) -> Usage {
    if adds_offset(image, register, rest.clone()) {
        Usage::Offsets
    } else if spills(image, register, rest) {
        Usage::Spilled
    } else {
        Usage::Taken(register)
    }
}

/// Whether the next instructions use a register as the address of a table of offsets from itself.
fn adds_offset(image: &Image<'_>, table: Register, rest: Range<u64>) -> bool {
    let mut code = decoder(image, rest).into_iter();
    let is_load = |it: &Instruction| {
        let place = (it.memory_base(), it.memory_index_scale(), it.memory_displacement64());
        it.mnemonic() == Mnemonic::Movsxd && place == (table, 4, 0)
    };
    code.next().filter(is_load).zip(code.next()).is_some_and(|(load, add)| {
        let terms = (add.op0_register(), add.op1_register());
        add.mnemonic() == Mnemonic::Add && terms == (load.op0_register(), table)
    })
}

fn spills(image: &Image<'_>, register: Register, rest: Range<u64>) -> bool {
    decoder(image, rest).into_iter().next().is_some_and(|next| {
        (next.mnemonic(), next.memory_base(), next.op1_register())
            == (Mnemonic::Mov, Register::RSP, register)
    })
}
