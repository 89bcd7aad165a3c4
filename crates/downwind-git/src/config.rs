//! The few settings that downwind has to know itself. Each costs a process, so ask only at need.

use bstr::ByteSlice;

use crate::error::Result;
use crate::repository::{GitFolder, records};

/// Which modes the file system can hold.
#[derive(Clone, Copy)]
pub(crate) struct ModeSupport {
    pub executable_bit: bool,
    pub symlinks: bool,
}

pub(crate) fn mode_support(repository: &GitFolder) -> Result<ModeSupport> {
    let settings = matching(repository, "--type=bool", r"^core\.(filemode|symlinks)$")?;
    let enabled = |name: &str| {
        settings.iter().rfind(|(key, _)| key == name).is_none_or(|(_, value)| value == "true")
    };
    Ok(ModeSupport { executable_bit: enabled("core.filemode"), symlinks: enabled("core.symlinks") })
}

pub(crate) fn remotes(repository: &GitFolder) -> Result<Vec<String>> {
    let output = repository.git(&["remote"]).stdout()?;
    Ok(output.to_str_lossy().lines().map(str::to_owned).collect())
}

/// The remotes that have promised the objects that a partial clone lacks.
pub(crate) fn promisor_remotes(repository: &GitFolder) -> Result<Vec<String>> {
    let pattern = r"^(remote\..*\.promisor|extensions\.partialclone)$";
    let mut remotes = Vec::new();
    for (key, value) in matching(repository, "--type=bool-or-str", pattern)? {
        let remote = match key.strip_prefix("remote.") {
            Some(rest) if value == "true" => rest.strip_suffix(".promisor"),
            Some(_) => None,
            None => Some(value.as_str()),
        };
        if let Some(remote) = remote.map(str::to_owned)
            && !remotes.contains(&remote)
        {
            remotes.push(remote);
        }
    }
    Ok(remotes)
}

fn matching(repository: &GitFolder, kind: &str, pattern: &str) -> Result<Vec<(String, String)>> {
    let output =
        repository.git(&["config", "-z", kind, "--get-regexp", pattern]).stdout_or_nothing()?;
    let setting = |record: &[u8]| {
        let (key, value) = record.split_once_str("\n").unwrap_or((record, b""));
        (key.to_str_lossy().into_owned(), value.to_str_lossy().into_owned())
    };
    Ok(records("config", &output, 0)?.map(setting).collect())
}
