//! The members of a workspace, from `cargo metadata --no-deps`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use downwind_core::repo::limits;
use downwind_schema::digest::Digest;
use downwind_schema::path::RepoPath;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::package::{
    ArtifactUse, CargoTarget, Dependency, DependencyKind, Origin, Package, TargetKind,
};
use crate::args::CargoArgs;
use crate::error::Error;
use crate::tool::{self, CargoVersion};

// Only the fields that are used: the whole document is large and parsed on every cold run.
#[derive(Deserialize)]
struct Metadata<'a> {
    #[serde(borrow)]
    packages: Vec<RawPackage<'a>>,
    workspace_root: String,
}

#[derive(Deserialize)]
struct RawPackage<'a> {
    name: String,
    version: String,
    manifest_path: String,
    #[serde(borrow)]
    dependencies: Vec<RawDependency<'a>>,
    targets: Vec<RawTarget>,
    features: BTreeMap<String, IgnoredAny>,
    readme: Option<String>,
    license_file: Option<String>,
}

#[derive(Deserialize)]
struct RawDependency<'a> {
    name: String,
    rename: Option<String>,
    req: String,
    #[serde(borrow)]
    kind: Option<Cow<'a, str>>,
    path: Option<String>,
    artifact: Option<RawArtifact>,
}

#[derive(Deserialize)]
struct RawArtifact {
    kinds: Vec<String>,
    target: Option<String>,
}

#[derive(Deserialize)]
struct RawTarget {
    name: String,
    kind: Vec<String>,
    src_path: String,
    test: bool,
    doctest: bool,
    #[serde(default, rename = "required-features")]
    required_features: Vec<IgnoredAny>,
}

/// The workspace's folder and members, with their meanings left to fill in. `top` is the folder
/// that stands for the repository, and `context` the one that decides toolchain and config.
pub(super) fn members(
    top: &Path,
    manifest: &Path,
    context: &Path,
    args: &CargoArgs,
) -> Result<(RepoPath, Vec<Package>), Error> {
    let mut command = tool::cargo(context, "metadata");
    command.args(["--no-deps", "--offline", "--format-version=1", "--manifest-path"]).arg(manifest);
    // Cargo refuses some manifests unless an unstable feature is on.
    let unlocks = |pair: &&[String]| pair[0] == "-Z" || pair[1].starts_with("unstable.");
    command.args(args.global.windows(2).filter(unlocks).flatten());
    let (version, output) = downwind_os::join(
        || CargoVersion::ask_line(context, &BTreeMap::new()),
        || tool::answer(&mut command, "metadata"),
    );
    let output = match (version, output) {
        (Err(too_old @ Error::Usage(..)), _) => return Err(too_old),
        (_, output) => output?,
    };
    let metadata: Metadata<'_> = serde_json::from_slice(&output)
        .map_err(|error| Error::Output { command: "metadata", cause: error.to_string() })?;
    limits::CRATES.admit(metadata.packages.len() as u64)?;

    let inside =
        |path: &str| RepoPath::root().join(Path::new(path).strip_prefix(top).ok()?.to_str()?);
    let outside = |path: &str| Error::OutsideRepository(path.into());
    let folder =
        inside(&metadata.workspace_root).ok_or_else(|| outside(&metadata.workspace_root))?;
    let dependency = |raw: RawDependency<'_>| Dependency {
        alias: raw.rename.unwrap_or_else(|| raw.name.clone()),
        name: raw.name,
        kind: match raw.kind.as_deref() {
            Some("dev") => DependencyKind::Dev,
            Some("build") => DependencyKind::Build,
            _ => DependencyKind::Normal,
        },
        requirement: raw.req,
        artifact: raw.artifact.map(|artifact| {
            ArtifactUse::new(artifact.kinds.iter().map(String::as_str), artifact.target.is_some())
        }),
        origin: raw.path.map_or(Origin::ThirdParty, |path| {
            inside(&path).map_or(Origin::Outside(path), Origin::Folder)
        }),
    };
    let target = |raw: RawTarget| CargoTarget {
        kind: target_kind(&raw.kind),
        source: inside(&raw.src_path),
        name: raw.name,
        is_tested: raw.test,
        has_doctests: raw.doctest,
        is_conditional: !raw.required_features.is_empty(),
        is_linkable: raw
            .kind
            .iter()
            .any(|kind| matches!(&**kind, "lib" | "rlib" | "dylib" | "proc-macro")),
        is_dylib: raw.kind.iter().any(|kind| kind == "dylib"),
        has_own_harness: false,
    };
    let package = |raw: RawPackage<'_>| {
        Ok(Package {
            folder: inside(&raw.manifest_path).ok_or_else(|| outside(&raw.manifest_path))?.parent(),
            name: raw.name,
            version: raw.version,
            is_member: true,
            dependencies: raw.dependencies.into_iter().map(dependency).collect(),
            targets: raw.targets.into_iter().map(target).collect(),
            features: raw.features.into_keys().collect(),
            readme: raw.readme,
            license_file: raw.license_file,
            description: Digest::default(),
            library_meaning: Digest::default(),
            test_meaning: Digest::default(),
        })
    };
    Ok((folder, metadata.packages.into_iter().map(package).collect::<Result<_, Error>>()?))
}

pub(crate) fn target_kind(kinds: &[String]) -> TargetKind {
    match kinds.first().map(String::as_str) {
        Some("custom-build") => TargetKind::BuildScript,
        Some("bin") => TargetKind::Binary,
        Some("example") => TargetKind::Example,
        Some("test") => TargetKind::Test,
        Some("bench") => TargetKind::Bench,
        Some("proc-macro") => TargetKind::ProcMacro,
        _ if kinds.iter().any(|kind| kind.ends_with("dylib")) => TargetKind::SharedLibrary,
        _ => TargetKind::Library,
    }
}
