//! The state of one pass over a Rust file.

use std::cell::OnceCell;

use super::facts::{Facts, Program, ProgramStart};
use super::flow::Flow;

/// Past this, each call is taken to mean the most that it can, which keeps a huge function linear.
const MOST_SEARCHED: usize = 5_000_000;

/// One pass over a file.
pub(super) struct Scanner<'a> {
    pub(super) flow: Flow<'a>,
    pub(super) facts: Facts,
    /// Whether code that is not being read sees the file's private items, as child modules do.
    pub(super) shares_items: bool,
    /// How many tokens have been searched for what a call means.
    searched: usize,
    pub(super) does_io: OnceCell<bool>,
    /// Whether it reads a variable whose name is not written in the call.
    pub(super) computes_variable_names: bool,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(flow: Flow<'a>, shares_items: bool) -> Self {
        Self {
            flow,
            facts: Facts::default(),
            shares_items,
            searched: 0,
            does_io: OnceCell::new(),
            computes_variable_names: false,
        }
    }

    /// Counts one search of the function around `at`, and tells whether too many have been made.
    pub(super) fn searches_body(&mut self, at: usize) -> bool {
        if !self.is_exhausted() {
            self.searched += self.flow.outline.function_body(at).len();
        }
        self.is_exhausted()
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.searched > MOST_SEARCHED
    }

    pub(super) fn note_starts(&mut self, at: usize, programs: Vec<Program>) {
        for program in programs {
            self.facts.starts.push(ProgramStart { place: self.flow.outline.place(at), program });
        }
    }
}
