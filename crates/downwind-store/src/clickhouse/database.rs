//! Sends statements to one database, and sorts out what the server answers.
//!
//! It changes a setting only to write, since a read-only user may not.

use std::cell::OnceCell;
use std::time::{Duration, Instant};

use clickhouse::query::{Query, RowCursor};
use clickhouse::{Client, RowOwned, RowRead, RowWrite};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioExecutor;

use super::location::Location;
use crate::environment::Environment;
use crate::error::{Error, ServerFault};
use crate::network::{AUTHORITIES, LONGEST_SILENCE, authorities, cryptography, with_causes};

/// Less than any server's default for keeping a connection open.
const LONGEST_IDLE: Duration = Duration::from_secs(2);
const LONGEST_DELETE: Duration = Duration::from_secs(30 * 60);
const DELETE_AGAIN_AFTER: Duration = Duration::from_secs(60);

pub(super) struct Database {
    client: Client,
    pub(super) name: String,
    /// Whether `async_insert` is on for this user. It is asked before the first write.
    buffers_inserts: OnceCell<bool>,
}

/// The rows of an answer, as they arrive.
pub(super) struct Rows<T>(RowCursor<T>);

impl<T: RowOwned + RowRead> Rows<T> {
    pub(super) fn of(query: Query) -> Result<Self, Error> {
        query.fetch().map(Self).map_err(|error| classify(&error, ServerFault::ReadRefused))
    }

    pub(super) async fn next(&mut self) -> Result<Option<T>, Error> {
        with_time_limit(self.0.next(), ServerFault::ReadRefused).await
    }
}

pub(super) async fn all<T: RowOwned + RowRead>(query: Query) -> Result<Vec<T>, Error> {
    let mut rows = Rows::of(query)?;
    let mut all = Vec::new();
    while let Some(row) = rows.next().await? {
        all.push(row);
    }
    Ok(all)
}

/// The answer of an aggregate.
pub(super) async fn number(query: Query) -> Result<u64, Error> {
    Ok(all::<u64>(query).await?.pop().unwrap_or(0))
}

impl Database {
    pub(super) fn new(
        location: &Location,
        [user, password]: [Option<String>; 2],
        environment: &Environment,
    ) -> Result<Self, Error> {
        let mut roots = rustls::RootCertStore::empty();
        if location.server.starts_with("https:") {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots.add_parsable_certificates(authorities(environment, AUTHORITIES)?);
        }
        let tls = rustls::ClientConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Server(ServerFault::Other, error.to_string()))?
            .with_root_certificates(roots);
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let https = HttpsConnectorBuilder::new()
            .with_tls_config(tls.with_no_client_auth())
            .https_or_http()
            .enable_http1();
        let mut http = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
        http.pool_idle_timeout(LONGEST_IDLE);
        let client = match proxy_for(&location.server, environment) {
            Some(proxy) => {
                let mut tunnel = Tunnel::new(proxy.uri().clone(), tcp);
                if let Some(login) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                Client::with_http_client(http.build(https.wrap_connector(tunnel)))
            }
            None => Client::with_http_client(http.build(https.wrap_connector(tcp))),
        };
        // Validation needs a wire format that older servers lack.
        let mut client = client.with_url(&location.server).with_validation(false);
        if user.is_some() || password.is_some() {
            client = client.with_user(user.as_deref().unwrap_or("default"));
            client = client.with_password(password.unwrap_or_default());
        }
        Ok(Self { client, name: location.database.clone(), buffers_inserts: OnceCell::new() })
    }

    /// `$marks` in the statement stands for that table. Text from users goes in through `bind`.
    pub(super) fn query(&self, statement: &str) -> Query {
        self.client.query(&self.with_tables(statement))
    }

    fn with_tables(&self, statement: &str) -> String {
        statement.replace('$', &format!("`{}`.downwind_", self.name))
    }

    pub(super) async fn change(&self, statement: &str) -> Result<(), Error> {
        with_time_limit(self.query(statement).execute(), ServerFault::WriteRefused).await
    }

    /// Up to a million rows make one block, which the server writes whole or not at all.
    pub(super) async fn insert<T: RowOwned + RowWrite>(
        &self,
        table: &str,
        rows: &[T],
    ) -> Result<(), Error> {
        if rows.is_empty() {
            return Ok(());
        }
        let table = self.with_tables(table);
        let refused = ServerFault::WriteRefused;
        let mut insert =
            with_time_limit(self.client.insert_unescaped::<T>(&table), refused).await?;
        // A buffered insert is written later, and by no user, which a constraint on the user refuses.
        if self.buffers_inserts().await? {
            insert = insert.with_setting("async_insert", "0");
        }
        for row in rows {
            with_time_limit(insert.write(row), refused).await?;
        }
        with_time_limit(insert.end(), refused).await
    }

    async fn buffers_inserts(&self) -> Result<bool, Error> {
        if let Some(&known) = self.buffers_inserts.get() {
            return Ok(known);
        }
        let statement =
            "SELECT count() FROM system.settings WHERE name = 'async_insert' AND value = '1'";
        let count = number(self.query(statement)).await?;
        Ok(*self.buffers_inserts.get_or_init(|| count > 0))
    }

    /// Deletes rows, and waits until they are gone.
    pub(super) async fn delete(&self, table: &str, condition: &str) -> Result<(), Error> {
        let began = Instant::now();
        let mut asked = None::<Instant>;
        let remaining = format!("SELECT count() FROM {table} WHERE {condition}");
        while number(self.query(&remaining)).await? > 0 {
            if began.elapsed() > LONGEST_DELETE {
                let cause = format!("it did not delete rows within {LONGEST_DELETE:?}");
                return Err(Error::Server(ServerFault::Other, cause));
            }
            // A deletion does not cover rows that are written after it began.
            if asked.is_none_or(|asked| asked.elapsed() > DELETE_AGAIN_AFTER) {
                self.change(&format!("ALTER TABLE {table} DELETE WHERE {condition}")).await?;
                asked = Some(Instant::now());
            }
            let pause = (began.elapsed() / 4).clamp(Duration::from_millis(10), LONGEST_IDLE);
            tokio::time::sleep(pause).await;
        }
        Ok(())
    }
}

/// The proxy that the usual variables name for an encrypted connection.
fn proxy_for(server: &str, environment: &Environment) -> Option<Intercept> {
    let first =
        |names: &[&str]| names.iter().find_map(|name| environment.get(name)).unwrap_or_default();
    let matcher = Matcher::builder()
        .https(first(&["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"]))
        .no(first(&["NO_PROXY", "no_proxy"]));
    matcher.build().intercept(&server.parse().ok()?)
}

async fn with_time_limit<T>(
    call: impl Future<Output = clickhouse::error::Result<T>>,
    refused: ServerFault,
) -> Result<T, Error> {
    let answer = tokio::time::timeout(LONGEST_SILENCE, call).await;
    answer
        .unwrap_or(Err(clickhouse::error::Error::TimedOut))
        .map_err(|error| classify(&error, refused))
}

/// The server's code tells what happened. Its HTTP status does not.
fn classify(error: &clickhouse::error::Error, refused: ServerFault) -> Error {
    const UNKNOWN_TABLE: u32 = 60;
    const UNKNOWN_DATABASE: u32 = 81;
    const READONLY: u32 = 164;
    const UNKNOWN_USER: u32 = 192;
    const REQUIRED_PASSWORD: u32 = 194;
    const DATABASE_ACCESS_DENIED: u32 = 291;
    const VIOLATED_CONSTRAINT: u32 = 469;
    const ACCESS_DENIED: u32 = 497;
    const AUTHENTICATION_FAILED: u32 = 516;

    let clickhouse::error::Error::BadResponse(text) = error else {
        return Error::Server(ServerFault::Other, with_causes(error));
    };
    let digits = text.strip_prefix("Code: ").and_then(|rest| rest.split(['.', ',']).next());
    let fault = match digits.and_then(|digits| digits.parse().ok()) {
        Some(UNKNOWN_TABLE | UNKNOWN_DATABASE) => ServerFault::Absent,
        Some(READONLY | DATABASE_ACCESS_DENIED | VIOLATED_CONSTRAINT | ACCESS_DENIED) => refused,
        Some(UNKNOWN_USER..=REQUIRED_PASSWORD | AUTHENTICATION_FAILED) => {
            ServerFault::BadCredentials
        }
        _ => ServerFault::Other,
    };
    let text = text.replace("e.displayText() = ", "").replace(", e.what() = DB::Exception", "");
    Error::Server(fault, text.lines().next().unwrap_or_default().to_owned())
}
