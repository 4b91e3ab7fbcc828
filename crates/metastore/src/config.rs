//! Catalog properties to a metastore.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use lakeway_core::spark::METASTORE_KEYS;
use lakeway_core::{Error, Properties, Result, ResultExt};
use lakeway_storage::{SITE_METASTORE, count_keys, join_keys, with_site_files};

use crate::Metastore;
use crate::embedded::EmbeddedMetastore;
use crate::thrift::transport::{TransportSettings, User};
use crate::thrift::{Address, ThriftMetastore};

const URIS: &str = "metastore.uris";
const URI: &str = "uri";
const WAREHOUSE: &str = "warehouse";
const USER: &str = "metastore.user";
const TIMEOUT: &str = "metastore.timeout-ms";
const LOCK_TIMEOUT: &str = "metastore.lock-timeout-ms";
const LOCK_HEARTBEAT: &str = "metastore.lock-heartbeat-ms";

const KEY_LISTS: [&[&str]; 2] =
    [&[URIS, URI, WAREHOUSE, USER, TIMEOUT, LOCK_TIMEOUT, LOCK_HEARTBEAT], METASTORE_KEYS];

/// The properties that [`open`] reads, besides those of storage.
pub const PROPERTY_KEYS: &[&str] = &join_keys::<{ count_keys(&KEY_LISTS) }>(&KEY_LISTS);

#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) user: User,
    pub(crate) transport: TransportSettings,
    pub(crate) timeout: Duration,
    pub(crate) lock_timeout: Duration,
    pub(crate) lock_heartbeat: Duration,
}

impl Settings {
    fn read(properties: &Properties) -> Result<Self> {
        let duration = |key, default_seconds| -> Result<Duration> {
            let millis = properties.parse::<NonZero<u32>>(key)?;
            let default = Duration::from_secs(default_seconds);
            Ok(millis.map_or(default, |millis| Duration::from_millis(millis.get().into())))
        };
        let transport = TransportSettings::read(properties)?;
        Ok(Self {
            user: User::new(properties.get(USER), &transport)?,
            transport,
            timeout: duration(TIMEOUT, 120)?,
            lock_timeout: duration(LOCK_TIMEOUT, 180)?,
            lock_heartbeat: duration(LOCK_HEARTBEAT, 30)?,
        })
    }
}

/// The metastore at `metastore.uris` or `uri`, or else the one that `hive-site.xml` names; with
/// none, the embedded one in the local folder `warehouse`. It reads only the site files, and skips
/// keys that it does not know.
pub fn open(properties: &Properties) -> Result<Arc<dyn Metastore>> {
    let properties = &with_site_files(properties)?;
    let settings = Settings::read(properties)?;
    let servers = |key| {
        let servers = properties.get(key).map(Address::parse_list).transpose();
        servers.context(|| format!("property `{key}`"))
    };
    let given = match (servers(URIS)?, servers(URI)?) {
        (None, None) => (servers(SITE_METASTORE)?, None),
        given => given,
    };
    match (given.0, given.1, properties.get(WAREHOUSE)) {
        (Some(servers), Some(others), _) if servers != others => {
            Err(Error::invalid(format!("`{URIS}` and `{URI}` name different metastores; set one")))
        }
        (Some(servers), _, _) | (_, Some(servers), _) => {
            Ok(Arc::new(ThriftMetastore::new(servers, settings)))
        }
        (None, None, Some(warehouse)) => {
            Ok(Arc::new(EmbeddedMetastore::new(warehouse, properties, settings)?))
        }
        (None, None, None) => Err(Error::invalid(format!(
            "set `{URIS}` to a metastore's address, or `{WAREHOUSE}` to a local folder for the \
             embedded metastore"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_settings_name_what_to_change() {
        for (properties, words) in [
            (Properties::new(), "set `metastore.uris`"),
            (Properties::from([(WAREHOUSE, "s3a://bucket/w")]), "local"),
            (Properties::from([(URI, "http://a:8090")]), "thrift://host:port"),
            (Properties::from([(URI, "thrift://a"), (URIS, "thrift://b")]), "different"),
            (Properties::from([(URI, "thrift://a"), (TIMEOUT, "0")]), TIMEOUT),
        ] {
            let error = open(&properties).unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }

    #[test]
    fn opening_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        open(&Properties::from([(WAREHOUSE, folder.path().to_str().unwrap())])).unwrap();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
