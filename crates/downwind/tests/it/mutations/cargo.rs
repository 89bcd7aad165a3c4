//! The mutations of a Cargo workspace. The truth is what Cargo compiles again.

use std::collections::BTreeSet;
use std::ops::Deref;

use downwind_testkit::Expected::{Broadened, BroadenedToAll, Mapped};
use downwind_testkit::{Crate, Dep, Mutant, Mutation, Repo, Selection, check_mutations};

use super::{Seeded, mutations, of_every_system};
use crate::fixtures::{A_LIB, A_MANIFEST, chain_from};

const A_AND_B: &[&str] = &["a", "b"];

pub struct Crates(Repo);

#[test]
fn cargo() {
    let a = Crate::lib("a").dep(Dep::inherited("leaf")).dep(Dep::registry("sqlx", "1"));
    let repo = chain_from(a)
        .with(Crate::lib("flagged").dep(Dep::registry("flags", "1")))
        .with(Crate::lib("other").dep(Dep::registry("flags", "1")))
        .published(Crate::lib("leaf").feature("extra", &[]))
        .published(Crate::lib("flags").feature("extra", &[]))
        .published(Crate::lib("sqlx"))
        .manifest("[workspace.dependencies]\nleaf = '1'")
        .file("downwind.toml", "global_inputs = ['seed.cfg']\n")
        .file("seed.cfg", "1\n")
        .build();
    repo.publish(&Crate::lib("leaf").version("1.1.0"));
    check_mutations(&Crates(repo), &all());
}

pub fn all() -> Vec<Mutation<Crates>> {
    let mut all: Vec<Mutation<Crates>> = mutations![
        "source", "a library" => Mapped(A_AND_B), |repo| repo.edit(A_LIB);
        "manifest", "a default feature" => Mapped(A_AND_B), |repo| repo.append(A_MANIFEST, "[features]\ndefault = []");
        "root-members", "a new member" => Mapped(&["new"]), |repo| {
            repo.write("crates/new/Cargo.toml", "[package]\nname = 'new'\nedition = '2021'\n");
            repo.write("crates/new/src/lib.rs", "");
            repo.replace("Cargo.toml", "members = [", "members = ['crates/new', ");
            repo.update_lockfile("--workspace");
        };
        "root-inherited", "a feature of a shared dependency" => Mapped(A_AND_B),
            |repo| repo.replace("Cargo.toml", "leaf = '1'", "leaf = { version = '1', features = ['extra'] }");
        "root-patch", "a crate from the checkout" => Mapped(A_AND_B), |repo| {
            repo.write("vendor/leaf/Cargo.toml", "[package]\nname = 'leaf'\nversion = '1.2.0'\n");
            repo.write("vendor/leaf/src/lib.rs", "");
            repo.append("Cargo.toml", "[patch.crates-io]\nleaf = { path = 'vendor/leaf' }");
            repo.update_lockfile("leaf");
        };
        "lockfile", "a bump" => Mapped(A_AND_B), |repo| repo.update_lockfile("leaf@1.0.0");
        "resolution", "a feature that reaches another member" => Mapped(&["flagged", "other"]),
            |repo| repo.replace("crates/flagged/Cargo.toml", "version = \"1\"", "version = \"1\", features = [\"extra\"]");
        "root-profile", "a check" => BroadenedToAll, |repo| repo.append("Cargo.toml", "[profile.dev]\noverflow-checks = false");
        "root-other", "the resolver" => BroadenedToAll, |repo| repo.replace("Cargo.toml", "resolver = \"2\"", "resolver = \"1\"");
        "cargo-config", "a compiler flag" => BroadenedToAll, |repo| repo.write(".cargo/config.toml", "[build]\nrustflags = ['--cfg=x']\n");
        "toolchain", "a channel" => BroadenedToAll, |repo| repo.write("rust-toolchain.toml", "[toolchain]\nchannel = 'stable'\n");
        "nextest-config", "retries" => BroadenedToAll, |repo| repo.write(".config/nextest.toml", "[profile.default]\nretries = 1\n");
        "sqlx", "query data" => Broadened("crates that use sqlx", A_AND_B), |repo| repo.write(".sqlx/query.json", "1");
        "unowned-file", "a script" => BroadenedToAll, |repo| repo.write("scripts/seed.sql", "1");
    ];
    all.extend(of_every_system());
    all
}

impl Mutant for Crates {
    fn reset(&self) {
        self.discard_changes();
        self.rebuilt_members();
    }

    fn select(&self) -> Selection {
        self.affected()
    }

    fn rerun(&self) -> BTreeSet<String> {
        self.rebuilt_members()
    }
}

impl Seeded for Crates {}

impl Deref for Crates {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.0
    }
}
