//! Stands between a client and a store's server, to count requests or to hold them up.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use super::access::Access;
use super::server::StoreServer;

/// The end of the first line of a request, by which requests are counted.
const VERSION: &[u8] = b" HTTP/1.1\r\n";

/// A relay of plain HTTP on the loopback address, which lasts as long as the process.
#[derive(Debug)]
pub struct Relay {
    access: Access,
    state: Arc<State>,
}

#[derive(Debug, Default)]
struct State {
    requests: AtomicUsize,
    delay: Mutex<Duration>,
    refuses_conditions: AtomicBool,
    /// How many more requests get through before each breaks its connection.
    allowance: Mutex<Option<usize>>,
}

impl Relay {
    /// Starts relaying to a server.
    pub fn to(server: &StoreServer) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let target = server.address();
        let address = listener.local_addr().unwrap().to_string();
        let relay =
            Self { access: server.access().replacing(&target, &address), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                let target = target.clone();
                thread::spawn(move || relay_one(&client, &TcpStream::connect(target)?, &state));
            }
        });
        relay
    }

    /// The server's access, by way of the relay.
    pub fn access(&self) -> Access {
        self.access.clone()
    }

    /// The number of requests since the last call.
    pub fn take_requests(&self) -> usize {
        self.state.requests.swap(0, Ordering::SeqCst)
    }

    /// Holds up each request from now on.
    pub fn delay(&self, delay: Duration) {
        *self.state.delay.lock().unwrap() = delay;
    }

    /// Answers 501 to each request with a condition, as some servers do.
    pub fn refuse_conditional_writes(&self) {
        self.state.refuses_conditions.store(true, Ordering::SeqCst);
    }

    /// Lets this many more requests through, and breaks off all others.
    pub fn fail_after(&self, requests: usize) {
        *self.state.allowance.lock().unwrap() = Some(requests);
    }
}

fn relay_one(client: &TcpStream, server: &TcpStream, state: &State) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &*server, &mut &*client);
            client.shutdown(Shutdown::Both)
        });
        let _ = pass_requests(client, server, state);
        server.shutdown(Shutdown::Both)
    })
}

fn pass_requests(mut client: &TcpStream, mut server: &TcpStream, state: &State) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 16];
    let mut recent = Vec::new();
    while let length @ 1.. = client.read(&mut buffer)? {
        recent.extend_from_slice(&buffer[..length]);
        for _ in recent.windows(VERSION.len()).filter(|window| *window == VERSION) {
            state.requests.fetch_add(1, Ordering::SeqCst);
            match &mut *state.allowance.lock().unwrap() {
                Some(0) => return Ok(()),
                Some(left) => *left -= 1,
                None => {}
            }
            let delay = *state.delay.lock().unwrap();
            thread::sleep(delay);
        }
        let text = String::from_utf8_lossy(&recent);
        let has_condition = text.contains("\r\nif-none-match:") || text.contains("\r\nif-match:");
        if has_condition && state.refuses_conditions.load(Ordering::SeqCst) {
            client.write_all(
                b"HTTP/1.1 501 Not Implemented\r\nconnection: close\r\ncontent-length: 0\r\n\r\n",
            )?;
            return io::copy(&mut client, &mut io::sink()).map(drop);
        }
        recent.drain(..recent.len().saturating_sub(VERSION.len() - 1));
        server.write_all(&buffer[..length])?;
    }
    Ok(())
}
