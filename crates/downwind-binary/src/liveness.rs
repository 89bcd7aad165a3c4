//! Whether any code reads the value that a register holds at some instruction.

use foldhash::{HashMap, HashSet};
use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess, Register};

use crate::image::Image;
use crate::listing::destination;
use crate::operands::decoder;

/// The registers in which a call gets its arguments. No caller relies on them afterwards, but for
/// the second half of a result.
const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const SECOND_RESULT: Register = Register::RDX;
const DEEPEST_CALL: usize = 16;

/// The worst that may become of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ValueUse {
    /// It is overwritten, or handed to a sink.
    Discarded,
    /// It may still be there when the function returns.
    Returned,
    Read,
}

pub(crate) struct Liveness<'a> {
    image: &'a Image<'a>,
    /// Tells, by its name, a function whose use of an argument does not matter.
    is_sink: fn(&str) -> bool,
    callees: HashMap<(u64, Register), ValueUse>,
    info: InstructionInfoFactory,
    depth: usize,
}

impl<'a> Liveness<'a> {
    pub(crate) fn new(image: &'a Image<'a>, is_sink: fn(&str) -> bool) -> Self {
        let info = InstructionInfoFactory::new();
        Self { image, is_sink, callees: HashMap::default(), info, depth: 0 }
    }

    pub(crate) fn value_use(&mut self, start: u64, register: Register) -> ValueUse {
        let function = match self.image.symbol_at(start) {
            Some(symbol) if ARGUMENTS.contains(&register) => &symbol.range,
            _ => return ValueUse::Read,
        };
        let mut pending = vec![start];
        let mut seen = HashSet::default();
        let mut worst = ValueUse::Discarded;
        while worst != ValueUse::Read
            && let Some(start) = pending.pop()
        {
            if seen.insert(start) {
                worst =
                    worst.max(self.of_straight_code(start..function.end, register, &mut pending));
                pending.retain(|&target| {
                    let is_own = function.contains(&target);
                    if !is_own {
                        worst = worst.max(self.of_callee(target, register));
                    }
                    is_own
                });
            }
        }
        worst
    }

    /// Adds to `jumps` where else the value goes.
    fn of_straight_code(
        &mut self,
        code: std::ops::Range<u64>,
        register: Register,
        jumps: &mut Vec<u64>,
    ) -> ValueUse {
        let mut in_rax = None;
        for instruction in decoder(self.image, code) {
            let used = self.info.info(&instruction).used_registers();
            let accesses = |register| {
                used.iter()
                    .filter(move |used| used.register().full_register() == register)
                    .map(|used| used.access())
            };
            if accesses(register).any(|access| access != OpAccess::Write) {
                return ValueUse::Read;
            } else if accesses(register).next().is_some() {
                return ValueUse::Discarded;
            }
            let touches_rax = accesses(Register::RAX).next().is_some();
            let is_through_rax = instruction.flow_control() != FlowControl::Next
                && instruction.op0_register() == Register::RAX;
            let destination =
                if is_through_rax { in_rax } else { destination(self.image, &instruction) };
            match (instruction.flow_control(), destination) {
                (FlowControl::Next, source) => {
                    let is_loaded = instruction.op0_register() == Register::RAX;
                    if touches_rax {
                        in_rax = if is_loaded { source } else { None };
                    }
                }
                (FlowControl::Return, _) if register == SECOND_RESULT => return ValueUse::Returned,
                (FlowControl::Return | FlowControl::Exception, _) => return ValueUse::Discarded,
                (FlowControl::ConditionalBranch, Some(target)) => jumps.push(target),
                (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, Some(target)) => {
                    jumps.push(target);
                    return ValueUse::Discarded;
                }
                (FlowControl::Call | FlowControl::IndirectCall, Some(callee)) => {
                    match self.of_callee(callee, register) {
                        ValueUse::Returned => in_rax = None,
                        value_use => return value_use,
                    }
                }
                _ => break,
            }
        }
        ValueUse::Read
    }

    fn of_callee(&mut self, callee: u64, register: Register) -> ValueUse {
        if let Some(&value_use) = self.callees.get(&(callee, register)) {
            return value_use;
        } else if self.depth == DEEPEST_CALL {
            return ValueUse::Read;
        }
        self.depth += 1;
        self.callees.insert((callee, register), ValueUse::Read);
        let value_use = if (self.is_sink)(&self.image.name(callee)) {
            ValueUse::Discarded
        } else {
            self.value_use(callee, register)
        };
        self.callees.insert((callee, register), value_use);
        self.depth -= 1;
        value_use
    }
}
