//! Finds the config file.

use std::path::{Path, PathBuf};

use downwind_schema::path::RepoPath;

use super::checker::check_config;
use super::file::File;
use super::settings::{CONFIG_FILE, Config};
use super::text::ConfigText;
use crate::failure::Failure;
use crate::repository::{Repository, with_real_folder};

/// Where a workspace's config is looked for.
#[derive(Clone, Copy)]
pub struct ConfigSearch<'a> {
    /// The checkout, if there is one.
    pub repository: Option<&'a dyn Repository>,
    /// The top folder of the workspace.
    pub workspace: &'a Path,
    /// The file that the user has named instead.
    pub named: Option<&'a Path>,
    /// The top-level keys that belong to build systems.
    pub backend_keys: &'a [&'a str],
}

impl ConfigSearch<'_> {
    /// Reads the named file, or else the nearest one at or above the workspace. With neither, all
    /// settings have their defaults.
    pub fn load(self) -> Result<Config, Failure> {
        let in_repository = |path: &Path| self.repository?.inside(path);
        let workspace = in_repository(self.workspace).unwrap_or_default();
        let Some(path) = self.named.map(Path::to_owned).or_else(|| self.nearest()) else {
            let config = check_config(ConfigText::default(), &workspace, self.backend_keys)?;
            return Ok(Config { path: self.workspace.join(CONFIG_FILE), ..config });
        };
        let file = with_real_folder(&path).and_then(|path| in_repository(&path));
        let name = file.as_ref().map_or_else(|| path.display().to_string(), ToString::to_string);
        let folder = file.as_ref().map_or(workspace, RepoPath::parent);
        let config = check_config(ConfigText::read(&path, name)?, &folder, self.backend_keys)?;
        Ok(Config { path, file, ..config })
    }

    fn nearest(&self) -> Option<PathBuf> {
        let top = self.repository.map_or(self.workspace, Repository::root);
        let folders = self.workspace.ancestors().take_while(|folder| folder.starts_with(top));
        folders.map(|folder| folder.join(CONFIG_FILE)).find(|path| path.symlink_metadata().is_ok())
    }
}

/// The JSON Schema of the keys that belong to no build system.
pub fn shared_config_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    generator.root_schema_for::<File>()
}
