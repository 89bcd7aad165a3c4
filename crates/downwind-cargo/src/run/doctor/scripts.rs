//! Builds and runs the build scripts, to see what makes each rerun and what it reads.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::Message;
use downwind_engine::backend::Examination;
use downwind_schema::doctor::Finding;
use downwind_trace::{Launch, Role, Scope, Steps};
use tempfile::TempPath;

use super::rerun_paths::RerunAudit;
use crate::cargo::Cargo;
use crate::error::Error;
use crate::model::Side;
use crate::outputs::built::Script;
use crate::outputs::folders::Folders;
use crate::outputs::places::Places;
use crate::outputs::script_files::ScriptFiles;
use crate::resolve::package_flags;
use crate::run::build::unit_graph::UnitGraph;
use crate::tool;
use crate::workspace::{LockfilePlace, MANIFEST, Package, TargetKind};

/// One package's script, as Cargo has built and run it.
struct Run<'a> {
    package: &'a Package,
    script: Script,
    program: PathBuf,
}

/// The name of the package, by the program of its script.
struct Scripts(HashMap<PathBuf, String>);

impl Steps for Scripts {
    fn role(&self, launch: &dyn Launch) -> Option<Role> {
        self.0.get(launch.program()).cloned().map(Role::Step)
    }
}

/// The most costly first.
pub(super) fn findings(
    cargo: &Cargo<'_>,
    side: &Side<'_>,
    examination: &Examination<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Finding>, Error> {
    let workspace = &*side.workspace;
    let args = &cargo.settings.args;
    let checkout = cargo.contents.source.root();
    let scripted: Vec<_> =
        workspace.members().filter(|package| package.has(TargetKind::BuildScript)).collect();
    if scripted.is_empty() {
        return Ok(Vec::new());
    } else if !examination.may_build {
        return Err(Error::Usage("`--no-build` and `--fix` build nothing".to_owned(), ""));
    }
    let folder = cargo.folder(workspace);
    // Running a script in the user's target folder would make their next build repeat the damage.
    let target = Folders::ask(&folder, args, &Default::default())?.target;
    let own = target.join("downwind/doctor");
    let command = |subcommand, members: &[&Package]| {
        let mut command = tool::cargo(&folder, subcommand);
        command.args(package_flags(workspace, members, args)).args(&args.global);
        command.args(args.platforms.iter().map(|platform| format!("--target={platform}")));
        command.env("CARGO_TARGET_DIR", &own).env("CARGO_BUILD_BUILD_DIR", &own);
        command
    };
    (examination.progress)(
        "Checking the crates that have build scripts, to see what those watch and read",
    );
    let check = || runs(&mut command("check", &scripted), &scripted, checkout);
    let lockfile = match &workspace.lockfile_place {
        LockfilePlace::Inside(path) => cargo.contents.source.on_disk(path),
        LockfilePlace::Outside(path) => path.clone(),
    };
    // A lockfile that Cargo writes for this check is removed again.
    let _temporary_lockfile =
        if lockfile.exists() { None } else { Some(TempPath::try_from_path(&lockfile)?) };
    let first = check()?;
    let unbuilt =
        scripted.iter().filter(|package| first.iter().all(|run| run.package.name != package.name));
    notes.extend(
        unbuilt
            .map(|package| format!("the build script of {} does not build or run", package.name)),
    );
    let scope = Scope { checkout: checkout.to_owned(), ..Scope::default() };
    let programs = first
        .iter()
        .filter_map(|run| Some((run.program.canonicalize().ok()?, run.package.name.to_string())));
    let scripts = Scripts(programs.collect());
    // Without its last output, a script runs again, and can skip no work.
    for Run { script, .. } in &first {
        fs::remove_dir_all(&script.out_dir)?;
        fs::remove_file(ScriptFiles::of(&script.out_dir).stdout)?;
    }
    let (second, traces) = downwind_trace::trace(&scope, &scripts, || check().map(drop));
    second?;

    let graph = UnitGraph::of(
        command("test", &workspace.members().collect::<Vec<_>>())
            .arg("--no-run")
            .args(&args.selectors),
    )?;
    let places = Places::new(checkout, &Folders { target, build: own.clone() });
    let audit = RerunAudit { workspace, tree: side.files.tree, places: &places };
    let mut findings = Vec::new();
    for run in &first {
        let trace = traces.as_ref().ok().and_then(|traces| traces.steps.get(&*run.package.name));
        findings.extend(audit.finding(run.package, &run.script, trace).map(|finding| {
            let [units, packages] = graph.behind_script(&run.script.package_id);
            let cost = format!(
                "compile units that `cargo test` repeats after each rerun: {units}; their packages: {packages}"
            );
            finding.with_evidence([cost]).with_figure("rebuilt_units", units).with_figure("targets", packages)
        }));
    }
    findings.sort_by_key(|finding| {
        (Reverse(finding.figures["rebuilt_units"]), finding.subject.clone())
    });
    Ok(findings)
}

/// One for each package, since its runs for other platforms name much the same paths.
fn runs<'a>(
    check: &mut Command,
    packages: &[&'a Package],
    checkout: &Path,
) -> Result<Vec<Run<'a>>, Error> {
    let output = downwind_os::capture(check.args(["--message-format=json", "--keep-going"]), &[])?;
    if output.stdout.is_empty() {
        tool::answer(check, "check")?;
    }
    let mut programs = Vec::new();
    let mut scripts: Vec<Script> = Vec::new();
    for message in Message::parse_stream(&output.stdout[..]).flatten() {
        match message {
            Message::CompilerArtifact(artifact) if artifact.target.is_custom_build() => {
                programs.push(artifact);
            }
            Message::BuildScriptExecuted(script) => scripts.push(script.into()),
            _ => {}
        }
    }
    let run = |&package: &&'a Package| {
        let manifest = checkout.join(&*package.folder.child(MANIFEST).to_text());
        let artifact = programs.iter().find(|artifact| artifact.manifest_path == manifest)?;
        let position = scripts.iter().position(|run| run.package_id == artifact.package_id.repr)?;
        let program = artifact.filenames.first()?.into();
        Some(Run { package, script: scripts.swap_remove(position), program })
    };
    Ok(packages.iter().filter_map(run).collect())
}
