//! One catalog of a metalake, which follows its definition on the server.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use lakeway_core::{
    Catalog, PartitionValues, Procedure, ProviderRegistry, Result, Rows, SchemaChange, SchemaSpec,
    Table, TableChange, TableName, TableSpec,
};
use parking_lot::Mutex;

use crate::api::CatalogInfo;
use crate::credentials::{Vendor, vend};
use crate::opened::Opened;
use crate::remote::Remote;
use crate::{Gravitino, ddl};

pub(crate) struct LiveCatalog {
    pub(crate) config: Arc<Gravitino>,
    pub(crate) providers: Arc<ProviderRegistry>,
    pub(crate) remote: Remote,
    pub(crate) opened: Mutex<Option<Arc<Opened>>>,
}

impl LiveCatalog {
    /// Asks each time, or a statement could be checked on one backend and run on another.
    async fn current(&self) -> Result<Arc<Opened>> {
        let info = self.remote.metalake.catalog(&self.remote.catalog).await?;
        if let Some(opened) = self.opened.lock().as_ref().filter(|opened| opened.info == info) {
            return Ok(Arc::clone(opened));
        }
        let opened = Arc::new(self.open(info).await?);
        // The old backend's connections close when the last statement that uses it ends.
        *self.opened.lock() = Some(Arc::clone(&opened));
        Ok(opened)
    }

    /// Always asks for credentials: a server that hides a secret does not say that it has one.
    async fn open(&self, info: CatalogInfo) -> Result<Opened> {
        let Remote { metalake, catalog } = &self.remote;
        let (provider, layers) = self.config.plan(catalog, &info)?;
        let factory = self.providers.get(&provider)?;
        let vended = vend(metalake, catalog).await?;
        let mut properties = layers.resolve(factory.property_keys().as_deref(), &vended)?;
        if let Some(vendor) = Vendor::new(metalake, catalog, &vended) {
            properties = properties.with_renewal(Arc::new(vendor));
        }
        let is_hybrid = provider == "hybrid";
        let backends = &self.config.shared.backends;
        let backend = backends.get((provider, properties), |(_, given)| factory.open(given))?;
        Ok(Opened::new(info, self.remote.clone(), backend, is_hybrid))
    }

    async fn schema(&self, schema: &str) -> Result<(Arc<Opened>, String)> {
        let opened = self.current().await?;
        let schema = opened.schema(schema).await?;
        Ok((opened, schema))
    }

    async fn table(&self, name: &TableName) -> Result<(Arc<Opened>, TableName)> {
        let opened = self.current().await?;
        let name = opened.table(name).await?;
        Ok((opened, name))
    }
}

impl fmt::Debug for LiveCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.remote.fmt(f)
    }
}

#[async_trait]
impl Catalog for LiveCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.current().await?.guarded.list_schemas().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        let (opened, schema) = self.schema(schema).await?;
        let mut spec = opened.guarded.describe_schema(&schema).await?;
        spec.properties.remove(ddl::IDENTIFIER);
        Ok(spec)
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        let (_, schema) = self.schema(schema).await?;
        self.remote.create_schema(&schema, ddl::new_schema(&schema, spec)).await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        let (_, schema) = self.schema(schema).await?;
        self.remote.alter_schema(&schema, ddl::schema_updates(&change)).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        let (_, schema) = self.schema(schema).await?;
        self.remote.drop_schema(&schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        let (opened, schema) = self.schema(schema).await?;
        opened.guarded.list_tables(&schema).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        let (opened, schema) = self.schema(schema).await?;
        opened.guarded.list_views(&schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        let (opened, name) = self.table(name).await?;
        let mut spec = opened.guarded.describe_table(&name).await?;
        spec.properties.remove(ddl::IDENTIFIER);
        Ok(spec)
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let (opened, name) = self.table(name).await?;
        opened.guarded.load_table(&name).await
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        ddl::check_properties(spec.properties.keys())?;
        let (opened, name) = self.table(name).await?;
        opened.create_table(&name, spec, rows).await
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        ddl::check_properties(spec.properties.keys())?;
        let (opened, name) = self.table(name).await?;
        opened.replace_table(&name, spec, rows).await
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        let (opened, name) = self.table(name).await?;
        opened.alter_table(&name, changes).await
    }

    async fn analyze_table(
        &self,
        name: &TableName,
        partition: &PartitionValues,
        session: Option<&SessionState>,
    ) -> Result<()> {
        let (opened, name) = self.table(name).await?;
        opened.guarded.analyze_table(&name, partition, session).await
    }

    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        if let Procedure::Migrate { properties, .. } | Procedure::Snapshot { properties, .. } =
            &procedure
        {
            ddl::check_properties(properties.keys())?;
        }
        let creates =
            matches!(procedure, Procedure::Snapshot { .. } | Procedure::RegisterTable { .. });
        let (opened, name) = self.table(name).await?;
        let result = opened.guarded.call(&name, procedure, session).await?;
        if creates {
            opened.claim(&name).await;
        }
        Ok(result)
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        let (opened, name) = self.table(name).await?;
        opened.drop_table(&name, purge).await
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn lakeway_core::Inventory>>> {
        self.current().await?.backend.inventory().await
    }

    /// Leaves a backend open while another user's session has it.
    async fn close(&self) {
        let backend = self.opened.lock().take().map(|opened| Arc::clone(&opened.backend));
        if let Some(backend) = backend.and_then(Arc::into_inner) {
            backend.close().await;
        }
    }
}
