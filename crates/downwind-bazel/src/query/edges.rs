//! The edges that analysis followed, from `cquery --output=graph`.
//!
//! Only this format can draw aspects as nodes of their own, and only then does it show what an
//! aspect adds below the first target that it is applied to. All of that becomes a dependency of
//! the rule which applies the aspect.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use foldhash::HashMap;

use super::listing::Listing;
use crate::error::Error;
use crate::label;

/// How much of a configuration's checksum the format shows.
const SHORT_CHECKSUM: usize = 7;
const NO_CONFIGURATION: &str = "null";

/// A label and its short checksum.
type Name = (Arc<str>, Box<str>);

#[derive(Clone, Copy)]
enum Node {
    Target(usize),
    Aspect(usize),
}

/// An aspect on one target.
struct Aspect {
    base: Name,
    /// The targets that it adds, such as its tools and toolchains.
    adds: BTreeSet<usize>,
    users: Vec<Node>,
}

/// Reads the edges of a listing, and checks that both answers are about the same targets.
pub(super) struct EdgeReader {
    nodes: HashMap<Name, Node>,
    /// Those of the listing, and then those that it lacks.
    targets: Vec<Name>,
    deps: Vec<Vec<usize>>,
    is_drawn: Vec<bool>,
    aspects: Vec<Aspect>,
    is_closed: bool,
}

pub(crate) struct Edges {
    /// For each target of the listing, and then for each of `unlisted`.
    pub(crate) deps: Vec<Vec<usize>>,
    /// The label and configuration of each target that only aspects lead to.
    pub(crate) unlisted: Vec<(Arc<str>, Arc<str>)>,
}

impl EdgeReader {
    pub(crate) fn new(listing: &Listing) -> Self {
        let targets: Vec<_> = listing
            .targets
            .iter()
            .map(|target| {
                let short = target.configuration.get(..SHORT_CHECKSUM).unwrap_or(NO_CONFIGURATION);
                (target.label.clone(), short.into())
            })
            .collect();
        Self {
            nodes: targets.iter().cloned().zip((0..).map(Node::Target)).collect(),
            deps: vec![Vec::new(); targets.len()],
            is_drawn: vec![false; targets.len()],
            targets,
            aspects: Vec::new(),
            is_closed: false,
        }
    }

    pub(crate) fn add(&mut self, line: &[u8]) {
        self.is_closed = line == b"}";
        let Some(names) = line.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b")\""))
        else {
            return;
        };
        let (from, to) = match names.split_once_str(")\" -> \"") {
            Some((from, to)) => (self.node(from), Some(self.node(to))),
            None => (self.node(names), None),
        };
        if let Node::Target(from) = from
            && let Some(is_drawn) = self.is_drawn.get_mut(from)
        {
            *is_drawn = true;
        }
        match (from, to) {
            (_, Some(Node::Aspect(to))) => self.aspects[to].users.push(from),
            (Node::Target(from), Some(Node::Target(to))) => self.deps[from].push(to),
            // Whoever applies an aspect to a target depends on that target already.
            (Node::Aspect(from), Some(Node::Target(to))) => {
                let Aspect { base, adds, .. } = &mut self.aspects[from];
                if *base != self.targets[to] {
                    adds.insert(to);
                }
            }
            (_, None) => {}
        }
    }

    fn node(&mut self, text: &[u8]) -> Node {
        let (label, checksum) = text.rsplit_once_str(" (").unwrap_or((text, b""));
        let name: Name = (label::from_query(label), checksum.to_str_lossy().into());
        if let Some(&node) = self.nodes.get(&name) {
            return node;
        }
        let base = label.rsplit_once_str(" of ").map(|(_, base)| base);
        // No target's name holds `//`.
        let node = match base.filter(|base| base.contains_str("//")) {
            Some(base) => {
                let base = (label::from_query(base), name.1.clone());
                self.aspects.push(Aspect { base, adds: BTreeSet::new(), users: Vec::new() });
                Node::Aspect(self.aspects.len() - 1)
            }
            None => {
                self.targets.push(name.clone());
                self.deps.push(Vec::new());
                Node::Target(self.targets.len() - 1)
            }
        };
        self.nodes.insert(name, node);
        node
    }

    pub(crate) fn finish(mut self) -> Result<Edges, Error> {
        let unlisted = self.targets.split_off(self.is_drawn.len());
        let undrawn = self.targets.iter().zip(&self.is_drawn).find(|(_, is_drawn)| !**is_drawn);
        // Only an aspect can lead to a target that the listing lacks.
        let unexplained = if self.aspects.is_empty() { unlisted.first() } else { None };
        if !self.is_closed {
            return Err(Error::Partial("its graph is cut short".to_owned()));
        } else if let Some((label, _)) = unexplained.or(undrawn.map(|(name, _)| name)) {
            return Err(Error::Partial(format!("only one of two formats lists {label}")));
        }
        self.pass_on_additions();
        let configured = |(label, checksum): Name| match &*checksum {
            NO_CONFIGURATION => (label, Arc::default()),
            _ => (label, checksum.into()),
        };
        Ok(Edges { deps: self.deps, unlisted: unlisted.into_iter().map(configured).collect() })
    }

    /// Makes what each aspect adds a dependency of the targets that apply it, also through other aspects.
    fn pass_on_additions(&mut self) {
        let mut pending: Vec<_> = self
            .aspects
            .iter()
            .enumerate()
            .flat_map(|(position, aspect)| aspect.adds.iter().map(move |&added| (position, added)))
            .collect();
        let mut gained = vec![BTreeSet::new(); self.deps.len()];
        while let Some((aspect, added)) = pending.pop() {
            for position in 0..self.aspects[aspect].users.len() {
                match self.aspects[aspect].users[position] {
                    Node::Aspect(user) => {
                        if self.aspects[user].adds.insert(added) {
                            pending.push((user, added));
                        }
                    }
                    Node::Target(user) => {
                        gained[user].insert(added);
                    }
                }
            }
        }
        for (deps, mut gained) in self.deps.iter_mut().zip(gained) {
            for dep in deps.iter() {
                gained.remove(dep);
            }
            deps.extend(gained);
        }
    }
}
