//! Which cache the user's options name.

use std::fmt;
use std::path::PathBuf;

use super::options::Options;

/// A cache. An address may hold credentials, which `Display` leaves out.
pub(crate) enum CacheAddress {
    Grpc(String),
    Http(String),
    Disk(PathBuf),
}

impl CacheAddress {
    /// The shared cache if there is one, since a disk cache beside it only mirrors one machine.
    pub(crate) fn of(options: &Options) -> Option<Self> {
        let remote = options.value("remote_cache").or_else(|| options.value("remote_executor"));
        let is_http = |url: &str| {
            let scheme = url.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
            matches!(scheme.as_deref(), Some("http" | "https"))
        };
        match remote {
            Some(url) if is_http(url) => Some(Self::Http(url.to_owned())),
            Some(url) => Some(Self::Grpc(url.to_owned())),
            None => options.value("disk_cache").map(|path| Self::Disk(options.resolve(path))),
        }
    }

    /// Whether a pass is written to the cache that the options name.
    pub(crate) fn is_written_under(options: &Options) -> bool {
        let uploads = options.switch("remote_upload_local_results").unwrap_or(true);
        match Self::of(options) {
            Some(Self::Disk(_)) => true,
            Some(_) => uploads || options.value("remote_executor").is_some(),
            None => false,
        }
    }
}

impl fmt::Display for CacheAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Grpc(url) | Self::Http(url) => {
                let url = downwind_os::redact(url);
                f.write_str(&url.split('?').next().unwrap_or_default().replace("***@", ""))
            }
            Self::Disk(folder) => folder.display().fmt(f),
        }
    }
}
