//! The catalog, and its factory.

use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{
    Catalog, CatalogFactory, LakeCatalog, Properties, Result, ResultExt, Rows, SchemaSpec, Table,
    TableName, TableSpec,
};
use lakeway_metastore::Metastore;
use lakeway_storage::{Location, Storage};

use crate::definition::Definition;
use crate::describe::describe;
use crate::table::HiveTable;
use crate::{create, format};

/// Opens the catalogs of the provider `hive`.
#[derive(Debug, Clone, Copy, Default)]
pub struct HiveFactory;

impl CatalogFactory for HiveFactory {
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        Some(property_keys())
    }

    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>> {
        Ok(Arc::new(HiveCatalog::open(properties)?))
    }
}

fn property_keys() -> Vec<&'static str> {
    [lakeway_metastore::PROPERTY_KEYS, lakeway_storage::PROPERTY_KEYS].concat()
}

/// What a catalog shares with its tables.
#[derive(Debug, Clone)]
pub(crate) struct Backend {
    pub(crate) metastore: Arc<dyn Metastore>,
    pub(crate) storage: Arc<Storage>,
}

/// The Hive tables of one metastore. Nothing about them is cached between statements.
#[derive(Debug, Clone)]
pub struct HiveCatalog {
    backend: Backend,
    warehouse: Option<Location>,
}

impl HiveCatalog {
    /// A catalog from parts that another may share. New schemas go in `warehouse`, or else where
    /// the metastore puts them.
    pub fn new(
        metastore: Arc<dyn Metastore>,
        storage: Arc<Storage>,
        warehouse: Option<Location>,
    ) -> Self {
        Self { backend: Backend { metastore, storage }, warehouse }
    }

    /// A catalog from `metastore.uris`, `warehouse` and the storage properties. It refuses any
    /// other key, and touches no backend.
    pub fn open(properties: &Properties) -> Result<Self> {
        properties.check_keys(&property_keys())?;
        let warehouse = properties.get("warehouse").map(Location::parse_or_relative).transpose();
        let warehouse = warehouse.context(|| "property `warehouse`")?;
        Ok(Self::new(lakeway_metastore::open(properties)?, Storage::new(properties)?, warehouse))
    }

    /// The catalog for `SessionContext::register_catalog`, with `name` in its errors.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, "hive", Arc::new(self)))
    }

    fn metastore(&self) -> &dyn Metastore {
        self.backend.metastore.as_ref()
    }
}

#[async_trait]
impl Catalog for HiveCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.metastore().list_databases().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        lakeway_metastore::describe_schema(self.metastore(), schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        lakeway_metastore::create_schema(self.metastore(), self.warehouse.as_ref(), schema, spec)
            .await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.metastore().drop_database(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.metastore().list_tables(schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        describe(&self.metastore().get_table(name).await?).context(|| format!("table `{name}`"))
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let record = self.metastore().get_table(name).await?;
        let definition = Definition::new(record).context(|| format!("table `{name}`"))?;
        Ok(Arc::new(HiveTable { backend: self.backend.clone(), definition: Arc::new(definition) }))
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        let warehouse = self.warehouse.as_ref().map(Location::to_string);
        create::create(&self.backend, warehouse.as_deref(), name, spec, rows).await
    }

    /// As in Hive, a managed table's files go and an external one's stay, and `purge` only keeps
    /// those that go out of the trash.
    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let table = self.metastore().get_table(name).await?;
        format::check_is_hive_table(&table).context(|| format!("table `{name}`"))?;
        match (table.owns_files(), purge) {
            (true, true) => self.metastore().purge_table(name).await,
            (delete_data, _) => self.metastore().drop_table(name, delete_data).await,
        }
    }

    async fn close(&self) {
        self.metastore().close().await;
        self.backend.storage.close();
    }
}
