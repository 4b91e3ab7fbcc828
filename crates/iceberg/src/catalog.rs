//! A catalog of Iceberg tables, over any backend.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use lakeway_core::{
    Catalog, CatalogFactory, Error, LakeCatalog, Procedure, Properties, Result, Rows, SchemaSpec,
    Table, TableChange, TableName, TableSpec,
};
use lakeway_metastore::Metastore;
use lakeway_storage::{Location, Storage};

use crate::backend::{Backend, HiveBackend};
use crate::commit::Committer;
use crate::definition::describe;
use crate::table::IcebergTable;

const BACKEND: &str = "catalog-backend";

/// Only the JDBC backend stores the catalog's name, but Gravitino can set it on any.
const BACKEND_NAME: &str = "catalog-backend-name";

/// Opens [`IcebergCatalog`]s for a [`ProviderRegistry`](lakeway_core::ProviderRegistry).
#[derive(Debug, Clone, Copy, Default)]
pub struct IcebergFactory;

impl CatalogFactory for IcebergFactory {
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        Some(property_keys())
    }

    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(IcebergCatalog::open(properties)?))
    }
}

fn property_keys() -> Vec<&'static str> {
    [&[BACKEND, BACKEND_NAME], lakeway_metastore::PROPERTY_KEYS, lakeway_storage::PROPERTY_KEYS]
        .concat()
}

/// Iceberg tables. It does not see the other tables of a metastore that it shares.
#[derive(Debug, Clone)]
pub struct IcebergCatalog {
    pub(crate) backend: Arc<dyn Backend>,
}

impl IcebergCatalog {
    /// Checks `properties` and builds the catalog, without touching its backend.
    pub fn open(properties: &Properties) -> Result<Self> {
        properties.check_keys(&property_keys())?;
        if let Some(other) =
            properties.get(BACKEND).filter(|name| !name.eq_ignore_ascii_case("hive"))
        {
            return Err(Error::unsupported(format!(
                "`{BACKEND}` is `{other}`; only `hive` is supported"
            )));
        }
        let warehouse = properties.get("warehouse").map(Location::parse_or_relative).transpose()?;
        Ok(Self::on_metastore(
            lakeway_metastore::open(properties)?,
            Storage::new(properties)?,
            warehouse,
        ))
    }

    /// The Iceberg tables of a metastore. New schemas go in `warehouse`.
    pub fn on_metastore(
        metastore: Arc<dyn Metastore>,
        storage: Arc<Storage>,
        warehouse: Option<Location>,
    ) -> Self {
        Self { backend: Arc::new(HiveBackend { metastore, storage, warehouse }) }
    }

    /// The catalog for `SessionContext::register_catalog`; its errors carry `name`.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, "lakehouse-iceberg", Arc::new(self)))
    }

    /// Whether `name` is one of its tables. The table's files are not read.
    pub async fn has_table(&self, name: &TableName) -> Result<bool> {
        self.backend.exists(name).await
    }

    pub(crate) fn committer(&self, name: &TableName) -> Committer {
        Committer { backend: Arc::clone(&self.backend), name: name.clone() }
    }
}

#[async_trait]
impl Catalog for IcebergCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.backend.list_schemas().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        self.backend.describe_schema(schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.backend.create_schema(schema, spec).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.backend.drop_schema(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.backend.list_tables(schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        Ok(describe(&self.backend.load(name).await?.metadata))
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let state = self.backend.load(name).await?;
        Ok(Arc::new(IcebergTable::new(name.to_string(), state, Some(self.committer(name)))?))
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.committer(name).create(spec, rows).await
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.committer(name).replace(spec, rows).await
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        match changes.as_slice() {
            [TableChange::Rename(to)] => self.backend.rename(name, to).await,
            _ => self.committer(name).alter(changes).await,
        }
    }

    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        self.committer(name).call(procedure, session).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        if purge { self.committer(name).purge().await } else { self.backend.drop_table(name).await }
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn lakeway_core::Inventory>>> {
        Ok(Some(Arc::new(self.clone())))
    }

    async fn close(&self) {
        self.backend.close().await;
    }
}
