//! The classes of file that can change what Cargo builds, and how a change to each is handled.

use downwind_core::graph::{Fallback, Recognised, Rule, UNOWNED_FILE};

/// Every rule, in the order of the docs.
pub(crate) static ALL: &[&Rule] = &[
    &MANIFEST,
    &ROOT_MEMBERS,
    &ROOT_INHERITED,
    &ROOT_PATCH,
    &LOCKFILE,
    &RESOLUTION,
    &ROOT_PROFILE,
    &ROOT_OTHER,
    &CARGO_CONFIG,
    &TOOLCHAIN,
    &NEXTEST_CONFIG,
    &SQLX,
    &UNOWNED_FILE,
];

pub(crate) static MANIFEST: Rule = Rule {
    id: "manifest",
    recognised: Recognised::Found("The `Cargo.toml` of a member or of another path crate"),
    evidence: Some("`cargo metadata` on both sides, and the keys that it omits"),
    scope: "the crate, its dependents, and the users of features that it changes",
    fallback: Fallback::Unknown,
};

pub(crate) static ROOT_MEMBERS: Rule = Rule {
    id: "root-members",
    recognised: Recognised::RootKeys(&[
        "workspace.members",
        "workspace.exclude",
        "workspace.default-members",
    ]),
    evidence: Some("`cargo metadata` on both sides"),
    scope: "new members, and the users of features that change",
    fallback: Fallback::Unknown,
};

pub(crate) static ROOT_INHERITED: Rule = Rule {
    id: "root-inherited",
    recognised: Recognised::RootKeys(&[
        "workspace.dependencies",
        "workspace.package",
        "workspace.lints",
    ]),
    evidence: Some("Each crate's manifest, with what it inherits filled in"),
    scope: "the crates that inherit the changed key, and their dependents",
    fallback: Fallback::Unknown,
};

pub(crate) static ROOT_PATCH: Rule = Rule {
    id: "root-patch",
    recognised: Recognised::RootKeys(&["patch", "replace"]),
    evidence: Some("The resolved graph on both sides"),
    scope: "the users of the patched crate",
    fallback: Fallback::Broaden,
};

pub(crate) static LOCKFILE: Rule = Rule {
    id: "lockfile",
    recognised: Recognised::Found(
        "`Cargo.lock` in the workspace's folder, or where `resolver.lockfile-path` puts it",
    ),
    evidence: Some("The resolved graph on both sides, with each package's source and checksum"),
    scope: "the users of the changed packages",
    fallback: Fallback::Broaden,
};

pub(crate) static RESOLUTION: Rule = Rule {
    id: "resolution",
    recognised: Recognised::Found("Any change in meaning to a manifest or the lockfile"),
    evidence: Some("`cargo tree --workspace` in a scratch skeleton of each side"),
    scope: "the crates whose build has other features",
    fallback: Fallback::Broaden,
};

pub(crate) static ROOT_PROFILE: Rule =
    Rule::global("root-profile", Recognised::RootKeys(&["profile"]));

pub(crate) static ROOT_OTHER: Rule = Rule::global(
    "root-other",
    Recognised::Found(
        "Any other workspace-wide key, such as `workspace.resolver` or `workspace.metadata`",
    ),
);

pub(crate) static CARGO_CONFIG: Rule =
    Rule::global("cargo-config", Recognised::Paths(&[".cargo/config.toml", ".cargo/config"]));

pub(crate) static TOOLCHAIN: Rule =
    Rule::global("toolchain", Recognised::Paths(&["rust-toolchain.toml", "rust-toolchain"]));

pub(crate) static NEXTEST_CONFIG: Rule =
    Rule::global("nextest-config", Recognised::Paths(&[".config/nextest.toml"]));

pub(crate) static SQLX: Rule = Rule {
    id: "sqlx",
    recognised: Recognised::Paths(&[".sqlx", "sqlx-data.json"]),
    evidence: Some("A dependency on a package whose name starts with `sqlx`"),
    scope: "crates that use sqlx",
    fallback: Fallback::Broaden,
};
