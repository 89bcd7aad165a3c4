//! Runs every test of past commits, in a scratch copy with a store of its own.

use std::sync::Arc;

use downwind_bazel::OutputBase;
use downwind_core::backtest::{self, Results};
use downwind_core::{RepoPath, Tree};
use downwind_engine::{Against, Failure, Request, Source, scratch_failure, scratch_root};
use downwind_git::{Git, StandIn};
use downwind_process::ScratchFolder;

use crate::cli::{BuildSystemName, Global, ReplayArgs, SelectionArgs, TrustArgs};
use crate::output::say;
use crate::project::{Project, System};
use crate::setup::inside;

pub(crate) struct Verifier<'a> {
    git: &'a Git,
    patterns: &'a [String],
    selection: SelectionArgs,
    global: Global,
    copy: StandIn,
    /// Today's config, which stands in for that of each commit.
    config: Option<RepoPath>,
    /// Files that a commit may lack, and that the checkout then lends.
    unversioned: Vec<RepoPath>,
    _output: Option<OutputBase>,
    _folder: ScratchFolder,
}

impl<'a> Verifier<'a> {
    pub(crate) fn new(
        global: &Global,
        project: &'a Project,
        args: &'a ReplayArgs,
    ) -> Result<Self, Failure> {
        let (git, setup) = (&project.git, &project.setup);
        let folder = ScratchFolder::new().map_err(scratch_failure)?;
        let top = folder.path().canonicalize().map_err(scratch_failure)?;
        let mut global =
            Global { store: Some(top.join("store").into()), ..global.anchored_at(&setup.here) };
        let mut selection = SelectionArgs { args: args.args.clone(), ..SelectionArgs::default() };
        let (root, start, target, output) = match &project.system {
            System::Cargo(start) => {
                let root = scratch_root(&top, git.root())?;
                let target = crate::cargo_project::workspace_folder(git, start).child("target");
                let folder = root.join(&*target.to_text()).display().to_string();
                let setting = format!("--config=build.build-dir={}", toml::Value::from(&*folder));
                let end =
                    selection.args.iter().position(|it| it == "--").unwrap_or(selection.args.len());
                selection.args.splice(end..end, [format!("--target-dir={folder}"), setting]);
                global.build_system = Some(BuildSystemName::Cargo);
                (root, target.parent(), target, None)
            }
            System::Bazel(graph) => {
                let mut output = OutputBase::new(&graph.bazel)?;
                let added = &output.bazel.startup_options[graph.bazel.startup_options.len()..];
                global.bazel_startup_flag.extend_from_slice(added);
                let start = inside(git, &setup.here).unwrap_or_default();
                (
                    output.move_from(git.root())?,
                    start,
                    graph.workspace.child("bazel-out"),
                    Some(output),
                )
            }
        };
        let config = setup.config.cargo.config_file.clone();
        let config_path = config
            .as_ref()
            .map_or_else(|| setup.config.path.clone(), |it| root.join(&*it.to_text()));
        global.config = setup.config.path.exists().then_some(config_path);
        global.folder = Some(root.join(&*start.to_text()));
        let request = Request { against: Against::Nothing, ..Request::default() };
        let unversioned = project.select(&request, &TrustArgs::default(), |_, it| {
            Ok(it.snapshot.unversioned().to_vec())
        });
        Ok(Self {
            git,
            patterns: &args.patterns,
            selection,
            global,
            copy: StandIn::new(&root, target)?,
            config,
            unversioned: unversioned.unwrap_or_default(),
            _output: output,
            _folder: folder,
        })
    }

    /// There are no results for a tree whose targets cannot be listed.
    pub(crate) fn run(&mut self, tree: Arc<Tree>) -> Result<Results, Failure> {
        let lacking = self.unversioned.iter().filter(|path| !tree.contains(path));
        let borrowed = Vec::from_iter(lacking.chain(&self.config).cloned());
        let salt = tree.digest().to_string();
        self.copy.show(self.git, tree, &borrowed)?;
        self.test(salt).or_else(|failure| match downwind_process::interrupted() {
            Some(_) => Err(failure),
            None => {
                say(format_args!(
                    "warning: the tests of this commit did not run: {}",
                    failure.cause
                ));
                Ok(Results::new())
            }
        })
    }

    fn test(&self, salt: String) -> Result<Results, Failure> {
        let mut project =
            Project::open(&self.global, self.patterns, &self.selection)?.for_history();
        project.memo_folder = crate::setup::cache_folder(self.git);
        let trust = TrustArgs { no_cache: true, ..TrustArgs::default() };
        let mut options = project.setup.options(Some(&project.git), self.patterns, &trust);
        // A new salt rebuilds the workspace's crates, whose scripts and macros may read what nobody knows of.
        options.salts.push(salt);
        options.quiet_stdout = true;
        let request = Request {
            patterns: self.patterns.to_vec(),
            against: Against::Nothing,
            ..Request::default()
        };
        project.select(&request, &trust, |system, selected| {
            let plan =
                project.with_tester(system, selected, &options, |tester| tester.test())?.plan;
            Ok(backtest::results(plan.checks()))
        })
    }
}
