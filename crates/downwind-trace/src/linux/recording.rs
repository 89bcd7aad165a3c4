//! What a trace has noted so far, which all listening threads share.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;

use super::calls::Access;
use super::journals::Journals;
use super::lineage::{Caller, Lineage, Owner};
use super::loaders::Loaders;
use super::paths::{Found, PathFollower};
use super::programs::{self, ProgramKind};
use super::recorder::Recorder;
use super::seccomp::{Answer, Syscall};
use super::services::Services;
use crate::observation::{Trace, Traces};
use crate::scope::{Scope, Steps};

pub(super) struct Recording<'a> {
    pub(super) scope: &'a Scope,
    pub(super) steps: &'a dyn Steps,
    pub(super) paths: PathFollower,
    state: Mutex<State<'a>>,
}

pub(super) struct State<'a> {
    pub(super) lineage: Lineage,
    pub(super) services: Services<'a>,
    pub(super) journals: Journals<'a>,
    pub(super) loaders: Loaders,
    /// The addresses that each step has sent a datagram to.
    pub(super) sent_to: HashSet<(Owner, Vec<u8>)>,
    /// The threads on which Rust's test harness runs its own code.
    pub(super) harness_threads: HashSet<u32>,
}

impl<'a> Recording<'a> {
    pub(super) fn new(scope: &'a Scope, steps: &'a dyn Steps) -> Self {
        let state = State {
            lineage: Lineage::default(),
            services: Services::new(&scope.harmless_services),
            journals: Journals::new(scope),
            loaders: Loaders::default(),
            sent_to: HashSet::default(),
            harness_threads: HashSet::default(),
        };
        Self { scope, steps, paths: PathFollower::default(), state: Mutex::new(state) }
    }

    pub(super) fn finish(self) -> Traces {
        let State { mut journals, .. } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        journals.finish()
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn update(&self, owner: Owner, change: impl FnOnce(&mut Trace)) {
        if let Some(journal) = self.state().journals.of(owner) {
            change(&mut journal.trace);
        }
    }

    /// Notes a path that a call is about to use.
    pub(super) fn visit(
        &self,
        call: &Syscall,
        caller: Caller,
        path: &Path,
        look: (Access, bool),
    ) -> io::Result<Answer> {
        let (access, follows) = look;
        if let Some(answer) = self.serve_recorder(call, caller, path.as_os_str(), access) {
            return answer;
        }
        let is_sought = access == Access::Read && self.state().loaders.is_sought(call.thread, path);
        if !is_sought && self.state().journals.is_repeated(caller, path, look) {
            return Ok(Answer::Continue);
        }
        let route = self.paths.follow(call.thread, path, follows)?;
        if is_sought && route.file().is_some() {
            self.state().loaders.note_opened(call.thread, path);
        }
        if matches!((access, &route.found), (Access::Remove | Access::Move, Found::Folder)) {
            self.paths.forget(&route.end);
        }
        if access == Access::Read
            && caller.kind.may_load(&route.end)
            && let Some(file) = route.file()
        {
            self.note_library(caller, &route.end, &programs::code_facts(&route.end, file, false));
        }
        self.state().journals.note(caller, path, &route, look)?;
        Ok(Answer::Continue)
    }

    fn serve_recorder(
        &self,
        call: &Syscall,
        caller: Caller,
        path: &OsStr,
        access: Access,
    ) -> Option<io::Result<Answer>> {
        let recorder = Recorder::get()?;
        if !Recorder::is_preload_list(path) {
            return recorder.serve_library(path, access);
        }
        // The loader asks whether the list is there, and then opens it.
        if access != Access::Read {
            return self.state().loaders.is_waiting(call.thread).then_some(Ok(Answer::Succeed));
        }
        let libraries = self.state().loaders.take_libraries(call.thread)?;
        Some(recorder.serve_list(caller.kind, &libraries))
    }

    pub(super) fn is_of_build(&self, owner: Owner) -> bool {
        self.state().journals.of(owner).is_some_and(|journal| journal.is_of_build)
    }

    /// A plugin that is loaded with `RTLD_DEEPBIND` does not get the recorder's `getenv`.
    fn note_library(&self, caller: Caller, file: &Path, used: &programs::CodeFacts) {
        self.note_code(caller.owner, file, used);
        if used.calls_getenv
            && caller.kind != ProgramKind::Compiler
            && let Some(journal) = self.state().journals.of(caller.owner)
            && let Some(linked) = &journal.beside_plugins
            && !linked.iter().any(|name| {
                file.file_name()
                    .is_some_and(|own| own.as_encoded_bytes().starts_with(name.as_encoded_bytes()))
            })
        {
            journal.trace.lister.get_or_insert_with(|| file.to_owned());
        }
    }

    pub(super) fn note_code(&self, owner: Owner, file: &Path, used: &programs::CodeFacts) {
        self.update(owner, |trace| {
            trace.libc_variables.extend(&used.through_libc);
            if used.can_list {
                trace.lister.get_or_insert_with(|| file.to_owned());
            }
        });
    }

    pub(super) fn note_blind_spot(&self, owner: Owner, cause: String) {
        self.update(owner, |trace| {
            trace.blind_spot.get_or_insert(cause);
        });
    }

    pub(super) fn note_disturbance(&self, owner: Owner, cause: String) {
        let disturbed = self.state().journals.note_disturbance(owner, cause);
        for step in disturbed {
            self.steps.on_disturbance(&step);
        }
    }
}
