//! Works out what each held-up call is about to use, and for whom.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashSet;

use super::arguments::{absolute, descriptor, endpoint, named_path, socket};
use super::calls::{self, Access, CALLS, PathArgument, SyscallEffect};
use super::journals::Journals;
use super::launch::Execution;
use super::libc_variables;
use super::lineage::{Caller, Lineage, Owner};
use super::loaders::Loaders;
use super::paths::{Found, PathFollower, Route};
use super::programs::{self, ProgramKind};
use super::recorder::{self, Recorder};
use super::restarts;
use super::seccomp::{Answer, Privileges, Syscall};
use super::services::{Endpoint, Services, is_abstract_socket_bound};
use crate::observation::{Trace, Traces};
use crate::scope::{Launch, Role, Scope, Steps};

/// The kernel's own limit on scripts that run scripts.
const MOST_INTERPRETERS: usize = 5;

pub(super) struct Supervisor<'a> {
    scope: &'a Scope,
    steps: &'a dyn Steps,
    paths: PathFollower,
    state: Mutex<State<'a>>,
}

struct State<'a> {
    lineage: Lineage,
    services: Services<'a>,
    journals: Journals<'a>,
    loaders: Loaders,
    /// The addresses that each step has sent a datagram to.
    sent_to: HashSet<(Owner, Vec<u8>)>,
}

impl<'a> Supervisor<'a> {
    pub(super) fn new(scope: &'a Scope, steps: &'a dyn Steps) -> Self {
        let state = State {
            lineage: Lineage::default(),
            services: Services::running(&scope.harmless_services),
            journals: Journals::new(scope),
            loaders: Loaders::default(),
            sent_to: HashSet::default(),
        };
        Self { scope, steps, paths: PathFollower::default(), state: Mutex::new(state) }
    }

    pub(super) fn finish(self) -> Traces {
        let State { mut journals, .. } =
            self.state.into_inner().unwrap_or_else(PoisonError::into_inner);
        journals.finish()
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, owner: Owner, change: impl FnOnce(&mut Trace)) {
        if let Some(journal) = self.state().journals.of(owner) {
            change(&mut journal.trace);
        }
    }

    pub(super) fn observe(&self, call: &Syscall, privileges: Privileges) -> Answer {
        let effect = CALLS.iter().find(|(number, _)| Some(*number) == call.number);
        let effect = effect.map_or(
            SyscallEffect::Hides("starts a program for another processor"),
            |(_, effect)| *effect,
        );
        let caller = self.state().lineage.caller(call.thread);
        let answer = match effect {
            SyscallEffect::Traces => return restarts::make_way(call),
            SyscallEffect::HandlesSignal => {
                // Cargo and rustc signal only a thread of theirs that waits for a job token.
                let is_for_jobs =
                    call.arguments[0] as i32 == libc::SIGUSR1 && caller.owner == Owner::Runner;
                if caller.kind != ProgramKind::Compiler && !is_for_jobs {
                    restarts::guard(call);
                }
                return Answer::Continue;
            }
            SyscallEffect::Filters => {
                let is_question = call.number == Some(libc::SYS_seccomp)
                    && call.arguments[0] > u64::from(libc::SECCOMP_SET_MODE_FILTER);
                if !is_question {
                    self.note_disturbance(
                        caller.owner,
                        "it sets up a seccomp filter of its own".to_owned(),
                    );
                }
                return Answer::Continue;
            }
            SyscallEffect::Uses(&[(place, Access::Execute, _)]) => {
                self.execute(call, caller, place, privileges).map(|()| Answer::Continue)
            }
            _ if caller.owner == Owner::Runner => return Answer::Continue,
            _ if recorder::is_report(call) => self.note_variable(call, caller),
            _ => self.interpret(call, effect, caller),
        };
        answer.unwrap_or_else(|error| {
            // With these, the call will fail on its argument, or its thread is dead.
            let is_harmless = matches!(
                error.raw_os_error(),
                Some(libc::EFAULT | libc::ESRCH | libc::ENAMETOOLONG)
            );
            if !is_harmless {
                self.note_blind_spot(
                    caller.owner,
                    format!("a path that it uses cannot be followed: {error}"),
                );
            }
            Answer::Continue
        })
    }

    fn interpret(
        &self,
        call: &Syscall,
        effect: SyscallEffect,
        caller: Caller,
    ) -> io::Result<Answer> {
        let arguments = &call.arguments;
        let owner = caller.owner;
        let visit = |place, (access, follows)| match named_path(call, place, access)? {
            Some(path) => self.visit(call, caller, &path, (access, follows)),
            // Appending to a file shows nothing of it, unless the program goes on to ask for its size.
            None if call.number == Some(libc::SYS_statx) => {
                match self.appended_file(call, owner)? {
                    Some(path) => self.visit(call, caller, &path, (access, follows)),
                    None => Ok(Answer::Continue),
                }
            }
            None => Ok(Answer::Continue),
        };
        let address = || call.bytes(arguments[1], (arguments[2] as u8).into());
        match effect {
            SyscallEffect::Uses(uses) => {
                let mut answer = Answer::Continue;
                for &(place, access, follows) in uses {
                    answer = visit(place, (access, follows.given(arguments)))?;
                }
                return Ok(answer);
            }
            SyscallEffect::Opens(place, flags) => {
                return visit(place, calls::opening(arguments[flags] as i32));
            }
            SyscallEffect::OpensWithOptions => {
                let options = call.bytes(arguments[2], 24)?;
                if let [flags, _, resolve] = options.as_chunks().0 {
                    if u64::from_ne_bytes(*resolve) & libc::RESOLVE_IN_ROOT != 0 {
                        self.note_blind_spot(
                            owner,
                            "it opens a file from a root of its own".to_owned(),
                        );
                    }
                    visit(PathArgument::At(0), calls::opening(u64::from_ne_bytes(*flags) as i32))?;
                }
            }
            SyscallEffect::RenamesWithOptions => {
                let swaps = arguments[4] as u32 & libc::RENAME_EXCHANGE != 0;
                let uses = if swaps { calls::SWAPS } else { calls::RENAMES };
                self.interpret(call, SyscallEffect::Uses(uses), caller)?;
            }
            SyscallEffect::Lists => {
                if let Some(folder) = descriptor(call, arguments[0] as i32)? {
                    self.visit(call, caller, &folder, (Access::List, true))?;
                }
            }
            SyscallEffect::Binds => {
                if let Some(endpoint) = endpoint(call, &address()?)? {
                    match endpoint {
                        Endpoint::Socket(ref path) => {
                            self.visit(call, caller, path, (Access::Replace, false))?;
                        }
                        // Port 0 asks for any that is free.
                        Endpoint::Port(0) => self.note_socket(call, owner),
                        Endpoint::Abstract(ref name) => {
                            let was_taken = !self.state().services.is_bound(&endpoint)
                                && is_abstract_socket_bound(name);
                            self.update(owner, |trace| {
                                trace.abstract_sockets.entry(name.clone()).or_insert(was_taken);
                            });
                        }
                        Endpoint::Port(port) => {
                            self.state().journals.note_bind(owner, port);
                            let was_taken = self.state().services.was_served_at_start(port);
                            self.update(owner, |trace| {
                                trace.ports.insert(port, was_taken);
                                trace.bound_ports.insert(port);
                            });
                        }
                    }
                    self.state().services.note_bound(endpoint, owner);
                }
            }
            SyscallEffect::Connects => {
                if let Some(endpoint) = endpoint(call, &address()?)? {
                    self.connect(call, caller, &endpoint)?;
                }
            }
            SyscallEffect::SendsTo => self.send(call, caller, arguments[4], arguments[5] as u8)?,
            SyscallEffect::SendsMessage => {
                if let [address, length] = call.bytes(arguments[1], 16)?.as_chunks().0 {
                    self.send(call, caller, u64::from_ne_bytes(*address), length[0])?;
                }
            }
            SyscallEffect::Hides(what) => self.note_blind_spot(owner, format!("it {what}")),
            SyscallEffect::HandlesSignal | SyscallEffect::Filters | SyscallEffect::Traces => {}
        }
        Ok(Answer::Continue)
    }

    fn visit(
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
            self.note_library(caller, &route.end, &programs::variable_use(&route.end, file, false));
        }
        self.state().journals.note(caller, path, &route, look)?;
        Ok(Answer::Continue)
    }

    /// The file whose descriptor is the call's first argument, if the step has appended to it.
    fn appended_file(&self, call: &Syscall, owner: Owner) -> io::Result<Option<PathBuf>> {
        let mut state = self.state();
        let Some(journal) = state.journals.of(owner).filter(|it| !it.appended.is_empty()) else {
            return Ok(None);
        };
        let file = descriptor(call, call.arguments[0] as i32)?;
        Ok(file.filter(|file| journal.appended.contains_key(file)))
    }

    /// A datagram reaches a service as a connection does.
    fn send(&self, call: &Syscall, caller: Caller, address: u64, length: u8) -> io::Result<()> {
        if address == 0 {
            return Ok(());
        }
        let address = call.bytes(address, length.into())?;
        let is_first = self.state().sent_to.insert((caller.owner, address.clone()));
        match endpoint(call, &address)?.filter(|_| is_first) {
            Some(endpoint) => {
                // The kernel gives the sender a port, to which the answer goes.
                self.note_socket(call, caller.owner);
                self.connect(call, caller, &endpoint)
            }
            None => Ok(()),
        }
    }

    fn note_socket(&self, call: &Syscall, owner: Owner) {
        if let Some(inode) = socket(call) {
            self.state().services.note_socket(inode, owner);
        }
    }

    /// A test may pass by doing nothing while a service is down, so that is an input too.
    fn connect(&self, call: &Syscall, caller: Caller, endpoint: &Endpoint) -> io::Result<()> {
        let name = self.state().services.unobserved(endpoint, caller.owner);
        self.update(caller.owner, |trace| trace.services.extend(name));
        match *endpoint {
            Endpoint::Socket(ref path) => {
                drop(self.visit(call, caller, path, (Access::Probe, true))?)
            }
            Endpoint::Port(port) => {
                self.state().journals.note_connection(caller.owner, port);
                let was_served = self.state().services.was_served(port);
                let is_named = self.state().services.is_bound(endpoint);
                self.update(caller.owner, |trace| match was_served {
                    Some(was_served) => drop(trace.ports.insert(port, was_served)),
                    // Whoever has opened it by its number needs it to be free.
                    None if is_named => {}
                    None => drop(trace.ports.remove(&port)),
                });
            }
            Endpoint::Abstract(_) => {}
        }
        Ok(())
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

    fn note_variable(&self, call: &Syscall, caller: Caller) -> io::Result<Answer> {
        let name = call.text(call.arguments[1])?;
        let is_for_macro = || {
            Ok::<_, io::Error>(
                recorder::asker(call)?.is_some_and(|file| caller.kind.may_load(&file)),
            )
        };
        if !caller.kind.disregards(&name, self.is_of_build(caller.owner)) || is_for_macro()? {
            self.update(caller.owner, |trace| trace.variables.extend([OsString::from_vec(name)]));
        }
        Ok(Answer::Succeed)
    }

    fn is_of_build(&self, owner: Owner) -> bool {
        self.state().journals.of(owner).is_some_and(|journal| journal.is_of_build)
    }

    /// A plugin that is loaded with `RTLD_DEEPBIND` does not get the recorder's `getenv`.
    fn note_library(&self, caller: Caller, file: &Path, used: &programs::VariableUse) {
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

    fn note_code(&self, owner: Owner, file: &Path, used: &programs::VariableUse) {
        self.update(owner, |trace| {
            trace.libc_variables.extend(&used.through_libc);
            if used.can_list {
                trace.lister.get_or_insert_with(|| file.to_owned());
            }
        });
    }

    fn execute(
        &self,
        call: &Syscall,
        caller: Caller,
        place: PathArgument,
        privileges: Privileges,
    ) -> io::Result<()> {
        let Some(spelling) = named_path(call, place, Access::Execute)? else { return Ok(()) };
        let mut route = self.paths.follow(call.thread, &spelling, true)?;
        let note = |caller, route: &Route| {
            self.state().journals.note(caller, &spelling, route, (Access::Execute, true))
        };
        if !route.file().is_some_and(downwind_os::is_executable) {
            // A program that is only in memory has no file to examine.
            if route.turns.iter().any(|(link, _)| link.starts_with("/proc"))
                || spelling.starts_with("/memfd:")
            {
                self.update(caller.owner, |trace| trace.lister = Some(spelling.clone()));
            }
            return note(caller, &route);
        }

        let program = route.end.clone();
        let launch = Execution::new(call, &program);
        let owner = match caller.owner {
            Owner::Runner => match self.steps.role(&launch) {
                Some(role) => self.state().journals.begin(role, &launch),
                None => Owner::Runner,
            },
            Owner::Step(position) => {
                let outer = self.state().journals.name_at(position);
                match self.steps.inner_step(&outer, &launch) {
                    Some(name) => self.state().journals.begin(Role::Step(name), &launch),
                    None => caller.owner,
                }
            }
            Owner::Common => Owner::Common,
        };
        // The kernel reads a script's interpreter without any call of the process.
        for _ in 0..MOST_INTERPRETERS {
            note(Caller { owner, ..caller }, &route)?;
            let Some(interpreter) = route.file().and_then(|_| programs::interpreter(&route.end))
            else {
                break;
            };
            route = self.paths.follow(
                call.thread,
                &absolute(call, libc::AT_FDCWD, interpreter)?,
                true,
            )?;
        }

        let kind = ProgramKind::of(&route.end, self.scope);
        let Some(process) = self.state().lineage.assign(call.thread, Caller { owner, kind }) else {
            self.note_blind_spot(owner, "one of its processes could not be followed".to_owned());
            return Ok(());
        };
        self.state().loaders.forget(process);
        if let Some(journal) = self.state().journals.of(owner).filter(|_| owner != caller.owner) {
            let has = |flag: &str| launch.arguments().iter().any(|word| word == flag);
            journal.is_of_compiler = has("--crate-name");
            journal.is_of_build = journal.is_of_compiler && !has("--test-run-directory");
        }
        let Some(file) = route.file() else { return Ok(()) };
        let is_privileged = programs::is_privileged(&route.end, file, call.thread);
        if is_privileged && privileges == Privileges::Renounced {
            self.note_disturbance(
                owner,
                format!("it needs the privileges of {}", route.end.display()),
            );
        }
        if owner == Owner::Runner {
            return Ok(());
        }

        let used = match kind {
            ProgramKind::Compiler => programs::VariableUse::of_compiler().into(),
            _ => programs::variable_use(&route.end, file, true),
        };
        self.note_code(owner, &route.end, &used);
        if let Some(loader) = &used.loader {
            let path = absolute(call, libc::AT_FDCWD, loader.clone())?;
            self.visit(call, Caller { owner, kind }, &path, (Access::Execute, true))?;
        }
        if used.loads_plugins
            && let Some(journal) = self.state().journals.of(owner)
        {
            journal
                .beside_plugins
                .get_or_insert_default()
                .extend(used.libraries.iter().map(Into::into));
        }
        if kind == ProgramKind::Compiler && !self.is_of_build(owner) {
            self.update(owner, |trace| trace.libc_variables.extend(programs::FOR_MESSAGES));
        }
        let is_recorded = used.takes_recorder && !is_privileged && Recorder::get().is_some();
        if is_recorded {
            // The libraries of a script's interpreter are not those of the program.
            let needed = if route.end == program { &used.libraries[..] } else { &[] };
            self.state().loaders.expect(process, owner, &launch, needed);
        }
        self.update(owner, |trace| {
            trace.libc_variables.extend(libc_variables::OF_EVERY_PROGRAM);
            if !is_recorded {
                trace.lister.get_or_insert_with(|| route.end.clone());
            }
            if kind == ProgramKind::Git {
                trace.git_calls.insert(launch.arguments().iter().skip(1).cloned().collect());
            }
        });
        Ok(())
    }

    fn note_blind_spot(&self, owner: Owner, cause: String) {
        self.update(owner, |trace| {
            trace.blind_spot.get_or_insert(cause);
        });
    }

    fn note_disturbance(&self, owner: Owner, cause: String) {
        let disturbed = self.state().journals.note_disturbance(owner, cause);
        for step in disturbed {
            self.steps.on_disturbance(&step);
        }
    }
}
