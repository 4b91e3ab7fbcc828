//! The trait that every provider implements.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::TableProvider;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;

use crate::{Result, SchemaSpec, TableName, TableSpec};

/// The rows of `CREATE TABLE ... AS`, not yet computed.
#[derive(Debug)]
pub struct Rows {
    /// Gives the columns of the table's spec, in that order. The catalog casts them.
    pub plan: Arc<dyn ExecutionPlan>,
    /// What to run `plan` in.
    pub context: Arc<TaskContext>,
}

/// Schemas and tables in some backend.
///
/// Names match without case where the backend allows. A missing schema or table is
/// [`NotFound`](crate::ErrorKind::NotFound), and nothing else is: callers turn that kind into
/// `IF EXISTS` and into "try the next catalog". Sockets are used through [`crate::io::run`].
#[async_trait]
pub trait Catalog: Debug + Send + Sync {
    /// The names of the schemas.
    async fn list_schemas(&self) -> Result<Vec<String>>;

    /// Describes a schema.
    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec>;

    /// Creates a schema; `AlreadyExists` if there is one.
    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()>;

    /// Drops a schema; `Invalid` if it has tables. For `CASCADE`, callers drop those first.
    async fn drop_schema(&self, schema: &str) -> Result<()>;

    /// The names of a schema's tables, those that cannot be read included.
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>>;

    /// Describes a table, even one that cannot be read.
    async fn describe_table(&self, name: &TableName) -> Result<TableSpec>;

    /// Loads a table's current state, to scan or insert into.
    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn TableProvider>>;

    /// Creates a table and returns how many of `rows` it wrote. The table appears only once all of
    /// them are stored. `AlreadyExists` is reported before any row is computed, if it is known then.
    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64>;

    /// Drops a table. Its format's rules, and `purge`, decide whether its files go too.
    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()>;

    /// Closes idle connections.
    async fn close(&self) {}
}
