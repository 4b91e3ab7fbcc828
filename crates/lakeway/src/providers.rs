//! The providers that come with Lakeway.

use std::sync::Arc;

use datafusion::prelude::SessionContext;
use lakeway_core::{CatalogFactory, ProviderRegistry};

/// Adds the built-in providers to the session's [`ProviderRegistry`], keeping any that the
/// application has put under the same names.
pub fn add_providers(ctx: &SessionContext) {
    let built_in: [(&str, Arc<dyn CatalogFactory>); _] = [
        #[cfg(feature = "hive")]
        ("hive", Arc::new(lakeway_hive::HiveFactory)),
        #[cfg(feature = "hybrid")]
        ("hybrid", Arc::new(lakeway_hybrid::HybridFactory)),
        #[cfg(feature = "iceberg")]
        ("iceberg", Arc::new(lakeway_iceberg::IcebergFactory)),
        #[cfg(feature = "iceberg")]
        ("lakehouse-iceberg", Arc::new(lakeway_iceberg::IcebergFactory)),
        #[cfg(feature = "jdbc")]
        ("jdbc-mysql", Arc::new(lakeway_jdbc::JdbcFactory::MySql)),
        #[cfg(feature = "jdbc")]
        ("jdbc-postgresql", Arc::new(lakeway_jdbc::JdbcFactory::Postgres)),
    ];
    let registry = ProviderRegistry::of(ctx);
    for (provider, factory) in built_in {
        registry.add_default(provider, factory);
    }
}
