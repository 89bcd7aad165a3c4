//! The calls that open a port or a socket, or that talk to one.

use std::io;

use super::arguments::{endpoint, socket};
use super::calls::Access;
use super::lineage::{Caller, Owner};
use super::recording::Recording;
use super::seccomp::Syscall;
use super::services::{Endpoint, is_abstract_socket_bound};

pub(super) fn bind(
    recording: &Recording<'_>,
    call: &Syscall,
    caller: Caller,
    endpoint: Endpoint,
) -> io::Result<()> {
    let owner = caller.owner;
    match endpoint {
        Endpoint::Socket(ref path) => {
            recording.visit(call, caller, path, (Access::Replace, false))?;
        }
        // Port 0 asks for any that is free.
        Endpoint::Port(0) => note_socket(recording, call, owner),
        Endpoint::Abstract(ref name) => {
            let was_taken =
                !recording.state().services.is_bound(&endpoint) && is_abstract_socket_bound(name);
            recording.update(owner, |trace| {
                trace.abstract_sockets.entry(name.clone()).or_insert(was_taken);
            });
        }
        Endpoint::Port(port) => {
            recording.state().journals.note_bind(owner, port);
            let was_served = recording.state().services.served_at_start(port);
            recording.update(owner, |trace| {
                trace.ports.insert(port, was_served);
                trace.bound_ports.insert(port);
            });
        }
    }
    recording.state().services.note_bound(endpoint, owner);
    Ok(())
}

/// A datagram reaches a service as a connection does.
pub(super) fn send(
    recording: &Recording<'_>,
    call: &Syscall,
    caller: Caller,
    address: u64,
    length: u8,
) -> io::Result<()> {
    if address == 0 {
        return Ok(());
    }
    let address = call.bytes(address, length.into())?;
    let is_first = recording.state().sent_to.insert((caller.owner, address.clone()));
    match endpoint(call, &address)?.filter(|_| is_first) {
        Some(endpoint) => {
            // The kernel gives the sender a port, to which the answer goes.
            note_socket(recording, call, caller.owner);
            connect(recording, call, caller, &endpoint)
        }
        None => Ok(()),
    }
}

fn note_socket(recording: &Recording<'_>, call: &Syscall, owner: Owner) {
    if let Some(inode) = socket(call) {
        recording.state().services.note_socket(inode, owner);
    }
}

/// A test may pass by doing nothing while a service is down, so that is an input too.
pub(super) fn connect(
    recording: &Recording<'_>,
    call: &Syscall,
    caller: Caller,
    endpoint: &Endpoint,
) -> io::Result<()> {
    let name = recording.state().services.unobserved(endpoint, caller.owner);
    recording.update(caller.owner, |trace| trace.services.extend(name));
    match *endpoint {
        Endpoint::Socket(ref path) => {
            drop(recording.visit(call, caller, path, (Access::Probe, true))?)
        }
        Endpoint::Port(port) => {
            recording.state().journals.note_connection(caller.owner, port);
            let was_served = recording.state().services.was_served(port);

            recording.update(caller.owner, |trace| match was_served {
                Some(was_served) => drop(trace.ports.insert(port, was_served)),

                None => drop(trace.ports.remove(&port)),
            });
        }
        Endpoint::Abstract(_) => {}
    }
    Ok(())
}
