//! The packages of one revision, as Cargo and their manifests describe them.

mod config;
mod description;
mod load;
mod locate;
mod manifest;
mod metadata;
mod package;
mod skeleton;

pub(crate) use config::places;
pub(crate) use description::{LockfilePlace, Workspace};
pub(crate) use load::{KnownWorkspaces, load, manifests_key};
pub(crate) use locate::{nearest_manifest, top_folder, top_folders};
pub(crate) use manifest::is_dependency_table;
pub(crate) use metadata::target_kind;
pub(crate) use package::{
    CargoTarget, Dependency, DependencyKind, LOCKFILE, MANIFEST, Origin, Package, TargetKind,
};
pub(crate) use skeleton::{Skeleton, may_be_target};
