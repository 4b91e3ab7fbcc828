//! The trait that every provider implements.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_plan::ExecutionPlan;

use crate::{
    Error, Procedure, Result, SchemaChange, SchemaSpec, Table, TableChange, TableName, TableSpec,
};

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

    /// Changes a schema.
    async fn alter_schema(&self, _schema: &str, _change: SchemaChange) -> Result<()> {
        Err(Error::unsupported("its schemas cannot be altered"))
    }

    /// Drops a schema; `Invalid` if it has tables. For `CASCADE`, callers drop those first.
    async fn drop_schema(&self, schema: &str) -> Result<()>;

    /// The names of a schema's tables and views, those that cannot be read included.
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>>;

    /// The names of a schema's views.
    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        self.list_tables(schema).await.map(|_| Vec::new())
    }

    /// Describes a table, even one that cannot be read.
    async fn describe_table(&self, name: &TableName) -> Result<TableSpec>;

    /// Loads a table's current state, to scan or insert into.
    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>>;

    /// Creates a table or a view, and returns how many of `rows` it wrote. The table appears only once all of
    /// them are stored. `AlreadyExists` is reported before any row is computed, if it is known then.
    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64>;

    /// Like [`create_table`](Self::create_table), but takes the place of any table of that name, or
    /// of any view if `spec` is one. After a failure the old one is as it was.
    async fn replace_table(
        &self,
        name: &TableName,
        _spec: TableSpec,
        _rows: Option<Rows>,
    ) -> Result<u64> {
        Err(Error::unsupported(format!("table `{name}` cannot be replaced")))
    }

    /// Makes `changes` in order. Those to a table's definition take effect all or none.
    async fn alter_table(&self, name: &TableName, _changes: Vec<TableChange>) -> Result<()> {
        Err(Error::unsupported(format!("table `{name}` cannot be altered")))
    }

    /// `ANALYZE TABLE`: stores its size for planners, and its row count if `session` is given.
    async fn analyze_table(
        &self,
        name: &TableName,
        _partition: &crate::PartitionValues,
        _session: Option<&SessionState>,
    ) -> Result<()> {
        Err(Error::unsupported(format!("table `{name}` keeps no statistics to compute")))
    }

    /// Runs a procedure on a table, and returns Spark's columns for it.
    async fn call(
        &self,
        name: &TableName,
        _procedure: Procedure,
        _session: &SessionState,
    ) -> Result<RecordBatch> {
        Err(Error::unsupported(format!(
            "table `{name}`: procedures need an Iceberg or hybrid catalog"
        )))
    }

    /// Drops a table or a view. Its format's rules, and `purge`, decide whether its files go too.
    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()>;

    /// The catalog's backend, if its tables are files. It is for finding which files are in use,
    /// and sees every table, so nothing of it may be shown to a user.
    async fn inventory(&self) -> Result<Option<Arc<dyn crate::Inventory>>> {
        Ok(None)
    }

    /// Closes idle connections.
    async fn close(&self) {}
}
