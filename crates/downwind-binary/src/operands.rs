//! The addresses in instructions, and what the code does with them.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};

use crate::image::Image;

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

pub(crate) fn decoder<'a>(image: &Image<'a>, range: Range<u64>) -> Decoder<'a> {
    Decoder::with_ip(64, image.bytes(range.clone()), range.start, DecoderOptions::NONE)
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
    let is_load = |instruction: &Instruction| {
        let place = (
            instruction.memory_base(),
            instruction.memory_index_scale(),
            instruction.memory_displacement64(),
        );
        instruction.mnemonic() == Mnemonic::Movsxd && place == (table, 4, 0)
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
