//! The storage settings and credentials that a server hands out with a table, and their renewal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use lakeway_core::spark::{inherit_storage, property_name};
use lakeway_core::{
    CredentialSource, Credentials, Error, Properties, Result, ResultExt, TableName, is_secret_key,
};
use lakeway_storage::{PROPERTY_KEYS, Storage};
use moka::sync::Cache;
use parking_lot::Mutex;
use serde::Deserialize;

use super::client::{Client, Part};
use super::path;
use crate::backend::Kind;

const MAX_KEPT: u64 = 1024;
const MAX_IDLE: Duration = Duration::from_secs(3600);

/// Credentials that came with a load are used only if they last at least this much longer.
const MIN_LIFE: Duration = Duration::from_secs(5);

const SAS_TOKEN: &str = "adls.sas-token.";
const EXPIRY_KEYS: [&str; 3] = [
    "s3.session-token-expires-at-ms",
    "gcs.oauth2.token-expires-at",
    "adls.sas-token-expires-at-ms.",
];

/// The part of a reply that says how to reach a table's files.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Access {
    config: Option<BTreeMap<String, String>>,
    storage_credentials: Option<Vec<StorageCredential>>,
}

#[derive(Deserialize)]
struct StorageCredential {
    prefix: String,
    config: BTreeMap<String, String>,
}

impl Access {
    /// Under Iceberg's names, for the table at `location`.
    fn settings(self, location: &str) -> Properties {
        let plain = |text: &str| text.replacen("s3a:", "s3:", 1).replacen("s3n:", "s3:", 1);
        let all = self.storage_credentials.into_iter().flatten();
        let fitting =
            all.filter(|one| format!("{}/", plain(location)).starts_with(&plain(&one.prefix)));
        let best = fitting.max_by_key(|one| one.prefix.len()).map(|one| one.config);
        self.config.into_iter().chain(best).flatten().collect()
    }
}

/// The storage properties among Iceberg's `settings`. A server cannot name a local file this way.
fn translate(settings: &Properties) -> Credentials {
    let own = |(key, value)| {
        let name =
            if str::starts_with(key, SAS_TOKEN) { "adls-sas-token" } else { property_name(key) };
        let is_icebergs = ["s3.", "client.", "gcs.", "adls."].iter().any(|p| key.starts_with(p));
        (is_icebergs && PROPERTY_KEYS.contains(&name)).then_some((name, value))
    };
    let ends = settings.only(&EXPIRY_KEYS);
    let ends = ends.iter().filter_map(|(_, millis)| millis.trim().parse().ok());
    Credentials {
        properties: settings.iter().filter_map(own).collect(),
        expires: ends
            .min()
            .and_then(|millis| UNIX_EPOCH.checked_add(Duration::from_millis(millis))),
    }
}

/// Tables' storages, kept so that connections and cached files outlast a statement.
#[derive(Debug)]
pub(super) struct Storages {
    own: Arc<Storage>,
    kept: Cache<(Properties, Option<(TableName, String)>), Kept>,
}

#[derive(Debug, Clone)]
struct Kept {
    storage: Arc<Storage>,
    vendor: Option<Arc<Vendor>>,
}

impl Storages {
    pub(super) fn new(own: Arc<Storage>) -> Self {
        Self { own, kept: Cache::builder().max_capacity(MAX_KEPT).time_to_idle(MAX_IDLE).build() }
    }

    pub(super) fn own(&self) -> Arc<Storage> {
        Arc::clone(&self.own)
    }

    /// The way to the files of the table at `location`. What comes with it beats the catalog's.
    pub(super) async fn of_table(
        &self,
        client: &Arc<Client>,
        name: &TableName,
        location: &str,
        access: Access,
    ) -> Result<Arc<Storage>> {
        let catalog = &client.server().await?.properties;
        let mut settings: Properties = catalog.iter().collect();
        settings.extend(access.settings(location).iter());
        let vended = translate(&settings);
        let has_secrets = vended.properties.iter().any(|(key, _)| is_secret_key(key));
        if settings.get("scan-planning-mode") == Some("server") {
            return Err(Error::unsupported("its scans must be planned by the server"));
        } else if settings.parse("s3.remote-signing-enabled")? == Some(true) && !has_secrets {
            return Err(Error::unsupported(
                "remote signing is not supported; set `data-access=vended-credentials`",
            ));
        } else if vended.properties == Properties::new() {
            return Ok(self.own());
        }

        let mut properties = client.properties.only(PROPERTY_KEYS);
        if has_secrets {
            let own = std::mem::replace(&mut properties, vended.properties.clone());
            inherit_storage(&mut properties, &own, |_| true);
        } else {
            properties.extend(vended.properties.iter());
        }
        let expires = has_secrets && vended.expires.is_some();
        let key = if expires {
            let lasting = properties.iter().filter(|(key, _)| !is_secret_key(key));
            (lasting.collect(), Some((name.clone(), location.to_owned())))
        } else {
            (properties.clone(), None)
        };
        let open = || -> Result<Kept> {
            let vendor = expires.then(|| {
                let (client, name, location) = (Arc::clone(client), name.clone(), location.into());
                Arc::new(Vendor { client, name, location, latest: Mutex::default() })
            });
            let properties = match vendor.clone() {
                Some(vendor) => properties.with_renewal(vendor),
                None => properties,
            };
            Ok(Kept { storage: Storage::new(&properties)?, vendor })
        };
        let kept =
            self.kept.try_get_with(key, open).map_err(|error| Error::new(error.kind(), error))?;
        if let Some(vendor) = kept.vendor {
            *vendor.latest.lock() = Some(vended);
        }
        Ok(kept.storage)
    }

    pub(super) fn close(&self) {
        self.own.close();
        self.kept.iter().for_each(|(_, kept)| kept.storage.close());
    }
}

/// Renews one table's credentials.
#[derive(Debug)]
struct Vendor {
    client: Arc<Client>,
    name: TableName,
    location: String,
    /// Those that came with the last load, until they are used.
    latest: Mutex<Option<Credentials>>,
}

#[async_trait]
impl CredentialSource for Vendor {
    async fn fetch(&self) -> Result<Credentials> {
        let latest = self.latest.lock().take();
        if let Some(latest) = latest.filter(|one| one.expires > Some(SystemTime::now() + MIN_LIFE))
        {
            return Ok(latest);
        }
        let mut path = path(Kind::Table, &self.name).to_vec();
        if self.client.server().await?.offers("/{table}/credentials") {
            path.push(Part::Name("credentials"));
        }
        let access = self.client.get::<Access>(&path).await.if_found()?.unwrap_or_default();
        let renewed = translate(&access.settings(&self.location));
        if !renewed.properties.iter().any(|(key, _)| is_secret_key(key)) {
            let client = &self.client;
            return Err(Error::denied(format!("{client} does not renew the table's credentials")));
        }
        Ok(renewed)
    }
}
