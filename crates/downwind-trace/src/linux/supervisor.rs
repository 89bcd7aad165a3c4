//! Works out what each held-up call is about to do.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::arguments::{descriptor, endpoint, named_path};
use super::calls::{self, Access, CALLS, PathArgument, SyscallEffect};
use super::lineage::{Caller, Owner};
use super::programs::ProgramKind;
use super::recording::Recording;
use super::seccomp::{Answer, Privileges, Syscall};
use super::{exec, network, recorder, restarts};

/// Rust's test harness reads this on its own thread, and runs each test on another.
const HARNESS_VARIABLE: &[u8] = b"RUST_TEST_NOCAPTURE";

pub(super) fn observe(recording: &Recording<'_>, call: &Syscall, privileges: Privileges) -> Answer {
    let effect = CALLS.iter().find(|(number, _)| Some(*number) == call.number);
    let effect = effect
        .map_or(SyscallEffect::Hides("starts a program for another processor"), |(_, effect)| {
            *effect
        });
    let caller = recording.state().lineage.caller(call.thread);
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
                recording.note_disturbance(
                    caller.owner,
                    "it sets up a seccomp filter of its own".to_owned(),
                );
            }
            return Answer::Continue;
        }
        SyscallEffect::Uses(&[(place, Access::Execute, _)]) => {
            exec::execute(recording, call, caller, place, privileges).map(|()| Answer::Continue)
        }
        _ if caller.owner == Owner::Runner => return Answer::Continue,
        _ if recorder::is_report(call) => note_variable(recording, call, caller),
        _ => interpret(recording, call, effect, caller),
    };
    answer.unwrap_or_else(|error| {
        // With these, the call will fail on its argument, or its thread is dead.
        let is_harmless =
            matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ESRCH | libc::ENAMETOOLONG));
        if !is_harmless {
            recording.note_blind_spot(
                caller.owner,
                format!("a path that it uses cannot be followed: {error}"),
            );
        }
        Answer::Continue
    })
}

fn interpret(
    recording: &Recording<'_>,
    call: &Syscall,
    effect: SyscallEffect,
    caller: Caller,
) -> io::Result<Answer> {
    let arguments = &call.arguments;
    let owner = caller.owner;
    let visit = |place, (access, follows)| match named_path(call, place, access)? {
        Some(path) => recording.visit(call, caller, &path, (access, follows)),
        // Appending to a file shows nothing of it, unless the program goes on to ask for its size.
        None if call.number == Some(libc::SYS_statx) => {
            match appended_file(recording, call, owner)? {
                Some(path) => recording.visit(call, caller, &path, (access, follows)),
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
                    recording.note_blind_spot(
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
            interpret(recording, call, SyscallEffect::Uses(uses), caller)?;
        }
        SyscallEffect::UsesOpen(access) => {
            if let Some(path) = descriptor(call, arguments[0] as i32)? {
                recording.visit(call, caller, &path, (access, true))?;
            }
        }
        SyscallEffect::Binds => {
            if let Some(endpoint) = endpoint(call, &address()?)? {
                network::bind(recording, call, caller, endpoint)?;
            }
        }
        SyscallEffect::Connects => {
            if let Some(endpoint) = endpoint(call, &address()?)? {
                network::connect(recording, call, caller, &endpoint)?;
            }
        }
        SyscallEffect::SendsTo => {
            network::send(recording, call, caller, arguments[4], arguments[5] as u8)?
        }
        SyscallEffect::SendsMessage => {
            if let [address, length] = call.bytes(arguments[1], 16)?.as_chunks().0 {
                network::send(recording, call, caller, u64::from_ne_bytes(*address), length[0])?;
            }
        }
        SyscallEffect::AsksForTerminal => {
            // Compilers and the test harness only choose colours by it.
            let is_harness = recording.state().harness_threads.contains(&call.thread);
            if caller.kind != ProgramKind::Compiler && !is_harness {
                recording.update(owner, |trace| trace.asks_for_terminal = true);
            }
        }
        SyscallEffect::Hides(what) => recording.note_blind_spot(owner, format!("it {what}")),
        SyscallEffect::HandlesSignal | SyscallEffect::Filters | SyscallEffect::Traces => {}
    }
    Ok(Answer::Continue)
}

/// The file whose descriptor is the call's first argument, if the step has appended to it.
fn appended_file(
    recording: &Recording<'_>,
    call: &Syscall,
    owner: Owner,
) -> io::Result<Option<PathBuf>> {
    let mut state = recording.state();
    let Some(journal) = state.journals.of(owner).filter(|it| !it.appended.is_empty()) else {
        return Ok(None);
    };
    let file = descriptor(call, call.arguments[0] as i32)?;
    Ok(file.filter(|file| journal.appended.contains_key(file)))
}

fn note_variable(recording: &Recording<'_>, call: &Syscall, caller: Caller) -> io::Result<Answer> {
    let name = call.text(call.arguments[1])?;
    if name == HARNESS_VARIABLE {
        recording.state().harness_threads.insert(call.thread);
    }
    let is_for_macro = || {
        Ok::<_, io::Error>(recorder::asker(call)?.is_some_and(|file| caller.kind.may_load(&file)))
    };
    if !caller.kind.disregards(&name, recording.is_of_build(caller.owner)) || is_for_macro()? {
        recording.update(caller.owner, |trace| trace.variables.extend([OsString::from_vec(name)]));
    }
    Ok(Answer::Succeed)
}
