//! Reads from the JSON messages of one Cargo build what it made.

use std::io::Write;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cargo_metadata::diagnostic::DiagnosticLevel;
use cargo_metadata::{Artifact, Message, Target};
use downwind_engine::backend::RunMode;
use downwind_schema::digest::Encoder;
use downwind_schema::steps::StepId;
use foldhash::HashMap;
use serde::Deserialize;

use crate::graph::Part;
use crate::outputs::built::{Built, Script};
use crate::outputs::folders::Folders;
use crate::outputs::local_crates;
use crate::outputs::product::{Download, FileVersion, Output, Product, ProductKind, Source, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::build_call::BuildCall;
use crate::run::call::context::JobContext;
use crate::run::suite;
use crate::run::watch::needs::{BINARY, EXAMPLE, SCRIPT, SCRIPT_RUN, SHARED_LIBRARY, TESTS};
use crate::workspace::{MANIFEST, Package, TargetKind, target_kind};

/// What newer and older releases of rustc say of a crate that can only abort.
const NO_UNWINDING: [&str; 2] = ["unwinding panics are not supported", "eh_personality"];

/// The field that `cargo_metadata` leaves out of a compiler's message.
#[derive(Deserialize)]
struct Located {
    manifest_path: PathBuf,
}

/// What the reader needs of a call. Under a watch it reads on another thread.
pub(super) struct Reading<'a> {
    folders: &'a Folders,
    shows_warnings: bool,
    is_silent: bool,
}

impl<'a> Reading<'a> {
    pub(super) fn of(call: &'a BuildCall<'_>) -> Self {
        Self {
            folders: &call.folders,
            shows_warnings: call.args.no_run,
            is_silent: call.job.mode == RunMode::BuildOnly,
        }
    }
}

pub(super) struct MessageReader<'a> {
    by_manifest: HashMap<PathBuf, &'a Package>,
}

impl<'a> MessageReader<'a> {
    pub(super) fn new(context: &JobContext<'a>) -> Self {
        let manifest = |package: &Package| {
            context.checkout.join(package.folder.child(MANIFEST).as_bytes().to_path_lossy())
        };
        let packages = context.workspace.packages.iter();
        Self { by_manifest: packages.map(|package| (manifest(package), package)).collect() }
    }

    /// Fails on a message about an output that cannot be read. Macros can print any other line.
    pub(super) fn read(
        &self,
        call: &Reading<'_>,
        line: &[u8],
        built: &mut Built<'a>,
    ) -> serde_json::Result<()> {
        match serde_json::from_slice(line) {
            Ok(Message::CompilerArtifact(artifact)) => self.add_artifact(call, artifact, built),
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
                let text = &message.message.message;
                built.cannot_unwind |=
                    is_error && NO_UNWINDING.iter().any(|sign| text.contains(sign));
                // The runner replays the warnings.
                if (is_error || call.shows_warnings) && !call.is_silent {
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

    fn add_artifact(&self, call: &Reading<'_>, artifact: Artifact, built: &mut Built<'a>) {
        let mut step_name = step_name(call, &artifact);
        let package_id = artifact.package_id.repr;
        let files: Vec<PathBuf> = artifact.filenames.into_iter().map(PathBuf::from).collect();
        built.files.extend(files.iter().cloned());
        built.features.add(&package_id, artifact.features);

        let target_kind = kind(&artifact.target);
        let is_test = artifact.profile.test;
        let mut kind = match target_kind {
            TargetKind::BuildScript => ProductKind::BuildScript,
            TargetKind::Library | TargetKind::ProcMacro => ProductKind::Library,
            TargetKind::SharedLibrary => ProductKind::SharedLibrary,
            _ => ProductKind::Program,
        };
        let is_macro = target_kind == TargetKind::ProcMacro && !is_test;
        let manifest: &Path = artifact.manifest_path.as_ref();
        let member = self.by_manifest.get(manifest).filter(|package| package.is_member);
        if member.is_none() {
            step_name = format!("{step_name} of {}", title(&package_id));
        }
        let step = StepId::new(member.map_or(StepId::OTHERS, |package| &package.name), &step_name);
        let source = if let Some(&package) = self.by_manifest.get(manifest) {
            let part = part(target_kind, is_test);
            if is_test
                && let Some(executable) = artifact.executable
                && let Some(suite) =
                    suite::binary(&package.name, target_kind, &artifact.target.name)
            {
                built.executables.insert(suite.clone(), executable.into());
                kind = ProductKind::Test(suite);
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
                _ => {
                    let is_fresh = artifact.fresh;
                    return built.downloads.push(Download {
                        package_id,
                        files,
                        is_macro,
                        is_fresh,
                    });
                }
            }
        };
        let files = files.into_iter().map(with_version).collect();
        built.products.push(Product {
            package_id,
            source,
            kind,
            step,
            is_macro,
            files,
            is_fresh: artifact.fresh,
        });
    }
}

/// Such as `bin server 1f0c22ab`. A target can be compiled with other features, or for another
/// platform, in the same build. It may then have other sources, so the number tells those apart.
fn step_name(call: &Reading<'_>, artifact: &Artifact) -> String {
    let word = match kind(&artifact.target) {
        _ if artifact.profile.test => TESTS,
        TargetKind::Library | TargetKind::ProcMacro => "lib",
        TargetKind::SharedLibrary => SHARED_LIBRARY,
        TargetKind::BuildScript => SCRIPT,
        TargetKind::Example => EXAMPLE,
        TargetKind::Binary | TargetKind::Test | TargetKind::Bench => BINARY,
    };
    let file = artifact.filenames.first().map(|file| file.as_std_path());
    let mut folders = call.folders.all().into_iter();
    let top = folders
        .find_map(|folder| file?.strip_prefix(folder).ok()?.iter().next())
        .unwrap_or_default();
    let kinds: Vec<String> = artifact.target.kind.iter().map(ToString::to_string).collect();
    let variant = Encoder::new("variant")
        .list(&artifact.features)
        .list(&kinds)
        .bytes(top.as_encoded_bytes())
        .finish();
    format!("{word} {} {variant:.8}", artifact.target.name)
}

/// Cargo does not say whether the script has just run, so the run starts out as fresh.
fn add_script(script: Script, built: &mut Built<'_>) {
    let is_its_program = |product: &&Product| {
        product.kind == ProductKind::BuildScript && product.package_id == script.package_id
    };
    if let Some(program) = built.products.iter().find(is_its_program) {
        let files = vec![with_version(ScriptFiles::of(&script.out_dir).marker)];
        let name = match program.step.group() {
            StepId::OTHERS => format!("build script of {}", title(&script.package_id)),
            _ => SCRIPT_RUN.to_owned(),
        };
        let step = StepId::new(program.step.group(), &name);
        let run = Product {
            kind: ProductKind::ScriptRun,
            step,
            files,
            is_fresh: true,
            ..program.clone()
        };
        built.products.push(run);
    }
    built.scripts.push(script);
}

fn with_version(file: PathBuf) -> (PathBuf, Option<FileVersion>) {
    let version = FileVersion::at(&file);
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
