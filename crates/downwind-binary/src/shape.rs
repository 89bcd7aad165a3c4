//! The digest of a program as a graph.
//!
//! How many copies there are of an inline function or a constant depends on how rustc splits a
//! crate. So pieces that nothing can tell apart are merged first.

use downwind_schema::digest::{Digest, Encoder};
use foldhash::HashMap;

use crate::image::Image;
use crate::options::DigestOptions;
use crate::pieces;
use crate::pieces::Piece;

pub(crate) fn digest(image: &Image<'_>, options: DigestOptions) -> Option<Digest> {
    let pieces = pieces::of(image, options)?;
    let classes = classes(&pieces);
    // What no edge leads to may still be reached in a way that is not understood.
    let mut others: Vec<_> =
        (1..pieces.len()).filter(|&piece| !pieces[piece].flags.is_dispensable).collect();
    others.sort_by_key(|&piece| pieces[piece].content);

    let mut encoder = Encoder::new("shape");
    encoder.number(options.panic_lines.into()).number(options.is_unoptimised.into());
    let mut numbers = vec![None; pieces.len()];
    let mut order = Vec::new();
    let mut done = 0;
    let mut number = |piece: usize, order: &mut Vec<usize>| {
        *numbers[classes[piece]].get_or_insert_with(|| {
            order.push(piece);
            order.len() as u64
        })
    };
    for start in [0].into_iter().chain(others) {
        number(start, &mut order);
        while let Some(&piece) = order.get(done) {
            encoder.digest(&pieces[piece].content);
            for &edge in &pieces[piece].edges {
                encoder.number(number(edge, &mut order));
            }
            done += 1;
        }
    }
    Some(encoder.finish())
}

/// For each piece, the first that has the same content and whose edges lead to the same classes.
fn classes(pieces: &[Piece]) -> Vec<usize> {
    let mut by_content = HashMap::default();
    let first = |(position, piece): (usize, &Piece)| {
        if piece.flags.is_unique {
            position
        } else {
            *by_content.entry(piece.content).or_insert(position)
        }
    };
    let mut classes: Vec<_> = pieces.iter().enumerate().map(first).collect();
    loop {
        let leads = |piece: usize| pieces[piece].edges.iter().map(|&edge| classes[edge]);
        let mut splits = HashMap::default();
        let refine = |(piece, &class): (usize, &usize)| {
            if leads(piece).eq(leads(class)) {
                class
            } else {
                *splits.entry((class, leads(piece).collect::<Vec<_>>())).or_insert(piece)
            }
        };
        let refined: Vec<_> = classes.iter().enumerate().map(refine).collect();
        if splits.is_empty() {
            return classes;
        }
        classes = refined;
    }
}
