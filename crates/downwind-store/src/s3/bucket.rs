//! The objects below one prefix, by names that are relative to it.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{
    Attribute, Attributes, GetOptions, GetResult, ObjectMeta, ObjectStore, PutMode, PutOptions,
    UpdateVersion,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ServerFault};
use crate::network::with_causes;

/// How many requests are in flight at once.
const AT_ONCE: usize = 64;
const DATE: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("downwind-at"));

pub(super) struct Bucket {
    pub(super) client: AmazonS3,
    pub(super) prefix: Path,
}

/// An object in a listing.
pub(super) struct Listed {
    pub(super) name: String,
    pub(super) size: u64,
    /// The second at which the server took it.
    pub(super) written: i64,
}

impl Listed {
    pub(super) fn is_older_than(&self, age: Duration) -> bool {
        Timestamp::now().as_second() - self.written > age.as_secs() as i64
    }
}

/// Does `work` for many items at once. The results keep their order, and the first error ends it.
pub(super) async fn for_all<I, T>(
    items: impl IntoIterator<Item = I>,
    work: impl AsyncFn(I) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let work = &work;
    let calls = stream::iter(items.into_iter().enumerate())
        .map(|(index, item)| async move { work(item).await.map(|result| (index, result)) });
    let mut results: Vec<_> = calls.buffer_unordered(AT_ONCE).try_collect().await?;
    results.sort_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

impl Bucket {
    fn path(&self, name: &str) -> Result<Path, Error> {
        Path::parse(format!("{}/{name}", self.prefix))
            .map_err(|error| Error::Server(ServerFault::Other, error.to_string()))
    }

    fn listed(&self, object: ObjectMeta) -> Listed {
        let name = object.location.as_ref().get(self.prefix.as_ref().len()..).unwrap_or_default();
        let name = name.trim_start_matches('/').to_owned();
        Listed { name, size: object.size, written: object.last_modified.timestamp() }
    }

    /// The objects below a folder, page by page, and only those that sort after `after`.
    pub(super) fn listing(
        &self,
        folder: &str,
        after: Option<&str>,
    ) -> Result<impl Stream<Item = Result<Listed, Error>> + use<'_>, Error> {
        let folder = self.path(folder)?;
        let objects = match after {
            Some(name) => self.client.list_with_offset(Some(&folder), &self.path(name)?),
            None => self.client.list(Some(&folder)),
        };
        Ok(objects.map_ok(|object| self.listed(object)).map_err(unreadable))
    }

    pub(super) async fn list(&self, folder: &str) -> Result<Vec<Listed>, Error> {
        self.listing(folder, None)?.try_collect().await
    }

    /// The names of the folders in a folder.
    pub(super) async fn folders(&self, folder: &str) -> Result<Vec<String>, Error> {
        let found = self.client.list_with_delimiter(Some(&self.path(folder)?)).await;
        let folders = found.map_err(unreadable)?.common_prefixes;
        Ok(folders.iter().filter_map(Path::filename).map(str::to_owned).collect())
    }

    async fn open(&self, name: &str, head: bool) -> Result<Option<GetResult>, Error> {
        let options = GetOptions { head, ..GetOptions::default() };
        match self.client.get_opts(&self.path(name)?, options).await.map_err(unreadable) {
            Err(Error::Server(ServerFault::Absent, _)) => Ok(None),
            object => object.map(Some),
        }
    }

    pub(super) async fn get(&self, name: &str) -> Result<Option<(Bytes, UpdateVersion)>, Error> {
        let Some(object) = self.open(name, false).await? else { return Ok(None) };
        let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: None };
        Ok(Some((object.bytes().await.map_err(unreadable)?, version)))
    }

    pub(super) async fn get_json<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<(T, UpdateVersion)>, Error> {
        let Some((bytes, version)) = self.get(name).await? else { return Ok(None) };
        let value = serde_json::from_slice(&bytes);
        Ok(Some((value.map_err(|error| Error::Object(name.to_owned(), error))?, version)))
    }

    /// The date that [`Self::put_dated`] gave an object.
    pub(super) async fn date(&self, name: &str) -> Result<Option<Timestamp>, Error> {
        let object = self.open(name, true).await?;
        Ok(object.and_then(|object| object.attributes.get(&DATE)?.parse().ok()))
    }

    async fn put_with(&self, name: &str, bytes: Vec<u8>, options: PutOptions) -> Result<(), Error> {
        let result = self.client.put_opts(&self.path(name)?, bytes.into(), options).await;
        result.map(drop).map_err(unwritable)
    }

    pub(super) async fn touch(&self, name: &str) -> Result<(), Error> {
        self.put_with(name, Vec::new(), PutOptions::default()).await
    }

    pub(super) async fn put_json(
        &self,
        name: &str,
        value: &(impl Serialize + ?Sized),
        mode: PutMode,
    ) -> Result<(), Error> {
        self.put_with(name, serde_json::to_vec(value)?, mode.into()).await
    }

    pub(super) async fn put_dated(
        &self,
        name: &str,
        bytes: Vec<u8>,
        at: Timestamp,
    ) -> Result<(), Error> {
        self.put_with(name, bytes, Attributes::from_iter([(DATE, at.to_string())]).into()).await
    }

    pub(super) async fn delete(
        &self,
        names: impl IntoIterator<Item = String>,
    ) -> Result<(), Error> {
        let paths =
            names.into_iter().map(|name| self.path(&name)).collect::<Result<Vec<_>, _>>()?;
        let deleted = self.client.delete_stream(stream::iter(paths).map(Ok).boxed());
        deleted.map_err(unwritable).try_for_each(async |_| Ok(())).await
    }
}

fn unreadable(error: object_store::Error) -> Error {
    classify(&error, ServerFault::ReadRefused)
}

fn unwritable(error: object_store::Error) -> Error {
    classify(&error, ServerFault::WriteRefused)
}

/// Of the server's answer it keeps the code and the message. The rest repeats the signed request.
fn classify(error: &object_store::Error, refused: ServerFault) -> Error {
    use object_store::Error::{AlreadyExists, NotFound, Precondition};
    let whole = with_causes(error);
    let element = |name: &str| {
        let (_, rest) = whole.split_once(&format!("<{name}>"))?;
        rest.split('<').next()
    };
    let code = element("Code").or(whole.contains("(code: AccessDenied)").then_some("AccessDenied"));
    let fault = match (error, code) {
        (_, Some("AccessDenied")) => refused,
        (_, Some("InvalidAccessKeyId" | "SignatureDoesNotMatch")) => ServerFault::BadCredentials,
        (_, Some("ExpiredToken" | "InvalidToken" | "InvalidTokenId")) => {
            ServerFault::BadCredentials
        }
        (_, Some("NotImplemented")) => ServerFault::Unsupported,
        _ if whole.contains("501 Not Implemented") => ServerFault::Unsupported,
        (NotFound { .. }, _) => ServerFault::Absent,
        (AlreadyExists { .. } | Precondition { .. }, _) => ServerFault::Contended,
        _ => ServerFault::Other,
    };
    let text = match (code, element("Message")) {
        (Some(code), Some(message)) => format!("{code}: {}", message.trim_end_matches('.')),
        _ => whole.split('<').next().unwrap_or_default().to_owned(),
    };
    Error::Server(fault, text)
}
