//! Dependency and feature resolution, by Cargo, in a skeleton.

mod host_flags;
mod lockfile;
mod twins;
mod units;

use std::cell::OnceCell;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use bstr::ByteSlice;
use downwind_schema::digest::{Digest, Encoder};
use serde::{Deserialize, Serialize};

use crate::args::CargoArgs;
use crate::bounded;
use crate::cargo_config::{self, Layers};
use crate::error::Error;
use crate::files::Files;
use crate::tool::{self, CargoVersion, LOCKFILE_KEY};
use crate::unit_call::UnitCall;
use crate::workspace::{
    Dependency, LOCKFILE, Package, Skeleton, TargetKind, Workspace, may_be_target,
};
use host_flags::HostFlags;

pub(crate) use host_flags::run_as_rustc_wrapper;
pub(crate) use lockfile::Lockfile;
pub(crate) use units::{BuildUnit, BuildUnits};

/// What the full call of one unit would build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Resolution {
    /// As Cargo leaves it: complete even if the revision's is stale or missing.
    pub(crate) lockfile: Lockfile,
    pub(crate) units: BuildUnits,
}

/// Resolves one revision.
pub(crate) struct Resolver<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) workspace: &'a Workspace,
    pub(crate) call: UnitCall<'a>,
    /// The lockfile to start from.
    pub(crate) lockfile: Option<Arc<[u8]>>,
    /// Cargo's config, which is that of the checkout for every revision.
    pub(crate) layers: Layers,
}

/// A skeleton that Cargo can resolve in.
pub(crate) struct Sandbox<'a> {
    resolver: &'a Resolver<'a>,
    /// The skeleton with no twins in it. It is made on first use.
    plain: OnceCell<Skeleton>,
    pub(crate) platforms: Vec<String>,
    host_flags: Option<HostFlags>,
}

/// What one call of `cargo tree` has shown, and the lockfile that it has left.
struct Tree {
    units: BuildUnits,
    lockfile: Vec<u8>,
}

impl<'a> Resolver<'a> {
    pub(crate) fn resolve(&self, cargo: &CargoVersion) -> Result<Resolution, Error> {
        let key = self.memo_key(cargo).0;
        if let Some(resolution) = self.files.contents.memo.get(&key) {
            return Ok(resolution);
        }
        let path = self.workspace.lockfile();
        let Tree { units, lockfile } = self.sandbox(cargo)?.resolve(&self.call.members)?;
        let lockfile = Lockfile::parse(&path, &lockfile)?;
        // If Cargo had to choose a version, it may choose another tomorrow.
        let given = self.lockfile.as_deref().and_then(|text| Lockfile::parse(&path, text).ok());
        let is_settled = given.is_some_and(|given| given.meaning() == lockfile.meaning())
            || lockfile.packages.iter().all(|package| package.source.is_none());
        let resolution = Resolution { lockfile, units };
        if is_settled {
            self.files.contents.remember(&key, &resolution);
        }
        Ok(resolution)
    }

    pub(crate) fn sandbox(&'a self, cargo: &CargoVersion) -> Result<Sandbox<'a>, Error> {
        let host_flags = if self.named_platforms().is_empty() {
            HostFlags::of(&self.layers, cargo)?
        } else {
            None
        };
        Ok(Sandbox {
            resolver: self,
            plain: OnceCell::new(),
            platforms: self.platforms(cargo),
            host_flags,
        })
    }

    fn skeleton(&self, lockfile: Option<&[u8]>) -> Result<Skeleton, Error> {
        let skeleton = Skeleton::new(self.files)?;
        if let Some(text) = lockfile {
            std::fs::write(self.lockfile_in(&skeleton), text)?;
        }
        Ok(skeleton)
    }

    /// A skeleton's lockfile is in the usual place, wherever config puts the real one.
    fn lockfile_in(&self, skeleton: &Skeleton) -> PathBuf {
        skeleton.path(&self.workspace.folder.child(LOCKFILE))
    }

    fn folder(&self) -> PathBuf {
        self.files.contents.source.on_disk(&self.workspace.folder)
    }

    /// The platforms that the arguments or config name.
    fn named_platforms(&self) -> Vec<String> {
        let given = &self.call.args.platforms;
        let config = cargo_config::resolve(&self.layers).ok();
        let configured = config.and_then(|config| config.build_target_for_cli(given).ok());
        configured.unwrap_or_else(|| given.clone())
    }

    /// Always named, since only then does `cargo tree` keep the host's units apart.
    fn platforms(&self, cargo: &CargoVersion) -> Vec<String> {
        let named = self.named_platforms();
        if named.is_empty() { vec![cargo.host.clone()] } else { named }
    }

    /// Covers all that a resolution depends on.
    pub(crate) fn memo_key(&self, cargo: &CargoVersion) -> Digest {
        let mut encoder = Encoder::new("resolution");
        encoder
            .digest(&self.workspace.resolution_key())
            .bytes(self.lockfile.as_deref().unwrap_or_default());
        encoder
            .bytes(&cargo.version)
            .bytes(&cargo.host)
            .list(&self.named_platforms())
            .list(&self.call.args.feature_flags(|_| true))
            .list(&self.call.args.global);
        encoder.list(&self.call.members.iter().map(|package| &package.name).collect::<Vec<_>>());
        let macros = self.call.members.iter().filter(|package| package.is_macro_with_programs());
        encoder.list(&macros.map(|package| &package.name).collect::<Vec<_>>());
        encoder.list(
            &self.call.env.iter().flat_map(|(name, value)| [name, value]).collect::<Vec<_>>(),
        );
        // Cargo refuses a path crate that lacks its library or a binary, even one that it would not compile.
        let tree = self.files.tree;
        for package in self.workspace.packages.iter().filter(|package| !package.is_member) {
            for source in package.targets.iter().flat_map(|target| &target.source) {
                encoder.number(self.files.entry(source).is_some().into());
            }
            let files = tree.below(&package.folder).map(|file| &tree[file].path);
            let found = files.filter(|path| may_be_target(path)).map(|path| path.as_bytes());
            encoder.list(&found.collect::<Vec<_>>());
        }
        // Cargo reads manifests that the workspace knows nothing of, so the answer holds for this run alone.
        if self.workspace.has_outside_crates()
            || self.layers.all.iter().any(|layer| layer.table.contains_key("paths"))
        {
            encoder.bytes(self.files.contents.run.as_bytes());
        }
        // `--cfg` flags decide which platform dependencies apply.
        for layer in &self.layers.all {
            encoder.bytes(layer.table.to_string());
        }
        for (name, value) in &self.layers.variables {
            let name = name.as_encoded_bytes();
            let prefixes = ["CARGO_RESOLVER_", "CARGO_UNSTABLE_", "RUSTC"];
            if name.ends_with(b"RUSTFLAGS")
                || prefixes.iter().any(|start| name.starts_with_str(start))
            {
                encoder.bytes(name).bytes(value.as_encoded_bytes());
            }
        }
        encoder.finish()
    }
}

impl Sandbox<'_> {
    /// What building `members` together compiles.
    pub(crate) fn units(&self, members: &[&Package]) -> Result<BuildUnits, Error> {
        Ok(self.resolve(members)?.units)
    }

    fn plain(&self) -> Result<&Skeleton, Error> {
        if let Some(skeleton) = self.plain.get() {
            return Ok(skeleton);
        }
        let skeleton = self.resolver.skeleton(self.resolver.lockfile.as_deref())?;
        Ok(self.plain.get_or_init(|| skeleton))
    }

    fn resolve(&self, members: &[&Package]) -> Result<Tree, Error> {
        let Resolver { workspace, call, lockfile, .. } = self.resolver;
        let plain_tree = || self.tree(self.plain()?, members, &call.args);
        let macros: Vec<&Package> =
            members.iter().copied().filter(|member| member.is_macro_with_programs()).collect();
        // Only another macro can turn on a feature for the target that the tree does not show.
        let macro_count =
            call.members.iter().filter(|member| member.has(TargetKind::ProcMacro)).count();
        let mut tree = if macros.is_empty() || macro_count < 2 || workspace.unifies_host_features {
            let mut tree = plain_tree()?;
            for member in &macros {
                tree.units.link_tests_of_macro(&member.name);
            }
            tree
        } else {
            // The lockfile is most often complete and its crates fetched, and one call is then enough.
            let at_once = lockfile.as_deref().and_then(|text| {
                let tree = self.tree_with_twins(members, &macros, text).ok()?;
                let meaning =
                    |text| Some(Lockfile::parse(&workspace.lockfile(), text).ok()?.meaning());
                (meaning(text)? == meaning(&tree.lockfile)?).then_some(tree)
            });
            match at_once {
                Some(tree) => tree,
                None => self.tree_with_twins(members, &macros, &plain_tree()?.lockfile)?,
            }
        };
        let has_own_platform = |dependency: &Dependency| {
            dependency.artifact.is_some_and(|artifact| artifact.has_own_platform)
        };
        for package in &workspace.packages {
            for dependency in
                package.dependencies.iter().filter(|dependency| has_own_platform(dependency))
            {
                tree.units.link_all_copies(&package.name, &dependency.name);
            }
        }
        Ok(tree)
    }

    fn tree_with_twins(
        &self,
        members: &[&Package],
        macros: &[&Package],
        lockfile: &[u8],
    ) -> Result<Tree, Error> {
        let Resolver { files, workspace, call, .. } = self.resolver;
        let skeleton = self.resolver.skeleton(Some(lockfile))?;
        twins::add(&skeleton, files, workspace, macros)?;

        // The lockfile gains the twins, and all else that it needs has been fetched.
        let mut args = call.args.clone();
        args.global.retain(|flag| !matches!(&**flag, "--locked" | "--frozen"));
        args.stay_offline();
        for package in macros {
            let prefix = format!("{}/", package.name);
            let own = call.args.features.iter().filter_map(|feature| feature.strip_prefix(&prefix));
            args.features.extend(own.map(|feature| format!("{}/{feature}", twins::name(package))));
        }
        let mut tree = self.tree(&skeleton, members, &args)?;
        for package in macros {
            tree.units.adopt_twin(&package.name, &twins::name(package));
        }
        Ok(tree)
    }

    fn tree(
        &self,
        skeleton: &Skeleton,
        members: &[&Package],
        args: &CargoArgs,
    ) -> Result<Tree, Error> {
        let mut command = self.cargo("tree", skeleton, args)?;
        command.args(units::TREE_FORMAT).args(package_flags(
            self.resolver.workspace,
            members,
            args,
        ));
        command.args(self.platforms.iter().map(|platform| format!("--target={platform}")));
        let output =
            tool::answer(&mut command, "tree").map_err(|error| skeleton.translate(error))?;
        let checkout = self.resolver.files.contents.source.root();
        let portable = [&skeleton.top, checkout]
            .iter()
            .fold(output, |text, top| text.replace(format!("({}", top.display()), "(."));
        let unreadable =
            || Error::Output { command: "tree", cause: "it is not a dependency tree".to_owned() };
        let units = BuildUnits::parse(&portable.to_str_lossy()).ok_or_else(unreadable)?;
        let lockfile = bounded::read(&self.resolver.lockfile_in(skeleton)).map_err(|error| {
            Error::Syntax { path: self.resolver.workspace.lockfile(), cause: error.to_string() }
        })?;
        Ok(Tree { units, lockfile })
    }

    /// The output of `cargo metadata` for every package that a build can need.
    pub(crate) fn metadata(&self, host: &str) -> Result<Vec<u8>, Error> {
        let args = &self.resolver.call.args;
        let mut command = self.cargo("metadata", self.plain()?, args)?;
        command.arg("--format-version=1").args(args.feature_flags(|_| true));
        let platforms = self.platforms.iter().map(String::as_str).chain([host]);
        tool::answer(
            command.args(platforms.map(|platform| format!("--filter-platform={platform}"))),
            "metadata",
        )
    }

    fn cargo(
        &self,
        subcommand: &str,
        skeleton: &Skeleton,
        args: &CargoArgs,
    ) -> Result<Command, Error> {
        let resolver = self.resolver;
        let mut command = tool::cargo(&resolver.folder(), subcommand);
        command.arg("--manifest-path").arg(skeleton.path(&resolver.workspace.manifest()));
        command.args(&args.global).envs(&resolver.call.env);
        // Otherwise Cargo would read the checkout's lockfile, and write to it.
        if resolver.layers.get(LOCKFILE_KEY).is_some() {
            let path = toml::Value::from(resolver.lockfile_in(skeleton).to_string_lossy().as_ref());
            command.arg("--config").arg(format!("{LOCKFILE_KEY}={path}"));
        }
        if let Some(flags) = &self.host_flags {
            flags.apply(&mut command)?;
        }
        Ok(command)
    }
}

/// The arguments that select `members`, with the features that apply to them. `--package` would
/// be ambiguous where a third-party crate has a member's name.
pub(crate) fn package_flags(
    workspace: &Workspace,
    members: &[&Package],
    args: &CargoArgs,
) -> Vec<String> {
    let chosen: foldhash::HashSet<&str> = members.iter().map(|package| &*package.name).collect();
    let others: Vec<_> =
        workspace.members().filter(|package| !chosen.contains(&*package.name)).collect();
    // A feature that no member has is kept, so that Cargo reports it.
    let accepts = |packages: &[&Package], feature: &str| {
        packages.iter().any(|package| package.accepts_feature(feature))
    };
    let features =
        args.feature_flags(|feature| accepts(members, feature) || !accepts(&others, feature));
    let names = others.iter().map(|package| &package.name).chain(&workspace.excluded);
    let excluded = names.map(|name| format!("--exclude={name}"));
    ["--workspace".to_owned()].into_iter().chain(excluded).chain(features).collect()
}
