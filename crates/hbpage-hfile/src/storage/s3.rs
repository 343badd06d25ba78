//! A root directory in S3, or in a server that speaks its protocol.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hbpage_common::{Error, ErrorKind, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig, StaticCredentialProvider,
};

use super::remote::Threads;
use super::{Contents, FileSystem, Found, Settings};

#[derive(Clone)]
struct Bucket {
    client: Arc<AmazonS3>,
    root: Arc<str>,
    threads: Arc<Threads>,
}

struct Object {
    bucket: Bucket,
    path: Path,
    size: u64,
}

/// Hadoop's `fs.s3a.*` settings are laid over the `AWS_*` environment variables.
pub(super) fn connect(
    bucket: &str,
    root: &str,
    settings: &Settings,
) -> Result<Arc<dyn FileSystem>> {
    let setting = |name: &str| {
        let value = (settings.get(&format!("fs.s3a.bucket.{bucket}.{name}")))
            .or_else(|| settings.get(&format!("fs.s3a.{name}")));
        value.map(String::as_str).filter(|value| !value.is_empty())
    };
    let is = |name, word: &str| setting(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
    let mut builder = AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        // A large range over a slow network takes any time, so only silence is limited.
        .with_config(Key::Client(ClientConfigKey::Timeout), "1h")
        .with_config(Key::Client(ClientConfigKey::ReadTimeout), "30s")
        .with_retry(RetryConfig {
            max_retries: setting("retry.limit").map_or(Ok(7), |limit| {
                let wrong = |_| Error::config("fs.s3a.retry.limit must be a number");
                limit.parse().map_err(wrong)
            })?,
            retry_timeout: Duration::from_secs(180),
            ..RetryConfig::default()
        });
    if let Some(region) = setting("endpoint.region") {
        builder = builder.with_region(region);
    }
    if is("requester.pays.enabled", "true") {
        builder = builder.with_request_payer(true);
    }
    let endpoint = (setting("endpoint").map(str::to_owned))
        .or_else(|| builder.get_config_value(&Key::S3Endpoint))
        .or_else(|| builder.get_config_value(&Key::Endpoint));
    if let Some(endpoint) = endpoint {
        if endpoint.contains(['@', '?']) {
            return Err(Error::config("its endpoint takes no user, key or `?`"));
        }
        let is_plain = is("connection.ssl.enabled", "false");
        let default = (if is_plain { "http" } else { "https" }, endpoint.as_str());
        let (scheme, host) = endpoint.split_once("://").unwrap_or(default);
        let url = if is("path.style.access", "false") {
            builder = builder.with_virtual_hosted_style_request(true);
            format!("{scheme}://{bucket}.{host}")
        } else {
            format!("{scheme}://{host}")
        };
        builder = (builder.with_config(Key::S3Endpoint, url)).with_allow_http(scheme == "http");
    }
    let client = log_in(builder, setting)?.build().map_err(failure)?;
    Ok(Arc::new(Bucket {
        client: Arc::new(client),
        root: root.into(),
        threads: Threads::start()?,
    }))
}

/// Left to itself, a client with no keys asks the cloud's metadata address for some. On any other
/// machine that is a long wait, so the user has to ask for it.
fn log_in<'s>(
    builder: AmazonS3Builder,
    setting: impl Fn(&'static str) -> Option<&'s str>,
) -> Result<AmazonS3Builder> {
    let providers = setting("aws.credentials.provider").unwrap_or_default();
    let has = |keys: &[Key]| (keys.iter()).all(|key| builder.get_config_value(key).is_some());
    let is_in_environment = has(&[Key::AccessKeyId])
        || has(&[Key::WebIdentityTokenFile, Key::RoleArn])
        || has(&[Key::ContainerCredentialsRelativeUri])
        || has(&[
            Key::ContainerCredentialsFullUri,
            Key::ContainerAuthorizationTokenFile,
        ]);
    let asks_machine = providers.contains("Instance") || providers.contains("Default");
    match (setting("access.key"), setting("secret.key")) {
        (Some(id), Some(secret)) => {
            let credential = AwsCredential {
                key_id: id.into(),
                secret_key: secret.into(),
                token: setting("session.token").map(str::to_owned),
            };
            Ok(builder.with_credentials(Arc::new(StaticCredentialProvider::new(credential))))
        }
        (None, None) if is_in_environment || asks_machine => Ok(builder),
        (None, None) if providers.contains("Anonymous") => Ok(builder.with_skip_signature(true)),
        _ => Err(Error::config(
            "it needs keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or fs.s3a.access.key \
             and fs.s3a.secret.key; for this machine's role, set \
             fs.s3a.aws.credentials.provider=IAMInstanceCredentialsProvider",
        )),
    }
}

impl Bucket {
    fn key(&self, path: &str) -> Result<Path> {
        Path::parse(format!("{}/{path}", self.root)).map_err(|cause| failure(cause.into()))
    }
}

impl FileSystem for Bucket {
    fn open(&self, path: &str) -> Found<Arc<dyn Contents>> {
        let (bucket, path) = (self.clone(), self.key(path));
        self.threads.run(async move {
            let path = path?;
            let size = found(bucket.client.head(&path).await)?.map(|head| head.size);
            Ok(size.map(|size| Arc::new(Object { bucket, path, size }) as _))
        })
    }

    fn subdirectories(&self, path: &str) -> Found<Vec<String>> {
        let (client, path) = (Arc::clone(&self.client), self.key(path));
        self.threads.run(async move {
            let listed = client.list_with_delimiter(Some(&path?)).await;
            let listed = listed.map_err(failure)?;
            let names = listed.common_prefixes.iter().filter_map(Path::filename);
            let names: Vec<_> = names.map(str::to_owned).collect();
            // A directory exists only through the objects under it.
            Ok((!names.is_empty() || !listed.objects.is_empty()).then_some(names))
        })
    }
}

impl Contents for Object {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Found<Bytes> {
        let (client, path) = (Arc::clone(&self.bucket.client), self.path.clone());
        (self.bucket.threads).run(async move { found(client.get_range(&path, range).await) })
    }
}

fn found<T>(outcome: object_store::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(failure),
    }
}

fn failure(error: object_store::Error) -> Error {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    let said = without_body(&error.to_string());
    if matches!(error, PermissionDenied { .. } | Unauthenticated { .. })
        || said.contains("403 Forbidden")
    {
        let remedy = "check the keys, which need s3:GetObject and s3:ListBucket";
        return Error::new(ErrorKind::Denied, format!("{said}; {remedy}"));
    }
    let remedy = "check the bucket, fs.s3a.endpoint and fs.s3a.endpoint.region";
    Error::new(ErrorKind::Unavailable, format!("{said}; {remedy}"))
}

/// Keeps only the code of a server's XML answer. The rest may quote the request, token included.
fn without_body(said: &str) -> String {
    let (head, body) = said.split_once('<').unwrap_or((said, ""));
    let code = (body.split_once("<Code>")).and_then(|(_, rest)| rest.split('<').next());
    format!("{head}{}", code.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_does_not_quote_the_request() {
        let said = "403: <?xml?><Error><Code>InvalidToken</Code><Token-0>s3cret</Token-0></Error>";
        assert_eq!(super::without_body(said), "403: InvalidToken");
    }
}
