//! conda-forge's build of MinIO.

use std::fs;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use super::access::Access;
use super::server::StoreServer;
use super::shared_store::SharedStore;
use crate::Run;
use crate::tools::tool;

const ROOT: &str = "hunter2-root";
const SECRET: &str = "hunter2-password";
const READING: &str = r#"{"Version": "2012-10-17", "Statement": [{
    "Effect": "Allow",
    "Action": ["s3:GetObject", "s3:ListBucket"],
    "Resource": ["arn:aws:s3:::results", "arn:aws:s3:::results/*"]
}]}"#;

/// A MinIO server with the empty bucket `results`, in which the store has the prefix `downwind`.
/// All its credentials hold `hunter2`.
#[derive(Debug)]
pub struct Minio(StoreServer);

fn program(name: &str, home: &Path) -> Command {
    let mut command = Command::new(tool("minio").join("bin").join(name));
    command.current_dir(home).env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin");
    let features = ["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER", "MC_UPDATE"];
    command.envs(features.map(|name| (name, "off")));
    command
}

impl Minio {
    /// Starts an empty store.
    pub fn start() -> Self {
        Self::speaking("http")
    }

    fn speaking(scheme: &str) -> Self {
        let prepare = |folder: &Path, port: u16| {
            fs::create_dir_all(folder.join("data/results")).unwrap();
            let address = format!("127.0.0.1:{port}");
            let mut command = program("minio", folder);
            command.args(["server", "--address", &address, "--certs-dir", ".", "data"]);
            command.env("MINIO_ROOT_USER", ROOT).env("MINIO_ROOT_PASSWORD", SECRET);
            // Otherwise it sets aside gigabytes of memory, and refuses a folder on the system's disk.
            command.env("MINIO_CI_CD", "on");
            let access = Access::to("s3://results/downwind".to_owned())
                .with("AWS_ENDPOINT_URL", &format!("{scheme}://{address}"))
                .with("AWS_ALLOW_HTTP", &(scheme == "http").to_string())
                .with("AWS_ACCESS_KEY_ID", ROOT)
                .with("AWS_SECRET_ACCESS_KEY", SECRET);
            (command, access)
        };
        Self(StoreServer::start(scheme == "https", "API: http", prepare))
    }

    /// Runs MinIO's own client, to which the server is `store`. It must succeed.
    #[track_caller]
    pub fn mc(&self, arguments: &[&str]) -> String {
        let mut command = program("mc", self.folder());
        command.env("MC_HOST_store", format!("http://{ROOT}:{SECRET}@{}", self.address()));
        Run::of(command.arg("--quiet").args(arguments)).assert_success().stdout.clone()
    }

    /// Writes an object below the store's prefix.
    pub fn put(&self, name: &str, content: &str) {
        fs::write(self.folder().join("upload"), content).unwrap();
        self.mc(&["cp", "upload", &format!("store/results/downwind/{name}")]);
    }

    /// Access for a new user, who has the rights that an IAM policy gives.
    pub fn user(&self, name: &str, policy: &str) -> Access {
        let user = format!("hunter2-{name}");
        fs::write(self.folder().join("policy"), policy).unwrap();
        self.mc(&["admin", "policy", "create", "store", name, "policy"]);
        self.mc(&["admin", "user", "add", "store", &user, SECRET]);
        self.mc(&["admin", "policy", "attach", "store", name, "--user", &user]);
        self.access().with("AWS_ACCESS_KEY_ID", &user)
    }
}

impl SharedStore for Minio {
    fn start() -> Self {
        Self::start()
    }

    fn start_with_tls() -> Self {
        Self::speaking("https")
    }

    fn reader(&self) -> Access {
        self.user("reader", READING)
    }

    fn set_format(&self, format: u32) {
        self.put("downwind.json", &format!(r#"{{"downwind_store": {format}}}"#));
    }
}

impl Deref for Minio {
    type Target = StoreServer;

    fn deref(&self) -> &StoreServer {
        &self.0
    }
}
