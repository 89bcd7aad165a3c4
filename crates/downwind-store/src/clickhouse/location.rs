//! The URL of a ClickHouse store.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::environment::Environment;
use crate::error::{CLICKHOUSE_URL, Error};

/// A database on a ClickHouse server.
#[derive(Clone)]
pub struct Location {
    /// The scheme, host and port.
    pub(super) server: String,
    /// It holds nothing that SQL would need escaped.
    pub(super) database: String,
    user: Option<String>,
    password: Option<String>,
}

impl Location {
    pub(crate) fn parse(scheme: &str, rest: &str) -> Result<Self, Error> {
        let refuse = |why| Error::Url(why, CLICKHOUSE_URL);
        let url = Url::parse(&format!("{scheme}://{rest}"))
            .map_err(|_| refuse("has no valid host and port"))?;
        if url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("takes no `?` or `#`"));
        }
        let database = url.path().trim_matches('/');
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
        if database.is_empty() || !database.bytes().all(is_plain) {
            return Err(refuse("must end in a database name of letters, digits, `_` and `-`"));
        }
        let decoded = |text: &str| {
            (!text.is_empty()).then(|| percent_decode_str(text).decode_utf8_lossy().into_owned())
        };
        let user = decoded(url.username());
        let password = url.password().and_then(decoded);
        if user.iter().chain(&password).any(|text| text.contains(char::is_control)) {
            return Err(refuse("has a line break or another control character in its credentials"));
        }
        let server = url.origin().ascii_serialization();
        Ok(Self { server, database: database.to_owned(), user, password })
    }

    /// The user and the password, each from the URL or else from the environment.
    pub(super) fn login(&self, environment: &Environment) -> Result<[Option<String>; 2], Error> {
        let either = |own: &Option<String>, variable| match own {
            Some(own) => Ok(Some(own.clone())),
            None => environment.header(variable).map(|value| value.map(str::to_owned)),
        };
        Ok([either(&self.user, "CLICKHOUSE_USER")?, either(&self.password, "CLICKHOUSE_PASSWORD")?])
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "clickhouse+{}/{}", self.server, self.database)
    }
}
