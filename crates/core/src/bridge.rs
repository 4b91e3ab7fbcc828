//! A [`Catalog`] as DataFusion's `CatalogProvider`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::catalog::{CatalogProvider, CatalogProviderList, SchemaProvider, TableProvider};
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::SessionState;
use datafusion::logical_expr::TableType;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::RwLock;

use crate::{
    Catalog, Error, Guard, GuardedCatalog, Inventory, PartitionValues, Procedure, Result,
    ResultExt, Rows, SchemaChange, SchemaSpec, Table, TableChange, TableName, TableSpec, io,
};

/// How long one of DataFusion's blocking listings may hold its thread.
const LISTING_DEADLINE: Duration = Duration::from_secs(60);

type Opener = Box<dyn Fn() -> BoxFuture<'static, Result<Arc<dyn Catalog>>> + Send + Sync>;

/// A named catalog, for `SessionContext::register_catalog`. Its errors carry that name.
///
/// Clones share one backend. To get it back from a session, downcast the `CatalogProvider`.
#[derive(Clone)]
pub struct LakeCatalog {
    shared: Arc<Shared>,
    guards: Vec<Arc<dyn Guard>>,
}

struct Shared {
    name: String,
    provider: String,
    open: Opener,
    state: RwLock<State>,
}

enum State {
    Unopened,
    Open(Arc<dyn Catalog>),
    Closed,
}

impl LakeCatalog {
    /// Wraps a catalog that is already built.
    pub fn new(name: &str, provider: &str, catalog: Arc<dyn Catalog>) -> Self {
        Self::lazy(name, provider, move || std::future::ready(Ok(Arc::clone(&catalog))))
    }

    /// A catalog that `open` builds on first use. After a failure, the next use tries again.
    pub fn lazy<F>(name: &str, provider: &str, open: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Arc<dyn Catalog>>> + Send + 'static,
    {
        let shared = Arc::new(Shared {
            name: name.to_owned(),
            provider: provider.to_owned(),
            open: Box::new(move || open().boxed()),
            state: RwLock::new(State::Unopened),
        });
        Self { shared, guards: Vec::new() }
    }

    /// Those in `list`, in the order of their names, each once however many names it has there.
    pub fn all(list: &dyn CatalogProviderList) -> Vec<Self> {
        let providers = list.catalog_names().into_iter().filter_map(|name| list.catalog(&name));
        let catalogs = providers.filter_map(|provider| provider.downcast_ref::<Self>().cloned());
        let by_name: BTreeMap<_, _> = catalogs.map(|it| (it.name().to_owned(), it)).collect();
        by_name.into_values().collect()
    }

    /// The same catalog, doing only what `guard` allows.
    #[must_use]
    pub fn guarded(&self, guard: Arc<dyn Guard>) -> Self {
        let mut guarded = self.clone();
        guarded.guards.push(guard);
        guarded
    }

    /// The name in its error messages.
    pub fn name(&self) -> &str {
        &self.shared.name
    }

    /// The name of its provider.
    pub fn provider(&self) -> &str {
        &self.shared.provider
    }

    /// Whether [`close`](Catalog::close) was called.
    pub fn is_closed(&self) -> bool {
        matches!(*self.shared.state.read(), State::Closed)
    }

    /// Holds no lock while opening: a blocking listing could wait on it for ever. Opening touches
    /// no backend, so the loser of a race is simply dropped.
    async fn backend(&self) -> Result<Arc<dyn Catalog>> {
        let mut opened = None;
        loop {
            {
                let mut state = self.shared.state.write();
                match (&*state, opened.take()) {
                    (State::Open(catalog), _) => return Ok(Arc::clone(catalog)),
                    (State::Closed, _) => return Err(Error::invalid("it has been shut down")),
                    (State::Unopened, Some(catalog)) => {
                        *state = State::Open(Arc::clone(&catalog));
                        return Ok(catalog);
                    }
                    (State::Unopened, None) => {}
                }
            }
            opened = Some((self.shared.open)().await?);
        }
    }

    async fn forward<T, F>(&self, call: impl FnOnce(Arc<dyn Catalog>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let guard = |inner, guard: &Arc<dyn Guard>| -> Arc<dyn Catalog> {
            Arc::new(GuardedCatalog::new(inner, Arc::clone(guard)))
        };
        let result =
            async { call(self.guards.iter().fold(self.backend().await?, guard)).await }.await;
        result.context(|| format!("catalog `{}`", self.name()))
    }

    /// DataFusion's listings cannot fail, so a failure is logged and lists nothing.
    fn list<F>(&self, list: impl FnOnce(Self) -> F) -> Vec<String>
    where
        F: Future<Output = Result<Vec<String>>> + Send + 'static,
    {
        io::block_on(LISTING_DEADLINE, list(self.clone())).unwrap_or_else(|error| {
            tracing::warn!(catalog = self.name(), %error, "listing failed");
            Vec::new()
        })
    }

    fn refuse<T>(&self, statement: &str) -> DataFusionResult<T> {
        let error = Error::unsupported(format!(
            "catalog `{}`: run {statement} through `lake_sql`; DataFusion's own can lose data",
            self.name()
        ));
        // DataFusion hides the error of a DROP.
        tracing::warn!(%error);
        Err(error.into())
    }
}

impl fmt::Debug for LakeCatalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LakeCatalog({}: {})", self.name(), self.provider())
    }
}

#[async_trait]
impl Catalog for LakeCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.forward(|catalog| async move { catalog.list_schemas().await }).await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        self.forward(|catalog| async move { catalog.describe_schema(schema).await }).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.forward(|catalog| async move { catalog.create_schema(schema, spec).await }).await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        self.forward(|catalog| async move { catalog.alter_schema(schema, change).await }).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.forward(|catalog| async move { catalog.drop_schema(schema).await }).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.forward(|catalog| async move { catalog.list_tables(schema).await }).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        self.forward(|catalog| async move { catalog.list_views(schema).await }).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        self.forward(|catalog| async move { catalog.describe_table(name).await }).await
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        self.forward(|catalog| async move { catalog.load_table(name).await }).await
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.forward(|catalog| async move { catalog.create_table(name, spec, rows).await }).await
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.forward(|catalog| async move { catalog.replace_table(name, spec, rows).await }).await
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        self.forward(|catalog| async move { catalog.alter_table(name, changes).await }).await
    }

    async fn analyze_table(
        &self,
        name: &TableName,
        partition: &PartitionValues,
        session: Option<&SessionState>,
    ) -> Result<()> {
        self.forward(|catalog| async move { catalog.analyze_table(name, partition, session).await })
            .await
    }

    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        self.forward(|catalog| async move { catalog.call(name, procedure, session).await }).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.forward(|catalog| async move { catalog.drop_table(name, purge).await }).await
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn Inventory>>> {
        self.forward(|catalog| async move { catalog.inventory().await }).await
    }

    /// Also makes every later use fail.
    async fn close(&self) {
        let previous = std::mem::replace(&mut *self.shared.state.write(), State::Closed);
        if let State::Open(catalog) = previous {
            catalog.close().await;
        }
    }
}

impl CatalogProvider for LakeCatalog {
    fn schema_names(&self) -> Vec<String> {
        self.list(|catalog| async move { catalog.list_schemas().await })
    }

    /// Always a handle: whether the schema exists is learnt in the async `table`.
    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(Arc::new(LakeSchema { catalog: self.clone(), name: name.to_owned() }))
    }

    fn register_schema(
        &self,
        _name: &str,
        _schema: Arc<dyn SchemaProvider>,
    ) -> DataFusionResult<Option<Arc<dyn SchemaProvider>>> {
        self.refuse("CREATE SCHEMA")
    }

    fn deregister_schema(
        &self,
        _name: &str,
        _cascade: bool,
    ) -> DataFusionResult<Option<Arc<dyn SchemaProvider>>> {
        self.refuse("DROP SCHEMA")
    }
}

#[derive(Debug)]
struct LakeSchema {
    catalog: LakeCatalog,
    name: String,
}

#[async_trait]
impl SchemaProvider for LakeSchema {
    fn table_names(&self) -> Vec<String> {
        let schema = self.name.clone();
        self.catalog.list(|catalog| async move { catalog.list_tables(&schema).await })
    }

    async fn table(&self, name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        let table = self.catalog.load_table(&TableName::new(&self.name, name)).await.if_found()?;
        Ok(table.map(|table| table as _))
    }

    /// Spares `information_schema.tables` a load of every table.
    async fn table_type(&self, _name: &str) -> DataFusionResult<Option<TableType>> {
        Ok(Some(TableType::Base))
    }

    fn register_table(
        &self,
        _name: String,
        _table: Arc<dyn TableProvider>,
    ) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        self.catalog.refuse("CREATE TABLE")
    }

    fn deregister_table(&self, _name: &str) -> DataFusionResult<Option<Arc<dyn TableProvider>>> {
        self.catalog.refuse("DROP TABLE")
    }

    fn table_exist(&self, name: &str) -> bool {
        self.table_names().iter().any(|table| table.eq_ignore_ascii_case(name))
    }
}
