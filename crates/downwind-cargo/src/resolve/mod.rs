//! Dependency and feature resolution, by Cargo, in a skeleton.

mod lockfile;
mod units;

use std::process::Command;
use std::sync::Arc;

use bstr::ByteSlice;
use downwind_core::registry::ROOT_PATCH;
use downwind_core::{Digest, Encoder};
use serde::{Deserialize, Serialize};

pub(crate) use lockfile::Lockfile;
pub(crate) use units::{Unit, Units};

use crate::CargoArgs;
use crate::error::Error;
use crate::files::Files;
use crate::tool::{self, CargoVersion};
use crate::unit_call::UnitCall;
use crate::workspace::{Package, Skeleton, Workspace};

/// What the full call of one unit would build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Resolution {
    /// As Cargo leaves it: complete even if the revision's is stale or missing.
    pub(crate) lockfile: Lockfile,
    pub(crate) units: Units,
}

/// Resolves one revision.
pub(crate) struct Resolver<'a> {
    pub(crate) files: &'a Files<'a>,
    pub(crate) workspace: &'a Workspace,
    pub(crate) call: UnitCall<'a>,
    /// The lockfile to start from.
    pub(crate) lockfile: Option<Arc<[u8]>>,
}

/// A skeleton that Cargo can resolve in.
pub(crate) struct Sandbox<'a> {
    resolver: &'a Resolver<'a>,
    skeleton: Skeleton,
    pub(crate) platforms: Vec<String>,
}

impl Workspace {
    /// Covers all in the manifests that resolution depends on, by meaning.
    pub(crate) fn resolution_key(&self) -> Digest {
        let mut encoder = Encoder::new("resolved manifests");
        for package in &self.packages {
            encoder.bytes(package.folder.as_bytes()).number(package.is_member.into());
            encoder.digest(&package.library_meaning).digest(&package.test_meaning);
        }
        let matters =
            |key: &str| key == "workspace.resolver" || ROOT_PATCH.patterns().contains(&key);
        for (key, meaning) in self.root_keys.iter().filter(|(key, _)| matters(key)) {
            encoder.bytes(key).digest(meaning);
        }
        encoder.finish()
    }
}

impl<'a> Resolver<'a> {
    pub(crate) fn resolve(&self, cargo: &CargoVersion) -> Result<Resolution, Error> {
        let key = self.memo_key(cargo).0;
        if let Some(resolution) = self.files.contents.memo.get(&key) {
            return Ok(resolution);
        }
        let sandbox = self.sandbox(cargo)?;
        let units = sandbox.units(&self.call.members)?;
        let path = self.workspace.lockfile();
        let text = std::fs::read(sandbox.skeleton.path(&path))?;
        let resolution = Resolution { lockfile: Lockfile::parse(&path, &text)?, units };
        // If Cargo had to choose a version, it may choose another tomorrow.
        let packages = &resolution.lockfile.packages;
        if self.lockfile.as_deref() == Some(&text)
            || packages.iter().all(|package| package.source.is_none())
        {
            self.files.contents.remember(&key, &resolution);
        }
        Ok(resolution)
    }

    pub(crate) fn sandbox(&'a self, cargo: &CargoVersion) -> Result<Sandbox<'a>, Error> {
        let skeleton = Skeleton::new(self.files)?;
        if let Some(text) = &self.lockfile {
            std::fs::write(skeleton.path(&self.workspace.lockfile()), text)?;
        }
        Ok(Sandbox { resolver: self, skeleton, platforms: self.platforms(cargo) })
    }

    fn folder(&self) -> std::path::PathBuf {
        self.files.contents.source.on_disk(&self.workspace.folder)
    }

    /// Always named, since only then does `cargo tree` keep the host's units apart.
    fn platforms(&self, cargo: &CargoVersion) -> Vec<String> {
        let config = tool::config(&self.folder(), &self.call.env);
        match config
            .ok()
            .and_then(|config| config.build_target_for_cli(&self.call.args.platforms).ok())
        {
            Some(configured) if !configured.is_empty() => configured,
            _ if !self.call.args.platforms.is_empty() => self.call.args.platforms.clone(),
            _ => vec![cargo.host.clone()],
        }
    }

    /// Covers all that a resolution depends on.
    pub(crate) fn memo_key(&self, cargo: &CargoVersion) -> Digest {
        let mut encoder = Encoder::new("resolution");
        encoder
            .digest(&self.workspace.resolution_key())
            .bytes(self.lockfile.as_deref().unwrap_or_default());
        encoder
            .bytes(&cargo.version)
            .list(&self.platforms(cargo))
            .list(&self.call.args.feature_flags(|_| true))
            .list(&self.call.args.global);
        encoder.list(&Vec::from_iter(self.call.members.iter().map(|package| &package.name)));
        let macros = self.call.members.iter().filter(|package| package.is_macro_with_programs());
        encoder.list(&Vec::from_iter(macros.map(|package| &package.name)));
        encoder.list(&Vec::from_iter(self.call.env.iter().flat_map(|(name, value)| [name, value])));
        // `--cfg` flags decide which platform dependencies apply.
        for path in cargo_config2::Walk::new(&self.folder()) {
            encoder.bytes(std::fs::read(path).unwrap_or_default());
        }
        let mut flags = Vec::from_iter(
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().ends_with(b"RUSTFLAGS")),
        );
        flags.sort();
        flags
            .iter()
            .fold(&mut encoder, |encoder, (name, value)| {
                encoder.bytes(name.as_encoded_bytes()).bytes(value.as_encoded_bytes())
            })
            .finish()
    }
}

impl Sandbox<'_> {
    /// What building `members` together compiles.
    pub(crate) fn units(&self, members: &[&Package]) -> Result<Units, Error> {
        let Resolver { workspace, call: UnitCall { args, .. }, .. } = self.resolver;
        let mut command = self.cargo("tree");
        command.args(units::TREE_FORMAT).args(package_flags(workspace, members, args));
        command.args(self.platforms.iter().map(|platform| format!("--target={platform}")));
        let output =
            tool::answer(&mut command, "tree").map_err(|error| self.skeleton.translate(error))?;
        let checkout = self.resolver.files.contents.source.root();
        let portable = [&self.skeleton.top, checkout]
            .iter()
            .fold(output, |text, top| text.replace(format!("({}", top.display()), "(."));
        let unreadable =
            || Error::Output { command: "tree", cause: "it is not a dependency tree".to_owned() };
        let mut units = Units::parse(&portable.to_str_lossy()).ok_or_else(unreadable)?;
        for member in members.iter().filter(|member| member.is_macro_with_programs()) {
            units.link_tests_of_macro(&member.name);
        }
        Ok(units)
    }

    /// The output of `cargo metadata` for every package that a build can need.
    pub(crate) fn metadata(&self, host: &str) -> Result<Vec<u8>, Error> {
        let mut command = self.cargo("metadata");
        command.arg("--format-version=1").args(self.resolver.call.args.feature_flags(|_| true));
        let platforms = self.platforms.iter().map(String::as_str).chain([host]);
        tool::answer(
            command.args(platforms.map(|platform| format!("--filter-platform={platform}"))),
            "metadata",
        )
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = tool::cargo(&self.resolver.folder(), subcommand);
        command.arg("--manifest-path").arg(self.skeleton.path(&self.resolver.workspace.manifest()));
        command.args(&self.resolver.call.args.global).envs(&self.resolver.call.env);
        command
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
    let others =
        Vec::from_iter(workspace.members().filter(|package| !chosen.contains(&*package.name)));
    // A feature that no member has is kept, so that Cargo reports it.
    let accepts = |packages: &[&Package], feature: &str| {
        packages.iter().any(|package| package.accepts_feature(feature))
    };
    let features =
        args.feature_flags(|feature| accepts(members, feature) || !accepts(&others, feature));
    let excluded = others.iter().map(|package| format!("--exclude={}", package.name));
    ["--workspace".to_owned()].into_iter().chain(excluded).chain(features).collect()
}
