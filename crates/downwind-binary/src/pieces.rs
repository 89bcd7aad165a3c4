//! Cuts a program into functions, statics and constants, with edges in the place of addresses.

use std::collections::BTreeMap;
use std::ops::Range;

use downwind_schema::digest::{Digest, Encoder};
use foldhash::{HashMap, HashSet};

use crate::bounds::{Bounds, table};
use crate::code::{Form, Function};
use crate::constants::Constants;
use crate::image::{Image, Pointer, Role, Section, trimmed};
use crate::listing::Listing;
use crate::operands::Usage;
use crate::options::DigestOptions;
use crate::panics::{LOCATION_SIZE, Panics};
use crate::{code, standard, unwinding};

/// In the file, these hold only addresses that the loader uses to fill them.
const LAZY_SLOTS: &str = ".got.plt";
const EMPTY: &str = "a static with no size";

pub(crate) struct Piece {
    /// All but where its edges lead.
    pub(crate) content: Digest,
    /// The positions of the pieces that it refers to, in the order of the references.
    pub(crate) edges: Vec<usize>,
    pub(crate) flags: PieceFlags,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct PieceFlags {
    /// It is a static. Two of those are two things, however alike they start out.
    pub(crate) is_unique: bool,
    /// It is padding, a linker's slot or a panic's location, and counts only if an edge leads to it.
    pub(crate) is_dispensable: bool,
}

/// The pieces of a program. The first leads to all the ways into it.
pub(crate) fn of(image: &Image<'_>, options: DigestOptions) -> Option<Vec<Piece>> {
    let functions = code::functions(image);
    let Bounds { ranges, offsets } = Bounds::of(image, &functions);
    let constants = Constants::new(image, &functions, &ranges, options);
    let mut cutter = Cutter {
        image,
        ranges,
        offsets,
        functions: &functions,
        unwinding: unwinding::tables(image, &functions)?,
        jump_tables: HashMap::default(),
        hidden: HashSet::default(),
        constants,
    };
    let mut panics = Panics::new(image, &functions, options);
    let mut code = HashMap::default();
    for function in &functions {
        code.insert(function.range.start, cutter.function(function, &mut panics)?);
    }
    let mut pieces = vec![cutter.entrance()?];
    for range in cutter.ranges.clone().into_iter().skip(1) {
        pieces.push(code.remove(&range.start).or_else(|| cutter.data(range))?);
    }
    Some(pieces)
}

struct Cutter<'a> {
    image: &'a Image<'a>,
    ranges: Vec<Range<u64>>,
    offsets: BTreeMap<u64, u64>,
    functions: &'a [Function],
    unwinding: HashMap<u64, Digest>,
    /// For each constant whose address a function takes, that function.
    jump_tables: HashMap<u64, &'a Function>,
    /// The locations of panics that some operand has left out.
    hidden: HashSet<u64>,
    constants: Constants<'a>,
}

/// A piece in the making.
struct PieceBuilder {
    start: u64,
    bytes: Vec<u8>,
    encoder: Encoder,
    edges: Vec<usize>,
}

impl PieceBuilder {
    /// Takes an address out of the bytes.
    fn blank(&mut self, field: Range<u64>) -> Option<()> {
        let [start, end] = [field.start, field.end].map(|at| at.checked_sub(self.start));
        self.encoder.number(start?);
        // Zeros are not in the file.
        if !self.bytes.is_empty() {
            self.bytes.get_mut(start? as usize..end? as usize)?.fill(0);
        }
        Some(())
    }

    fn finish(mut self, flags: PieceFlags) -> Piece {
        let content = self.encoder.bytes(trimmed(&self.bytes)).finish();
        Piece { content, edges: self.edges, flags }
    }
}

impl<'a> Cutter<'a> {
    fn builder(&self, range: &Range<u64>) -> Option<(PieceBuilder, &'a Section<'a>)> {
        let section = self.image.section_at(range.start)?;
        let bytes = self.image.bytes(range.clone()).to_vec();
        let encoder = Encoder::new(section.name);
        Some((PieceBuilder { start: range.start, bytes, encoder, edges: Vec::new() }, section))
    }

    fn position(&self, address: u64) -> Option<usize> {
        let position =
            self.ranges.partition_point(|range| range.start <= address).checked_sub(1)?;
        self.ranges[position].contains(&address).then_some(position)
    }

    fn refer(&self, builder: &mut PieceBuilder, target: u64) {
        let (name, start) = match (self.position(target), self.image.section_at(target)) {
            (Some(position), _) => {
                builder.edges.push(position);
                ("piece", self.ranges[position].start)
            }
            (None, Some(section)) => (section.name, section.range.start),
            (None, None) => ("", 0),
        };
        builder.encoder.bytes(name);
        if self.image.has_empty_static(target) {
            let of_section = self.image.section_at(target).map_or(0, |section| section.alignment);
            builder.encoder.number((target | of_section).trailing_zeros().into());
        }
        match self.functions.binary_search_by_key(&start, |function| function.range.start) {
            Ok(index) if target != start => {
                self.functions[index].encode_entry(
                    self.image,
                    target,
                    builder.encoder.number(u64::MAX),
                );
            }
            _ => {
                builder.encoder.number(target - start);
            }
        }
    }

    fn entrance(&self) -> Option<Piece> {
        let mut encoder = Encoder::new("entrance");
        self.image.encode_linkage(&mut encoder)?;
        let zeros = object::Object::section_by_name(self.image.elf, ".tbss");
        encoder.number(zeros.map_or(0, |section| object::ObjectSection::size(&section)));
        let mut builder = PieceBuilder { start: 0, bytes: Vec::new(), encoder, edges: Vec::new() };
        let whole = self.image.sections.iter().filter(|section| section.role == Role::Whole);
        for address in
            self.image.entries().into_iter().chain(whole.map(|section| section.range.start))
        {
            self.refer(&mut builder, address);
        }
        Some(builder.finish(PieceFlags::default()))
    }

    fn function(&mut self, function: &'a Function, panics: &mut Panics<'_>) -> Option<Piece> {
        let range = &function.range;
        let (mut builder, _) = self.builder(&(range.start..range.start))?;
        // Code that the loader patches is not understood.
        if self.image.pointers.range(range.clone()).next().is_some() {
            return None;
        }
        let unwinding = self.unwinding.get(&range.start).copied().unwrap_or_default();
        let (Form::Verbatim(digest) | Form::Listed(Listing { digest, .. })) = &function.form;
        builder.encoder.digest(digest).digest(&unwinding);
        for (position, operand) in function.operands.iter().enumerate() {
            let next = function.operands.get(position + 1);
            if next.is_some_and(|next| self.image.is_empty_object(operand.target, next.target)) {
                builder.encoder.bytes(EMPTY);
                continue;
            }
            let file = panics.file_of(operand, function);
            builder.encoder.number(file.is_some().into());
            self.refer(&mut builder, file.unwrap_or(operand.target));
            if file.is_some() {
                self.hidden.insert(operand.target);
            } else if operand.usage != Usage::Direct {
                self.jump_tables.insert(operand.target, function);
            }
        }
        Some(builder.finish(PieceFlags::default()))
    }

    fn is_constant(&self, range: &Range<u64>) -> bool {
        self.image.symbol_at(range.start).is_none()
            && self.image.section_at(range.start).is_some_and(|section| section.role == Role::Pool)
    }

    fn data(&self, range: Range<u64>) -> Option<Piece> {
        let (mut builder, section) = self.builder(&range)?;
        let is_constant = self.is_constant(&range);
        if section.name == LAZY_SLOTS {
            builder.bytes.clear();
        }
        for (&at, &target) in self.offsets.range(range.clone()) {
            builder.blank(at..at + 4)?;
            self.refer(&mut builder, target);
        }
        for (&at, pointer) in self.image.pointers.range(range.clone()) {
            builder.blank(at..at.checked_add(8)?)?;
            let next = self.image.pointee(at + 8);
            match pointer {
                Pointer::To(data)
                    if next.is_some_and(|vtable| self.image.is_empty_object(*data, vtable)) =>
                {
                    builder.encoder.bytes(EMPTY);
                }
                Pointer::To(target) => self.refer(&mut builder, *target),
                Pointer::Named(digest) => {
                    builder.encoder.digest(digest);
                }
            }
        }
        let mut is_jump_table = false;
        if let Some(function) = self.jump_tables.get(&range.start) {
            for (at, target) in table(self.image, range.clone()) {
                if !(function.range.start..=function.range.end).contains(&target) {
                    break;
                }
                builder.blank(at..at + 4)?;
                function.encode_entry(self.image, target, &mut builder.encoder);
                is_jump_table = true;
            }
        }
        let layout = if !is_constant {
            let is_fixed = standard::is_standard(self.image, range.start);
            Some((
                range.end - range.start,
                if is_fixed { 1 } else { self.image.alignment(range.start) },
            ))
        } else if is_jump_table && trimmed(&builder.bytes).is_empty() {
            None
        } else {
            self.constants.layout(&range)
        };
        let (size, alignment) = layout.unwrap_or_default();
        builder.encoder.number(size).number(alignment);
        let has_pointers = self.image.pointers.range(range.clone()).next().is_some();
        let is_padding = is_constant
            && !has_pointers
            && builder.edges.is_empty()
            && trimmed(&builder.bytes).is_empty();
        let is_location = self.hidden.contains(&range.start)
            && trimmed(&builder.bytes).len() as u64 <= LOCATION_SIZE
            && builder.edges.len() == 1;
        let is_slot = self.image.linked(range.start).is_some();
        let is_unique = !is_constant || matches!(section.name, ".data" | ".bss");
        Some(
            builder.finish(PieceFlags {
                is_unique,
                is_dispensable: is_padding || is_location || is_slot,
            }),
        )
    }
}
