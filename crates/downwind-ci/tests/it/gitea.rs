//! Statuses on a real Gitea.

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use downwind_ci::Error;
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::checkers::tool;
use crate::github_events;
use crate::variables::{MERGE, Variables, pull_request};

const NOBODY: u32 = 65534;

/// A server on loopback with the user `acme`, which ends with this value.
struct Gitea {
    server: Child,
    url: String,
    token: String,
    home: TempDir,
}

/// Gitea refuses to run as root.
fn command(home: &Path, args: &str) -> Command {
    let mut command = Command::new(home.join("gitea"));
    command
        .arg("--work-path")
        .arg(home)
        .arg("--config")
        .arg(home.join("app.ini"))
        .args(args.split(' '));
    command
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .env("PATH", std::env::var("PATH").unwrap());
    if rustix::process::geteuid().is_root() {
        chown(home, Some(NOBODY), Some(NOBODY)).unwrap();
        chown(home.join("app.ini"), Some(NOBODY), Some(NOBODY)).unwrap();
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Gitea {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        // Another user may not be allowed into the folder of tools.
        fs::copy(tool("gitea", "gitea"), home.path().join("gitea")).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = include_str!("gitea.ini").replace("@@port@@", &port.to_string());
        fs::write(home.path().join("app.ini"), config).unwrap();
        let run = |args| {
            let output = command(home.path(), args).output().unwrap();
            assert!(output.status.success(), "gitea {args}: {output:?}");
            String::from_utf8(output.stdout).unwrap()
        };
        run("migrate");
        let created = run("admin user create --username acme --email acme@example.com \
             --random-password --must-change-password=false --access-token --access-token-scopes all");
        let line = created.lines().find(|line| line.starts_with("Access token")).unwrap();
        let token = line.rsplit(' ').next().unwrap().to_owned();
        let log = File::create(home.path().join("web.log")).unwrap();
        let server =
            command(home.path(), "web").stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let mut gitea =
            Self { server: server.unwrap(), url: format!("http://127.0.0.1:{port}"), token, home };
        let deadline = Instant::now() + Duration::from_secs(120);
        while gitea.call(Method::GET, "user", &Value::Null).is_err() {
            let is_starting =
                gitea.server.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(
                is_starting,
                "{}",
                fs::read_to_string(gitea.home.path().join("web.log")).unwrap()
            );
            thread::sleep(Duration::from_millis(50));
        }
        gitea
    }

    fn call(&self, method: Method, path: &str, body: &Value) -> reqwest::Result<Value> {
        #[expect(deprecated, reason = "it is the provider that downwind uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
        let request = client.request(method, format!("{}/api/v1/{path}", self.url));
        let request = request.bearer_auth(&self.token).header("content-type", "application/json");
        let response = request.body(body.to_string()).send()?.error_for_status()?;
        Ok(serde_json::from_slice(&response.bytes()?).unwrap())
    }

    fn post(&self, path: &str, body: Value) -> Value {
        self.call(Method::POST, path, &body).unwrap()
    }

    fn stop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        self.stop();
    }
}

#[test]
fn gitea_shows_a_skipped_unit_beside_the_required_check() {
    let mut gitea = Gitea::start();
    gitea.post("user/repos", json!({ "name": "app", "auto_init": true, "default_branch": "main" }));
    let change =
        gitea.post("repos/acme/app/contents/a", json!({ "content": "YQ==", "new_branch": "fix" }));
    let head = change["commit"]["sha"].as_str().unwrap();
    let request = gitea
        .post("repos/acme/app/pulls", json!({ "head": "fix", "base": "main", "title": "Fix" }));
    let statuses = format!("repos/acme/app/statuses/{head}");
    gitea.post(&statuses, json!({ "context": "downwind gate", "state": "failure" }));

    // An event's payload holds the pull request as the API gives it.
    let job =
        github_events::job("pull_request", "refs/pull/1/head", json!({ "pull_request": request }));
    let job = job.with(&[
        ("GITEA_ACTIONS", "true"),
        ("GITHUB_SERVER_URL", &gitea.url),
        ("GITHUB_TOKEN", &gitea.token),
    ]);
    assert_eq!((job.event(), &*job.scope()), (pull_request("main"), "pr:fix"));
    let link = "https://ci.example/runs/1";
    job.forge()
        .unwrap()
        .post_skipped(MERGE, "downwind gate", Some(link), "Passed <b>before</b>")
        .unwrap();

    let elsewhere = Variables::of(&[
        ("DOWNWIND_FORGE", "gitea"),
        ("DOWNWIND_FORGE_URL", &format!("{}/", gitea.url)),
        ("DOWNWIND_FORGE_REPOSITORY", "acme/app"),
        ("DOWNWIND_FORGE_TOKEN", &gitea.token),
    ]);
    let post = |variables: &Variables| {
        variables.forge().unwrap().post_skipped(head, "//é:\"a\"", None, "")
    };
    post(&elsewhere).unwrap();

    let combined = gitea
        .call(Method::GET, &format!("repos/acme/app/commits/{head}/status"), &Value::Null)
        .unwrap();
    let mut shown: Vec<_> = combined["statuses"]
        .as_array()
        .unwrap()
        .iter()
        .map(|status| {
            ["context", "status", "target_url", "description"]
                .map(|name| status[name].as_str().unwrap())
        })
        .collect();
    shown.sort_unstable();
    let expected = [
        ["downwind gate", "failure", "", ""],
        ["downwind/skipped///é:\"a\"", "success", "", ""],
        ["downwind/skipped/downwind gate", "success", link, "Passed <b>before</b>"],
    ];
    assert_eq!((&shown[..], &combined["state"]), (&expected[..], &json!("failure")));

    let refused = |status| Err(Error::Refused { host: "127.0.0.1".to_owned(), status });
    assert_eq!(post(&elsewhere.with(&[("DOWNWIND_FORGE_TOKEN", "wrong")])), refused(401));
    assert_eq!(post(&elsewhere.with(&[("DOWNWIND_FORGE_REPOSITORY", "acme/none")])), refused(404));
    gitea.stop();
    let error = post(&elsewhere).unwrap_err();
    assert!(
        matches!(error, Error::Unreachable { .. }) && !format!("{error:?}").contains(&gitea.token)
    );
}
