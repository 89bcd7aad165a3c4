//! The call that starts a program, and with it perhaps a step.

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::sync::Arc;

use super::arguments::{absolute, named_path};
use super::calls::{Access, PathArgument};
use super::launch::Execution;
use super::libc_variables;
use super::lineage::{Caller, Owner};
use super::paths::Route;
use super::programs::{self, CodeFacts, ProgramKind};
use super::recorder::Recorder;
use super::recording::Recording;
use super::seccomp::{Privileges, Syscall};
use crate::scope::{Launch, Role};

/// The kernel's own limit on scripts that run scripts.
const MOST_INTERPRETERS: usize = 5;

pub(super) fn execute(
    recording: &Recording<'_>,
    call: &Syscall,
    caller: Caller,
    place: PathArgument,
    privileges: Privileges,
) -> io::Result<()> {
    let Some(spelling) = named_path(call, place, Access::Execute)? else { return Ok(()) };
    let mut route = recording.paths.follow(call.thread, &spelling, true)?;
    let note = |caller, route: &Route| {
        recording.state().journals.note(caller, &spelling, route, (Access::Execute, true))
    };
    if !route.file().is_some_and(downwind_os::is_executable) {
        // A program that is only in memory has no file to examine.
        if route.turns.iter().any(|(link, _)| link.starts_with("/proc"))
            || spelling.starts_with("/memfd:")
        {
            recording.update(caller.owner, |trace| trace.lister = Some(spelling.clone()));
        }
        return note(caller, &route);
    }

    let program = route.end.clone();
    let launch = Execution::new(call, &program);
    let owner = owner_of(recording, caller, &launch);
    // The kernel reads a script's interpreter without any call of the process.
    for _ in 0..MOST_INTERPRETERS {
        note(Caller { owner, ..caller }, &route)?;
        let Some(interpreter) = route.file().and_then(|_| programs::interpreter(&route.end)) else {
            break;
        };
        route = recording.paths.follow(
            call.thread,
            &absolute(call, libc::AT_FDCWD, interpreter)?,
            true,
        )?;
    }

    let kind = ProgramKind::of(&route.end, recording.scope);
    let Some(process) = recording.state().lineage.assign(call.thread, Caller { owner, kind })
    else {
        recording.note_blind_spot(owner, "one of its processes could not be followed".to_owned());
        return Ok(());
    };
    recording.state().loaders.forget(process);
    recording.state().harness_threads.remove(&process);
    if let Some(journal) = recording.state().journals.of(owner).filter(|_| owner != caller.owner) {
        let has = |flag: &str| launch.arguments().iter().any(|word| word == flag);
        journal.is_of_compiler = has("--crate-name");
        journal.is_of_build = journal.is_of_compiler && !has("--test-run-directory");
    }
    let Some(file) = route.file() else { return Ok(()) };
    let is_privileged = programs::is_privileged(&route.end, file, call.thread);
    if is_privileged && privileges == Privileges::Renounced {
        recording
            .note_disturbance(owner, format!("it needs the privileges of {}", route.end.display()));
    }
    if owner == Owner::Runner {
        return Ok(());
    }

    let used = note_program(recording, call, Caller { owner, kind }, (&route.end, file))?;
    let is_recorded = used.takes_recorder && !is_privileged && Recorder::get().is_some();
    if is_recorded {
        // The libraries of a script's interpreter are not those of the program.
        let needed = if route.end == program { &used.libraries[..] } else { &[] };
        recording.state().loaders.expect(process, owner, &launch, needed);
    }
    recording.update(owner, |trace| {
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

/// Whom the new program works for.
fn owner_of(recording: &Recording<'_>, caller: Caller, launch: &dyn Launch) -> Owner {
    match caller.owner {
        Owner::Runner => match recording.steps.role(launch) {
            Some(role) => recording.state().journals.begin(role, launch),
            None => Owner::Runner,
        },
        Owner::Step(position) => {
            let outer = recording.state().journals.name_at(position);
            match recording.steps.inner_step(&outer, launch) {
                Some(name) => recording.state().journals.begin(Role::Step(name), launch),
                None => caller.owner,
            }
        }
        Owner::Common => Owner::Common,
    }
}

/// Notes what the program's own file shows, and gives that.
fn note_program(
    recording: &Recording<'_>,
    call: &Syscall,
    started: Caller,
    (program, file): (&Path, &Metadata),
) -> io::Result<Arc<CodeFacts>> {
    let Caller { owner, kind } = started;
    let used = match kind {
        ProgramKind::Compiler => programs::CodeFacts::of_compiler().into(),
        _ => programs::code_facts(program, file, true),
    };
    recording.note_code(owner, program, &used);
    if let Some(loader) = &used.loader {
        let path = absolute(call, libc::AT_FDCWD, loader.clone())?;
        recording.visit(call, started, &path, (Access::Execute, true))?;
    }
    if used.loads_plugins
        && let Some(journal) = recording.state().journals.of(owner)
    {
        journal
            .beside_plugins
            .get_or_insert_default()
            .extend(used.libraries.iter().map(Into::into));
    }
    if kind == ProgramKind::Compiler && !recording.is_of_build(owner) {
        recording.update(owner, |trace| trace.libc_variables.extend(programs::FOR_MESSAGES));
    }
    Ok(used)
}
