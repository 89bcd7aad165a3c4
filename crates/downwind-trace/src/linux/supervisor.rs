//! Works out what each held-up call is about to use, and for whom.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::{HashMap, HashSet};

use super::arguments::{absolute, descriptor, endpoint, named_path};
use super::calls::{self, Access, CALLS, PathArgument, SyscallEffect};
use super::journal::{Journal, Writers};
use super::lineage::{Lineage, Owner};
use super::paths::{self, QuickCheck, Route};
use super::restarts;
use super::seccomp::{Answer, Syscall};
use super::services::Services;
use super::shared_files::SharedFiles;
use crate::disk::Stamp;
use crate::observation::{Trace, TracedPaths};

/// The kernel's own limits, on scripts that run scripts and on the line that names an interpreter.
const MOST_INTERPRETERS: usize = 5;
const LONGEST_FIRST_LINE: u64 = 256;

pub(super) struct Supervisor<'a> {
    observed: &'a TracedPaths,
    binaries: HashMap<&'a Path, usize>,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    lineage: Lineage,
    services: Services<'a>,
    journals: Vec<Journal>,
    writers: Writers,
    shared_files: SharedFiles,
    /// Paths that are on record as absent. The loader asks for the same ones in every process.
    missed: HashMap<Owner, HashSet<OsString>>,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(observed: &'a TracedPaths) -> Self {
        let state = State {
            lineage: Lineage::default(),
            services: Services::running(&observed.harmless_services),
            journals: (0..observed.binaries.len()).map(Journal::new).collect(),
            writers: Writers::default(),
            shared_files: SharedFiles::default(),
            missed: HashMap::default(),
        };
        let binaries = observed.binaries.iter().map(PathBuf::as_path).zip(0..).collect();
        Self { observed, binaries, state: Mutex::new(state) }
    }

    pub(super) fn finish(self) -> Vec<Trace> {
        let state = self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        state.journals.into_iter().map(|journal| journal.trace).collect()
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn observe(&self, call: &Syscall) -> Answer {
        let effect = CALLS.iter().find(|(number, _)| Some(*number) == call.number);
        let effect = effect.map_or(
            SyscallEffect::Hides("starts a program for another processor"),
            |(_, effect)| *effect,
        );
        let owner = self.state().lineage.owner(call.thread);
        let executes = matches!(effect, SyscallEffect::Uses([(_, Access::Execute, _)]));
        if owner == Owner::Runner && !executes {
            return Answer::Continue;
        }
        if let SyscallEffect::Traces = effect {
            return restarts::make_way(call);
        }
        match self.interpret(call, effect, owner) {
            // The call will fail on its argument, or its thread is dead.
            Err(error)
                if matches!(
                    error.raw_os_error(),
                    Some(libc::EFAULT | libc::ESRCH | libc::ENAMETOOLONG)
                ) => {}
            Err(error) => self.note_blind_spot(
                owner,
                &format!("a path that it uses cannot be followed: {error}"),
            ),
            Ok(()) => {}
        }
        Answer::Continue
    }

    fn interpret(&self, call: &Syscall, effect: SyscallEffect, owner: Owner) -> io::Result<()> {
        let arguments = &call.arguments;
        let visit = |place, (access, follows)| match named_path(call, place, access)? {
            Some(path) => self.visit(call, owner, &path, access, follows),
            None => Ok(()),
        };
        let address = || call.bytes(arguments[1], (arguments[2] as u8).into());
        match effect {
            SyscallEffect::Uses(uses) => {
                for &(place, access, follows) in uses {
                    visit(place, (access, follows.given(arguments)))?;
                }
            }
            SyscallEffect::Opens(place, flags) => {
                visit(place, calls::opening(arguments[flags] as i32))?
            }
            SyscallEffect::OpensWithOptions => {
                let options = call.bytes(arguments[2], 24)?;
                let [flags, _, resolve] = options.as_chunks().0 else { return Ok(()) };
                if u64::from_ne_bytes(*resolve) & libc::RESOLVE_IN_ROOT != 0 {
                    self.note_blind_spot(owner, "it opens a file from a root of its own");
                }
                visit(PathArgument::At(0), calls::opening(u64::from_ne_bytes(*flags) as i32))?;
            }
            SyscallEffect::RenamesWithOptions => {
                let swaps = arguments[4] as u32 & libc::RENAME_EXCHANGE != 0;
                let uses = if swaps { calls::SWAPS } else { calls::RENAMES };
                self.interpret(call, SyscallEffect::Uses(uses), owner)?;
            }
            SyscallEffect::Lists => {
                if let Some(folder) = descriptor(call, arguments[0] as i32)? {
                    self.visit(call, owner, &folder, Access::List, true)?;
                }
            }
            SyscallEffect::Binds => {
                if let Some(endpoint) = endpoint(call, &address()?)? {
                    self.state().services.note_bound(endpoint, owner);
                }
            }
            SyscallEffect::Connects => {
                let endpoint = endpoint(call, &address()?)?;
                if let Some(name) =
                    endpoint.and_then(|endpoint| self.state().services.unobserved(&endpoint, owner))
                {
                    let cause =
                        format!("it talks to the service at {name}, which may read files for it");
                    self.note_blind_spot(owner, &cause);
                }
            }
            SyscallEffect::HandlesSignal => restarts::guard(call),
            SyscallEffect::Traces => {}
            SyscallEffect::Hides(what) => self.note_blind_spot(owner, &format!("it {what}")),
        }
        Ok(())
    }

    fn visit(
        &self,
        call: &Syscall,
        owner: Owner,
        path: &Path,
        access: Access,
        follows: bool,
    ) -> io::Result<()> {
        if access == Access::Execute {
            return self.execute(call, owner, path);
        }
        let quick_check = paths::quick_check(path);
        let finds_nothing =
            quick_check == QuickCheck::Missing && matches!(access, Access::Inspect | Access::Read);
        let has_missed = |paths: &HashSet<OsString>| paths.contains(path.as_os_str());
        if finds_nothing && self.state().missed.get(&owner).is_some_and(has_missed) {
            return Ok(());
        }
        match quick_check {
            QuickCheck::Present | QuickCheck::Missing if !self.is_observed(path) => {
                if !finds_nothing {
                    self.check_shared_file(owner, path, access);
                }
            }
            QuickCheck::Present => self.note(owner, &paths::straight(path)?, access)?,
            _ => {
                let route = paths::follow(call.thread, path, follows)?;
                self.note(owner, &route, access)?;
                let State { journals, missed, .. } = &mut *self.state();
                if finds_nothing
                    && route.turns.is_empty()
                    && journals_of(owner, journals).all(|journal| journal.has_missed(&route.end))
                {
                    missed.entry(owner).or_default().insert(path.into());
                }
            }
        }
        Ok(())
    }

    fn check_shared_file(&self, owner: Owner, path: &Path, access: Access) {
        let Owner::Binary(binary) = owner else { return };
        if access != Access::Inspect && self.state().shared_files.note(binary, path, access) {
            self.note_blind_spot(
                owner,
                &format!("it uses {}, which another test binary has made", path.display()),
            );
        }
    }

    /// The kernel reads a script's interpreter without any call of the process.
    fn execute(&self, call: &Syscall, owner: Owner, program: &Path) -> io::Result<()> {
        let mut route = paths::follow(call.thread, program, true)?;
        if owner == Owner::Runner {
            if let Some(&binary) = self.binaries.get(&*route.end) {
                let state = &mut *self.state();
                let journal = &mut state.journals[binary];
                let stamp = route.metadata.as_ref().map(Stamp::of);
                journal.trace.binary = journal.trace.binary.or(stamp);
                if state.lineage.assign(call.thread, binary).is_none()
                    || journal.trace.binary != stamp
                {
                    journal.note_blind_spot(|| {
                        "one of its processes could not be followed".to_owned()
                    });
                }
            }
            return Ok(());
        }
        for _ in 0..MOST_INTERPRETERS {
            self.note(owner, &route, Access::Execute)?;
            let Some(interpreter) = interpreter(&route) else { break };
            route =
                paths::follow(call.thread, &absolute(call, libc::AT_FDCWD, interpreter)?, true)?;
        }
        Ok(())
    }

    fn is_observed(&self, path: &Path) -> bool {
        self.observed.folders.iter().any(|folder| path.starts_with(folder))
    }

    fn note(&self, owner: Owner, route: &Route, access: Access) -> io::Result<()> {
        let access = if route.is_complete { access } else { Access::Inspect };
        self.check_shared_file(owner, &route.end, access);
        let turns =
            route.turns.iter().map(|(path, metadata)| (path, Some(metadata), Access::Inspect));
        for (path, metadata, access) in turns.chain([(&route.end, route.metadata.as_ref(), access)])
        {
            let in_git =
                self.observed.git_folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
            match in_git {
                // Through these, git tells of files that nobody opens.
                Some(inner) if inner == Path::new("index") || inner.starts_with("objects/pack") => {
                    self.note_blind_spot(owner, "it asks git about the repository's files");
                }
                None if self.is_observed(path) => self.record(owner, path, metadata, access)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn record(
        &self,
        owner: Owner,
        path: &Path,
        metadata: Option<&Metadata>,
        access: Access,
    ) -> io::Result<()> {
        let State { journals, writers, .. } = &mut *self.state();
        journals_of(owner, journals)
            .try_for_each(|journal| journal.note(path, metadata, access, writers))
    }

    fn note_blind_spot(&self, owner: Owner, cause: &str) {
        for journal in journals_of(owner, &mut self.state().journals) {
            journal.note_blind_spot(|| cause.to_owned());
        }
    }
}

fn journals_of(owner: Owner, journals: &mut [Journal]) -> impl Iterator<Item = &mut Journal> {
    let range = match owner {
        Owner::Runner => 0..0,
        Owner::Binary(position) => position..position + 1,
        Owner::Unknown => 0..journals.len(),
    };
    journals[range].iter_mut()
}

fn interpreter(script: &Route) -> Option<PathBuf> {
    if !script.metadata.as_ref()?.is_file() {
        return None;
    }
    let mut start = Vec::new();
    fs::File::open(&script.end).ok()?.take(LONGEST_FIRST_LINE).read_to_end(&mut start).ok()?;
    let name =
        start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?;
    Some(OsStr::from_bytes(name).into())
}
