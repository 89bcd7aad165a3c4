//! A real gRPC cache.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Child;
use std::thread;
use std::time::{Duration, Instant};

use crate::Repo;

const START_LIMIT: Duration = Duration::from_secs(120);

/// A BuildGrid server on the loopback address, which ends when this is dropped.
#[derive(Debug)]
pub struct BuildGrid {
    server: Child,
    port: u16,
    files: Repo,
}

impl BuildGrid {
    /// Starts an empty cache, with its files beside `repo`.
    pub fn start(repo: &Repo) -> Self {
        let files = repo.at(repo.scratch_folder());
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        files.write("config.yml", include_str!("buildgrid.yml").replace("PORT", &port.to_string()));
        let log = File::create(files.path("log")).unwrap();
        let mut command = files.command(super::tool("buildgrid").join("bin/bgd"));
        command.args(["server", "start", "config.yml"]);
        let server = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut cache = Self { server, port, files };
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_starting = cache.server.try_wait().unwrap().is_none();
            let log = cache.files.read("log");
            assert!(
                is_starting && start.elapsed() < START_LIMIT,
                "BuildGrid did not start:\n{log}"
            );
            thread::sleep(Duration::from_millis(50));
        }
        cache
    }

    /// The value for `--remote_cache`.
    pub fn url(&self) -> String {
        format!("grpc://127.0.0.1:{}", self.port)
    }

    /// The files of the stored blobs. Storing an action's result adds some.
    pub fn blobs(&self) -> Vec<PathBuf> {
        self.files.at("cas").files()
    }

    /// Deletes every blob that holds `text`, of which there must be some.
    pub fn evict_blobs_with(&self, text: &str) {
        let holds =
            |blob: &PathBuf| String::from_utf8_lossy(&fs::read(blob).unwrap()).contains(text);
        let blobs: Vec<_> = self.blobs().into_iter().filter(holds).collect();
        assert!(!blobs.is_empty(), "no blob holds {text:?}");
        for blob in blobs {
            fs::remove_file(blob).unwrap();
        }
    }
}

impl Drop for BuildGrid {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
