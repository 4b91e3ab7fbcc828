//! The calls that both metastores answer.

use std::fmt::Debug;

use async_trait::async_trait;
use lakeway_core::{Error, Result, TableName};

use crate::{Database, Parameters, Partition, Table, check_name};

/// The parameter in which a metastore notes the time of the last change, if it is absent.
pub(crate) const LAST_DDL_TIME: &str = "transient_lastDdlTime";

/// The parameter that overrides a database's description, which Hive 2.3 cannot change.
pub(crate) const COMMENT: &str = "comment";

/// Databases, tables, partitions and locks.
///
/// Database and table names match without case, and come back in lower case, as column names do.
/// A missing object is `NotFound`. A change is sent at most once: after `Unreachable` it may or may
/// not have happened, so look before trying again.
#[async_trait]
pub trait Metastore: Debug + Send + Sync {
    /// The user that calls are made as, who owns new databases and tables.
    fn user(&self) -> &str;

    /// Where it is. Two with one address are the same metastore.
    fn address(&self) -> String;

    /// The names of the databases, in order.
    async fn list_databases(&self) -> Result<Vec<String>>;

    /// One database.
    async fn get_database(&self, name: &str) -> Result<Database>;

    /// Creates a database. Without a location, it gets one in the metastore's own warehouse.
    async fn create_database(&self, database: Database) -> Result<()>;

    /// Replaces a database's parameters. `comment` also becomes its description, on a server that
    /// lets that change.
    async fn alter_database(&self, name: &str, parameters: Parameters) -> Result<()>;

    /// Drops a database; `Invalid` if it has tables or is `default`. Its folder is left alone.
    async fn drop_database(&self, name: &str) -> Result<()>;

    /// The names of a database's tables and views, in order.
    async fn list_tables(&self, database: &str) -> Result<Vec<String>>;

    /// The names of a database's views, in order.
    async fn list_views(&self, database: &str) -> Result<Vec<String>>;

    /// One table.
    async fn get_table(&self, name: &TableName) -> Result<Table>;

    /// Those of the named tables that exist, in any order.
    async fn get_tables(&self, database: &str, names: &[String]) -> Result<Vec<Table>>;

    /// Creates a table. Without an owner, it belongs to [`user`](Self::user). Hive 4 may change its
    /// type and location.
    async fn create_table(&self, table: Table) -> Result<()>;

    /// Replaces the table of the same name, without updating its statistics. With `expected`, a key
    /// and a value, it is a `Conflict` unless that parameter of the stored table has that value.
    /// Not every server makes that check (2.3.10 and 4 do), so it does not replace a lock. One that
    /// tries and cannot (4.0 on Derby) changes nothing, and gives `Unsupported`.
    async fn alter_table(&self, table: Table, expected: Option<(&str, &str)>) -> Result<()>;

    /// Replaces the table `from` with `renamed`, whose name must be free. Its partitions follow. A
    /// managed table in its usual folder moves to the new name's, which must not exist; so does one
    /// that Hive 4 has made external. Read it back to learn its location.
    async fn rename_table(&self, from: &TableName, renamed: Table) -> Result<()>;

    /// Drops a table and its partitions. With `delete_data`, a managed table's folders go too.
    async fn drop_table(&self, name: &TableName, delete_data: bool) -> Result<()>;

    /// Like [`drop_table`](Self::drop_table) with `delete_data`, but past the trash, if there is one.
    async fn purge_table(&self, name: &TableName) -> Result<()> {
        self.drop_table(name, true).await
    }

    /// The names of a table's partitions, in order, as [`partition_name`](crate::partition_name)
    /// spells them.
    async fn list_partition_names(&self, table: &TableName) -> Result<Vec<String>>;

    /// Those of the named partitions that exist, in any order.
    async fn get_partitions(&self, table: &TableName, names: &[String]) -> Result<Vec<Partition>>;

    /// Adds, all at once, those of `partitions` that do not exist yet.
    async fn add_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()>;

    /// Replaces the partitions that have the same values, without updating their statistics.
    async fn alter_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()>;

    /// Drops those of the named partitions that exist, some hundreds at a time.
    async fn drop_partitions(
        &self,
        table: &TableName,
        names: &[String],
        files: Disposal,
    ) -> Result<()>;

    /// Waits for the exclusive lock on a table's name; the table need not exist. It is a `Conflict`
    /// if another holder keeps it past the deadline. A failed or dropped call holds nothing.
    async fn lock_table(&self, table: &TableName) -> Result<Box<dyn TableLock>>;

    /// Closes idle connections.
    async fn close(&self) {}
}

/// What becomes of the files of a managed table's partition when it is dropped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Disposal {
    /// They stay.
    Keep,
    /// They go to the trash, or are deleted where there is none.
    Trash,
    /// They are deleted.
    Purge,
}

/// An exclusive lock, kept alive in the background. Dropping it releases it, in the background too.
#[async_trait]
pub trait TableLock: Debug + Send + Sync {
    /// Asks the metastore whether the lock is still held; a `Conflict` if it has been lost.
    async fn ensure_held(&self) -> Result<()>;

    /// Releases the lock, and waits for that. A failure is logged: the lock then expires.
    async fn release(self: Box<Self>);
}

/// Where a new table goes by default: a folder of its name in its database's location, or else in
/// `warehouse/<database>.db`. Checks the name, and is `NotFound` without the database.
pub async fn default_table_location(
    metastore: &dyn Metastore,
    warehouse: Option<&str>,
    name: &TableName,
) -> Result<String> {
    check_name("table", &name.table)?;
    let database = metastore.get_database(&name.schema).await?;
    let parent = match (database.location, warehouse) {
        (Some(location), _) => location,
        (None, Some(warehouse)) => default_database_location(warehouse, &database.name)?,
        (None, None) => {
            return Err(Error::invalid(format!(
                "table `{name}` needs a LOCATION: its schema has none, and `warehouse` is not set"
            )));
        }
    };
    Ok(child(&parent, &name.table.to_lowercase()))
}

/// Where a new database goes in `warehouse`. Checks the name.
pub fn default_database_location(warehouse: &str, name: &str) -> Result<String> {
    check_name("schema", name)?;
    Ok(child(warehouse, &format!("{}.db", name.to_lowercase())))
}

pub(crate) fn child(parent: &str, name: &str) -> String {
    format!("{}/{name}", parent.strip_suffix('/').unwrap_or(parent))
}

pub(crate) fn no_database(name: &str) -> Error {
    Error::not_found(format!("schema `{name}` does not exist"))
}

pub(crate) fn no_table(name: &TableName) -> Error {
    Error::not_found(format!("table `{name}` does not exist"))
}

pub(crate) fn database_exists(name: &str) -> Error {
    Error::already_exists(format!("schema `{name}` already exists"))
}

pub(crate) fn table_exists(name: &TableName) -> Error {
    Error::already_exists(format!("table `{name}` already exists"))
}
