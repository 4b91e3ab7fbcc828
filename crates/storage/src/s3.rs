//! A catalog's S3 settings, and the client that they give.

use std::env;
use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Properties, Result};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredential};
use object_store::{ClientConfigKey, CredentialProvider};
use url::Url;

use crate::http::{Connector, retries};

const ENDPOINT: &str = "s3-endpoint";
const REGION: &str = "s3-region";
const KEY_ID: &str = "s3-access-key-id";
const SECRET: &str = "s3-secret-access-key";
const TOKEN: &str = "s3-session-token";
const PATH_STYLE: &str = "s3-path-style-access";
const SSE_TYPE: &str = "s3-sse-type";
const SSE_KEY: &str = "s3-sse-key";

/// The catalog properties that [`Storage`](crate::Storage) reads.
pub(crate) const PROPERTY_KEYS: &[&str] =
    &[ENDPOINT, REGION, KEY_ID, SECRET, TOKEN, PATH_STYLE, SSE_TYPE, SSE_KEY];

#[derive(Debug)]
pub(crate) struct S3Settings {
    properties: Properties,
    endpoint: Option<Url>,
    path_style: Option<bool>,
}

impl S3Settings {
    pub(crate) fn new(properties: &Properties) -> Result<Self> {
        own_keys(properties)?;
        Ok(Self {
            properties: properties.only(PROPERTY_KEYS),
            endpoint: properties.get(ENDPOINT).map(parse_endpoint).transpose()?,
            path_style: properties.parse(PATH_STYLE)?,
        })
    }

    pub(crate) fn client(&self, bucket: &str) -> Result<AmazonS3> {
        if !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(Error::invalid(format!("`{bucket}` is not a bucket name")));
        }
        let mut builder = self
            .credentials()?
            .with_bucket_name(bucket)
            .with_retry(retries())
            .with_http_connector(Connector::new("s3")?);
        let region = self.properties.get(REGION).map(str::to_owned);
        if let Some(region) = region.or_else(|| env::var("AWS_REGION").ok()) {
            builder = builder.with_region(region);
        }
        // An IP address has no subdomains, so it can only be reached path-style.
        let has_subdomains = self.endpoint.as_ref().is_none_or(|url| url.domain().is_some());
        let bucket_in_host = self.path_style == Some(false) && has_subdomains;
        if let Some(endpoint) = &self.endpoint {
            let base = endpoint.as_str().trim_end_matches('/');
            let prefix = if bucket_in_host { format!("://{bucket}.") } else { "://".to_owned() };
            let is_plain = endpoint.scheme() == "http";
            builder = builder
                .with_config(AmazonS3ConfigKey::S3Endpoint, base.replacen("://", &prefix, 1))
                .with_allow_http(is_plain);
            // Nothing then needs TLS, and loading certificates fails on a machine that has none.
            if is_plain && self.properties.get(KEY_ID).is_some() {
                let key = AmazonS3ConfigKey::Client(ClientConfigKey::NoSystemCertificates);
                builder = builder.with_config(key, "true");
            }
        }
        let builder = self.encrypting(builder)?.with_virtual_hosted_style_request(bucket_in_host);
        builder.build().map_err(|error| Error::wrap(ErrorKind::Invalid, error))
    }

    /// Asks the store to encrypt new files, under Iceberg's or Hadoop's name for the method.
    fn encrypting(&self, builder: AmazonS3Builder) -> Result<AmazonS3Builder> {
        let asked = self.properties.get(SSE_TYPE).unwrap_or("none");
        let method = match asked.to_ascii_lowercase().as_str() {
            "none" => return Ok(builder),
            "s3" | "aes256" | "sse-s3" => "AES256",
            "kms" | "sse-kms" => "aws:kms",
            "dsse-kms" => "aws:kms:dsse",
            _ => {
                return Err(Error::unsupported(format!(
                    "S3 encryption `{asked}` is not supported; `s3`, `kms` and `dsse-kms` are"
                )));
            }
        };
        let key = "aws_server_side_encryption".parse().map_err(Error::failed)?;
        let builder = builder.with_config(key, method);
        Ok(match self.properties.get(SSE_KEY).filter(|_| method != "AES256") {
            Some(key) if method == "aws:kms" => builder.with_sse_kms_encryption(key),
            Some(key) => builder.with_dsse_kms_encryption(key),
            None => builder,
        })
    }

    /// A catalog's own keys are never mixed with the environment's.
    fn credentials(&self) -> Result<AmazonS3Builder> {
        if self.properties.get(KEY_ID).is_some() {
            let keys = Arc::new(OwnKeys(self.properties.clone()));
            return Ok(AmazonS3Builder::new().with_credentials(keys));
        }
        let builder = AmazonS3Builder::from_env();
        let needs_instance_metadata = [
            AmazonS3ConfigKey::AccessKeyId,
            AmazonS3ConfigKey::WebIdentityTokenFile,
            AmazonS3ConfigKey::ContainerCredentialsRelativeUri,
            AmazonS3ConfigKey::ContainerCredentialsFullUri,
        ]
        .iter()
        .all(|key| builder.get_config_value(key).is_none());
        // `object_store` does not know this switch of the AWS SDKs.
        let disabled = env::var("AWS_EC2_METADATA_DISABLED");
        if needs_instance_metadata && disabled.is_ok_and(|value| value.eq_ignore_ascii_case("true"))
        {
            return Err(Error::invalid(format!(
                "no S3 credentials: set `{KEY_ID}` and `{SECRET}`"
            )));
        }
        Ok(builder)
    }
}

/// The keys in a catalog's properties, renewed if they expire. Each request asks for them.
#[derive(Debug)]
struct OwnKeys(Properties);

#[async_trait]
impl CredentialProvider for OwnKeys {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let keys = async {
            own_keys(&self.0.current().await?)?
                .ok_or_else(|| Error::denied("the catalog's S3 credentials were withdrawn"))
        };
        let failed =
            |error: Error| object_store::Error::Generic { store: "S3", source: error.into() };
        keys.await.map(Arc::new).map_err(failed)
    }
}

fn own_keys(properties: &Properties) -> Result<Option<AwsCredential>> {
    // These go into headers, where the client panics on anything but visible ASCII.
    for key in [REGION, KEY_ID, TOKEN] {
        if properties.get(key).is_some_and(|text| !text.chars().all(|c| c.is_ascii_graphic())) {
            return Err(Error::invalid(format!("property `{key}` has an invalid character")));
        }
    }
    let [key_id, secret, token] =
        [KEY_ID, SECRET, TOKEN].map(|key| properties.get(key).map(str::to_owned));
    match (key_id, secret) {
        (Some(key_id), Some(secret_key)) => Ok(Some(AwsCredential { key_id, secret_key, token })),
        (None, None) => Ok(None),
        _ => Err(Error::invalid(format!("set both `{KEY_ID}` and `{SECRET}`, or neither"))),
    }
}

/// Hadoop's settings often give the host alone.
fn parse_endpoint(text: &str) -> Result<Url> {
    let full = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let usable = |url: &Url| matches!(url.scheme(), "http" | "https") && url.password().is_none();
    Url::parse(&full).ok().filter(usable).ok_or_else(|| {
        Error::invalid(format!("property `{ENDPOINT}` is not an address like https://host:port"))
    })
}
