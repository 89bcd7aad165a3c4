//! What a build system, or a command's runner, watches its steps with.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use downwind_core::repo::{NamePatterns, Tree};
use downwind_core::step::InputStates;
use downwind_os::Terminals;
use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::steps::{Input, InputKind, Look, Place};
use downwind_trace::{Scope, Traces};
use foldhash::HashMap;
use walkdir::{DirEntry, WalkDir};

use super::interpreter::{MOST_PATHS, interpret};
use super::observation::{Observation, StepKind};
use super::places::{Places, ToolFolders};
use super::probe::Probe;
use super::products::Products;
use super::variables::Variables;
use crate::ports::CiJob;
use crate::repository::Repository;
use crate::storage::Memo;

/// Asks the build system for its folders. Most decisions can do without that.
pub(crate) type FindTools<'a> = Box<dyn Fn() -> ToolFolders + 'a>;
/// Asks it what a full run builds. `None` if it cannot tell.
pub(crate) type FindProducts<'a> = Box<dyn Fn() -> Option<Products> + 'a>;

/// Knows the places and the variables of one unit.
pub struct Watcher<'a> {
    probe: Probe<'a>,
    harmless_services: &'a NamePatterns,
    created_paths: &'a RefCell<BTreeSet<PathBuf>>,
    find_tools: FindTools<'a>,
    tools: OnceCell<ToolFolders>,
    find_products: FindProducts<'a>,
    products: OnceCell<Option<Products>>,
    /// The states of all that is no path. Some take a process to find out.
    known: RefCell<HashMap<Input, Option<Digest>>>,
}

/// What a [`Watcher`] is made from.
pub(crate) struct Surroundings<'a> {
    pub(crate) repository: &'a dyn Repository,
    pub(crate) tree: &'a Tree,
    pub(crate) ci: &'a dyn CiJob,
    pub(crate) memo: &'a Memo,
    /// Those that the steps get.
    pub(crate) terminals: Terminals,
    pub(crate) harmless_services: &'a NamePatterns,
    /// Where the build tool writes, unless it is told otherwise.
    pub(crate) usual_outputs: &'a [PathBuf],
    /// Gets each path at which a check makes something new.
    pub(crate) created_paths: &'a RefCell<BTreeSet<PathBuf>>,
}

impl<'a> Watcher<'a> {
    pub(crate) fn new(
        surroundings: Surroundings<'a>,
        variables: Variables,
        find_tools: FindTools<'a>,
        find_products: FindProducts<'a>,
    ) -> Self {
        let Surroundings {
            repository,
            tree,
            ci,
            terminals,
            memo,
            harmless_services,
            usual_outputs,
            created_paths,
        } = surroundings;
        let unlisted =
            usual_outputs.iter().cloned().chain([repository.root().join(".git")]).collect();
        let probe = Probe {
            repository,
            ci,
            terminals,
            variables,
            unlisted,
            memo,
            hashed: RefCell::default(),
            links: OnceCell::new(),
            loader_cache: OnceCell::new(),
            served_ports: OnceCell::new(),
            tree,
        };
        Self {
            probe,
            harmless_services,
            created_paths,
            find_tools,
            tools: OnceCell::new(),
            find_products,
            products: OnceCell::new(),
            known: RefCell::default(),
        }
    }

    /// What to trace.
    pub fn scope(&self) -> Scope {
        Scope {
            checkout: self.probe.repository.root().to_owned(),
            outputs: self.tools().outputs.clone(),
            ignored: self.places().ignored(),
            unlisted: self.probe.unlisted.clone(),
            harmless_services: self.harmless_services.clone(),
        }
    }

    /// What each step of a trace has used, by the step's name.
    pub fn observe(
        &self,
        traces: &Traces,
        kind: impl Fn(&str) -> StepKind,
    ) -> BTreeMap<String, Observation> {
        let of_checks = traces.steps.iter().filter(|(name, _)| kind(name) == StepKind::Run);
        let created = of_checks.flat_map(|(_, trace)| trace.created.difference(&traces.prepared));
        self.created_paths.borrow_mut().extend(created.cloned());
        let places = self.places();
        let state = self.remembering();
        interpret(&self.probe, &places, traces, &state, &kind)
    }

    /// The state of an input now. `None` if it cannot be told.
    pub fn state(&self, input: &Input) -> Option<Digest> {
        let (place, look, name) = match input.kind()? {
            InputKind::Path(place, look, name) => (place, look, name),
            InputKind::OutputPlaces => return Some(self.output_places()),
            InputKind::Products(name) => {
                return Some(self.products()?.state(downwind_os::path_of_bytes(&name)));
            }
            other => {
                let mut known = self.known.borrow_mut();
                return *known.entry(input.clone()).or_insert_with(|| self.probe.state(&other));
            }
        };
        let name = downwind_os::path_of_bytes(&name);
        match place {
            Place::Checkout => self.probe.state_at(&self.probe.repository.root().join(name), look),
            Place::Machine => self.probe.state_at(name, look),
            Place::Output => self.probe.state_at(&self.tools().outputs.first()?.join(name), look),
        }
    }

    /// The same, for many questions at one moment. It looks at each input once.
    pub fn remembering(&self) -> impl Fn(&Input) -> Option<Digest> {
        let states: RefCell<HashMap<Input, Option<Digest>>> = RefCell::default();
        move |input| {
            let known = states.borrow().get(input).copied();
            known.unwrap_or_else(|| {
                let state = self.state(input);
                states.borrow_mut().insert(input.clone(), state);
                state
            })
        }
    }

    /// The inputs, as they are now, of a step that names the paths and the variables which it has
    /// used. A folder stands for all below it. `None` if one cannot be examined.
    pub fn declared(&self, paths: &[PathBuf], variables: &[String]) -> Option<InputStates> {
        // Finding the folders takes a call of the build tool.
        let outputs = if paths.is_empty() { &[][..] } else { &self.tools().outputs };
        self.declared_except(paths, variables, outputs)
    }

    /// The same, and also for the paths that somebody keeps beside the build's own outputs.
    pub fn declared_anywhere(
        &self,
        paths: &[PathBuf],
        variables: &[String],
    ) -> Option<InputStates> {
        let (beside, others): (Vec<PathBuf>, Vec<PathBuf>) =
            paths.iter().cloned().partition(|path| self.is_beside_outputs(path));
        let mut states = self.declared(&others, variables)?;
        states.extend(self.declared_except(&beside, &[], &[])?);
        Some(states)
    }

    /// Whether a path is in the folder of outputs, and in none that the build tool works in.
    pub fn is_beside_outputs(&self, path: &Path) -> bool {
        let ToolFolders { outputs, product_folders, freshness_folder, .. } = self.tools();
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let is_tools =
            |folder: &Path| freshness_folder.is_some_and(|name| folder.join(name).is_dir());
        outputs.iter().any(|folder| path.starts_with(folder))
            && !product_folders.iter().any(|it| path.starts_with(it) || it.starts_with(&path))
            && !path.ancestors().any(is_tools)
    }

    fn declared_except(
        &self,
        paths: &[PathBuf],
        variables: &[String],
        outputs: &[PathBuf],
    ) -> Option<InputStates> {
        let mut inputs: Vec<Input> = variables.iter().map(Input::variable).collect();
        if !paths.is_empty() {
            let places = self.places();
            let is_tools = |path: &Path| {
                let ToolFolders { toolchain, caches, .. } = self.tools();
                outputs.iter().chain(toolchain).chain(caches).any(|folder| path.starts_with(folder))
            };
            for named in paths {
                let real = named.canonicalize().ok();
                inputs.extend(
                    places
                        .inputs(&named.components().collect::<PathBuf>(), Look::Content)
                        .into_iter()
                        .filter(|_| !is_tools(real.as_ref().unwrap_or(named))),
                );
                let is_input =
                    |entry: &DirEntry| !is_tools(entry.path()) && entry.file_name() != ".git";
                for entry in real
                    .iter()
                    .flat_map(|real| {
                        WalkDir::new(real).follow_links(true).into_iter().filter_entry(is_input)
                    })
                    .flatten()
                {
                    let look =
                        if entry.file_type().is_dir() { Look::Entries } else { Look::Content };
                    let target =
                        entry.path_is_symlink().then(|| entry.path().canonicalize().ok()).flatten();
                    for path in target.iter().map(PathBuf::as_path).chain([entry.path()]) {
                        inputs.extend(places.inputs(path, look));
                    }
                    if inputs.len() > MOST_PATHS {
                        return None;
                    }
                }
            }
        }
        inputs.into_iter().map(|input| self.state(&input).map(|state| (input, state))).collect()
    }

    /// The inputs, as they are now, that stand for a path.
    pub fn at(&self, path: &Path, look: Look) -> Option<InputStates> {
        let inputs = self.places().inputs(path, look).into_iter();
        inputs.map(|input| self.state(&input).map(|state| (input, state))).collect()
    }

    /// Where the build system keeps its own files.
    pub fn tools(&self) -> &ToolFolders {
        self.tools.get_or_init(&self.find_tools)
    }

    /// Notes that a step has looked for the product with this name, or has listed those below it.
    pub fn add_products(&self, observation: &mut Observation, name: &Path) {
        let input = InputKind::Products(name.as_os_str().as_encoded_bytes().to_vec()).into();
        match self.state(&input) {
            Some(state) => drop(observation.states.insert(input, state)),
            None => observation
                .add_hole("it uses the build's output, which is not known", "mend the manifests"),
        }
    }

    pub(crate) fn products(&self) -> Option<&Products> {
        self.products.get_or_init(&self.find_products).as_ref()
    }

    /// Any place outside the checkout is as good as another.
    fn output_places(&self) -> Digest {
        let root = self.probe.repository.root();
        let folders = self
            .tools()
            .outputs
            .iter()
            .map(|folder| folder.strip_prefix(root).unwrap_or(Path::new("")));
        Encoder::new("outputs")
            .list(&folders.map(|folder| folder.as_os_str().as_encoded_bytes()).collect::<Vec<_>>())
            .finish()
    }

    fn places(&self) -> Places<'_> {
        let repository = self.probe.repository;
        Places::new(
            repository.root(),
            repository.state_folders(),
            self.tools(),
            &self.probe.variables,
        )
    }
}
