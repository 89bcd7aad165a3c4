//! What can go wrong with a store or an export.

use downwind_engine::failure::{Failure, FailureKind};
use downwind_schema::records::FORMAT;
use rusqlite::ErrorCode;

pub(crate) const CLICKHOUSE_URL: &str = "write it as `clickhouse+https://HOST:PORT/DATABASE`";
pub(crate) const S3_URL: &str = "write it as `s3://BUCKET/PREFIX`";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it has format {0}, and this downwind reads formats up to {FORMAT}")]
    Newer(u32),
    #[error("it is not downwind's")]
    Foreign,
    #[error("`{0}://` is no kind of store that downwind knows")]
    Scheme(String),
    /// The second is the form that the URL should have.
    #[error("its URL {0}")]
    Url(&'static str, &'static str),
    #[error("{0} {1}")]
    Variable(&'static str, &'static str),
    #[error("there are no credentials for it")]
    NoCredentials,
    #[error("a record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the object `{0}` cannot be read: {1}")]
    Object(String, serde_json::Error),
    #[error("{1}")]
    Server(ServerFault, String),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// The ways in which a call to a server fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ServerFault {
    /// The credentials are wrong.
    BadCredentials,
    /// The user may not read.
    ReadRefused,
    /// The user may not write this.
    WriteRefused,
    /// There is no such bucket, database or table.
    Absent,
    /// Someone else changed what upkeep was changing.
    Contended,
    /// The server lacks what the call needs.
    Unsupported,
    /// The network, TLS, or the server itself.
    Other,
}

impl Error {
    pub(crate) fn fault(&self) -> Option<ServerFault> {
        if let Self::Server(fault, _) = self { Some(*fault) } else { None }
    }

    /// The failure of the store or file that `place` names.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Failure {
        let (kind, verb) = match self.fault() {
            Some(ServerFault::WriteRefused) => (FailureKind::ReadOnly, "write to"),
            _ => (FailureKind::Usage, "use"),
        };
        Failure { kind, cause: format!("cannot {verb} {place}: {self}"), fix: self.fix().into() }
    }

    fn fix(&self) -> &'static str {
        let code = if let Self::Sqlite(error) = self { error.sqlite_error_code() } else { None };
        match (self, code) {
            (Self::Newer(_), _) => "upgrade downwind, or use another store",
            (Self::Scheme(_), _) => {
                "give the path of a SQLite file, `clickhouse+https://HOST:PORT/DATABASE` or \
                 `s3://BUCKET/PREFIX`"
            }
            (Self::Url(_, form), _) => form,
            (Self::Variable(..), _) => "correct that variable",
            (Self::NoCredentials, _) => {
                "set DOWNWIND_AWS_ACCESS_KEY_ID and DOWNWIND_AWS_SECRET_ACCESS_KEY, or \
                 DOWNWIND_AWS_METADATA=true to use the role of this machine or container"
            }
            (Self::Foreign, _) | (_, Some(ErrorCode::NotADatabase)) => {
                "name a store or export that downwind wrote, or a new one"
            }
            (Self::Record(_), _) | (_, Some(ErrorCode::DatabaseCorrupt)) => {
                "it is damaged; restore it, or delete it and start again"
            }
            (Self::Io(error), _) if error.kind() == std::io::ErrorKind::InvalidData => {
                "name a file that `downwind store export` wrote"
            }
            (Self::Object(..), _) => "it is damaged; restore it, or start again at another prefix",
            (Self::Server(ServerFault::BadCredentials, _), _) => {
                "check the credentials in the environment"
            }
            (Self::Server(ServerFault::ReadRefused, _), _) => {
                "let this user list and read the store"
            }
            (Self::Server(ServerFault::WriteRefused, _), _) => {
                "use credentials that may write there"
            }
            (Self::Server(ServerFault::Absent, _), _) => {
                "check its name; create a bucket yourself, and a database by running \
                 `downwind store stats` as a user who may create tables"
            }
            (Self::Server(ServerFault::Unsupported, _), _) => {
                "if it is about deleting, set AWS_DISABLE_BULK_DELETE=true; or else use another server"
            }
            (Self::Server(ServerFault::Contended, _), _) => "try again when other upkeep has ended",
            (Self::Server(ServerFault::Other, _), _) => {
                "check the address and the server; name a private certificate authority in \
                 DOWNWIND_STORE_CA"
            }
            (_, Some(ErrorCode::DatabaseBusy)) => "wait for the program that has locked it",
            _ => "check the path, its permissions and the free space",
        }
    }
}
