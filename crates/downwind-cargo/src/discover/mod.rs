//! Finds the inputs of each crate, from the facts that `scan` has about its files.
//!
//! `exact` holds what follows from the rules of Rust and Cargo, and `guess` the heuristics. Neither
//! changes the graph: both give [`Finding`]s, each with the name of its method, and `graph` turns
//! those into edges. `-vv` logs every finding.

mod exact;
mod finding;
mod guess;
mod source;
mod walk;

use downwind_core::graph::Node;

use crate::error::Error;
use crate::inventory::{Crate, Inventory};
use guess::caller_relative::CallerRelativePaths;
use guess::parent_traversals::ParentTraversals;
use guess::sibling_files::SiblingFiles;
use guess::{ignored_files, words};
use walk::Walk;

pub(crate) use exact::variables::is_replaced_for_children;
pub(crate) use finding::{Finding, Findings, Input};

/// Reads the crates one by one, and keeps what only makes sense once all of them are read.
pub(crate) struct Discovery<'a> {
    inventory: &'a Inventory<'a>,
    caller_relative: CallerRelativePaths<'a>,
    siblings: SiblingFiles<'a>,
    traversals: ParentTraversals,
}

impl<'a> Discovery<'a> {
    pub(crate) fn new(inventory: &'a Inventory<'a>) -> Self {
        Self {
            inventory,
            caller_relative: CallerRelativePaths::default(),
            siblings: SiblingFiles::new(inventory.crates.len()),
            traversals: ParentTraversals::new(inventory.crates.len()),
        }
    }

    /// What a crate's own files show.
    pub(crate) fn read_crate(&mut self, krate: &'a Crate<'a>) -> Result<Findings, Error> {
        let inventory = self.inventory;
        let walk = Walk::new(inventory, krate, &mut self.caller_relative, &mut self.siblings);
        let (sources, mut findings) = walk.run()?;
        self.traversals.record(krate, &sources);
        self.siblings.record_operations(krate, &sources);
        words::find_above(inventory, krate, &sources, &mut findings);
        ignored_files::find_in_sources(inventory, krate, &sources, &mut findings);
        Ok(findings)
    }

    pub(crate) fn sibling_files(&self) -> Findings {
        self.siblings.find(self.inventory)
    }

    /// `nodes` is the graph so far, whose edges tell who can call whom.
    pub(crate) fn caller_relative_paths(&self, nodes: &[Node]) -> Findings {
        self.caller_relative.find(self.inventory, nodes)
    }

    pub(crate) fn parent_traversals(&self) -> Findings {
        self.traversals.find(self.inventory)
    }

    pub(crate) fn dotenv_files(&self) -> Findings {
        ignored_files::find_dotenv_files(self.inventory)
    }
}
