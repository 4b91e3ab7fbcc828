//! The catalog, and its factory.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::execution::SessionState;
use lakeway_core::{
    Catalog, CatalogFactory, Error, LakeCatalog, PartitionValues, Properties, Result, ResultExt,
    Rows, SchemaChange, SchemaSpec, Table, TableChange, TableName, TableSpec, io,
};
use lakeway_metastore::{Metastore, TableLock};
use lakeway_storage::{Location, Storage};

use crate::definition::Definition;
use crate::describe::describe;
use crate::format::avro;
use crate::table::HiveTable;
use crate::{alter, create, drop, replace, statistics, view};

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

impl Backend {
    /// Fails on a table that cannot be read correctly.
    pub(crate) async fn table(&self, record: lakeway_metastore::Table) -> Result<HiveTable> {
        if view::is_view(&record) {
            return Err(Error::invalid("it is a view, not a table"));
        }
        let avro = Box::pin(avro::schema(&record, &self.storage)).await?;
        Ok(HiveTable {
            backend: self.clone(),
            definition: Arc::new(Definition::new(record, avro)?),
        })
    }

    /// Does `work` while it holds the lock on a table's name.
    pub(crate) async fn locked<T>(
        &self,
        name: &TableName,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        holding(self.metastore.lock_table(name).await?, work).await
    }
}

async fn holding<T>(lock: Box<dyn TableLock>, work: impl Future<Output = T>) -> T {
    let outcome = work.await;
    lock.release().await;
    outcome
}

/// The Hive tables of one metastore. Nothing about them is cached between statements.
#[derive(Debug, Clone)]
pub struct HiveCatalog {
    pub(crate) backend: Backend,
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
        let storage = Storage::new(properties)?;
        let warehouse =
            properties.get("warehouse").map(|at| storage.locate_or_relative(at)).transpose();
        let warehouse = warehouse.context(|| "property `warehouse`")?;
        Ok(Self::new(lakeway_metastore::open(properties)?, storage, warehouse))
    }

    /// The catalog for `SessionContext::register_catalog`, with `name` in its errors.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, "hive", Arc::new(self)))
    }

    fn metastore(&self) -> &dyn Metastore {
        self.backend.metastore.as_ref()
    }

    /// A name that no table can have is `NotFound`, where a lock on it would be `Invalid`.
    async fn lock_existing(&self, name: &TableName) -> Result<Box<dyn TableLock>> {
        self.metastore().get_table(name).await?;
        self.metastore().lock_table(name).await
    }

    fn warehouse(&self) -> Option<String> {
        self.warehouse.as_ref().map(Location::to_string)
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

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        lakeway_metastore::alter_schema(self.metastore(), schema, change).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.metastore().drop_database(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.metastore().list_tables(schema).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        self.metastore().list_views(schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        let record = self.metastore().get_table(name).await?;
        if view::is_view(&record) {
            return view::describe(&self.backend, &record)
                .await
                .context(|| format!("view `{name}`"));
        }
        let described = async {
            describe(&record, avro::schema(&record, &self.backend.storage).await?.as_ref())
        };
        described.await.context(|| format!("table `{name}`"))
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let record = self.metastore().get_table(name).await?;
        if view::is_view(&record) {
            let view = view::load(&self.backend, &record).await;
            return Ok(Arc::new(view.context(|| format!("view `{name}`"))?));
        }
        Ok(Arc::new(self.backend.table(record).await.context(|| format!("table `{name}`"))?))
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        match &spec.view {
            Some(view) => view::create(&self.backend, name, &spec, view).await.map(|()| 0),
            None => {
                create::create(&self.backend, self.warehouse().as_deref(), name, spec, rows).await
            }
        }
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        let backend = &self.backend;
        match &spec.view {
            Some(view) => {
                backend.locked(name, view::replace(backend, name, &spec, view)).await.map(|()| 0)
            }
            None => replace::replace(backend, self.warehouse().as_deref(), name, spec, rows).await,
        }
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        let lock = self.lock_existing(name).await?;
        let (backend, name) = (self.backend.clone(), name.clone());
        io::run_to_end(holding(lock, async move { alter::alter(&backend, &name, changes).await }))
            .await
    }

    async fn analyze_table(
        &self,
        name: &TableName,
        partition: &PartitionValues,
        session: Option<&SessionState>,
    ) -> Result<()> {
        let table = self.backend.table(self.metastore().get_table(name).await?).await;
        let analyzed = async { statistics::analyze(&table?, partition, session).await };
        analyzed.await.context(|| format!("table `{name}`"))
    }

    /// As in Hive, a managed table's files go and an external one's stay, and `purge` only keeps
    /// those that go out of the trash.
    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let lock = self.lock_existing(name).await?;
        let (backend, name) = (self.backend.clone(), name.clone());
        io::run_to_end(holding(lock, async move { drop::drop_table(&backend, &name, purge).await }))
            .await
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn lakeway_core::Inventory>>> {
        Ok(Some(Arc::new(self.clone())))
    }

    async fn close(&self) {
        self.metastore().close().await;
        self.backend.storage.close();
    }
}
