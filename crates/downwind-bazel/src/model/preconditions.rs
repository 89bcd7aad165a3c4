//! What a model rests on outside its tree, in a form that can be checked without Bazel.

use std::path::{Path, PathBuf};
use std::{env, fs};

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use serde::{Deserialize, Serialize};

use super::disk::{hash_file, sorted_names};
use crate::query::layout::on_disk;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Precondition {
    /// The file that is started as Bazel.
    Program,
    Variable(String),
    /// A file that git does not track, or its absence.
    InCheckout(RepoPath),
    /// A path from the home folder, which differs among machines that are otherwise alike.
    AtHome(PathBuf),
    Elsewhere(PathBuf),
}

/// Each precondition with the digest that it had.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ModelPreconditions(Vec<(Precondition, Digest)>);

/// Where preconditions are looked up.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub(crate) checkout: &'a Path,
    pub(crate) program: &'a Path,
}

impl Precondition {
    pub(crate) fn outside(path: PathBuf) -> Self {
        let from_home = env::home_dir().and_then(|home| Some(path.strip_prefix(home).ok()?.into()));
        from_home.map_or(Self::Elsewhere(path), Self::AtHome)
    }

    fn digest(&self, machine: Machine<'_>) -> Digest {
        let path = match self {
            Self::Program => locate_program(machine.program),
            Self::Variable(name) => {
                let value = env::var_os(name).map(|value| value.into_encoded_bytes());
                return Encoder::new("premise").bytes(name).list(value.as_slice()).finish();
            }
            Self::InCheckout(path) => Some(on_disk(machine.checkout, path)),
            Self::AtHome(path) => env::home_dir().map(|home| home.join(path)),
            Self::Elsewhere(path) => Some(path.clone()),
        };
        path.and_then(|path| state_of(&path)).unwrap_or_default()
    }
}

impl ModelPreconditions {
    pub(super) fn record(
        preconditions: impl IntoIterator<Item = Precondition>,
        machine: Machine<'_>,
    ) -> Self {
        let valued = |precondition: Precondition| {
            let digest = precondition.digest(machine);
            (precondition, digest)
        };
        Self(preconditions.into_iter().map(valued).collect())
    }

    /// Takes the present state of some files of the checkout, once what Bazel wrote there is undone.
    pub(crate) fn renew(&mut self, paths: &[RepoPath], machine: Machine<'_>) {
        for (precondition, digest) in &mut self.0 {
            if matches!(precondition, Precondition::InCheckout(path) if paths.contains(path)) {
                *digest = precondition.digest(machine);
            }
        }
    }

    pub(crate) fn hold(&self, machine: Machine<'_>) -> bool {
        self.0.iter().all(|(precondition, digest)| precondition.digest(machine) == *digest)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Precondition> {
        self.0.iter().map(|(precondition, _)| precondition)
    }
}

/// The content of a file, or the names in a folder.
fn state_of(path: &Path) -> Option<Digest> {
    if fs::metadata(path).ok()?.is_file() {
        return hash_file(path).ok();
    }
    let names = sorted_names(path).ok()?;
    let names: Vec<_> = names.iter().map(|name| name.as_encoded_bytes()).collect();
    Some(Encoder::new("folder").list(&names).finish())
}

/// The file that is started for a program's name or path.
pub(super) fn locate_program(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.to_owned());
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}
