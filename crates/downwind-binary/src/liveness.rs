//! Whether any code reads the value that a register holds at some instruction.

use foldhash::{HashMap, HashSet};
use iced_x86::{FlowControl, InstructionInfoFactory, OpAccess, Register};

use crate::code::decoder;
use crate::image::Image;
use crate::listing::destination;

/// The registers in which a call gets its arguments. No caller relies on them afterwards, but for
/// the second half of a result.
const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const SECOND_RESULT: Register = Register::RDX;
const DEEPEST_CALL: usize = 16;

/// The worst that may become of a value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    /// It is overwritten, or handed to a sink.
    Lost,
    /// It may still be there when the function returns.
    Left,
    Read,
}

pub(crate) struct Liveness<'a> {
    image: &'a Image<'a>,
    /// Tells, by its name, a function whose use of an argument is no matter.
    is_sink: fn(&str) -> bool,
    callees: HashMap<(u64, Register), Fate>,
    info: InstructionInfoFactory,
    depth: usize,
}

impl<'a> Liveness<'a> {
    pub(crate) fn new(image: &'a Image<'a>, is_sink: fn(&str) -> bool) -> Self {
        let info = InstructionInfoFactory::new();
        Self { image, is_sink, callees: HashMap::default(), info, depth: 0 }
    }

    pub(crate) fn fate(&mut self, start: u64, register: Register) -> Fate {
        let function = self.image.symbol_at(start).filter(|_| ARGUMENTS.contains(&register));
        let Some(function) = function.map(|symbol| &symbol.range) else { return Fate::Read };
        let mut pending = vec![start];
        let mut seen = HashSet::default();
        let mut worst = Fate::Lost;
        while let Some(start) = pending.pop().filter(|_| worst != Fate::Read) {
            if seen.insert(start) {
                worst =
                    worst.max(self.of_straight_code(start..function.end, register, &mut pending));
                pending.retain(|&target| {
                    let is_own = function.contains(&target);
                    worst =
                        if is_own { worst } else { worst.max(self.of_callee(target, register)) };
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
    ) -> Fate {
        let mut in_rax = None;
        for instruction in decoder(self.image, code) {
            let used = self.info.info(&instruction).used_registers();
            let accesses = |register| {
                used.iter()
                    .filter(move |it| it.register().full_register() == register)
                    .map(|it| it.access())
            };
            if accesses(register).any(|access| access != OpAccess::Write) {
                return Fate::Read;
            } else if accesses(register).next().is_some() {
                return Fate::Lost;
            }
            let touches_rax = accesses(Register::RAX).next().is_some();
            let is_through_rax = instruction.flow_control() != FlowControl::Next
                && instruction.op0_register() == Register::RAX;
            let destination =
                if is_through_rax { in_rax } else { destination(self.image, &instruction) };
            match (instruction.flow_control(), destination) {
                (FlowControl::Next, source) => {
                    let is_loaded = instruction.op0_register() == Register::RAX;
                    in_rax = if touches_rax { source.filter(|_| is_loaded) } else { in_rax };
                }
                (FlowControl::Return, _) if register == SECOND_RESULT => return Fate::Left,
                (FlowControl::Return | FlowControl::Exception, _) => return Fate::Lost,
                (FlowControl::ConditionalBranch, Some(target)) => jumps.push(target),
                (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, Some(target)) => {
                    jumps.push(target);
                    return Fate::Lost;
                }
                (FlowControl::Call | FlowControl::IndirectCall, Some(callee)) => {
                    match self.of_callee(callee, register) {
                        Fate::Left => in_rax = None,
                        fate => return fate,
                    }
                }
                _ => break,
            }
        }
        Fate::Read
    }

    fn of_callee(&mut self, callee: u64, register: Register) -> Fate {
        if let Some(&fate) = self.callees.get(&(callee, register)) {
            return fate;
        } else if self.depth == DEEPEST_CALL {
            return Fate::Read;
        }
        self.depth += 1;
        self.callees.insert((callee, register), Fate::Read);
        let fate = if (self.is_sink)(&self.image.name(callee)) {
            Fate::Lost
        } else {
            self.fate(callee, register)
        };
        self.callees.insert((callee, register), fate);
        self.depth -= 1;
        fate
    }
}
