//! Tells which step has made a file in Cargo's folders.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use downwind_core::step::{ABSENT, InputStates};
use downwind_engine::watch::{Observation, Watcher, add_leftovers};
use downwind_schema::reads::PathState;
use downwind_schema::steps::{Input, InputKind, Look, Place, StepId};
use downwind_trace::{Seen, Trace};
use foldhash::{HashMap, HashSet};

use super::needs::{self, EXAMPLES_FOLDER, LIBRARIES_FOLDER, LIBRARY_ENDINGS, SCRIPTS_FOLDER};
use super::output_places;
use crate::outputs::built::Built;
use crate::outputs::disk::modified;
use crate::outputs::layout::{self, Originals};
use crate::outputs::product::{Product, ProductKind, name_and_version, title};
use crate::outputs::script_files::ScriptFiles;
use crate::run::call::context::JobContext;
use crate::run::call::roles::values_of;
use crate::run::target_folder::stale_programs;

/// The folders of a profile that only Cargo and rustc write.
const CARGOS_FOLDERS: [&str; 4] = [".fingerprint", "build", "deps", "incremental"];
/// The loader looks for these in each folder on its path.
const LOADERS_FOLDERS: [&str; 8] =
    ["aarch64", "atomics", "avx512_1", "glibc-hwcaps", "haswell", "tls", "x86_64", "xeon_phi"];

#[derive(Clone)]
enum Maker {
    Step(StepId),
    /// A downloaded crate, by its name and version.
    Download(String),
}

/// The outputs of a build, by their real paths.
pub(super) struct OutputIndex<'a> {
    context: &'a JobContext<'a>,
    files: HashMap<PathBuf, Maker>,
    out_dirs: HashMap<PathBuf, Maker>,
    profiles: BTreeSet<PathBuf>,
    /// The names of the crates and the packages whose sources can be edited, with `_` for `-`.
    local_names: HashSet<String>,
    /// The file names of the programs and libraries that the workspace can build.
    product_names: HashSet<String>,
    /// Those that a full run builds, by their paths from a profile's folder.
    makers_in_full_run: Vec<(PathBuf, StepId)>,
}

/// What a step runs.
#[derive(Clone, Copy)]
pub(super) enum Program<'p> {
    /// rustc, with these arguments.
    Compiler(&'p [OsString]),
    /// rustdoc with these arguments, and the doctests that it builds.
    Doctests(&'p [OsString]),
    /// A test binary or a build script.
    Built,
}

/// What one step has used of the build's outputs.
#[derive(Clone, Default)]
pub(super) struct Links {
    pub(super) after: BTreeSet<StepId>,
    /// Downloaded crates, by name and version.
    pub(super) downloads: BTreeSet<String>,
    /// The steps of a full run whose outputs it has looked for, and that this build has left out.
    pub(super) lacking: BTreeSet<StepId>,
    /// The members whose products it has looked for. Their features decide whether some are built.
    pub(super) sought: BTreeSet<String>,
    /// Whether it has listed a folder that any crate of a full run may add to.
    pub(super) sees_whole_build: bool,
    /// Whether it has opened a shared library that a build script has made.
    pub(super) loads_from_script: bool,
}

impl Links {
    fn add(&mut self, maker: &Maker) {
        match maker {
            Maker::Step(step) => self.after.insert(step.clone()),
            Maker::Download(title) => self.downloads.insert(title.clone()),
        };
    }
}

impl<'a> OutputIndex<'a> {
    pub(super) fn new(context: &'a JobContext<'a>, built: &Built<'_>) -> Self {
        let places = context.places();
        let mut originals = Originals::new(&context.folders);
        let mut files = HashMap::default();
        let mut out_dirs = HashMap::default();
        for script in &built.scripts {
            out_dirs
                .insert(places.real(&script.out_dir), Maker::Download(title(&script.package_id)));
        }
        for download in &built.downloads {
            let maker = Maker::Download(title(&download.package_id));
            files.extend(download.files.iter().map(|file| (places.real(file), maker.clone())));
        }
        for product in &built.products {
            let maker = Maker::Step(product.step.clone());
            for (file, _) in &product.files {
                if product.kind != ProductKind::ScriptRun {
                    let names = originals.of(file).into_iter().chain([file.clone()]);
                    files.extend(names.map(|name| (places.real(&name), maker.clone())));
                } else if let Some(run) = ScriptFiles::of_marker(file) {
                    out_dirs.insert(places.real(&run.out_dir), maker.clone());
                }
            }
        }

        let packages = context.workspace.packages.iter();
        let of_workspace = packages.flat_map(|package| {
            package.targets.iter().map(|target| &*target.name).chain([&*package.name])
        });
        let of_others =
            built.products.iter().map(|product| name_and_version(&product.package_id).0);
        let local_names =
            of_workspace.chain(of_others).map(|name| name.replace('-', "_")).collect();
        let profiles = stale_programs::profile_folders(&context.folders)
            .iter()
            .map(|folder| places.real(folder))
            .collect();
        let targets = context.workspace.members().flat_map(|package| &package.targets);
        Self {
            context,
            files,
            out_dirs,
            profiles,
            local_names,
            product_names: targets.flat_map(needs::file_names).collect(),
            makers_in_full_run: needs::makers_in_full_run(context.workspace, &context.unit.args),
        }
    }

    /// Sorts out the outputs that a step has seen. Those of no known step become inputs of its own.
    ///
    /// rustc opens the libraries of all crates below its own. A step is linked only to those that it
    /// is given, which keeps the records from growing with the square of the graph.
    pub(super) fn link(
        &self,
        observation: &mut Observation,
        watcher: &Watcher<'_>,
        program: Program<'_>,
    ) -> Links {
        let arguments = match program {
            Program::Compiler(arguments) | Program::Doctests(arguments) => Some(arguments),
            Program::Built => None,
        };
        let mut links = Links::default();
        for library in arguments.into_iter().flat_map(externs) {
            match self.files.get(&self.context.places().real(library)) {
                Some(maker) => links.add(maker),
                None if self.is_local(library) => {
                    observation.add_hole(not_built(library), NOT_BUILT_REMEDY)
                }
                None => {}
            }
        }

        let outputs = std::mem::take(&mut observation.outputs);
        // A call of Cargo within the step uses libraries that no argument names.
        let is_given_all_libraries =
            arguments.is_some() && !outputs.iter().any(|(path, _)| self.is_fingerprint(path));
        let finds_products = !matches!(program, Program::Compiler(_));
        let mut leftovers = Vec::new();
        for (path, seen) in &outputs {
            let is_file = matches!(seen, Seen::File { .. });
            let is_library =
                path.extension().is_some_and(|ending| ending == "rlib" || ending == "rmeta");
            if is_given_all_libraries && is_library && layout::is_rustcs_own(path) {
                continue;
            }
            let inside = self.profiles.iter().find_map(|profile| path.strip_prefix(profile).ok());
            let product = inside.filter(|_| finds_products).and_then(|it| product_name(it, *seen));
            if let Some(product) = product {
                watcher.add_products(observation, product);
                self.add_makers(path, product, &mut links);
                if self.makers_in_full_run.iter().filter(|(name, _)| name == product).count() > 1 {
                    let cause =
                        format!("it uses {}, which several crates build", product.display());
                    observation.add_hole(cause, "give each of those targets a name of its own");
                }
            }
            let in_out_dir = || path.ancestors().find_map(|folder| self.out_dirs.get(folder));
            let is_loadable =
                || path.file_name().is_some_and(|name| name.as_encoded_bytes().contains_str(".so"));
            if is_file && finds_products && is_loadable() && in_out_dir().is_some() {
                links.loads_from_script = true;
            }
            if let Some(maker) = self.files.get(path).or_else(in_out_dir) {
                links.add(maker);
                if is_file && !self.files.contains_key(path) && self.is_newer_than_script(path) {
                    leftovers.push((&**path, *seen));
                }
                continue;
            }
            if *seen == Seen::Whole(PathState::Folder) && !self.is_cargos_folder(path) {
                observation.states.extend(watcher.at(path, Look::Kind).into_iter().flatten());
            }
            let Some(inside) = inside else {
                leftovers.push((&**path, *seen));
                continue;
            };
            let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            let is_cargos = CARGOS_FOLDERS.iter().any(|folder| inside.starts_with(folder))
                || layout::has_cargos_name(path);
            let is_for_loader = *seen == Seen::Whole(PathState::Absent)
                && (name.contains(".so") || LOADERS_FOLDERS.contains(&name));
            // Its bytes do not show whether it is still what the sources would give.
            if is_file && finds_products && self.product_names.contains(name) {
                observation.add_hole(not_built(path), NOT_BUILT_REMEDY);
            }
            // A test may keep a file of its own beside its binary.
            let is_foreign = is_file
                && inside.parent() == Some(Path::new(LIBRARIES_FOLDER))
                && !layout::has_cargos_name(path)
                && finds_products
                && !is_library;
            if !is_cargos && !is_for_loader || is_foreign {
                leftovers.push((&**path, *seen));
            } else if is_file
                && !is_given_all_libraries
                && self.is_local(inside)
                && !is_bookkeeping(inside)
            {
                observation.add_hole(not_built(path), NOT_BUILT_REMEDY);
            }
        }
        add_leftovers(observation, watcher, &leftovers);
        output_places::add_for_paths(observation, watcher, arguments.is_some());
        links
    }

    /// Notes the steps of a full run that make the product with this name, or those in the folder of
    /// that name. `path` is where a step has looked for them.
    fn add_makers(&self, path: &Path, name: &Path, links: &mut Links) {
        let is_meant = |product: &Path| product == name || product.parent() == Some(name);
        for (_, maker) in self.makers_in_full_run.iter().filter(|(product, _)| is_meant(product)) {
            links.sought.insert(maker.group().to_owned());
            // The name of a step that has run goes on with its variant.
            let start = format!("{} ", maker.as_str());
            let is_its_step = |built: &Maker| matches!(built, Maker::Step(step) if step.as_str().starts_with(&start));
            if !self.files.values().any(is_its_step) && self.is_in_own_profile(path) {
                links.lacking.insert(maker.clone());
            }
        }
    }

    /// Makes a suite rest on the build scripts of all members. Cargo puts their folders on the loader's
    /// path, and any of them could have a library of the name that the suite has loaded.
    pub(super) fn add_scripts(
        &self,
        observation: &mut Observation,
        watcher: &Watcher<'_>,
        links: &mut Links,
    ) {
        watcher.add_products(observation, Path::new(SCRIPTS_FOLDER));
        let makers = self.makers_in_full_run.iter();
        for (_, script) in makers.filter(|(path, _)| path.starts_with(SCRIPTS_FOLDER)) {
            let is_its_run = |maker: &Maker| matches!(maker, Maker::Step(step) if step == script);
            if self.out_dirs.values().any(is_its_run) {
                links.after.insert(script.clone());
            } else {
                links.lacking.insert(script.clone());
            }
        }
    }

    /// Makes a suite rest on the whole build if it has listed a folder that any crate may add to. The
    /// rustc that Cargo or rustdoc starts lists the libraries only to find those that it is told of.
    pub(super) fn add_listed_folders(
        &self,
        program: Program<'_>,
        (trace, built): (&Trace, &Built<'_>),
        observation: &mut Observation,
        watcher: &Watcher<'_>,
        links: &mut Links,
    ) {
        let is_listed = |name: &&str| {
            let mut sights = self.profiles.iter().map(|it| trace.seen.get(&it.join(name)));
            sights.any(|seen| matches!(seen, Some(Seen::Whole(PathState::Listing(_)))))
        };
        let is_told_of_libraries = || {
            matches!(program, Program::Doctests(_))
                || trace.seen.keys().any(|path| self.is_fingerprint(path))
        };
        let folders = [SCRIPTS_FOLDER, LIBRARIES_FOLDER].into_iter().filter(is_listed);
        for folder in folders.filter(|folder| *folder == SCRIPTS_FOLDER || !is_told_of_libraries())
        {
            watcher.add_products(observation, Path::new(folder));
            links.lacking.insert(needs::whole_build());
            links.sees_whole_build = true;
            let is_there = |product: &&Product| match product.kind {
                ProductKind::ScriptRun => folder == SCRIPTS_FOLDER,
                ProductKind::Library | ProductKind::SharedLibrary => folder == LIBRARIES_FOLDER,
                _ => false,
            };
            links.after.extend(built.products.iter().filter(is_there).map(|it| it.step.clone()));
        }
    }

    /// Cargo makes `CARGO_TARGET_TMPDIR` only in a build with an integration test.
    pub(super) fn add_temporary_folder(
        &self,
        trace: &Trace,
        observation: &mut Observation,
        watcher: &Watcher<'_>,
    ) {
        let mut folders = self.profiles.iter().map(|profile| profile.with_file_name("tmp"));
        if folders.any(|folder| trace.seen.contains_key(&folder)) {
            watcher.add_products(observation, Path::new(needs::TEMPORARY_FOLDER));
        }
    }

    /// The inputs that name what a suite leaves in the target folder, where another could find it, and
    /// the build's own files there that another could change under it.
    pub(super) fn shared_outputs(&self, trace: &Trace) -> InputStates {
        let out_dir =
            |path: &'_ Path| path.ancestors().find_map(|it| self.out_dirs.get_key_value(it));
        let is_product = |path: &Path| {
            let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
            self.product_names.contains(name)
        };
        let is_apart = |path: &Path| {
            let is_cargos = |profile: &PathBuf| match path.strip_prefix(profile) {
                Ok(inside) => inside
                    .iter()
                    .next()
                    .is_none_or(|name| layout::has_cargos_name(&profile.join(name))),
                Err(_) => path == profile.with_file_name("tmp"),
            };
            !self.profiles.iter().any(is_cargos)
        };
        let name = |path: &Path| {
            let inside = path.strip_prefix(&self.context.places().output).ok()?;
            Some(inside.as_os_str().as_encoded_bytes().to_vec())
        };
        let mut kinds = Vec::new();
        for path in &trace.written {
            let is_builds = self.files.contains_key(path) || out_dir(path).is_some();
            let has_left_trace = trace.has_left(path)
                || is_builds
                    && trace
                        .seen
                        .get(path)
                        .is_some_and(|seen| *seen != Seen::Whole(PathState::Absent));
            if has_left_trace && (is_product(path) || out_dir(path).is_some() || is_apart(path)) {
                kinds.extend(name(path).map(InputKind::LeftOutput));
            }
        }
        // The loader tries the folders of scripts in every process.
        let is_there =
            |(_, seen): &(&PathBuf, &Seen)| !matches!(seen, Seen::Whole(PathState::Absent));
        for (path, _) in trace.seen.iter().filter(is_there) {
            let product = (is_product(path) && self.files.contains_key(path)).then_some(path);
            let provided = product.or_else(|| Some(out_dir(path)?.0));
            kinds.extend(provided.and_then(|path| name(path)).map(InputKind::Provided));
        }
        kinds.into_iter().map(|kind| (kind.into(), ABSENT)).collect()
    }

    /// Whether a file in an `OUT_DIR` was written after the script had ended, and so by something else.
    fn is_newer_than_script(&self, file: &Path) -> bool {
        let mut out_dirs = file.ancestors().filter(|folder| self.out_dirs.contains_key(*folder));
        let end = out_dirs.next().and_then(|folder| modified(&ScriptFiles::of(folder).marker));
        end.is_some() && modified(file) > end
    }

    /// Whether a suite has used the target folder in a way that another place of it could break.
    pub(super) fn uses_target_folder(&self, trace: &Trace, observation: &Observation) -> bool {
        let is_output =
            |input: &Input| matches!(input.kind(), Some(InputKind::Path(Place::Output, ..)));
        let is_elsewhere = |path: &PathBuf| {
            let is_temporary = |profile: &PathBuf| path.starts_with(profile.with_file_name("tmp"));
            path.starts_with(&self.context.places().output)
                && !self.profiles.iter().any(is_temporary)
        };
        trace.presumed.iter().any(is_elsewhere) || observation.states.keys().any(is_output)
    }

    /// Whether any build has this folder. It may be missing when a skip is decided.
    fn is_cargos_folder(&self, path: &Path) -> bool {
        let is_of_profile = |profile: &PathBuf| match path.strip_prefix(profile) {
            Ok(inside) => {
                let mut own = CARGOS_FOLDERS.iter().chain([&EXAMPLES_FOLDER]);
                inside.as_os_str().is_empty() || own.any(|folder| inside.starts_with(folder))
            }
            Err(_) => profile.starts_with(path) || profile.with_file_name("tmp") == path,
        };
        self.profiles.iter().any(is_of_profile)
    }

    fn is_fingerprint(&self, path: &Path) -> bool {
        self.context.places().name(path).is_some_and(|(_, inside)| is_in_fingerprints(inside))
    }

    pub(super) fn profiles(&self) -> impl Iterator<Item = &Path> {
        self.profiles.iter().map(PathBuf::as_path)
    }

    fn is_in_own_profile(&self, path: &Path) -> bool {
        let places = self.context.places();
        let profile_of = |file: &Path| {
            let profile = self.profiles.iter().find(|profile| file.starts_with(profile))?;
            places.name(profile).map(|(_, name)| name.to_owned())
        };
        let own = profile_of(path);
        own.is_some() && self.files.keys().any(|file| profile_of(file) == own)
    }

    /// Whether a name on a path, less its hash, is that of a crate which can be edited.
    fn is_local(&self, path: &Path) -> bool {
        let inside = self.context.places().name(path).map_or(path, |(_, inside)| inside);
        inside.iter().filter_map(OsStr::to_str).any(|name| {
            let stem = name.split('.').next().unwrap_or_default();
            let stem = stem
                .rsplit_once('-')
                .filter(|(_, hash)| hash.len() == 16)
                .map_or(stem, |(stem, _)| stem);
            let stem = stem.replace('-', "_");
            self.local_names.contains(&stem)
                || stem.strip_prefix("lib").is_some_and(|stem| self.local_names.contains(stem))
        })
    }
}

/// The product that a step may mean by a path from a profile's folder, or the folder of products that
/// it has listed.
fn product_name(inside: &Path, seen: Seen) -> Option<&Path> {
    let folder = inside.parent().unwrap_or(inside);
    let name = inside.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let is_library =
        inside.extension().is_some_and(|ending| LIBRARY_ENDINGS.iter().any(|it| ending == *it));
    let is_examples = |path: &Path| path == Path::new(EXAMPLES_FOLDER);
    match seen {
        Seen::Whole(PathState::Listing(_)) => {
            (name.is_empty() || is_examples(inside)).then_some(inside)
        }
        Seen::Whole(PathState::Folder) => None,
        _ if is_examples(inside) => Some(inside),
        _ if layout::hash(inside).is_some() || LOADERS_FOLDERS.contains(&name) => None,
        _ if is_library && is_examples(folder) => Some(inside),
        _ if is_library => inside.file_name().map(Path::new),
        _ if name.contains('.') || CARGOS_FOLDERS.contains(&name) => None,
        _ => (folder.as_os_str().is_empty() || is_examples(folder)).then_some(inside),
    }
}

const NOT_BUILT_REMEDY: &str =
    "have it build in a folder of its own, such as one in CARGO_TARGET_TMPDIR";

fn not_built(path: &Path) -> String {
    format!("it uses {}, which this job has not built", path.display())
}

/// The files that `--extern NAME=PATH` names.
pub(super) fn externs(arguments: &[OsString]) -> impl Iterator<Item = &Path> {
    values_of(arguments, "--extern").filter_map(|value| {
        let bytes = value.as_encoded_bytes();
        Some(downwind_os::path_of_bytes(&bytes[memchr::memchr(b'=', bytes)? + 1..]))
    })
}

/// What a test's own call of Cargo reads to tell what is fresh. It then also looks at the outputs themselves.
fn is_bookkeeping(inside: &Path) -> bool {
    let is_of_script = ["output", "root-output", "stderr", "stdout", "invoked.timestamp"]
        .iter()
        .any(|name| inside.ends_with(name));
    is_of_script
        || inside.extension().is_some_and(|ending| ending == "d")
        || is_in_fingerprints(inside)
}

fn is_in_fingerprints(inside: &Path) -> bool {
    inside.iter().any(|name| name == ".fingerprint" || name == "fingerprint")
}
