//! A catalog of Iceberg tables and views, over any backend.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;
use lakeway_core::{
    Catalog, CatalogFactory, Error, ErrorKind, LakeCatalog, Procedure, Properties, Result,
    ResultExt, Rows, SchemaChange, SchemaSpec, Table, TableChange, TableName, TableSpec,
};
use lakeway_metastore::Metastore;
use lakeway_storage::{Location, Storage};

use crate::backend::{Backend, HiveBackend, Kind, missing, taken};
use crate::commit::Committer;
use crate::config::{TableRules, open_backend, property_keys};
use crate::definition::describe;
use crate::names::{find, respell, schema_name};
use crate::state::TableState;
use crate::table::IcebergTable;
use crate::view::ViewState;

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

/// Iceberg tables and views. It does not see the other tables of a metastore that it shares.
#[derive(Debug, Clone)]
pub struct IcebergCatalog {
    pub(crate) backend: Arc<dyn Backend>,
    rules: TableRules,
    loads_views: bool,
}

enum Loaded {
    Table(TableState),
    View(Box<ViewState>),
}

impl IcebergCatalog {
    /// Checks `properties` and builds the catalog, without touching its backend.
    pub fn open(properties: &Properties) -> Result<Self> {
        let backend = open_backend(properties)?;
        Ok(Self { backend, rules: TableRules::new(properties), loads_views: true })
    }

    /// The Iceberg tables of a metastore, beside a Hive catalog that loads its views. New schemas go
    /// in `warehouse`.
    pub fn on_metastore(
        metastore: Arc<dyn Metastore>,
        storage: Arc<Storage>,
        warehouse: Option<Location>,
    ) -> Self {
        let backend = Arc::new(HiveBackend { metastore, storage, warehouse });
        Self { backend, rules: TableRules::default(), loads_views: false }
    }

    /// The prefixes of the properties that [`with_table_rules`](Self::with_table_rules) reads.
    pub const TABLE_RULE_KEYS: [&str; 2] = TableRules::KEYS;

    /// Gives new tables the `table-default.*` and `table-override.*` among `properties`.
    #[must_use]
    pub fn with_table_rules(self, properties: &Properties) -> Self {
        Self { rules: TableRules::new(properties), ..self }
    }

    /// The catalog for `SessionContext::register_catalog`; its errors carry `name`.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, "lakehouse-iceberg", Arc::new(self)))
    }

    /// Whether `name` is one of its tables. The table's files are not read.
    pub async fn has_table(&self, name: &TableName) -> Result<bool> {
        Ok(find(&*self.backend, name).await?.1 == Some(Kind::Table))
    }

    pub(crate) fn committer(&self, name: &TableName) -> Committer {
        Committer { backend: Arc::clone(&self.backend), name: name.clone() }
    }

    async fn load_exactly(&self, name: &TableName) -> Result<Loaded> {
        match self.backend.load(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound && self.loads_views => {
                let view = self.backend.load_view(name).await.if_found()?;
                Ok(Loaded::View(Box::new(view.ok_or(error)?)))
            }
            table => table.map(Loaded::Table),
        }
    }

    /// With its name as the backend spells it.
    async fn load(&self, name: &TableName) -> Result<(TableName, Loaded)> {
        match self.load_exactly(name).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let other =
                    Some(respell(&*self.backend, name).await?).filter(|other| other != name);
                let other = other.ok_or(error)?;
                self.load_exactly(&other).await.map(|loaded| (other, loaded))
            }
            loaded => Ok((name.clone(), loaded?)),
        }
    }

    async fn existing(&self, name: &TableName) -> Result<(TableName, Kind)> {
        let (found, kind) = find(&*self.backend, name).await?;
        Ok((found, kind.ok_or_else(|| missing(Kind::Table, name))?))
    }

    async fn names(&self, schema: &str, wanted: &[Kind]) -> Result<Vec<String>> {
        let all = match self.backend.list(schema).await.if_found()? {
            Some(all) => all,
            None => self.backend.list(&schema_name(&*self.backend, schema).await?).await?,
        };
        let all = all.into_iter().filter(|(_, kind)| wanted.contains(kind));
        let mut names: Vec<_> = all.map(|(name, _)| name).collect();
        names.sort();
        Ok(names)
    }

    async fn define(
        &self,
        name: &TableName,
        mut spec: TableSpec,
        rows: Option<Rows>,
        replace: bool,
    ) -> Result<u64> {
        let (name, old) = find(&*self.backend, name).await?;
        let new = if spec.view.is_some() { Kind::View } else { Kind::Table };
        match old {
            Some(_) if !replace => return Err(taken(&name)),
            Some(old) if old != new => {
                return Err(Error::invalid(format!(
                    "`{name}` is a {old}; a {new} cannot replace it"
                )));
            }
            _ => {}
        }
        if new == Kind::View {
            return self.committer(&name).create_view(spec, replace).await.map(|()| 0);
        }
        self.rules.apply(&mut spec.properties);
        let committer = self.committer(&name);
        if replace {
            committer.replace(spec, rows).await
        } else {
            committer.create(spec, rows).await
        }
    }

    async fn rename(&self, kind: Kind, from: &TableName, to: &TableName) -> Result<()> {
        let (other, held) = find(&*self.backend, to).await?;
        // A change of case alone finds the table itself.
        if held.is_some() && (other != *from || from == to) {
            return Err(taken(&other));
        }
        self.backend.describe_schema(&other.schema).await?;
        self.backend.rename(kind, from, &TableName::new(other.schema, &to.table)).await
    }
}

#[async_trait]
impl Catalog for IcebergCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        let mut names = self.backend.list_schemas(usize::MAX).await?;
        names.sort();
        Ok(names)
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        match self.backend.describe_schema(schema).await.if_found()? {
            Some(spec) => Ok(spec),
            None => self.backend.describe_schema(&schema_name(&*self.backend, schema).await?).await,
        }
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.backend.create_schema(&schema_name(&*self.backend, schema).await?, spec).await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        self.backend.alter_schema(&schema_name(&*self.backend, schema).await?, change).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.backend.drop_schema(&schema_name(&*self.backend, schema).await?).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.names(schema, &[Kind::Table, Kind::View]).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        self.names(schema, &[Kind::View]).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        match self.load(name).await? {
            (_, Loaded::Table(state)) => Ok(describe(&state.metadata)),
            (name, Loaded::View(view)) => view.describe().context(|| format!("view `{name}`")),
        }
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        Ok(match self.load(name).await? {
            (name, Loaded::Table(state)) => {
                Arc::new(IcebergTable::new(name.to_string(), state, Some(self.committer(&name)))?)
            }
            (name, Loaded::View(view)) => {
                Arc::new(view.table(&name).context(|| format!("view `{name}`"))?)
            }
        })
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.define(name, spec, rows, false).await
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.define(name, spec, rows, true).await
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        let (name, kind) = self.existing(name).await?;
        match (changes.as_slice(), kind) {
            ([TableChange::Rename(to)], _) => self.rename(kind, &name, to).await,
            (_, Kind::Table) => self.committer(&name).alter(changes).await,
            (_, Kind::View) => self.committer(&name).alter_view(changes).await,
        }
    }

    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        self.committer(&find(&*self.backend, name).await?.0).call(procedure, session).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        match self.existing(name).await? {
            (name, Kind::Table) if purge => self.committer(&name).purge().await,
            (name, kind) => self.backend.forget(kind, &name).await,
        }
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn lakeway_core::Inventory>>> {
        Ok(Some(Arc::new(self.clone())))
    }

    async fn close(&self) {
        self.backend.close().await;
    }
}
