//! The credentials that Gravitino vends for a catalog, and their renewal.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use lakeway_core::{CredentialSource, Credentials, Result};
use parking_lot::Mutex;

use crate::api::{Credential, Metalake};

/// Asks for a catalog's credentials, and gives them under the names of catalog properties.
pub(crate) async fn vend(metalake: &Metalake, catalog: &str) -> Result<Vec<Credential>> {
    let mut credentials = metalake.credentials(catalog).await?;
    for credential in &mut credentials {
        let prefix = match credential.kind.as_str() {
            "aws-irsa" => "s3-",
            "gcs-token" => "gcs-",
            _ => continue,
        };
        let pairs = credential.properties.iter();
        credential.properties =
            pairs.map(|(key, value)| (format!("{prefix}{key}"), value)).collect();
    }
    // Of two for one store, the later is used: a token, which is narrower than the keys behind it.
    credentials.sort_by_key(|credential| expiry(credential).is_some());
    Ok(credentials)
}

fn expiry(credential: &Credential) -> Option<SystemTime> {
    let millis = u64::try_from(credential.expires).ok().filter(|millis| *millis > 0)?;
    UNIX_EPOCH.checked_add(Duration::from_millis(millis))
}

/// Renews those of a catalog's credentials that expire, as one user.
pub(crate) struct Vendor {
    metalake: Metalake,
    catalog: String,
    /// What the catalog was opened with, so that they are not asked for twice.
    first: Mutex<Option<Credentials>>,
}

impl Vendor {
    /// `None` if none of `vended` expires.
    pub(crate) fn new(metalake: &Metalake, catalog: &str, vended: &[Credential]) -> Option<Self> {
        let first = merged(vended);
        first.expires.map(|_| Self {
            metalake: metalake.clone(),
            catalog: catalog.to_owned(),
            first: Mutex::new(Some(first)),
        })
    }
}

#[async_trait]
impl CredentialSource for Vendor {
    async fn fetch(&self) -> Result<Credentials> {
        let first = self.first.lock().take();
        let fresh = |first: &Credentials| {
            let soon = SystemTime::now() + Duration::from_secs(60);
            first.expires.is_some_and(|expires| expires > soon)
        };
        match first.filter(fresh) {
            Some(first) => Ok(first),
            None => Ok(merged(&vend(&self.metalake, &self.catalog).await?)),
        }
    }
}

fn merged(vended: &[Credential]) -> Credentials {
    Credentials {
        properties: vended.iter().flat_map(|credential| credential.properties.iter()).collect(),
        expires: vended.iter().filter_map(expiry).min(),
    }
}
