//! What one Cargo build has made, as its messages tell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cargo_metadata::BuildScript;
use downwind_schema::ids::Suite;
use foldhash::HashSet;

use super::built_features::BuiltFeatures;
use super::product::{Download, Output, Product, name_and_version, title};
use crate::graph::Part;
use crate::workspace::Package;

/// What came of a build.
#[derive(Default)]
pub(crate) struct Built<'a> {
    pub(crate) succeeded: bool,
    /// What did not compile.
    pub(crate) broken: Vec<(&'a Package, Part)>,
    /// A crate without the standard library was told to unwind on a panic.
    pub(crate) cannot_unwind: bool,
    /// The test binaries of every member that was built.
    pub(crate) executables: BTreeMap<Suite, PathBuf>,
    pub(crate) outputs: Vec<Output<'a>>,
    pub(crate) products: Vec<Product>,
    pub(crate) downloads: Vec<Download>,
    /// Every file that Cargo has named, those of third-party crates too.
    pub(crate) files: HashSet<PathBuf>,
    /// Those of programs that were built only to see that they compile. No test may find them.
    pub(crate) only_compiled: Vec<PathBuf>,
    pub(crate) features: BuiltFeatures,
    /// The runs of build scripts, those of third-party crates too.
    pub(crate) scripts: Vec<Script>,
    /// The packages of the repository that a profile optimises.
    pub(crate) optimised: Vec<&'a Package>,
    /// Flags for rustc may optimise any package.
    pub(crate) has_optimising_flags: bool,
}

/// One run of a build script.
pub(crate) struct Script {
    pub(crate) package_id: String,
    /// What it sets for rustc and for its package's tests.
    pub(crate) env: Vec<(String, String)>,
    pub(crate) out_dir: PathBuf,
    /// Folders of libraries, each perhaps after its kind and a `=`.
    pub(crate) linked_paths: Vec<String>,
}

impl<'a> Built<'a> {
    /// With a later build that makes no test binaries.
    pub(crate) fn and(mut self, mut later: Self) -> Self {
        self.outputs.append(&mut later.outputs);
        self.products.append(&mut later.products);
        self.downloads.append(&mut later.downloads);
        self.files.extend(later.files);
        self.scripts.append(&mut later.scripts);
        self.optimised.append(&mut later.optimised);
        Self { succeeded: later.succeeded, broken: later.broken, ..self }
    }

    /// `None` for a third-party crate.
    pub(crate) fn package_of(&self, id: &str) -> Option<&'a Package> {
        self.outputs.iter().find(|output| output.package_id == id).map(|output| output.package)
    }
}

impl Script {
    pub(crate) fn package_name(&self) -> &str {
        name_and_version(&self.package_id).0
    }

    /// Whether its package has one of these labels of nodes. A crate of the repository is labelled
    /// by its name alone.
    pub(crate) fn is_among(&self, labels: &HashSet<&str>) -> bool {
        labels.contains(&*title(&self.package_id)) || labels.contains(self.package_name())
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
