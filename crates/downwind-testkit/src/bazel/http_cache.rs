//! An HTTP cache, which to Bazel is any server with `GET` and `PUT`. It checks no entry.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

/// A server on the loopback address, which lasts as long as the process.
#[derive(Debug)]
pub struct HttpCache {
    port: u16,
    state: Arc<Mutex<State>>,
}

/// What an [`HttpCache`] holds and demands.
#[derive(Debug, Default)]
pub struct State {
    /// The content at each path.
    pub entries: BTreeMap<String, Vec<u8>>,
    /// How many requests were not `GET`.
    pub writes: usize,
    /// The `Authorization` header without which a request is refused.
    pub authorization: Option<String>,
    /// How many more requests are served before all are refused.
    pub budget: Option<usize>,
}

impl HttpCache {
    /// Starts an empty cache.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cache = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = cache.state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || serve(&stream, &state));
            }
        });
        cache
    }

    /// The value for `--remote_cache`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/cache", self.port)
    }

    /// No request is served while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some(request) = head.first() else { return Ok(()) };
        let header = |name: &str| {
            let mut fields = head.iter().filter_map(|line| line.split_once(": "));
            fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        let mut body =
            vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let method = request.split(' ').next();
        let path = request.split(' ').nth(1).unwrap();

        let mut state = state.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        state.writes += usize::from(method != Some("GET"));
        let is_spent = state.budget == Some(0);
        state.budget = state.budget.map(|left| left.saturating_sub(1));
        let demanded = state.authorization.as_deref();
        let (status, content) = if is_spent
            || demanded.is_some_and(|demanded| header("authorization") != Some(demanded))
        {
            ("403 Forbidden", Vec::new())
        } else if method == Some("PUT") {
            state.entries.insert(path.to_owned(), body);
            ("200 OK", Vec::new())
        } else {
            let entry = state.entries.get(path);
            entry.map_or(("404 Not Found", Vec::new()), |content| ("200 OK", content.clone()))
        };
        drop(state);
        let head = format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n", content.len());
        stream.write_all(&[head.as_bytes(), &content].concat())?;
    }
}
