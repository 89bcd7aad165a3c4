//! What is to be observed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use downwind_core::repo::NamePatterns;

/// The places that matter to a trace. No path has a link in it.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// A file in this folder is hashed before a step writes it, since its old content is an input.
    pub checkout: PathBuf,
    /// The folders of the build's output.
    pub outputs: Vec<PathBuf>,
    /// Nothing at or below these paths is recorded.
    pub ignored: Vec<PathBuf>,
    /// These are left out of the listings of their folders.
    pub unlisted: Vec<PathBuf>,
    /// The ports and sockets of the services that read no file of the checkout.
    pub harmless_services: NamePatterns,
}

/// Says where steps begin.
pub trait Steps: Sync {
    /// What a program is that is started outside any step. With `None`, it is not observed.
    fn role(&self, launch: &dyn Launch) -> Option<Role>;

    /// The step that a program begins, if it is started within the step `outer` and is no part of that.
    fn inner_step(&self, _outer: &str, _launch: &dyn Launch) -> Option<String> {
        None
    }

    /// Hears that a step is about to do something which the trace will make fail.
    fn on_disturbance(&self, _step: &str) {}
}

/// What a program that is about to start works for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// The step with this name. Several programs may start for one step.
    Step(String),
    /// Every step, as a script does that prepares for them.
    Common,
}

/// A program that is about to start.
pub trait Launch {
    /// Its file, with no link in the path.
    fn program(&self) -> &Path;

    /// Its arguments, from its own name on.
    fn arguments(&self) -> &[OsString];

    /// The value of one of its variables.
    fn variable(&self, name: &str) -> Option<OsString>;

    /// All of them, each as `NAME=VALUE`.
    fn variables(&self) -> &[Vec<u8>];
}
