//! Access control around any catalog: a [`Guard`] decides, and [`GuardedCatalog`] asks it on every
//! route to a table.

mod table;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::SessionState;

use self::table::Gate;
pub use self::table::guard_table;
use crate::{
    Catalog, PartitionValues, Procedure, Result, ResultExt, Rows, SchemaChange, SchemaSpec, Table,
    TableChange, TableName, TableSpec,
};

/// What a user wants to do to an [`Object`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Read its rows or its description.
    Select,
    /// Change its rows or its definition.
    Modify,
    /// Bring it into being.
    Create,
    /// Remove it.
    Drop,
}

/// Something in a catalog, under the name that the user gave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Object<'a> {
    /// A schema.
    Schema(&'a str),
    /// A table or a view.
    Table(&'a TableName),
}

/// Decides what one user may do in one catalog. Its answers are never kept.
#[async_trait]
pub trait Guard: Debug + Send + Sync {
    /// Any error stops the action, so a guard that cannot decide denies.
    async fn check(&self, action: Action, object: Object<'_>) -> Result<()>;

    /// Those of `names` that the user may see: tables of `schema`, or without one, schemas.
    async fn visible(&self, schema: Option<&str>, names: Vec<String>) -> Result<Vec<String>>;
}

/// A catalog that does only what its [`Guard`] allows. A table that it has loaded asks again each
/// time that a read or a write of it is planned.
#[derive(Debug, Clone)]
pub struct GuardedCatalog {
    inner: Arc<dyn Catalog>,
    guard: Arc<dyn Guard>,
}

impl GuardedCatalog {
    /// Puts `guard` in front of `inner`.
    pub fn new(inner: Arc<dyn Catalog>, guard: Arc<dyn Guard>) -> Self {
        Self { inner, guard }
    }

    async fn on_schema(&self, action: Action, schema: &str) -> Result<&dyn Catalog> {
        self.guard.check(action, Object::Schema(schema)).await.map(|()| &*self.inner)
    }

    async fn on_table(&self, action: Action, name: &TableName) -> Result<&dyn Catalog> {
        self.guard.check(action, Object::Table(name)).await.map(|()| &*self.inner)
    }
}

#[async_trait]
impl Catalog for GuardedCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.guard.visible(None, self.inner.list_schemas().await?).await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        self.on_schema(Action::Select, schema).await?.describe_schema(schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.on_schema(Action::Create, schema).await?.create_schema(schema, spec).await
    }

    async fn alter_schema(&self, schema: &str, change: SchemaChange) -> Result<()> {
        self.on_schema(Action::Modify, schema).await?.alter_schema(schema, change).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.on_schema(Action::Drop, schema).await?.drop_schema(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        let names = self.on_schema(Action::Select, schema).await?.list_tables(schema).await?;
        self.guard.visible(Some(schema), names).await
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        let names = self.on_schema(Action::Select, schema).await?.list_views(schema).await?;
        self.guard.visible(Some(schema), names).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        self.on_table(Action::Select, name).await?.describe_table(name).await
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        let table = self.on_table(Action::Select, name).await?.load_table(name).await?;
        Ok(Gate { guard: Arc::clone(&self.guard), name: name.clone() }.around(table))
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.on_table(Action::Create, name).await?.create_table(name, spec, rows).await
    }

    async fn replace_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        match self.inner.describe_table(name).await.if_found() {
            // A table that appears meanwhile is not this user's to replace.
            Ok(None) => self.create_table(name, spec, rows).await,
            _ => self.on_table(Action::Modify, name).await?.replace_table(name, spec, rows).await,
        }
    }

    async fn alter_table(&self, name: &TableName, changes: Vec<TableChange>) -> Result<()> {
        let inner = self.on_table(Action::Modify, name).await?;
        for change in &changes {
            if let TableChange::Rename(to) = change {
                self.on_table(Action::Create, to).await?;
            }
        }
        inner.alter_table(name, changes).await
    }

    async fn analyze_table(
        &self,
        name: &TableName,
        partition: &PartitionValues,
        session: Option<&SessionState>,
    ) -> Result<()> {
        self.on_table(Action::Modify, name).await?.analyze_table(name, partition, session).await
    }

    /// A procedure's source table has the guard of its own catalog.
    async fn call(
        &self,
        name: &TableName,
        procedure: Procedure,
        session: &SessionState,
    ) -> Result<RecordBatch> {
        let actions: &[Action] = match procedure {
            Procedure::Snapshot { .. } | Procedure::RegisterTable { .. } => &[Action::Create],
            Procedure::Migrate { .. } => &[Action::Modify, Action::Create],
            _ => &[Action::Modify],
        };
        for action in actions {
            self.on_table(*action, name).await?;
        }
        self.inner.call(name, procedure, session).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.on_table(Action::Drop, name).await?.drop_table(name, purge).await
    }

    async fn inventory(&self) -> Result<Option<Arc<dyn crate::Inventory>>> {
        self.inner.inventory().await
    }

    async fn close(&self) {
        self.inner.close().await;
    }
}
