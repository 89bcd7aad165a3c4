//! Path patterns that users write in config.

use downwind_schema::path::RepoPath;
use globset::{Candidate, GlobBuilder, GlobSet, GlobSetBuilder};

use super::tree::{FileId, Tree};

/// A set of patterns. A pattern that matches a folder matches every file below it.
#[derive(Clone, Debug, Default)]
pub struct PathGlobs {
    patterns: Vec<RepoPath>,
    set: GlobSet,
}

/// A pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct GlobError {
    /// The position of the pattern in its list.
    pub index: usize,
    /// What is wrong with it.
    pub cause: String,
}

impl PathGlobs {
    /// Compiles patterns that are relative to `folder`. `*` stays within one component.
    pub fn new(folder: &RepoPath, patterns: &[impl AsRef<str>]) -> Result<Self, GlobError> {
        let folder = RepoPath::new(globset::escape(&folder.to_text()));
        let mut set = GlobSetBuilder::new();
        let mut anchored = Vec::new();
        for (index, pattern) in patterns.iter().map(AsRef::as_ref).enumerate() {
            let refuse = |cause: String| GlobError { index, cause };
            if pattern.is_empty() || pattern.starts_with('!') {
                return Err(refuse("a pattern cannot be empty or start with `!`".to_owned()));
            }
            let path = folder
                .join(pattern)
                .ok_or_else(|| refuse(format!("`{pattern}` is outside the repository")))?;
            for path in [&path, &path.child("**")] {
                let glob = GlobBuilder::new(&path.to_text()).literal_separator(true).build();
                set.add(glob.map_err(|error| refuse(error.kind().to_string()))?);
            }
            anchored.push(path);
        }
        let set = set.build().map_err(|error| GlobError { index: 0, cause: error.to_string() })?;
        Ok(Self { patterns: anchored, set })
    }

    /// The pattern, relative to `folder`, that matches exactly one file.
    pub fn pattern_for(path: &RepoPath, folder: &RepoPath) -> String {
        globset::escape(&path.spelt_from(folder)).replace('\\', "[\\\\]")
    }

    /// The patterns, from the repository root.
    pub fn patterns(&self) -> &[RepoPath] {
        &self.patterns
    }

    /// Whether a file matches.
    pub fn matches(&self, path: &RepoPath) -> bool {
        !self.set.is_empty() && self.set.is_match_candidate(&Candidate::from_bytes(path.as_bytes()))
    }

    /// The patterns that match no file of a tree.
    pub fn unmatched(&self, tree: &Tree) -> Vec<&RepoPath> {
        let mut is_used = vec![false; self.patterns.len()];
        for file in self.files(tree) {
            for glob in
                self.set.matches_candidate(&Candidate::from_bytes(tree[file].path.as_bytes()))
            {
                // Each pattern is two globs.
                is_used[glob / 2] = true;
            }
        }
        self.patterns
            .iter()
            .zip(is_used)
            .filter(|(_, is_used)| !is_used)
            .map(|(pattern, _)| pattern)
            .collect()
    }

    /// For each pattern, the path at or below which all its matches are.
    pub fn plain_starts(&self) -> impl Iterator<Item = RepoPath> {
        let is_plain =
            |folder: &RepoPath| !folder.as_bytes().iter().any(|byte| b"*?[{\\".contains(byte));
        self.patterns
            .iter()
            .map(move |pattern| pattern.ancestors().find(is_plain).unwrap_or_default())
    }

    /// The files of a tree that match.
    pub fn files(&self, tree: &Tree) -> Vec<FileId> {
        let mut files: Vec<FileId> = self
            .plain_starts()
            .flat_map(|start| tree.at_or_below(&start))
            .filter(|&file| self.matches(&tree[file].path))
            .collect();
        files.sort_unstable();
        files.dedup();
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_are_anchored_and_folders_match_their_files() {
        let globs = PathGlobs::new(&RepoPath::new("r[s]"), &["*.sh", "../web/"]).unwrap();
        let matches = |path| globs.matches(&RepoPath::new(path));
        assert!(matches("r[s]/a.sh") && matches("web/deep/x"));
        assert!(!matches("r[s]/sub/a.sh") && !matches("a.sh") && !matches("web2/x"));
    }

    #[test]
    fn the_suggested_pattern_matches_its_file() {
        let folder = RepoPath::new("rust");
        let path = RepoPath::new("web/[id]{a}.ts");
        let globs = PathGlobs::new(&folder, &[PathGlobs::pattern_for(&path, &folder)]).unwrap();
        assert!(globs.matches(&path));
    }

    #[test]
    fn a_bad_pattern_is_named_by_position() {
        assert_eq!(PathGlobs::new(&RepoPath::root(), &["a", "../b"]).unwrap_err().index, 1);
        assert_eq!(PathGlobs::new(&RepoPath::root(), &["a[", "b"]).unwrap_err().index, 0);
    }
}
