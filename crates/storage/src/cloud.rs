//! Clients of Google Cloud Storage and Azure Storage.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Properties, Result};
use object_store::CredentialProvider;
use object_store::azure::{AzureAccessKey, AzureCredential, MicrosoftAzure, MicrosoftAzureBuilder};
use object_store::client::ClientConfigKey;
use object_store::gcp::{
    GcpCredential, GoogleCloudStorage, GoogleCloudStorageBuilder, GoogleConfigKey,
};
use url::Url;

use crate::http::{Connector, retries};

const GCS_ENDPOINT: &str = "gcs-endpoint";
const GCS_KEY_FILE: &str = "gcs-service-account-file";
const GCS_TOKEN: &str = "gcs-token";
const AZURE_ENDPOINT: &str = "azure-storage-endpoint";
const AZURE_ACCOUNT: &str = "azure-storage-account-name";
const AZURE_KEY: &str = "azure-storage-account-key";
const AZURE_SAS: &str = "adls-sas-token";

pub(crate) const PROPERTY_KEYS: &[&str] =
    &[GCS_ENDPOINT, GCS_KEY_FILE, GCS_TOKEN, AZURE_ENDPOINT, AZURE_ACCOUNT, AZURE_KEY, AZURE_SAS];

/// A table's location must not be able to send a token to any other host.
const AZURE_CLOUDS: [&str; 3] =
    ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"];

pub(crate) fn gcs(properties: &Properties, bucket: &str) -> Result<GoogleCloudStorage> {
    check_name(bucket)?;
    let mut builder = match (properties.get(GCS_TOKEN), properties.get(GCS_KEY_FILE)) {
        (Some(_), _) => GoogleCloudStorageBuilder::new()
            .with_credentials(Arc::new(Renewed(properties.clone(), gcs_token))),
        (None, Some(file)) => GoogleCloudStorageBuilder::new().with_service_account_path(file),
        (None, None) => GoogleCloudStorageBuilder::from_env(),
    };
    if let Some(endpoint) = endpoint(properties, GCS_ENDPOINT)? {
        builder = builder
            .with_base_url(&endpoint)
            .with_config(GoogleConfigKey::Client(ClientConfigKey::AllowHttp), "true");
    }
    let builder = builder
        .with_bucket_name(bucket)
        .with_retry(retries())
        .with_http_connector(Connector::new("gcs")?);
    builder.build().map_err(|error| Error::wrap(ErrorKind::Invalid, error))
}

fn gcs_token(properties: &Properties) -> Result<GcpCredential> {
    // It goes into a header, where the client panics on anything but visible ASCII.
    let token = properties.get(GCS_TOKEN).filter(|t| t.chars().all(|c| c.is_ascii_graphic()));
    let invalid = || Error::invalid(format!("property `{GCS_TOKEN}` is not a token"));
    Ok(GcpCredential { bearer: token.ok_or_else(invalid)?.to_owned() })
}

pub(crate) fn azure(properties: &Properties, authority: &str) -> Result<MicrosoftAzure> {
    let (container, account, cloud) = split_azure(authority).ok_or_else(|| {
        Error::invalid("an Azure location begins with container@account.dfs.core.windows.net")
    })?;
    check_name(container)?;
    check_name(account)?;
    let hadoop_key =
        |service| properties.get(&format!("fs.azure.account.key.{account}.{service}.{cloud}"));
    let has_own = properties.get(AZURE_KEY).or(properties.get(AZURE_SAS)).is_some();
    let other = properties.get(AZURE_ACCOUNT).filter(|named| *named != account);
    let own = |properties| {
        MicrosoftAzureBuilder::new().with_credentials(Arc::new(Renewed(properties, azure_secret)))
    };
    let builder = match (hadoop_key("dfs").or(hadoop_key("blob")), other) {
        (_, None) if has_own => own(properties.clone()),
        (Some(key), _) => own(Properties::from([(AZURE_KEY, key)])),
        (None, Some(other)) => {
            return Err(Error::denied(format!("the catalog's Azure account is `{other}`")));
        }
        (None, None) => MicrosoftAzureBuilder::from_env(),
    };
    let endpoint = endpoint(properties, AZURE_ENDPOINT)?;
    let builder = builder
        .with_allow_http(endpoint.is_some())
        .with_endpoint(endpoint.unwrap_or_else(|| format!("https://{account}.blob.{cloud}")))
        .with_account(account)
        .with_container_name(container)
        .with_retry(retries())
        .with_http_connector(Connector::new("azure")?);
    builder.build().map_err(|error| Error::wrap(ErrorKind::Invalid, error))
}

fn split_azure(authority: &str) -> Option<(&str, &str, &str)> {
    let (container, host) = authority.split_once('@')?;
    let (account, rest) = host.split_once('.')?;
    let cloud = rest.strip_prefix("dfs.").or(rest.strip_prefix("blob."))?;
    AZURE_CLOUDS.contains(&cloud).then_some((container, account, cloud))
}

fn azure_secret(properties: &Properties) -> Result<AzureCredential> {
    if let Some(token) = properties.get(AZURE_SAS) {
        let pairs = url::form_urlencoded::parse(token.trim_start_matches('?').as_bytes());
        return Ok(AzureCredential::SASToken(pairs.into_owned().collect()));
    }
    let key = properties.get(AZURE_KEY).and_then(|key| AzureAccessKey::try_new(key).ok());
    let invalid = || Error::invalid(format!("property `{AZURE_KEY}` is not in Base64"));
    key.map(AzureCredential::AccessKey).ok_or_else(invalid)
}

/// A credential that is read for each request, since the catalog's may be renewed.
#[derive(Debug)]
struct Renewed<T>(Properties, fn(&Properties) -> Result<T>);

#[async_trait]
impl<T: Debug + Send + Sync> CredentialProvider for Renewed<T> {
    type Credential = T;

    async fn get_credential(&self) -> object_store::Result<Arc<T>> {
        let credential = self.0.current().await.and_then(|current| self.1(&current));
        let failed = |e: Error| object_store::Error::Generic { store: "cloud", source: e.into() };
        credential.map(Arc::new).map_err(failed)
    }
}

fn endpoint(properties: &Properties, key: &str) -> Result<Option<String>> {
    let usable = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.password().is_none()
            && url.query().is_none()
    };
    let parse = |text| match Url::parse(text).ok().filter(usable) {
        Some(url) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        None => Err(Error::invalid(format!("property `{key}` is not like https://host:port"))),
    };
    properties.get(key).map(parse).transpose()
}

fn check_name(name: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._$".contains(c);
    if name.trim_matches('.').is_empty() || !name.chars().all(allowed) {
        return Err(Error::invalid(format!("`{name}` cannot name a bucket, container or account")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_azure_secret_is_only_for_its_own_account_and_azures_hosts() {
        let properties = Properties::from([(AZURE_ACCOUNT, "mine"), (AZURE_SAS, "sig=x")]);
        azure(&properties, "lake@mine.dfs.core.windows.net").unwrap();
        for (authority, words) in [
            ("lake@theirs.dfs.core.windows.net", "account is `mine`"),
            ("lake@mine.dfs.example.com", "begins with"),
            ("lake", "begins with"),
            ("a?b@mine.blob.core.windows.net", "cannot name"),
        ] {
            let error = azure(&properties, authority).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
