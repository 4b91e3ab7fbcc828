//! Which of the two catalogs each call goes to.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use lakeway_core::{
    Catalog, Error, ErrorKind, LakeCatalog, PartitionValues, Procedure, Result, ResultExt, Rows,
    SchemaChange, SchemaSpec, Table, TableChange, TableName, TableSpec,
};
use lakeway_iceberg::IcebergCatalog;

/// Looks for a table in an Iceberg catalog first, then in a delegate, which also has the schemas.
#[derive(Debug, Clone)]
pub struct HybridCatalog {
    pub(crate) iceberg: IcebergCatalog,
    pub(crate) delegate: Arc<dyn Catalog>,
    iceberg_providers: Vec<String>,
}

impl HybridCatalog {
    /// `delegate` lists the tables of both, as a Hive catalog on the same metastore does.
    pub fn new(iceberg: IcebergCatalog, delegate: Arc<dyn Catalog>) -> Self {
        Self { iceberg, delegate, iceberg_providers: vec!["iceberg".into()] }
    }

    /// Makes new tables `USING` this file format Iceberg tables.
    #[must_use]
    pub fn with_iceberg_for(mut self, provider: &str) -> Self {
        self.iceberg_providers.push(provider.to_lowercase());
        self
    }

    /// The catalog for `SessionContext::register_catalog`, with `name` in its errors.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, "hybrid", Arc::new(self)))
    }

    fn is_for_iceberg(&self, spec: &TableSpec) -> bool {
        let is_hive = spec.stored_as.is_some() || spec.row_format.serde.is_some();
        !is_hive
            && spec.view.is_none()
            && spec.provider.as_ref().is_none_or(|name| self.iceberg_providers.contains(name))
    }

    fn maker(&self, spec: &TableSpec) -> &dyn Catalog {
        if self.is_for_iceberg(spec) { &self.iceberg } else { &*self.delegate }
    }

    async fn owner(&self, name: &TableName) -> Result<&dyn Catalog> {
        Ok(if self.iceberg.has_table(name).await? { &self.iceberg } else { &*self.delegate })
    }
}

#[async_trait]
impl Catalog for HybridCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.delegate.list_schemas().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        self.delegate.describe_schema(schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.delegate.create_schema(schema, spec).await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        self.delegate.alter_schema(schema, change).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.delegate.drop_schema(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.delegate.list_tables(schema).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        self.delegate.list_views(schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        match self.iceberg.describe_table(name).await.if_found()? {
            Some(spec) => Ok(spec),
            None => self.delegate.describe_table(name).await,
        }
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        lakeway_metastore::fetching_once(async {
            match self.iceberg.load_table(name).await.if_found()? {
                Some(table) => Ok(table),
                None => self.delegate.load_table(name).await,
            }
        })
        .await
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.maker(&spec).create_table(name, spec, rows).await
    }

    /// Spark drops a table of the other format first, and loses it if the query then fails.
    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        let in_iceberg = self.iceberg.has_table(name).await?;
        let other_format = || {
            Error::unsupported(format!(
                "table `{name}` is of another format, so it cannot be replaced in one step; create \
                 the new one under another name, then drop this one and rename"
            ))
        };
        match (in_iceberg, self.is_for_iceberg(&spec)) {
            (true, false) if spec.view.is_none() => Err(other_format()),
            (true, _) => self.iceberg.replace_table(name, spec, rows).await,
            (false, true) => match self.iceberg.replace_table(name, spec, rows).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(other_format()),
                outcome => outcome,
            },
            (false, false) => self.delegate.replace_table(name, spec, rows).await,
        }
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        self.owner(name).await?.alter_table(name, changes).await
    }

    async fn analyze_table(
        &self,
        name: &TableName,
        partition: &PartitionValues,
        session: Option<&SessionState>,
    ) -> Result<()> {
        self.owner(name).await?.analyze_table(name, partition, session).await
    }

    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        match procedure {
            Procedure::Migrate { .. } => {
                self.iceberg.migrate(name, Arc::clone(&self.delegate), procedure).await
            }
            _ => self.iceberg.call(name, procedure, session).await,
        }
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.owner(name).await?.drop_table(name, purge).await
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn lakeway_core::Inventory>>> {
        Ok(Some(Arc::new(self.clone())))
    }

    async fn close(&self) {
        self.iceberg.close().await;
        self.delegate.close().await;
    }
}
