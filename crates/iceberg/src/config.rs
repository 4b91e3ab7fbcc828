//! Catalog properties to a backend.

use std::collections::BTreeMap;
use std::sync::Arc;

use lakeway_core::{Error, Properties, Result, ResultExt, unknown_key};
use lakeway_storage::{Location, Storage};

use crate::backend::rest::{self, RestBackend};
use crate::backend::{Backend, HadoopBackend, HiveBackend};

const BACKEND: &str = "catalog-backend";

/// Only the JDBC backend stores the catalog's name, but Gravitino can set it on any.
pub(crate) const BACKEND_NAME: &str = "catalog-backend-name";

pub(crate) const URI: &str = "uri";
pub(crate) const WAREHOUSE: &str = "warehouse";
const TABLE_DEFAULT: &str = "table-default.";
const TABLE_OVERRIDE: &str = "table-override.";

/// Gravitino's spellings, then those of Java's `JdbcCatalog`. They are known without the feature
/// too, so that its absence is the error.
const JDBC_KEYS: &[&str] = &[
    "jdbc-database",
    "jdbc-driver",
    "jdbc-initialize",
    "jdbc-password",
    "jdbc-schema-version",
    "jdbc-user",
    "jdbc.pool.max-size",
    "jdbc.init-catalog-tables",
    "jdbc.password",
    "jdbc.schema-version",
    "jdbc.user",
];

pub(crate) fn property_keys() -> Vec<&'static str> {
    let own = [BACKEND, BACKEND_NAME, TABLE_DEFAULT, TABLE_OVERRIDE];
    let below = [lakeway_metastore::PROPERTY_KEYS, lakeway_storage::PROPERTY_KEYS].concat();
    [&own, JDBC_KEYS, rest::PROPERTY_KEYS, &below].concat()
}

/// Checks `properties`, and touches no backend.
pub(crate) fn open_backend(properties: &Properties) -> Result<Arc<dyn Backend>> {
    properties.check_keys(&property_keys())?;
    let backend = properties.get(BACKEND).unwrap_or("hive").to_lowercase();
    for (owner, keys) in [("jdbc", JDBC_KEYS), ("rest", rest::PROPERTY_KEYS)] {
        let given = properties.only(keys);
        if let Some((key, _)) = given.iter().find(|(key, _)| given.get(key).is_some())
            && owner != backend
        {
            return Err(Error::invalid(format!("property `{key}` needs `{BACKEND}={owner}`")));
        }
    }
    let storage = Storage::new(properties)?;
    let warehouse = || {
        let warehouse = properties.get(WAREHOUSE).map(|text| storage.locate_or_relative(text));
        warehouse.transpose().context(|| format!("property `{WAREHOUSE}`"))
    };
    let needed = |warehouse: Option<Location>| {
        warehouse
            .ok_or_else(|| Error::invalid(format!("a `{backend}` catalog needs `{WAREHOUSE}`")))
    };
    Ok(match backend.as_str() {
        "hive" => {
            let metastore = lakeway_metastore::open(properties)?;
            Arc::new(HiveBackend { metastore, warehouse: warehouse()?, storage })
        }
        "hadoop" => Arc::new(HadoopBackend::new(needed(warehouse()?)?, storage)),
        "rest" => Arc::new(RestBackend::new(properties, storage)?),
        #[cfg(feature = "jdbc")]
        "jdbc" => {
            let warehouse = needed(warehouse()?)?;
            Arc::new(crate::backend::jdbc::JdbcBackend::new(properties, warehouse, storage)?)
        }
        #[cfg(not(feature = "jdbc"))]
        "jdbc" => {
            return Err(Error::unsupported(
                "the `jdbc` backend needs the Cargo feature `iceberg-jdbc` of `lakeway`, or `jdbc` \
                 of `lakeway-iceberg`",
            ));
        }
        other => return Err(unknown_key(BACKEND, other, ["hive", "jdbc", "rest", "hadoop"])),
    })
}

/// What a catalog adds to the properties of its new tables.
#[derive(Debug, Clone, Default)]
pub(crate) struct TableRules(Properties);

impl TableRules {
    pub(crate) const KEYS: [&str; 2] = [TABLE_DEFAULT, TABLE_OVERRIDE];

    pub(crate) fn new(properties: &Properties) -> Self {
        Self(properties.only(&Self::KEYS))
    }

    pub(crate) fn apply(&self, table: &mut BTreeMap<String, String>) {
        for (key, value) in self.0.iter() {
            if let Some(key) = key.strip_prefix(TABLE_OVERRIDE) {
                table.insert(key.to_owned(), value.to_owned());
            } else if let Some(key) = key.strip_prefix(TABLE_DEFAULT) {
                table.entry(key.to_owned()).or_insert_with(|| value.to_owned());
            }
        }
    }
}
