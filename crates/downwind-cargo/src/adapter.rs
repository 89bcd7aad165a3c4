//! Answers the engine's questions about an open Cargo workspace.

use std::any::Any;
use std::collections::BTreeSet;
use std::path::Path;
use std::path::PathBuf;

use downwind_core::graph::{SnapshotBuilder, Target, TargetInfo, Unit};
use downwind_engine::backend::{
    EvidenceSource, Examination, GraphRequest, GraphSource, Graphs, Isolation, Job, JobReport,
    KeyEnvironment, Modelling, Observer, Purpose, TaskCall, TaskOutcome, Trimmed,
};
use downwind_engine::failure::Failure;
use downwind_engine::repository::{Revision, scratch_root};
use downwind_engine::request::ToolCall;
use downwind_engine::selected::Selected;
use downwind_engine::watch::{Products, ToolFolders};
use downwind_schema::digest::Digest;
use downwind_schema::doctor::Diagnosis;
use downwind_schema::ids::CheckId;
use downwind_schema::ids::{Suite, TargetId};
use downwind_schema::learned::LearnedInput;
use downwind_schema::reads::PathProbe;
use foldhash::HashSet;

use crate::cargo::Cargo;
use crate::model::{self, Side};
use crate::resolve::Lockfile;
use crate::workspace::{Origin, Package};
use crate::{environment_parts, run, tool_variables};

impl downwind_engine::backend::Workspace for Cargo<'_> {
    fn evidence(&self) -> EvidenceSource<'_> {
        EvidenceSource::Graphs(self)
    }

    fn suites(
        &self,
        head: &Revision,
        unit: &Unit,
        targets: &[&Target],
    ) -> Result<Vec<Suite>, Failure> {
        let side = Side::load(self, head)?;
        let args = self.settings.args_for(Purpose::Tests(unit))?;
        let members = side.workspace.members_named(targets.iter().map(|target| &*target.id));
        Ok(members.into_iter().flat_map(|package| run::suites(package, &args)).collect())
    }

    fn can_split(&self, head: &Revision, unit: &Unit, suite: &Suite) -> bool {
        let Ok(side) = Side::load(self, head) else { return false };
        let Ok(args) = self.settings.args_for(Purpose::Tests(unit)) else { return false };
        let members = side.workspace.members_named([&*suite.target].into_iter());
        members.first().is_some_and(|package| run::can_split(suite, package, &args))
    }

    fn target_info(&self, selected: &Selected, target: &Target) -> TargetInfo {
        let folder = selected.snapshot.nodes()[target.node].origin.parent();
        TargetInfo { folder, kind: "rust".into(), ..TargetInfo::default() }
    }

    fn arguments(&self, head: &Revision, targets: &[&Target]) -> Result<Vec<Vec<String>>, Failure> {
        let side = Side::load(self, head)?;
        let third_party = third_party_names(&side);
        let flag = |package: &Package| {
            vec!["-p".to_owned(), self.package_spec(package, third_party.contains(&package.name))]
        };
        let members = side.workspace.members_named(targets.iter().map(|target| &*target.id));
        Ok(members.into_iter().map(flag).collect())
    }

    fn companions(&self, head: &Revision, task: &Unit, targets: &[TargetId]) -> Vec<TargetId> {
        run::companions(self, head, task, targets)
    }

    fn toolchain(&self, head: &Revision) -> Result<Digest, Failure> {
        Ok(self.key_environment(head, Purpose::Tests(&Unit::catch_all()))?.toolchain)
    }

    fn lock_outputs(
        &self,
        head: &Revision,
        purpose: Purpose<'_>,
    ) -> Result<Option<Box<dyn Any>>, Failure> {
        Ok(run::lock_outputs(self, head, purpose)?)
    }

    fn without_leftovers(
        &self,
        head: &Revision,
        command: &CheckId,
        run: &mut dyn FnMut() -> Vec<PathBuf>,
    ) {
        run::without_leftovers(self, (head, command), run);
    }

    fn run(&self, job: &Job<'_>) -> Result<JobReport, Failure> {
        Ok(run::run(self, job)?)
    }

    fn trim(&self, head: &Revision) -> Result<Option<Trimmed>, Failure> {
        Ok(Some(run::trim(self, head)?))
    }

    fn diagnose(&self, examination: &Examination<'_>) -> Result<Diagnosis, Failure> {
        run::diagnose(self, examination)
    }

    fn close(&self) {
        // The memo only saves time.
        let _ = self.contents.memo.save();
    }
}

impl GraphSource for Cargo<'_> {
    fn graphs(&self, request: GraphRequest<'_>) -> Result<Graphs, Failure> {
        Ok(model::graphs(self, request)?)
    }

    fn key_graph(
        &self,
        head: &Revision,
        learned_inputs: &BTreeSet<LearnedInput>,
        modelling: Modelling,
    ) -> Result<SnapshotBuilder, Failure> {
        Ok(model::key_graph(self, head, learned_inputs, modelling)?)
    }

    fn key_environment(
        &self,
        head: &Revision,
        purpose: Purpose<'_>,
    ) -> Result<KeyEnvironment, Failure> {
        Ok(environment_parts::key_environment(self, head, purpose)?)
    }

    fn reads_variable(&self, name: &str, modelling: Modelling) -> bool {
        tool_variables::is_read_by_tools(name, modelling)
    }

    fn isolate(&self, scratch: &Path, tool: &ToolCall) -> Result<Isolation, Failure> {
        let repository = self.contents.source;
        let root = scratch_root(scratch, repository.root())?;
        let start = crate::workspace::top_folder(repository, &self.start);
        let output = start.child("target");
        let folder = root.join(&*output.to_text()).display().to_string();
        let own_folders = [
            format!("--target-dir={folder}"),
            format!("--config=build.build-dir={}", toml::Value::from(&*folder)),
        ];
        // What follows a second `--` is for the tests themselves.
        let mut tool = tool.clone();
        let end = tool.args.iter().position(|arg| arg == "--").unwrap_or(tool.args.len());
        tool.args.splice(end..end, own_folders);
        Ok(Isolation { root, start, output, tool, resources: None })
    }

    fn observer(&self) -> Option<&dyn Observer> {
        Some(self)
    }
}

impl Observer for Cargo<'_> {
    fn tool_folders(&self, head: &Revision, purpose: Purpose<'_>) -> Result<ToolFolders, Failure> {
        Ok(run::tool_folders(self, head, purpose)?)
    }

    fn products(&self, head: &Revision, purpose: Purpose<'_>) -> Result<Products, Failure> {
        let args = self.settings.args_for(purpose)?;
        Ok(run::products(&Side::load(self, head)?.workspace, &args))
    }

    fn obstacle(&self, _: &Revision, unit: &Unit) -> Result<Option<String>, Failure> {
        let args = self.settings.args_for(Purpose::Tests(unit))?;
        Ok((args.platforms.len() > 1).then(|| "they are built for several platforms".to_owned()))
    }

    fn watch_task(&self, job: &Job<'_>, call: &mut TaskCall) -> Result<TaskOutcome, Failure> {
        Ok(run::watch_task(self, job, call)?)
    }

    fn is_binary(&self, suite: &Suite) -> bool {
        run::is_binary(suite)
    }

    fn path_probe(&self, head: &Revision, unit: &Unit) -> Result<Box<PathProbe<'_>>, Failure> {
        Ok(run::path_probe(self, head, unit)?)
    }
}

/// The names that `-p NAME` could also take for a third-party crate.
fn third_party_names(side: &Side<'_>) -> HashSet<String> {
    let workspace = &side.workspace;
    let text = side.lockfile_text(side).ok().flatten();
    if let Some(lockfile) = text.and_then(|text| Lockfile::parse(&workspace.lockfile(), &text).ok())
    {
        let third_party = lockfile.packages.iter().filter(|package| package.source.is_some());
        return third_party.map(|package| package.name.to_string()).collect();
    }
    // A patch can make any of the dependencies a member again.
    if !workspace.patches.is_empty() {
        return HashSet::default();
    }
    let dependencies = workspace.packages.iter().flat_map(|package| &package.dependencies);
    let third_party = dependencies.filter(|dependency| dependency.origin == Origin::ThirdParty);
    third_party.map(|dependency| dependency.name.to_string()).collect()
}
