//! The process of a store's server.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::access::Access;
use super::certificate;
use crate::Run;

const START_LIMIT: Duration = Duration::from_secs(120);
/// Another test may take a port between its choice and the server's start.
const ATTEMPTS: usize = 3;

/// A server with one store, which ends when this is dropped.
#[derive(Debug)]
pub struct StoreServer {
    process: Mutex<Child>,
    port: u16,
    access: Access,
    folder: TempDir,
}

/// A port below those that the system hands to clients.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl StoreServer {
    /// `prepare` gets an empty folder and a port. The server is up once it has logged `ready`.
    pub(super) fn start(
        has_tls: bool,
        ready: &str,
        prepare: impl Fn(&Path, u16) -> (Command, Access),
    ) -> Self {
        let mut log = String::new();
        for _ in 0..ATTEMPTS {
            let folder = tempfile::Builder::new().prefix("server-").tempdir().unwrap();
            let port = free_port();
            let (mut command, mut access) = prepare(folder.path(), port);
            if has_tls {
                access = access.with("DOWNWIND_STORE_CA", &certificate::issue(folder.path()));
            }
            let file = File::create(folder.path().join("log")).unwrap();
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file);
            let process = Mutex::new(command.current_dir(&folder).spawn().unwrap());
            let server = Self { process, port, access, folder };
            let start = Instant::now();
            while server.process.lock().unwrap().try_wait().unwrap().is_none() {
                log = server.log();
                if log.contains(ready) {
                    return server;
                }
                assert!(start.elapsed() < START_LIMIT, "the server did not start:\n{log}");
                thread::sleep(Duration::from_millis(20));
            }
            log = server.log();
        }
        panic!("the server ended as it started:\n{log}");
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join("log")).unwrap()).into_owned()
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The host and port.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The value for `--store`.
    pub fn url(&self) -> String {
        self.access.url.clone()
    }

    /// The environment of a client that may do anything.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.access.variables.clone()
    }

    /// [`Self::url`] and [`Self::variables`] together.
    pub fn access(&self) -> Access {
        self.access.clone()
    }

    /// Suspends the server: connections are still accepted, and never answered.
    pub fn freeze(&self) {
        let stop = format!("kill -s STOP {}", self.process.lock().unwrap().id());
        Run::of(&mut downwind_os::shell_script(&stop)).assert_success();
    }

    /// Kills it, and waits until it is gone.
    pub fn kill(&self) {
        let mut process = self.process.lock().unwrap_or_else(PoisonError::into_inner);
        let _ = process.kill();
        let _ = process.wait();
    }
}

impl Drop for StoreServer {
    fn drop(&mut self) {
        self.kill();
    }
}
