//! Reads from the JSON messages of one Cargo build what it made.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, BuildScript, Message, Target};
use downwind_engine::backend::RunMode;
use downwind_schema::ids::Suite;
use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::built_features::BuiltFeatures;
use super::call::{Call, Context};
use super::layout::ScriptFiles;
use super::product::{Kind, Output, Product, Source, Version, name_and_version};
use super::{local_crates, suite};
use crate::graph::Part;
use crate::workspace::{MANIFEST, Package, TargetKind, target_kind};

/// What came of a build.
#[derive(Default)]
pub(super) struct Built<'a> {
    pub(super) succeeded: bool,
    /// What did not compile.
    pub(super) broken: Vec<(&'a Package, Part)>,
    /// The test binaries of every member that was built.
    pub(super) executables: BTreeMap<Suite, PathBuf>,
    pub(super) outputs: Vec<Output<'a>>,
    pub(super) products: Vec<Product>,
    /// Every file that Cargo has named, those of third-party crates too.
    pub(super) files: HashSet<PathBuf>,
    pub(super) features: BuiltFeatures,
    /// The runs of build scripts, those of third-party crates too.
    pub(super) scripts: Vec<Script>,
    /// The packages of the repository that a profile optimises.
    pub(super) optimised: Vec<&'a Package>,
    /// Flags for rustc may optimise any package.
    pub(super) has_optimising_flags: bool,
}

/// One run of a build script.
pub(super) struct Script {
    pub(super) package_id: String,
    /// What it sets for rustc and for its package's tests.
    pub(super) env: Vec<(String, String)>,
    pub(super) out_dir: PathBuf,
    /// Folders of libraries, each perhaps after its kind and a `=`.
    pub(super) linked_paths: Vec<String>,
}

impl<'a> Built<'a> {
    /// With a later build that makes no test binaries.
    pub(super) fn and(mut self, mut later: Self) -> Self {
        self.outputs.append(&mut later.outputs);
        self.products.append(&mut later.products);
        self.files.extend(later.files);
        self.scripts.append(&mut later.scripts);
        self.optimised.append(&mut later.optimised);
        Self { succeeded: later.succeeded, broken: later.broken, ..self }
    }

    /// `None` for a third-party crate.
    pub(super) fn package_of(&self, id: &str) -> Option<&'a Package> {
        self.outputs.iter().find(|output| output.package_id == id).map(|output| output.package)
    }
}

impl Script {
    pub(super) fn package_name(&self) -> &str {
        name_and_version(&self.package_id).0
    }
}

impl From<BuildScript> for Script {
    fn from(message: BuildScript) -> Self {
        Self {
            package_id: message.package_id.repr,
            env: message.env,
            out_dir: message.out_dir.into(),
            linked_paths: message.linked_paths.into_iter().map(String::from).collect(),
        }
    }
}

/// The field that `cargo_metadata` leaves out of a compiler's message.
#[derive(Deserialize)]
struct Located {
    manifest_path: PathBuf,
}

pub(super) struct Reader<'a> {
    by_manifest: HashMap<PathBuf, &'a Package>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(context: &Context<'a>) -> Self {
        let manifest = |package: &Package| {
            context.checkout.join(package.folder.child(MANIFEST).as_bytes().to_path_lossy())
        };
        let packages = context.workspace.packages.iter();
        Self { by_manifest: packages.map(|package| (manifest(package), package)).collect() }
    }

    /// Fails on a message about an output that cannot be read. Macros can print any other line.
    pub(super) fn read(
        &self,
        call: &Call<'_>,
        line: &[u8],
        built: &mut Built<'a>,
    ) -> serde_json::Result<()> {
        match serde_json::from_slice(line) {
            Ok(Message::CompilerArtifact(artifact)) => self.add_artifact(artifact, built),
            Ok(Message::BuildScriptExecuted(script)) => add_script(script.into(), built),
            Ok(Message::CompilerMessage(message)) => {
                let is_error =
                    matches!(message.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice);
                if is_error
                    && let Ok(Located { manifest_path }) = serde_json::from_slice(line)
                    && let Some(&package) = self.by_manifest.get(&manifest_path)
                {
                    built.broken.push((package, part(kind(&message.target), false)));
                }
                // The runner replays the warnings.
                if (is_error || call.args.no_run) && call.job.mode != RunMode::BuildOnly {
                    let text = message.message.rendered.unwrap_or_default();
                    let _ = std::io::stderr().write_all(text.as_bytes());
                }
            }
            Err(error)
                if line.starts_with(br#"{"reason":"compiler-artifact""#)
                    || line.starts_with(br#"{"reason":"build-script-executed""#) =>
            {
                return Err(error);
            }
            _ => {}
        }
        Ok(())
    }

    fn add_artifact(&self, artifact: Artifact, built: &mut Built<'a>) {
        let package_id = artifact.package_id.repr;
        let files: Vec<PathBuf> = artifact.filenames.into_iter().map(PathBuf::from).collect();
        built.files.extend(files.iter().cloned());
        built.features.add(&package_id, artifact.features);

        let target_kind = kind(&artifact.target);
        let is_test = artifact.profile.test;
        let mut kind = match target_kind {
            TargetKind::BuildScript => Kind::BuildScript,
            TargetKind::Library | TargetKind::ProcMacro => Kind::Library,
            TargetKind::SharedLibrary => Kind::SharedLibrary,
            _ => Kind::Program,
        };
        let manifest: &Path = artifact.manifest_path.as_ref();
        let source = if let Some(&package) = self.by_manifest.get(manifest) {
            let part = part(target_kind, is_test);
            if is_test
                && let Some(executable) = artifact.executable
                && let Some(suite) =
                    suite::binary(&package.name, target_kind, &artifact.target.name)
            {
                built.executables.insert(suite.clone(), executable.into());
                kind = Kind::Test(suite);
            }
            let is_linked =
                is_test || !matches!(target_kind, TargetKind::BuildScript | TargetKind::ProcMacro);
            if is_linked && artifact.profile.opt_level != "0" {
                built.optimised.push(package);
            }
            let package_id = package_id.clone();
            built.outputs.push(Output { package, package_id, part, files: files.clone() });
            Source::Node(part.key(package))
        } else {
            match manifest.parent() {
                Some(folder) if !local_crates::is_downloaded(folder) => {
                    Source::Folder(folder.into())
                }
                _ => return,
            }
        };
        let files = files.into_iter().map(with_version).collect();
        built.products.push(Product { package_id, source, kind, files, is_fresh: artifact.fresh });
    }
}

/// Cargo does not say whether the script has just run, so the run starts out as fresh.
fn add_script(script: Script, built: &mut Built<'_>) {
    let is_its_program = |product: &&Product| {
        product.kind == Kind::BuildScript && product.package_id == script.package_id
    };
    if let Some(program) = built.products.iter().find(is_its_program) {
        let files = vec![with_version(ScriptFiles::of(&script.out_dir).marker)];
        let run = Product { kind: Kind::ScriptRun, files, is_fresh: true, ..program.clone() };
        built.products.push(run);
    }
    built.scripts.push(script);
}

fn with_version(file: PathBuf) -> (PathBuf, Option<Version>) {
    let version = Version::at(&file);
    (file, version)
}

fn kind(target: &Target) -> TargetKind {
    let names: Vec<String> = target.kind.iter().map(ToString::to_string).collect();
    target_kind(&names)
}

fn part(kind: TargetKind, is_test: bool) -> Part {
    match kind {
        TargetKind::Example | TargetKind::Test | TargetKind::Bench => Part::Tests,
        _ if is_test => Part::Tests,
        TargetKind::Binary => Part::Binaries,
        _ => Part::Library,
    }
}
