//! A package, its dependencies and its targets.

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use serde::{Deserialize, Serialize};

/// The name of a manifest.
pub(crate) const MANIFEST: &str = "Cargo.toml";

/// The name of a lockfile.
pub(crate) const LOCKFILE: &str = "Cargo.lock";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    /// As Cargo knows it, so possibly through a symbolic link.
    pub(crate) folder: RepoPath,
    pub(crate) is_member: bool,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) targets: Vec<CargoTarget>,
    pub(crate) features: Vec<String>,
    /// The value of `CARGO_PKG_README`: a path from the package's folder.
    pub(crate) readme: Option<String>,
    /// The same for `CARGO_PKG_LICENSE_FILE`.
    pub(crate) license_file: Option<String>,
    /// Its `[package]` table.
    pub(crate) description: Digest,
    /// What the manifest means for the library, and so for dependents.
    pub(crate) library_meaning: Digest,
    /// What it means for the other targets.
    pub(crate) test_meaning: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Dependency {
    /// The name of the package.
    pub(crate) name: String,
    /// The name that the dependent knows it by.
    pub(crate) alias: String,
    pub(crate) kind: DependencyKind,
    pub(crate) requirement: String,
    pub(crate) origin: Origin,
    /// What it takes with `artifact = …`, if anything.
    pub(crate) artifact: Option<ArtifactUse>,
}

/// How a package uses an artifact dependency.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct ArtifactUse {
    /// It takes binaries, and not only another form of the library.
    pub(crate) takes_binaries: bool,
    /// It has `target = …`, and so is built with features of its own.
    pub(crate) has_own_platform: bool,
}

impl ArtifactUse {
    /// From the values of `artifact`, such as `cdylib` or `bin:name`.
    pub(super) fn new<'k>(
        mut kinds: impl Iterator<Item = &'k str>,
        has_own_platform: bool,
    ) -> Self {
        Self { takes_binaries: kinds.any(|kind| kind.starts_with("bin")), has_own_platform }
    }
}

impl Dependency {
    pub(crate) fn takes_binaries(&self) -> bool {
        self.artifact.is_some_and(|artifact| artifact.takes_binaries)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DependencyKind {
    Normal,
    Build,
    Dev,
}

/// Where a dependency comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    /// A registry or a git repository, unless a patch replaces it.
    ThirdParty,
    /// A folder of this repository.
    Folder(RepoPath),
    /// A folder that this repository does not hold.
    Outside(String),
}

/// A library, binary, test or other target of a package.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CargoTarget {
    pub(crate) name: String,
    pub(crate) kind: TargetKind,
    /// The root source file; `None` if it is outside the repository.
    pub(crate) source: Option<RepoPath>,
    /// `cargo test` builds it as a test.
    pub(crate) is_tested: bool,
    pub(crate) has_doctests: bool,
    /// It has `required-features`.
    pub(crate) is_conditional: bool,
    /// It is a library that Rust code can use, as a plain `cdylib` is not.
    pub(crate) is_linkable: bool,
    /// It has the crate type `dylib`.
    pub(crate) is_dylib: bool,
    /// It has `harness = false`.
    pub(crate) has_own_harness: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum TargetKind {
    Library,
    /// A library that programs can load at run time.
    SharedLibrary,
    ProcMacro,
    BuildScript,
    Binary,
    Example,
    Test,
    Bench,
}

impl TargetKind {
    pub(crate) fn is_library(self) -> bool {
        matches!(self, Self::Library | Self::SharedLibrary | Self::ProcMacro)
    }
}

impl Package {
    /// Covers all that Cargo makes its variables from and does not fingerprint: `CARGO_PKG_*`, with a readme
    /// that it finds by itself, `CARGO_BIN_EXE_*`, and `DEP_*` by the `links` of those of `packages` that
    /// it depends on.
    pub(crate) fn variables_digest(&self, packages: &[Self]) -> Digest {
        let binaries = self.targets.iter().filter(|target| target.kind == TargetKind::Binary);
        let binaries: Vec<&str> = binaries.map(|binary| &*binary.name).collect();
        let mut encoder = Encoder::new("package");
        encoder.digest(&self.description).list(self.readme.as_slice()).list(&binaries);
        let is_dependency =
            |other: &&Self| self.dependencies.iter().any(|it| it.name == other.name);
        let with_script = packages.iter().filter(|other| other.has(TargetKind::BuildScript));
        for dependency in with_script.filter(is_dependency) {
            encoder.digest(&dependency.description);
        }
        encoder.finish()
    }

    /// Whether `cargo test` of it alone builds one of its targets as a program or a shared library,
    /// given the features that the target requires.
    pub(crate) fn is_built_for_tests(&self, target: &CargoTarget) -> bool {
        let users = [TargetKind::Binary, TargetKind::Example, TargetKind::Test];
        match target.kind {
            TargetKind::Binary => self.has(TargetKind::Test),
            TargetKind::Example => !target.is_tested,
            TargetKind::SharedLibrary => {
                target.has_doctests
                    || target.is_linkable && users.iter().any(|kind| self.has(*kind))
            }
            _ => false,
        }
    }

    /// Whether any of its targets is built as a test.
    pub(crate) fn has_tests(&self) -> bool {
        self.targets.iter().any(|target| target.is_tested)
    }

    /// Whether it is a macro with integration tests, examples or binaries, which are built for the target.
    pub(crate) fn is_macro_with_programs(&self) -> bool {
        let is_for_host = |kind| matches!(kind, TargetKind::ProcMacro | TargetKind::BuildScript);
        self.has(TargetKind::ProcMacro)
            && !self.targets.iter().all(|target| is_for_host(target.kind))
    }

    pub(crate) fn has(&self, kind: TargetKind) -> bool {
        self.targets.iter().any(|target| target.kind == kind)
    }

    /// Whether it depends on a package whose name starts with `prefix`, as `sqlx-core` does with `sqlx`.
    pub(crate) fn uses_family(&self, prefix: &str) -> bool {
        self.dependencies.iter().any(|dependency| dependency.name.starts_with(prefix))
    }

    /// Whether Cargo accepts `--features feature` when this package is selected.
    pub(crate) fn accepts_feature(&self, feature: &str) -> bool {
        match feature.split_once('/') {
            Some((owner, _)) => {
                let owner = owner.trim_end_matches('?');
                self.name == owner
                    || self.dependencies.iter().any(|dependency| dependency.alias == owner)
            }
            None => self.features.iter().any(|name| name == feature),
        }
    }
}
