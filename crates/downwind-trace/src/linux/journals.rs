//! The journals of all steps of a trace.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::calls::Access;
use super::journal::{Journal, Writers};
use super::lineage::{Caller, Owner};
use super::paths::Route;
use super::programs::ProgramKind;
use crate::observation::Traces;
use crate::scope::{Launch, Role, Scope};

/// The position of the journal for what is done for every step.
const COMMON: usize = 0;

/// What the kernel tells of processes and the hardware. Shared memory holds plain files.
const KERNEL_FOLDERS: [&str; 3] = ["/dev/", "/proc/", "/sys/"];
const SHARED_MEMORY: &str = "/dev/shm/";

pub(super) struct Journals<'a> {
    scope: &'a Scope,
    journals: Vec<Journal>,
    positions: BTreeMap<String, usize>,
    /// The name of each journal's step.
    names: Vec<String>,
    writers: Writers,
    /// The command line of the latest program that works for every step. They run one after another.
    preparer: Vec<OsString>,
    /// The same for each path that one of them has written, and for each port that one has opened.
    prepared_paths: HashMap<PathBuf, Vec<OsString>>,
    prepared_ports: HashMap<u16, Vec<OsString>>,
    disturbance: Option<String>,
}

impl<'a> Journals<'a> {
    pub(super) fn new(scope: &'a Scope) -> Self {
        Self {
            scope,
            journals: vec![Journal::new(COMMON)],
            positions: BTreeMap::new(),
            names: vec![String::new()],
            writers: Writers::default(),
            preparer: Vec::new(),
            prepared_paths: HashMap::default(),
            prepared_ports: HashMap::default(),
            disturbance: None,
        }
    }

    /// Opens the journal for a program, unless an earlier one of the same step has.
    pub(super) fn begin(&mut self, role: Role, launch: &dyn Launch) -> Owner {
        let Role::Step(name) = role else {
            self.end_preparer();
            self.preparer = launch.arguments().to_vec();
            return Owner::Common;
        };
        let next = self.journals.len();
        let position = *self.positions.entry(name.clone()).or_insert(next);
        if position == next {
            let mut journal = Journal::new(position);
            journal.trace.arguments = launch.arguments().to_vec();
            self.journals.push(journal);
            self.names.push(name);
        }
        Owner::Step(position)
    }

    fn end_preparer(&mut self) {
        for path in &self.journals[COMMON].trace.written {
            self.prepared_paths.entry(path.clone()).or_insert_with(|| self.preparer.clone());
        }
    }

    pub(super) fn note_bind(&mut self, owner: Owner, port: u16) {
        if owner == Owner::Common {
            self.prepared_ports.insert(port, self.preparer.clone());
        }
    }

    pub(super) fn note_connection(&mut self, owner: Owner, port: u16) {
        if let (Owner::Step(position), Some(preparer)) = (owner, self.prepared_ports.get(&port)) {
            self.journals[position]
                .trace
                .preparers
                .insert(preparer.clone(), format!("port {port}"));
        }
    }

    pub(super) fn name_at(&self, position: usize) -> String {
        self.names[position].clone()
    }

    pub(super) fn of(&mut self, owner: Owner) -> Option<&mut Journal> {
        position(owner).map(|position| &mut self.journals[position])
    }

    pub(super) fn is_repeated(
        &mut self,
        caller: Caller,
        spelling: &Path,
        look: (Access, bool),
    ) -> bool {
        spelling.as_os_str().as_encoded_bytes().starts_with(b"/sys/")
            || self
                .of(caller.owner)
                .is_some_and(|journal| journal.is_repeated(spelling.as_os_str(), look))
    }

    /// Takes in an access that is about to happen along a route.
    pub(super) fn note(
        &mut self,
        caller: Caller,
        spelling: &Path,
        route: &Route,
        look: (Access, bool),
    ) -> io::Result<()> {
        let Some(position) = position(caller.owner) else { return Ok(()) };
        let journal = &mut self.journals[position];
        let access = if route.is_complete { look.0 } else { Access::Probe };
        let turns = route.turns.iter().map(|(path, found)| (path, found, Access::Probe));
        // The same spelling leads to the same place again, unless the way there is the step's own.
        let mut is_stable = look.0.only_looks();
        for (path, found, access) in turns.chain([(&route.end, &route.found, access)]) {
            let text = path.as_os_str().as_encoded_bytes();
            let starts_with = |folder: &str| text.starts_with(folder.as_bytes());
            if KERNEL_FOLDERS.into_iter().any(starts_with) && !starts_with(SHARED_MEMORY) {
                if access == Access::Read && starts_with("/proc/") && text.ends_with(b"/environ") {
                    journal.trace.lister = Some(path.clone());
                }
                let is_own_path = spelling.as_os_str() == "/proc/self/exe" && !look.1;
                journal.trace.asks_for_own_path |= is_own_path && caller.kind == ProgramKind::Other;
                is_stable &= route.turns.is_empty();
            } else if !self.scope.ignored.iter().any(|ignored| is_within(text, ignored)) {
                // Each program's looks into a `.git` folder count, since git's own are read by its arguments.
                if text.windows(6).any(|part| part == b"/.git/") {
                    let is_read = !matches!(access, Access::Probe | Access::Inspect);
                    journal.trace.reads_git_itself |= is_read && caller.kind != ProgramKind::Git;
                    is_stable = false;
                }
                is_stable &= !journal.note((path, found), access, self.scope, &mut self.writers)?;
            }
        }
        if is_stable {
            journal.expect_repeats(spelling.as_os_str(), look);
        }
        Ok(())
    }

    /// Gives the names of the steps that have begun, and that it concerns.
    pub(super) fn note_disturbance(&mut self, owner: Owner, cause: String) -> Vec<String> {
        if let Some(journal) = self.of(owner) {
            journal.trace.disturbance.get_or_insert_with(|| cause.clone());
        }
        self.disturbance.get_or_insert(cause);
        let is_concerned =
            |position: usize| owner == Owner::Common || owner == Owner::Step(position);
        let concerned = self.positions.iter().filter(|(_, position)| is_concerned(**position));
        concerned.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn finish(&mut self) -> Traces {
        self.end_preparer();
        let common = std::mem::take(&mut self.journals[COMMON].trace);
        // So far only the step that took a path over knows of that.
        let handed_on: BTreeSet<PathBuf> =
            self.journals.iter().flat_map(|journal| journal.trace.handed_on.clone()).collect();
        let mut steps = BTreeMap::new();
        for (name, position) in std::mem::take(&mut self.positions) {
            let mut trace = std::mem::take(&mut self.journals[position].trace);
            for path in trace.seen.keys().filter(|_| !self.prepared_paths.is_empty()) {
                if let Some(preparer) = path.ancestors().find_map(|it| self.prepared_paths.get(it))
                {
                    trace.preparers.insert(preparer.clone(), path.display().to_string());
                }
            }
            trace.handed_on = &trace.written & &handed_on;
            trace.include(&common);
            steps.insert(name, trace);
        }
        Traces {
            steps,
            prepared: &common.written | &common.removed,
            disturbance: self.disturbance.take(),
        }
    }
}

fn position(owner: Owner) -> Option<usize> {
    match owner {
        Owner::Runner => None,
        Owner::Step(position) => Some(position),
        Owner::Common => Some(COMMON),
    }
}

/// Compares bytes, which is several times as fast as comparing the names in two paths.
fn is_within(path: &[u8], folder: &Path) -> bool {
    let rest = path.strip_prefix(folder.as_os_str().as_encoded_bytes());
    rest.is_some_and(|rest| rest.first().is_none_or(|&byte| byte == b'/'))
}
