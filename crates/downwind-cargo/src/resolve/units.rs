//! Which features each package is built with, from `cargo tree`.
//!
//! `cargo metadata` merges the features of build scripts and macros with those of ordinary code,
//! which Cargo itself keeps apart. `cargo tree` uses the resolver of the real build.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

/// The arguments that make `cargo tree` print what [`BuildUnits::parse`] reads.
pub(super) const TREE_FORMAT: &[&str] =
    &["--edges=normal,build,dev", "--charset=ascii", "--prefix=indent", "--format={f}|{p}"];

/// One package as it is compiled for one side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BuildUnit {
    /// Name, version and, unless it is from crates.io, source.
    pub(crate) package: String,
    /// It runs during the build, for a build script or a macro.
    pub(crate) on_host: bool,
    pub(crate) features: String,
    pub(crate) dependencies: Vec<usize>,
    pub(crate) dev_dependencies: Vec<usize>,
}

/// All that a build of some members compiles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct BuildUnits {
    pub(crate) all: Vec<BuildUnit>,
    /// The units whose tests are built, by member name.
    pub(crate) roots: Vec<(String, usize)>,
}

/// One package line of the tree.
struct Line<'a> {
    depth: usize,
    features: &'a str,
    package: &'a str,
    /// The heading that it stands under, such as `[build-dependencies]`.
    heading: &'a str,
}

impl Line<'_> {
    fn label(&self) -> (&str, &str) {
        (self.package, self.features)
    }
}

impl BuildUnit {
    pub(crate) fn name(&self) -> &str {
        self.package.split(' ').next().unwrap_or_default()
    }

    /// Name and version.
    pub(crate) fn title(&self) -> &str {
        self.package.split(" (").next().unwrap_or_default()
    }
}

impl BuildUnits {
    /// `None` if the text is not such a tree.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let lines = lines(text)?;
        // A member that is built for both sides is listed twice at the top, with nothing to say
        // which is which. The host's copy is the one that also shows below a build dependency.
        let mut seen_on_host = HashSet::default();
        loop {
            let sides = sides(&lines, &seen_on_host);
            let below_top =
                lines.iter().zip(&sides).filter(|(line, on_host)| **on_host && line.depth > 0);
            let known = seen_on_host.len();
            seen_on_host.extend(below_top.map(|(line, _)| line.label()));
            if seen_on_host.len() == known {
                return Some(Self::link(&lines, &sides));
            }
        }
    }

    fn link(lines: &[Line<'_>], sides: &[bool]) -> Self {
        let mut units = Self::default();
        let mut known = HashMap::default();
        let mut parents: Vec<usize> = Vec::new();
        for (line, &on_host) in lines.iter().zip(sides) {
            let unit = *known.entry((line.label(), on_host)).or_insert_with(|| {
                let package = downwind_os::redact(line.package).into_owned();
                let features = line.features.to_owned();
                units.all.push(BuildUnit {
                    package,
                    on_host,
                    features,
                    dependencies: Vec::new(),
                    dev_dependencies: Vec::new(),
                });
                units.all.len() - 1
            });
            parents.truncate(line.depth);
            match parents.last() {
                Some(&parent) if line.heading == "[dev-dependencies]" => {
                    units.all[parent].dev_dependencies.push(unit)
                }
                Some(&parent) => units.all[parent].dependencies.push(unit),
                None if on_host && !is_macro(line) => {}
                None => units.roots.push((units.all[unit].name().to_owned(), unit)),
            }
            parents.push(unit);
        }
        units
    }

    /// Cargo builds a macro's integration tests for the target, and the tree shows its dependencies
    /// only for the host. So they also need each copy for the target that has features.
    pub(super) fn link_tests_of_macro(&mut self, member: &str) {
        let needed = self.needed_by(|name| name == member);
        let packages: HashSet<_> = needed.iter().map(|&unit| &self.all[unit].package).collect();
        let is_copy = |unit: &BuildUnit| {
            !unit.on_host && !unit.features.is_empty() && packages.contains(&unit.package)
        };
        let copies: Vec<_> = (0..self.all.len()).filter(|&unit| is_copy(&self.all[unit])).collect();
        for (_, root) in self.roots.iter().filter(|(name, _)| name == member) {
            self.all[*root].dev_dependencies.extend(&copies);
        }
    }

    /// Makes a macro's twin what it stands for: the macro's package as its tests are built.
    pub(super) fn adopt_twin(&mut self, member: &str, twin: &str) {
        let Some(&(_, root)) = self.roots.iter().find(|(name, _)| name == member) else { return };
        for (_, copy) in self.roots.extract_if(.., |(name, _)| name == twin) {
            self.all[copy].package = self.all[root].package.clone();
            let needed = std::mem::take(&mut self.all[copy].dev_dependencies);
            self.all[root].dev_dependencies.extend(needed.into_iter().chain([copy]));
        }
    }

    /// An artifact dependency for a platform of its own can be built twice, and the tree shows it
    /// once. So its user may need any copy of it, and of the packages below it.
    pub(super) fn link_all_copies(&mut self, user: &str, dependency: &str) {
        let named = |name: &str| -> Vec<usize> {
            (0..self.all.len()).filter(|&unit| self.all[unit].name() == name).collect()
        };
        let below = self.reached_from(named(dependency));
        let packages: HashSet<&String> =
            below.iter().map(|&unit| &self.all[unit].package).collect();
        let copies: Vec<usize> = (0..self.all.len())
            .filter(|&unit| packages.contains(&self.all[unit].package))
            .collect();
        for unit in named(user) {
            self.all[unit].dependencies.extend(&copies);
        }
    }

    /// The units that the tests of the `wanted` members need.
    pub(crate) fn needed_by(&self, wanted: impl Fn(&str) -> bool) -> HashSet<usize> {
        let roots = self.roots.iter().filter(|(name, _)| wanted(name));
        let starts =
            roots.flat_map(|(_, root)| self.all[*root].dev_dependencies.iter().chain([root]));
        self.reached_from(starts.copied().collect())
    }

    fn reached_from(&self, mut pending: Vec<usize>) -> HashSet<usize> {
        let mut needed = HashSet::default();
        while let Some(unit) = pending.pop() {
            if needed.insert(unit) {
                pending.extend(&self.all[unit].dependencies);
            }
        }
        needed
    }
}

fn is_macro(line: &Line<'_>) -> bool {
    line.package.contains(" (proc-macro)")
}

fn lines(text: &str) -> Option<Vec<Line<'_>>> {
    let mut found: Vec<Line<'_>> = Vec::new();
    let mut headings: Vec<&str> = Vec::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        let mut rest = line;
        while let Some(inner) =
            ["|   ", "    ", "|-- ", "`-- "].iter().find_map(|indent| rest.strip_prefix(indent))
        {
            rest = inner;
        }
        let depth = (line.len() - rest.len()) / 4;
        if rest.starts_with('[') {
            *headings.get_mut(depth)? = rest;
            continue;
        }
        let (features, package) = rest.split_once('|')?;
        let heading = if depth == 0 { "" } else { headings.get(depth - 1)? };
        found.push(Line { depth, features, package: package.trim_end_matches(" (*)"), heading });
        headings.truncate(depth);
        headings.push("");
    }
    (!found.is_empty()).then_some(found)
}

/// Whether each line is for the host, given the labels that are known to be built there.
fn sides(lines: &[Line<'_>], seen_on_host: &HashSet<(&str, &str)>) -> Vec<bool> {
    let mut tops: HashMap<&str, Vec<usize>> = HashMap::default();
    for (position, line) in lines.iter().enumerate().filter(|(_, line)| line.depth == 0) {
        tops.entry(line.package).or_default().push(position);
    }
    let mut parents = Vec::new();
    let side = |(position, line): (usize, &Line<'_>)| {
        parents.truncate(line.depth);
        let on_host = is_macro(line)
            || match parents.last() {
                Some(&parent) => parent || line.heading == "[build-dependencies]",
                // Of two equal labels, Cargo prints the host's first.
                None => {
                    let copies = &tops[line.package];
                    let host_copy =
                        copies.iter().find(|&&copy| seen_on_host.contains(&lines[copy].label()));
                    copies.len() > 1 && host_copy == Some(&position)
                }
            };
        parents.push(on_host);
        on_host
    };
    lines.iter().enumerate().map(side).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_copies_of_a_member_keep_their_own_features() {
        let tree = "|b v1.0.0 (b)\n`-- y|s v1.0.0\n\n|b v1.0.0 (b)\n`-- x|s v1.0.0\n\n\
                    |c v1.0.0 (c)\n[build-dependencies]\n`-- |b v1.0.0 (b) (*)\n\
                    [dev-dependencies]\n`-- |t v1.0.0\n";
        let units = BuildUnits::parse(tree).unwrap();
        let needs = |member: &str| {
            let show =
                |unit: usize| format!("{}{}", units.all[unit].name(), units.all[unit].features);
            let mut names: Vec<_> =
                units.needed_by(|name| name == member).into_iter().map(show).collect();
            names.sort();
            names
        };
        assert_eq!(needs("b"), ["b", "sx"]);
        assert_eq!(needs("c"), ["b", "c", "sy", "t"]);
    }

    #[test]
    fn other_text_is_refused() {
        assert!(BuildUnits::parse("").is_none() && BuildUnits::parse("warning").is_none());
        assert!(BuildUnits::parse("    `-- |deep v1.0.0").is_none());
    }
}
