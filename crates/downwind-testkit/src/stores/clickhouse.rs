//! Debian's build of ClickHouse.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::access::Access;
use super::server::StoreServer;
use super::shared_store::SharedStore;
use crate::tools::tool;

const WRITER: &str = "hunter2_writer";
const READER: &str = "hunter2_reader";
const PASSWORD: &str = "hunter2-password";

/// A ClickHouse server that has no database `results` yet. All its credentials hold `hunter2`.
#[derive(Debug)]
pub struct ClickHouse(StoreServer);

/// The packages are unpacked and not installed, so the loader must be told of their libraries.
fn server_command() -> Command {
    let root = tool("clickhouse");
    let libraries = ["usr/lib", "lib"]
        .map(|lib| root.join(lib).join(format!("{}-linux-gnu", env::consts::ARCH)));
    let mut command = Command::new(root.join("usr/sbin/clickhouse-server"));
    command.env_clear().env("LD_LIBRARY_PATH", env::join_paths(libraries).unwrap());
    command.arg("--config-file=config.xml");
    command
}

impl ClickHouse {
    /// Starts an empty store.
    pub fn start() -> Self {
        Self::speaking("http")
    }

    fn speaking(scheme: &str) -> Self {
        let prepare = |folder: &Path, port: u16| {
            let config = include_str!("clickhouse.xml")
                .replace("{scheme}", scheme)
                .replace("{port}", &port.to_string())
                .replace("{folder}", folder.to_str().unwrap());
            fs::write(folder.join("config.xml"), config).unwrap();
            let access = Access::to(format!("clickhouse+{scheme}://127.0.0.1:{port}/results"))
                .with("CLICKHOUSE_USER", WRITER)
                .with("CLICKHOUSE_PASSWORD", PASSWORD);
            (server_command(), access)
        };
        Self(StoreServer::start(scheme == "https", "Ready for connections", prepare))
    }

    /// Runs a statement, which must succeed, and gives the answer.
    #[track_caller]
    pub fn sql(&self, statement: &str) -> String {
        let request = format!(
            "POST /?user={WRITER}&password={PASSWORD} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{statement}",
            statement.len()
        );
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let mut answer = String::new();
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(" 200 OK"), "{answer}");
        body.to_owned()
    }
}

impl SharedStore for ClickHouse {
    fn start() -> Self {
        Self::start()
    }

    fn start_with_tls() -> Self {
        Self::speaking("https")
    }

    fn reader(&self) -> Access {
        self.access().with("CLICKHOUSE_USER", READER)
    }

    fn set_format(&self, format: u32) {
        self.sql(&format!("INSERT INTO results.downwind_format VALUES ({format})"));
    }
}

impl Deref for ClickHouse {
    type Target = StoreServer;

    fn deref(&self) -> &StoreServer {
        &self.0
    }
}
