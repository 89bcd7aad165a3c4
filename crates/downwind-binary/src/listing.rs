//! The instructions of a function, in a form that does not tell how they were linked.
//!
//! rustc calls a function directly if both are in one codegen unit, and else through a table.
//! Which it is changes with unrelated code, and moves every later instruction.

use std::ops::Range;

use downwind_schema::digest::{Digest, Encoder};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};

use crate::image::Image;
use crate::operands::{Operand, Usage, decoder, usage};

/// Tags, with which no length of an instruction can be confused.
const LEAVES: u8 = 0x80;
const BRANCHES: u8 = 0x81;
const TAKES: u8 = 0x82;
const REFERS: u8 = 0x83;

/// Addresses within the function are offsets from its start.
pub(crate) struct Listing {
    /// All but where its operands lead.
    pub(crate) digest: Digest,
    /// The end of each instruction that the form keeps.
    ends: Vec<u32>,
    /// Where execution can enter and still do what the form says.
    entries: Vec<u32>,
}

struct Step {
    instruction: Instruction,
    /// The bytes of it that encode an address.
    field: Range<usize>,
    /// The address that it goes to or loads, even if it gets that from a table.
    destination: Option<u64>,
    is_kept: bool,
    is_entry: bool,
}

impl Listing {
    /// `None` if it jumps into one of its instructions, or reads them.
    pub(crate) fn of(image: &Image<'_>, function: &Range<u64>) -> Option<(Self, Vec<Operand>)> {
        u32::try_from(function.end - function.start).ok()?;
        let steps = steps(image, function);
        let offset = |address: u64| address.wrapping_sub(function.start) as u32;
        let kept = steps.iter().filter(|step| step.is_kept);
        let entries = steps.iter().filter(|step| step.is_entry);
        let mut listing = Self {
            digest: Digest::default(),
            ends: kept.clone().map(|step| offset(step.instruction.next_ip())).collect(),
            entries: entries.map(|step| offset(step.instruction.ip())).collect(),
        };
        let code = image.bytes(function.clone());
        let mut text = Vec::new();
        let mut operands = Vec::new();
        for Step { instruction, field, destination, .. } in kept {
            let next = instruction.next_ip();
            let mnemonic = (instruction.mnemonic() as u16).to_le_bytes();
            let register = instruction.op0_register();
            let is_inside = |target: u64| target != function.start && function.contains(&target);
            let (target, usage) = match *destination {
                Some(target) if instruction.flow_control() == FlowControl::Next => {
                    text.extend([TAKES, register as u8]);
                    (target, usage(image, register, next..function.end))
                }
                Some(target) if is_inside(target) => {
                    text.extend([BRANCHES].into_iter().chain(mnemonic));
                    text.extend(listing.entry(target - function.start)?.to_le_bytes());
                    continue;
                }
                Some(target) => {
                    text.extend([LEAVES].into_iter().chain(mnemonic));
                    (target, Usage::Direct)
                }
                None => {
                    let bytes =
                        code.get(offset(instruction.ip()) as usize..offset(next) as usize)?;
                    if !field.is_empty() {
                        text.push(REFERS);
                    }
                    text.extend([bytes.len() as u8, field.start as u8]);
                    text.extend(bytes.get(..field.start)?.iter().chain(bytes.get(field.end..)?));
                    if field.is_empty() {
                        continue;
                    }
                    (instruction.ip_rel_memory_address(), Usage::Direct)
                }
            };
            if is_inside(target) {
                return None;
            }
            operands.push(Operand { next, target, usage });
        }
        listing.digest = Encoder::new("listing").bytes(text).finish();
        Some((listing, operands))
    }

    /// How many instructions have ended by an offset.
    pub(crate) fn count_before(&self, offset: u64) -> u64 {
        self.ends.partition_point(|&end| u64::from(end) <= offset) as u64
    }

    /// As [`Self::count_before`], if execution can enter at the offset.
    pub(crate) fn entry(&self, offset: u64) -> Option<u64> {
        let is_entry = self.entries.binary_search(&offset.try_into().ok()?).is_ok();
        is_entry.then(|| self.count_before(offset))
    }
}

fn steps(image: &Image<'_>, function: &Range<u64>) -> Vec<Step> {
    let mut code = decoder(image, function.clone());
    let mut steps = Vec::new();
    let mut info = InstructionInfoFactory::new();
    while code.can_decode() {
        let instruction = code.decode();
        let field = if instruction.is_ip_rel_memory_operand() {
            let fields = code.get_constant_offsets(&instruction);
            fields.displacement_offset()..fields.displacement_offset() + fields.displacement_size()
        } else {
            instruction.len()..instruction.len()
        };
        let is_kept = instruction.mnemonic() != Mnemonic::Nop;
        let mut destination = destination(image, &instruction);
        let is_through_rax = instruction.mnemonic() == Mnemonic::Call
            && (instruction.op0_kind(), instruction.op0_register())
                == (OpKind::Register, Register::RAX);
        if is_through_rax {
            destination = fold_callee(&mut steps, &mut info);
        }
        let is_entry = !(is_through_rax && destination.is_some());
        steps.push(Step { instruction, field, destination, is_kept, is_entry });
    }
    steps
}

/// The address that an instruction goes to, or puts in a register, if that is fixed.
pub(crate) fn destination(image: &Image<'_>, instruction: &Instruction) -> Option<u64> {
    let address =
        instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address());
    let is_whole = instruction.op0_register().is_gpr64();
    match (instruction.mnemonic(), instruction.op0_kind()) {
        (_, OpKind::NearBranch64) => Some(instruction.near_branch64()),
        (Mnemonic::Lea, _) if is_whole => address,
        (Mnemonic::Mov, _) if is_whole => image.linked(address?),
        (Mnemonic::Call | Mnemonic::Jmp, _) => image.linked(address?),
        _ => None,
    }
}

/// Drops the step that has loaded the address for a `call rax`, which overwrites that register.
fn fold_callee(steps: &mut [Step], info: &mut InstructionInfoFactory) -> Option<u64> {
    let stands_between = |step: &Step| {
        let mut used = info.info(&step.instruction).used_registers().iter();
        step.instruction.flow_control() != FlowControl::Next
            || used.any(|used| used.register().full_register() == Register::RAX)
    };
    let position = steps.iter().rposition(stands_between)?;
    let (load, between) = steps[position..].split_first_mut()?;
    if load.instruction.flow_control() != FlowControl::Next {
        return None;
    }
    let callee = load.destination?;
    load.is_kept = false;
    for step in between {
        step.is_entry = false;
    }
    Some(callee)
}
