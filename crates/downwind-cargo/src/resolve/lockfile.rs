//! The package graph in `Cargo.lock`.

use downwind_schema::digest::{Digest, Encoder};
use downwind_schema::path::RepoPath;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::twins;
use crate::error::Error;
use crate::files::parse_toml;

/// Every package of every platform, with dependencies of all kinds merged.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Lockfile {
    pub(crate) packages: Vec<LockedPackage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LockedPackage {
    pub(crate) name: String,
    pub(crate) version: String,
    /// A digest of where it comes from, since the address may hold a secret. A path crate has none.
    pub(crate) source: Option<Digest>,
    pub(crate) checksum: String,
    /// Positions in [`Lockfile::packages`].
    pub(crate) dependencies: Vec<usize>,
}

#[derive(Deserialize)]
struct RawLockfile {
    #[serde(default)]
    package: Vec<RawPackage>,
}

#[derive(Deserialize)]
struct RawPackage {
    name: String,
    version: String,
    source: Option<String>,
    #[serde(default)]
    checksum: String,
    #[serde(default)]
    dependencies: Vec<String>,
    replace: Option<String>,
}

impl RawPackage {
    /// Whether `name`, `name version` or `name version (source)` can mean this package. The source
    /// is written without a git commit.
    fn answers_to(&self, reference: &str) -> bool {
        let mut parts = reference.splitn(3, ' ').skip(1);
        let own_source = self.source.as_deref().and_then(|source| source.split('#').next());
        parts.next().is_none_or(|version| version == self.version)
            && parts.next().is_none_or(|source| {
                source.trim_matches(['(', ')']).split('#').next() == own_source
            })
    }
}

impl Lockfile {
    pub(crate) fn parse(path: &RepoPath, text: &[u8]) -> Result<Self, Error> {
        let mut raw = parse_toml::<RawLockfile>(path, text)?.package;
        raw.retain(|package| package.source.is_some() || !twins::is_twin(&package.name));
        raw.sort_by(|a, b| (&a.name, &a.version, &a.source).cmp(&(&b.name, &b.version, &b.source)));
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::default();
        for (position, package) in raw.iter().enumerate() {
            by_name.entry(&package.name).or_default().push(position);
        }
        let find = |reference: &String| {
            let named =
                by_name.get(reference.split(' ').next().unwrap_or_default()).into_iter().flatten();
            let matches: Vec<_> =
                named.copied().filter(|&position| raw[position].answers_to(reference)).collect();
            // Among equals, the one written without a source is the path crate.
            let found = matches
                .iter()
                .find(|&&position| raw[position].source.is_none())
                .or(matches.first());
            let cause = || {
                format!(
                    "it depends on `{}`, which it does not list",
                    downwind_os::redact(reference)
                )
            };
            found.copied().ok_or_else(|| Error::Syntax { path: path.clone(), cause: cause() })
        };
        let locked = |package: &RawPackage| {
            let mut dependencies = package
                .dependencies
                .iter()
                .chain(&package.replace)
                .map(find)
                .collect::<Result<Vec<_>, _>>()?;
            dependencies.sort_unstable();
            Ok(LockedPackage {
                name: package.name.clone(),
                version: package.version.clone(),
                source: package.source.as_ref().map(|source| Digest::of("package source", source)),
                checksum: package.checksum.clone(),
                dependencies,
            })
        };
        Ok(Self { packages: raw.iter().map(locked).collect::<Result<_, Error>>()? })
    }

    /// The same for every way of writing the same graph.
    pub(crate) fn meaning(&self) -> Digest {
        let mut encoder = Encoder::new("lockfile");
        for package in &self.packages {
            encoder.bytes(&package.name).bytes(&package.version).bytes(&package.checksum);
            encoder
                .digest(&package.source.unwrap_or_default())
                .number(package.dependencies.len() as u64);
            for &position in &package.dependencies {
                encoder.number(position as u64);
            }
        }
        encoder.finish()
    }
}
