//! Where a store is.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use downwind_engine::failure::Failure;
use downwind_engine::ports::Store;

use crate::environment::Environment;
use crate::error::Error;
use crate::{clickhouse, s3, sqlite};

/// Where a store is. No way of printing it shows a user or password.
#[derive(Clone)]
pub enum Address {
    /// A SQLite file.
    File(PathBuf),
    /// A ClickHouse database.
    ClickHouse(clickhouse::Location),
    /// A prefix in an S3 bucket.
    S3(s3::Location),
    /// A URL that names no store. Only its scheme is kept, since the rest may hold a password.
    Unusable(String, Failure),
}

impl Address {
    /// Reads a path or URL. A relative path starts at `folder`.
    pub fn new(text: &OsStr, folder: &Path) -> Self {
        let lossy = text.to_string_lossy();
        let Some((scheme, rest)) = lossy.split_once("://") else {
            return Self::File(folder.join(text));
        };
        let address = match scheme {
            "sqlite" | "file" => Ok(Self::File(folder.join(rest))),
            "clickhouse+http" => clickhouse::Location::parse("http", rest).map(Self::ClickHouse),
            "clickhouse+https" => clickhouse::Location::parse("https", rest).map(Self::ClickHouse),
            "s3" => s3::Location::parse(rest).map(Self::S3),
            _ => Err(Error::Scheme(scheme.to_owned())),
        };
        address.unwrap_or_else(|error| Self::Unusable(scheme.to_owned(), error.at("the store")))
    }

    /// The files that the store may write, which are no inputs of any test.
    pub fn files(&self) -> Vec<PathBuf> {
        let Self::File(path) = self else { return Vec::new() };
        let with_suffix = |suffix| {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            PathBuf::from(name)
        };
        ["", "-wal", "-shm", "-journal"].map(with_suffix).into()
    }

    /// Opens the store, and creates it if there is none.
    pub fn open(&self) -> Result<Box<dyn Store>, Failure> {
        self.open_in(&Environment::of_process())
    }

    /// As [`Self::open`], with other variables than this process's.
    pub fn open_in(&self, environment: &Environment) -> Result<Box<dyn Store>, Failure> {
        Ok(match self {
            Self::File(path) => Box::new(sqlite::Sqlite::open(path)?),
            Self::ClickHouse(place) => Box::new(clickhouse::ClickHouse::open(place, environment)?),
            Self::S3(place) => Box::new(s3::S3::open(place, environment)?),
            Self::Unusable(_, failure) => return Err(failure.clone()),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::ClickHouse(place) => place.fmt(f),
            Self::S3(place) => place.fmt(f),
            Self::Unusable(scheme, _) => write!(f, "{scheme}://"),
        }
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(text: &str) -> Address {
        Address::new(text.as_ref(), Path::new("/here"))
    }

    #[test]
    fn an_address_prints_without_its_credentials() {
        for (text, shown) in [
            ("results.db", "/here/results.db"),
            ("clickhouse+http://me:hunter2@db.test:8123/ci", "clickhouse+http://db.test:8123/ci"),
            ("clickhouse+https://[::1]/ci/", "clickhouse+https://[::1]/ci"),
            ("s3://bucket", "s3://bucket"),
            ("s3://bucket/a b/é/", "s3://bucket/a b/é"),
        ] {
            assert_eq!(format!("{:?}", address(text)), shown);
        }
    }

    #[test]
    fn a_bad_url_is_refused_and_never_quoted() {
        for text in [
            "clickhouse+http://",
            "clickhouse+http://me:hunter2@db.test",
            "clickhouse+http://me:12/hunter2@db.test/ci",
            "clickhouse+http://me:hunter2#@db.test/ci",
            "clickhouse+http://db.test/ci?password=hunter2",
            "clickhouse+http://db.test/hunter2`;",
            "clickhouse://me:hunter2@db.test/ci",
            "s3://",
            "s3://me:hunter2@bucket/ci",
            "s3://me/hunter2@bucket/ci",
            "s3://bucket/ci?secret=hunter2",
            "s3://bucket/../hunter2",
        ] {
            let Address::Unusable(_, failure) = address(text) else { panic!("{text}") };
            assert!(!format!("{failure:?} {}", address(text)).contains("hunter2"), "{failure:?}");
        }
    }
}
