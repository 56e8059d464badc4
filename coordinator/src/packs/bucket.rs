//! An S3-compatible store of finished packs.

use std::{
    fmt,
    io::{self, ErrorKind, Read},
    path::Path,
    sync::Arc,
    time::Duration,
};

use futures::TryStreamExt;
use object_store::{
    ClientConfigKey, GetOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3Builder, AmazonS3ConfigKey},
    buffered::BufWriter,
    path::Path as Key,
};
use skilltrial_domain::Problem;
use tokio::{io::AsyncWriteExt, runtime::Handle};
use tokio_util::io::{StreamReader, SyncIoBridge};
use tonic::transport::Uri;

use super::{Frame, PackId};

const URL_REMEDY: &str = "write it as s3://BUCKET/PREFIX, or as https://HOST/BUCKET/PREFIX for another store than Amazon's";

/// An object that shows the store to be the one that has the packs.
const MARK: &str = "skilltrial";

/// One of these must say how to sign in.
const CREDENTIAL_VARIABLES: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

/// A bucket, with the prefix of this coordinator's objects.
#[derive(Clone, Debug)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    name: String,
    prefix: Key,
}

impl Bucket {
    /// Its keys, region and any endpoint come from the usual `AWS_*` variables. It sends nothing yet.
    pub fn at(url: &str) -> Result<Self, Problem> {
        // It is not quoted, since it may hold a password.
        let malformed = || Problem::new("--blob-store is not the URL of a bucket", URL_REMEDY);
        let url: Uri = url.trim().parse().map_err(|_| malformed())?;
        let host = url.authority().ok_or_else(malformed)?.as_str();
        let path = url.path().trim_matches('/');
        let mut builder = AmazonS3Builder::from_env();
        let (name, prefix) = match url.scheme_str() {
            Some("s3") => (host, path),
            Some(scheme @ ("http" | "https")) => {
                builder = builder.with_endpoint(format!("{scheme}://{host}"));
                path.split_once('/').unwrap_or((path, ""))
            }
            _ => return Err(malformed()),
        };
        if name.is_empty() || host.contains('@') || url.query().is_some() {
            return Err(malformed());
        }
        let mut variables = CREDENTIAL_VARIABLES.iter().filter_map(std::env::var_os);
        if variables.all(|value| value.is_empty()) {
            return Err(Problem::new(
                "--blob-store has no key",
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; docs/guides/cluster.md has the other ways",
            ));
        }

        skilltrial_telemetry::install_tls();
        // Every caller tries again by itself.
        let retry = RetryConfig {
            max_retries: 1,
            ..RetryConfig::default()
        };
        let store = builder
            .with_bucket_name(name)
            .with_allow_http(true)
            .with_retry(retry)
            .with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::Timeout),
                "1 hour",
            )
            .with_config(
                AmazonS3ConfigKey::Client(ClientConfigKey::ReadTimeout),
                "60 seconds",
            )
            .build();
        let store = store.map_err(|error| {
            Problem::new(
                format!("--blob-store: {error}"),
                "check the AWS_* variables",
            )
        })?;
        Ok(Self {
            store: Arc::new(store),
            name: name.to_owned(),
            prefix: Key::from_url_path(prefix).map_err(|_| malformed())?,
        })
    }

    fn key(&self, name: &str) -> Key {
        self.prefix.clone().join(name)
    }

    /// Writes, reads and removes a small object, and leaves its mark.
    pub async fn try_out(&self) -> io::Result<()> {
        let key = self.key(&format!("probe-{:x}", rand::random::<u64>()));
        let tried = async {
            self.store.put(&key, "skilltrial".into()).await?;
            self.store.get(&key).await?.bytes().await?;
            self.store.delete(&key).await?;
            self.store.put(&self.key(MARK), "".into()).await.map(drop)
        };
        Ok(tokio::time::timeout(Duration::from_secs(60), tried).await??)
    }

    pub(super) async fn write(&self, pack: PackId, path: &Path) -> io::Result<()> {
        let mut file = tokio::fs::File::open(path).await?;
        let mut object = BufWriter::new(self.store.clone(), self.key(&pack.file_name()));
        if let Err(error) = tokio::io::copy(&mut file, &mut object).await {
            // Or its parts would be billed for ever.
            let _ = object.abort().await;
            return Err(error);
        }
        object.shutdown().await
    }

    /// It blocks, on a thread of the runtime.
    pub(super) fn read(&self, frame: Frame) -> io::Result<impl Read + use<>> {
        let key = self.key(&frame.pack.file_name());
        let options = GetOptions::new().with_range(Some(frame.start..frame.start + frame.size));
        let object = Handle::current().block_on(async {
            match self.store.get_opts(&key, options).await {
                // A store at a wrong address has no object either, and that is no loss.
                Err(error @ object_store::Error::NotFound { .. }) => {
                    self.store.head(&self.key(MARK)).await.map_err(passing)?;
                    Err(io::Error::new(ErrorKind::NotFound, error))
                }
                found => found.map_err(passing),
            }
        });
        let chunks = object?.into_stream().map_err(passing);
        Ok(SyncIoBridge::new(StreamReader::new(chunks)))
    }

    /// Returns the size that it had.
    pub(super) async fn remove(&self, pack: PackId) -> io::Result<u64> {
        let key = self.key(&pack.file_name());
        let size = match self.store.head(&key).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(0),
            found => found?.size,
        };
        self.store.delete(&key).await?;
        Ok(size)
    }
}

/// Without its endpoint, which may move while the objects stay.
impl fmt::Display for Bucket {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "s3://{}/{}", self.name, self.prefix)
    }
}

/// Its kind tells it apart from damage.
fn passing(error: object_store::Error) -> io::Error {
    io::Error::new(ErrorKind::NotConnected, error)
}
