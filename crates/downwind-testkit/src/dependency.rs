//! One dependency in a fixture's manifest.

/// A dependency. A plain name converts to [`Dep::path`].
#[derive(Clone, Debug)]
pub struct Dep {
    package: String,
    origin: Origin,
    table: &'static str,
    platform: Option<String>,
    alias: Option<String>,
    extra_keys: Vec<String>,
}

#[derive(Clone, Debug)]
enum Origin {
    /// The folder is known only once the workspace is complete.
    Path,
    Key(String),
}

impl Dep {
    fn new(package: &str, origin: Origin) -> Self {
        Self {
            package: package.into(),
            origin,
            table: "dependencies",
            platform: None,
            alias: None,
            extra_keys: Vec::new(),
        }
    }

    /// On another crate of the same fixture.
    pub fn path(package: &str) -> Self {
        Self::new(package, Origin::Path)
    }

    /// On a published crate.
    pub fn registry(package: &str, requirement: &str) -> Self {
        Self::new(package, Origin::Key(format!("version = {requirement:?}")))
    }

    /// On the default branch of a git repository.
    pub fn git(package: &str, url: &str) -> Self {
        Self::new(package, Origin::Key(format!("git = {url:?}")))
    }

    /// On an entry of `[workspace.dependencies]`.
    pub fn inherited(package: &str) -> Self {
        Self::new(package, Origin::Key("workspace = true".into()))
    }

    /// Makes it a dev-dependency.
    pub fn dev(self) -> Self {
        Self { table: "dev-dependencies", ..self }
    }

    /// Makes it a build-dependency.
    pub fn build(self) -> Self {
        Self { table: "build-dependencies", ..self }
    }

    /// Limits it to a platform, such as `cfg(unix)`.
    pub fn platform(self, platform: &str) -> Self {
        Self { platform: Some(platform.into()), ..self }
    }

    /// Imports it under another name.
    pub fn renamed(self, alias: &str) -> Self {
        Self { alias: Some(alias.into()), ..self }
    }

    /// Makes it optional.
    pub fn optional(mut self) -> Self {
        self.extra_keys.push("optional = true".into());
        self
    }

    /// Turns on some of its features.
    pub fn features(mut self, features: &[&str]) -> Self {
        self.extra_keys.push(format!("features = {features:?}"));
        self
    }

    pub(crate) fn table(&self) -> String {
        match &self.platform {
            Some(platform) => format!("target.'{platform}'.{}", self.table),
            None => self.table.into(),
        }
    }

    pub(crate) fn line(&self, locate: &dyn Fn(&str) -> String) -> String {
        let mut keys = vec![match &self.origin {
            Origin::Path => format!("path = {:?}", locate(&self.package)),
            Origin::Key(key) => key.clone(),
        }];
        if self.alias.is_some() {
            keys.push(format!("package = {:?}", self.package));
        }
        keys.extend(self.extra_keys.iter().cloned());
        format!("{} = {{ {} }}\n", self.alias.as_ref().unwrap_or(&self.package), keys.join(", "))
    }
}

impl From<&str> for Dep {
    fn from(package: &str) -> Self {
        Self::path(package)
    }
}
