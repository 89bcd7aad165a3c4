//! Paths inside a repository.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

/// A path from the repository root, as git stores it: any bytes, `/` between components, and no
/// `.` or `..`. The root is the empty path.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RepoPath(Arc<[u8]>);

impl RepoPath {
    /// Wraps a path that is already in git's form.
    pub fn new(path: impl AsRef<[u8]>) -> Self {
        Self(path.as_ref().into())
    }

    /// The repository root.
    pub fn root() -> Self {
        Self::default()
    }

    /// Whether this is the repository root.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The exact bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path as text, for JSON. Bytes that are not UTF-8 become U+FFFD.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.0.to_str_lossy()
    }

    /// The last component.
    pub fn file_name(&self) -> &[u8] {
        &self.0[self.last_separator().map_or(0, |at| at + 1)..]
    }

    /// The folder that holds this path. The root is its own parent.
    pub fn parent(&self) -> Self {
        Self::new(&self.0[..self.last_separator().unwrap_or(0)])
    }

    fn last_separator(&self) -> Option<usize> {
        self.0.iter().rposition(|&byte| byte == b'/')
    }

    /// This path, then each folder above it, ending with the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |path| (!path.is_root()).then(|| path.parent()))
    }

    /// Appends a path that holds no `.` or `..`.
    pub fn child(&self, name: impl AsRef<[u8]>) -> Self {
        match name.as_ref() {
            [] => self.clone(),
            name if self.is_root() => Self::new(name),
            name => Self::new([&self.0, &b"/"[..], name].concat()),
        }
    }

    /// Appends a relative path by its text alone, without regard to symbolic links.
    /// `None` if the result is outside the repository.
    pub fn join(&self, relative: impl AsRef<[u8]>) -> Option<Self> {
        let relative = relative.as_ref();
        if relative.starts_with(b"/") {
            return None;
        }
        let mut path = Vec::with_capacity(self.0.len() + 1 + relative.len());
        path.extend_from_slice(&self.0);
        for component in relative.split(|&byte| byte == b'/') {
            match component {
                b"" | b"." => {}
                b".." if path.is_empty() => return None,
                b".." => path.truncate(path.rfind_byte(b'/').unwrap_or(0)),
                name => {
                    if !path.is_empty() {
                        path.push(b'/');
                    }
                    path.extend_from_slice(name);
                }
            }
        }
        Some(Self::new(path))
    }

    /// The rest of this path below `folder`; empty for the folder itself.
    pub fn relative_to(&self, folder: &Self) -> Option<&[u8]> {
        match self.0.strip_prefix(folder.as_bytes())? {
            rest if folder.is_root() || rest.is_empty() => Some(rest),
            rest => rest.strip_prefix(b"/"),
        }
    }

    /// The relative path that leads here from `folder`.
    pub fn spelt_from(&self, folder: &Self) -> String {
        let ups = folder.ancestors().take_while(|ancestor| !self.is_within(ancestor)).count();
        let common = folder.ancestors().nth(ups).unwrap_or_default();
        let rest = Self::new(self.relative_to(&common).unwrap_or_default());
        "../".repeat(ups) + &if rest.is_root() { ".".into() } else { rest.to_text() }
    }

    /// Whether this is `folder` or lies below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        self.relative_to(folder).is_some()
    }
}

/// Shows the path on one line: control characters are escaped, so a file name cannot pose as
/// another line of a log.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() {
            return f.write_str(".");
        }
        for chunk in <[u8]>::utf8_chunks(&self.0) {
            for character in chunk.valid().chars() {
                if character.is_control() {
                    write!(f, "{}", character.escape_default())?;
                } else {
                    write!(f, "{character}")?;
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

impl fmt::Debug for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn join_normalises_and_stops_at_the_root() {
        let folder = RepoPath::new("crates/a");
        assert_eq!(folder.join("./src//../../b/"), Some(RepoPath::new("crates/b")));
        assert_eq!(folder.join("../.."), Some(RepoPath::root()));
        assert_eq!(folder.join("../../.."), None);
        assert_eq!(folder.join("/etc"), None);
    }

    #[test]
    fn a_name_prefix_is_not_a_folder() {
        let path = RepoPath::new("api-client/x");
        assert!(!path.is_within(&RepoPath::new("api")));
        assert_eq!(path.relative_to(&RepoPath::new("api-client")), Some(&b"x"[..]));
        assert!(path.is_within(&RepoPath::root()));
    }

    #[test]
    fn any_name_is_shown_on_one_line() {
        assert_eq!(RepoPath::new(b"a\n\xff\xc3\xa9").to_string(), "a\\n\\xffé");
    }
}
