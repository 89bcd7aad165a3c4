//! What real Cargo says about a fixture.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::{Repo, Run};

#[derive(Deserialize)]
struct BuildMessage {
    package_id: Option<String>,
    fresh: Option<bool>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
}

impl Repo {
    /// Builds all tests, and returns the members of which Cargo had to compile any part.
    #[track_caller]
    pub fn rebuilt_members(&self) -> BTreeSet<String> {
        let build = self.cargo("test --workspace --no-run --message-format json");
        assert!(build.succeeded(), "bad fixture: it does not build\n{build}");
        let rebuilt: BTreeSet<_> = build
            .stdout
            .lines()
            .map(|line| serde_json::from_str::<BuildMessage>(line).unwrap())
            .filter(|message| message.fresh == Some(false))
            .filter_map(|message| message.package_id)
            .collect();
        let members = self.cargo("metadata --no-deps --format-version 1").json::<Metadata>();
        let members = members.packages.into_iter();
        members.filter(|member| rebuilt.contains(&member.id)).map(|member| member.name).collect()
    }

    /// If fixtures are being verified, asserts that the full test run passes.
    #[track_caller]
    pub fn verify_passing(&self) {
        if let Some(run) = self.verification_run() {
            assert!(run.succeeded(), "bad fixture: its tests fail\n{run}");
        }
    }

    /// If fixtures are being verified, asserts that the full test run fails.
    #[track_caller]
    pub fn verify_broken(&self) {
        if let Some(run) = self.verification_run() {
            assert!(!run.succeeded(), "bad fixture: the edit breaks nothing\n{run}");
        }
    }

    /// Builds from nothing, since Cargo can miss a change, and leaves no trace for the test.
    fn verification_run(&self) -> Option<Run> {
        std::env::var_os("DOWNWIND_TEST_VERIFY_FIXTURES")?;
        let apart = self.with_env("CARGO_TARGET_DIR", self.scratch_folder());
        apart.cargo("build --workspace --bins");
        let run = apart.cargo("test --workspace");
        self.take_journal();
        Some(run)
    }
}
