//! A hybrid catalog over one Hive metastore, from properties.

use std::sync::Arc;

use lakeway_core::{Catalog, CatalogFactory, Properties, Result, ResultExt};
use lakeway_hive::HiveCatalog;
use lakeway_iceberg::IcebergCatalog;
use lakeway_storage::{Location, Storage};

use crate::HybridCatalog;

/// Each switch, and the provider whose new tables it makes Iceberg ones.
const FORMAT_SWITCHES: [(&str, &str); 3] =
    [("parquet-enabled", "parquet"), ("orc-enabled", "orc"), ("avro-enabled", "avro")];

/// Opens the catalogs of the provider `hybrid`.
#[derive(Debug, Clone, Copy, Default)]
pub struct HybridFactory;

impl CatalogFactory for HybridFactory {
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        Some(property_keys())
    }

    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(HybridCatalog::open(properties)?))
    }
}

fn property_keys() -> Vec<&'static str> {
    let switches = FORMAT_SWITCHES.map(|(key, _)| key);
    let rules = IcebergCatalog::TABLE_RULE_KEYS;
    [&switches[..], &rules, lakeway_metastore::PROPERTY_KEYS, lakeway_storage::PROPERTY_KEYS]
        .concat()
}

impl HybridCatalog {
    /// The Hive and Iceberg tables of one metastore, from a `hive` catalog's properties. It refuses
    /// an unknown key, and touches no backend.
    pub fn open(properties: &Properties) -> Result<Self> {
        properties.check_keys(&property_keys())?;
        let warehouse = properties.get("warehouse").map(Location::parse_or_relative).transpose();
        let warehouse = warehouse.context(|| "property `warehouse`")?;
        let (metastore, storage) =
            (lakeway_metastore::open(properties)?, Storage::new(properties)?);
        let hive =
            HiveCatalog::new(Arc::clone(&metastore), Arc::clone(&storage), warehouse.clone());
        let iceberg = IcebergCatalog::on_metastore(metastore, storage, warehouse)
            .with_table_rules(properties);
        let mut catalog = Self::new(iceberg, Arc::new(hive));
        for (key, provider) in FORMAT_SWITCHES {
            if properties.parse(key)? == Some(true) {
                catalog = catalog.with_iceberg_for(provider);
            }
        }
        Ok(catalog)
    }
}
