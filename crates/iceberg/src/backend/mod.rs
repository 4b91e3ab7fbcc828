//! Where a catalog keeps the pointers to its tables' current metadata.

mod hive;
mod hive_entry;

use std::fmt::Debug;

use async_trait::async_trait;
use iceberg::TableUpdate;
use lakeway_core::{Result, SchemaSpec, TableName};

pub(crate) use self::hive::HiveBackend;
use crate::definition::Definition;
use crate::state::TableState;

/// The calls in which Iceberg's catalogs differ. Those on schemas are as in
/// [`Catalog`](lakeway_core::Catalog).
#[async_trait]
pub(crate) trait Backend: Debug + Send + Sync {
    /// As in [`Inventory`](lakeway_core::Inventory).
    fn address(&self) -> Option<String> {
        None
    }

    async fn list_schemas(&self) -> Result<Vec<String>>;

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec>;

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()>;

    async fn drop_schema(&self, schema: &str) -> Result<()>;

    /// Only the Iceberg tables.
    async fn list_tables(&self, schema: &str) -> Result<Vec<String>>;

    /// Whether the catalog has an Iceberg table of this name.
    async fn exists(&self, name: &TableName) -> Result<bool>;

    /// The table's current state. A table of another format is `NotFound`.
    async fn load(&self, name: &TableName) -> Result<TableState>;

    /// The state of a table that does not exist yet, to write files for and then to commit.
    /// `AlreadyExists` if the name is taken.
    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState>;

    /// Makes `updates` to `base` current, or creates the table if `base` is staged.
    ///
    /// `Conflict` if another commit came first. `CommitUnknown` whenever it may have landed: after
    /// any other error the caller deletes its files.
    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState>;

    /// Enters the table whose current metadata is in `state`'s file. `AlreadyExists` if the name is
    /// taken.
    #[allow(dead_code)]
    async fn register(&self, name: &TableName, _state: &TableState) -> Result<()> {
        Err(lakeway_core::Error::unsupported(format!("table `{name}` cannot be registered")))
    }

    /// Gives a table another name, and leaves its files where they are.
    async fn rename(&self, from: &TableName, _to: &TableName) -> Result<()> {
        Err(lakeway_core::Error::unsupported(format!("table `{from}` cannot be renamed")))
    }

    /// Forgets the table, and leaves its files.
    async fn drop_table(&self, name: &TableName) -> Result<()>;

    async fn close(&self);
}
