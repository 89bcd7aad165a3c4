//! What happens in each function when a panic passes through it.

use downwind_schema::digest::{Digest, Encoder};
use foldhash::HashMap;
use gimli::{
    BaseAddresses, CallFrameInstruction, CallFrameInstructionIter, CieOrFde, EhFrame, EndianSlice,
    LittleEndian, Pointer, Reader, UnwindSection,
};

use crate::code::{Form, Function};
use crate::image::{Image, trimmed};
use crate::listing::Listing;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

/// An entry starts with its length, its parent, and the start and length of its code.
const HEADER: usize = 16;
/// Then come, if it has handlers, a length and their address.
const HANDLERS: usize = 5;

/// Stands for a part that a table of handlers lacks. Each table starts with it.
const OMITTED: u8 = gimli::DW_EH_PE_omit.0;

/// By the address of the function that it is for.
pub(crate) fn tables(image: &Image<'_>, functions: &[Function]) -> Option<HashMap<u64, Digest>> {
    let section = image.sections.iter().find(|section| section.name == ".eh_frame")?;
    let bytes = image.bytes(section.range.clone());
    let frames = EhFrame::new(bytes, LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.range.start);
    let mut entries = frames.entries(&bases);
    let mut found = Vec::new();
    while let Some(entry) = entries.next().ok()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(EhFrame::cie_from_offset).ok()?;
        let handlers = match entry.lsda() {
            Some(Pointer::Direct(address)) => Some(address),
            Some(Pointer::Indirect(_)) => return None,
            None => None,
        };
        let start = entry.offset() + HEADER + if handlers.is_some() { HANDLERS } else { 0 };
        let steps = bytes.get(start..entry.offset() + 4 + entry.entry_len())?;
        found.push((entry, steps, handlers));
    }
    let mut starts: Vec<_> = found.iter().filter_map(|(.., handlers)| *handlers).collect();
    starts.sort_unstable();
    let mut tables = HashMap::default();
    for (entry, steps, handlers) in found {
        let handlers = handlers.map(|start| {
            let next = starts.get(starts.partition_point(|other| *other <= start));
            first_table(image.bytes(start..*next.unwrap_or(&u64::MAX)))
        });
        let code = entry.initial_address();
        let after = functions.partition_point(|function| function.range.start <= code);
        let Some(function) =
            functions[..after].last().filter(|function| function.range.contains(&code))
        else {
            continue;
        };
        let listed = |listing| {
            if code != function.range.start {
                return None;
            }
            let mut encoder = Encoder::new("listed unwinding");
            encode_steps(entry.instructions(&frames, &bases), listing, &mut encoder)?;
            if let Some(table) = handlers {
                encode_handlers(table, listing, &mut encoder)?;
            }
            Some(encoder.finish())
        };
        let verbatim = |code_bytes: &[u8]| {
            let mut encoder = Encoder::new("unwinding");
            encoder.number(code - function.range.start).bytes(code_bytes).bytes(trimmed(steps));
            encoder.list(handlers.map(trimmed).as_slice()).finish()
        };
        let digest = match &function.form {
            Form::Verbatim(_) => verbatim(&[]),
            Form::Listed(listing) => {
                listed(listing).unwrap_or_else(|| verbatim(image.bytes(function.range.clone())))
            }
        };
        let all: &mut Digest = tables.entry(function.range.start).or_default();
        *all = Encoder::new("entries").digest(all).digest(&digest).finish();
    }
    Some(tables)
}

/// `None` on a step that rustc does not write.
fn encode_steps(
    mut steps: CallFrameInstructionIter<'_, Bytes<'_>>,
    listing: &Listing,
    encoder: &mut Encoder,
) -> Option<()> {
    let mut at = 0;
    while let Some(step) = steps.next().ok()? {
        let (kind, register, number) = match step {
            CallFrameInstruction::Nop => continue,
            CallFrameInstruction::AdvanceLoc { delta } => {
                at += u64::from(delta);
                continue;
            }
            CallFrameInstruction::DefCfa { register, offset } => (1, register.0, offset),
            CallFrameInstruction::DefCfaRegister { register } => (2, register.0, 0),
            CallFrameInstruction::DefCfaOffset { offset } => (3, 0, offset),
            CallFrameInstruction::Offset { register, factored_offset } => {
                (4, register.0, factored_offset)
            }
            CallFrameInstruction::Restore { register } => (5, register.0, 0),
            CallFrameInstruction::ArgsSize { size } => (6, 0, size),
            CallFrameInstruction::RememberState => (7, 0, 0),
            CallFrameInstruction::RestoreState => (8, 0, 0),
            _ => return None,
        };
        encoder
            .number(kind)
            .number(listing.count_before(at))
            .number(register.into())
            .number(number);
    }
    encoder.number(0);
    Some(())
}

/// For each run of calls, where a panic in it lands and what is done there.
fn encode_handlers(table: &[u8], listing: &Listing, encoder: &mut Encoder) -> Option<()> {
    let mut rest = Bytes::new(table, LittleEndian);
    if rest.read_u8().ok()? != OMITTED {
        return None;
    }
    if rest.read_u8().ok()? != OMITTED {
        rest.skip_leb128().ok()?;
    }
    if rest.read_u8().ok()? != gimli::DW_EH_PE_uleb128.0 {
        return None;
    }
    let length = rest.read_uleb128().ok()?.try_into().ok()?;
    let mut sites = rest.split(length).ok()?;
    encoder.bytes(trimmed(&rest));
    while !sites.is_empty() {
        let start = sites.read_uleb128().ok()?;
        let end = start.checked_add(sites.read_uleb128().ok()?)?;
        let landing = match sites.read_uleb128().ok()? {
            0 => u64::MAX,
            offset => listing.entry(offset)?,
        };
        let action = sites.read_uleb128().ok()?;
        encoder.number(listing.count_before(start)).number(listing.count_before(end));
        encoder.number(landing).number(action);
    }
    Some(())
}

/// The linker leaves in the handlers of some functions that it drops.
fn first_table(tables: &[u8]) -> &[u8] {
    let stated_end = || {
        let mut rest = Bytes::new(tables, LittleEndian);
        if rest.read_u8().ok()? != OMITTED {
            return None;
        }
        // The types come last, or else the call sites, whose encoding precedes their length.
        if rest.read_u8().ok()? == OMITTED {
            rest.skip(1).ok()?;
        }
        let length = usize::try_from(rest.read_uleb128().ok()?).ok()?;
        (tables.len() - rest.len()).checked_add(length)
    };
    let end = |at: usize| Some(at + tables.get(at..)?.iter().position(|&byte| byte == OMITTED)?);
    &tables[..stated_end().and_then(end).unwrap_or(tables.len())]
}
