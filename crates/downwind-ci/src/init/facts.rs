//! The values that the templates are filled with.

use downwind_engine::backend::Tool;
use downwind_engine::workspaces::{Project, ProjectWorkspace};
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use downwind_schema::records::FORMAT;
use serde::Serialize;

use super::InitOptions;
use super::quoting::shell_word;
use crate::system::System;

/// Whatever a repository pins, this can build downwind.
const OWN_TOOLCHAIN: &str = env!("CARGO_PKG_RUST_VERSION");

#[derive(Serialize)]
pub(super) struct Facts<'a> {
    /// What the CI system calls the label of a runner.
    runner_noun: &'static str,
    store: Option<&'a str>,
    store_format: u32,
    credentials: Vec<Credential>,
    share: bool,
    branch: &'a str,
    install: Option<&'a str>,
    /// Names what `install` has built, in a cache.
    install_digest: String,
    action: Option<&'a str>,
    own_toolchain: &'static str,
    /// The start of each command that needs the config.
    downwind: String,
    /// The folder of the config, from the repository's root.
    folder: Option<String>,
    /// As config lists them. There are none if the only one is in the config's folder.
    workspaces: Vec<String>,
    build_system: Option<&'a str>,
    rust: Option<Rust<'a>>,
    has_bazel: bool,
    has_submodules: bool,
    has_lfs: bool,
}

/// A variable that the store takes its credentials or settings from.
#[derive(Serialize)]
struct Credential {
    name: &'static str,
    is_secret: bool,
}

#[derive(Serialize)]
struct Rust<'a> {
    /// `None` if a file of the repository pins it.
    toolchain: Option<&'a str>,
    /// The tag of Docker's `rust` image.
    image: &'a str,
    nextest: Option<&'a str>,
    /// From the repository's root.
    target_folders: Vec<String>,
    /// The patterns that a task needs to find the crates. It needs none if they are in the first workspace.
    task_crates: Vec<String>,
    format_command: String,
}

impl<'a> Facts<'a> {
    pub(super) fn new(system: System, options: &'a InitOptions) -> Self {
        let project = &options.project;
        let folder = (!project.folder.is_root()).then(|| project.folder.to_text().into_owned());
        let install = options.install.as_deref().map(str::trim);
        let mut workspaces: Vec<String> =
            project.workspaces.iter().map(|it| name_of(project, &it.folder)).collect();
        workspaces.dedup();
        if project.workspaces.len() == 1 && workspaces == ["."] {
            workspaces.clear();
        }
        Self {
            runner_noun: match system {
                System::GitHub => "runner label",
                System::Buildkite => "queue",
                System::GitLab => "runner tag",
            },
            store: options.store.as_deref(),
            store_format: FORMAT,
            credentials: credentials(options.store.as_deref().unwrap_or_default()),
            share: options.share,
            branch: &options.default_branch,
            install,
            install_digest: format!("{:.12}", Digest::of("install", install.unwrap_or_default())),
            action: options.action.as_deref(),
            own_toolchain: OWN_TOOLCHAIN,
            downwind: match &folder {
                Some(folder) => format!("downwind -C {}", shell_word(&format!("./{folder}"))),
                None => "downwind".to_owned(),
            },
            folder,
            workspaces,
            build_system: project.named_build_system.as_deref(),
            rust: Rust::new(project),
            has_bazel: project.workspaces.iter().any(|workspace| workspace.build_system == "bazel"),
            has_submodules: project.has_submodules,
            has_lfs: project.has_lfs,
        }
    }
}

impl<'a> Rust<'a> {
    fn new(project: &'a Project) -> Option<Self> {
        let tool = |name: &str| project.tools.iter().find(|tool| tool.name == name);
        let version = |tool: &'a Tool| tool.version.as_deref();
        let toolchain = version(tool("rust")?);
        let is_cargo = |workspace: &&ProjectWorkspace| workspace.build_system == "cargo";
        let folders: Vec<&RepoPath> =
            project.workspaces.iter().filter(is_cargo).map(|it| &it.folder).collect();
        let check_format = |folder: &&RepoPath| {
            let manifest = folder.child("Cargo.toml").spelt_from(&project.folder);
            match &*manifest {
                "Cargo.toml" => "cargo fmt --all --check".to_owned(),
                _ => format!("cargo fmt --all --check --manifest-path={}", shell_word(&manifest)),
            }
        };
        let is_first = project.workspaces.first().is_some_and(|first| is_cargo(&first));
        let patterns =
            folders.iter().filter(|_| !is_first).map(|it| format!("{}:*", name_of(project, it)));
        Some(Self {
            toolchain,
            image: toolchain.filter(|name| !name.contains('-')).unwrap_or(OWN_TOOLCHAIN),
            nextest: tool("cargo-nextest").and_then(version),
            target_folders: folders
                .iter()
                .map(|it| it.child("target").to_text().into_owned())
                .collect(),
            task_crates: patterns.collect(),
            format_command: folders.iter().map(check_format).collect::<Vec<_>>().join(" && "),
        })
    }
}

/// A workspace's folder, as config has it.
fn name_of(project: &Project, folder: &RepoPath) -> String {
    if *folder == project.folder { ".".to_owned() } else { folder.spelt_from(&project.folder) }
}

fn credentials(store: &str) -> Vec<Credential> {
    let secret = |name| Credential { name, is_secret: true };
    let setting = |name| Credential { name, is_secret: false };
    if store.starts_with("s3://") {
        vec![
            secret("DOWNWIND_AWS_ACCESS_KEY_ID"),
            secret("DOWNWIND_AWS_SECRET_ACCESS_KEY"),
            setting("DOWNWIND_AWS_REGION"),
            setting("DOWNWIND_AWS_ENDPOINT_URL"),
        ]
    } else if store.starts_with("clickhouse+") {
        vec![setting("CLICKHOUSE_USER"), secret("CLICKHOUSE_PASSWORD")]
    } else {
        Vec::new()
    }
}
