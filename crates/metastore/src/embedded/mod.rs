//! A metastore in a SQLite file inside a local warehouse.

mod lock;
mod rename;
mod rules;
mod store;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use lakeway_core::{Error, ErrorKind, Properties, Result, ResultExt, TableName};
use lakeway_storage::{Location, Storage};

use self::lock::FileLock;
use self::store::{Store, Transaction, json};
use crate::config::Settings;
use crate::lock::lock_name;
use crate::metastore::{child, database_exists, no_database, no_table, table_exists};
use crate::{
    Database, Disposal, Metastore, Parameters, Partition, Table, TableLock, TableType, check_name,
    default_database_location,
};

/// Inside the warehouse. No table or database can have this name, and listings skip it.
const FOLDER: &str = ".metastore";

#[derive(Debug)]
pub(crate) struct EmbeddedMetastore {
    warehouse: String,
    locks: PathBuf,
    store: Arc<Store>,
    /// For deleting the files of dropped tables.
    storage: Arc<Storage>,
    settings: Settings,
}

impl EmbeddedMetastore {
    pub(crate) fn new(
        warehouse: &str,
        properties: &Properties,
        settings: Settings,
    ) -> Result<Self> {
        let warehouse =
            Location::parse_or_relative(warehouse).context(|| "property `warehouse`")?;
        let Some(folder) = warehouse.local_path().map(|path| path.join(FOLDER)) else {
            return Err(Error::invalid(format!(
                "the embedded metastore needs a local warehouse, and `{warehouse}` is not one; \
                 set `metastore.uris`"
            )));
        };
        let default = json(&Database {
            name: "default".into(),
            location: Some(warehouse.to_string()),
            ..Database::default()
        })?;
        Ok(Self {
            warehouse: warehouse.to_string(),
            locks: folder.join("locks"),
            store: Arc::new(Store::new(folder.join("metastore.sqlite"), settings.timeout, default)),
            storage: Storage::new(properties)?,
            settings,
        })
    }

    /// The table is gone by now, so files that cannot be deleted are only reported, as Hive does.
    async fn delete_folder(&self, folder: &str) {
        let deleted = async { self.storage.delete_folder(&Location::parse(folder)?).await };
        if let Err(error) = deleted.await {
            tracing::warn!(folder, %error, "a dropped table's files remain");
        }
    }
}

#[async_trait]
impl Metastore for EmbeddedMetastore {
    fn address(&self) -> String {
        self.warehouse.clone()
    }

    fn user(&self) -> &str {
        &self.settings.user
    }

    async fn list_databases(&self) -> Result<Vec<String>> {
        self.store.read(|sql| sql.texts("SELECT name FROM databases ORDER BY name", [])).await
    }

    async fn get_database(&self, name: &str) -> Result<Database> {
        let name = name.to_owned();
        self.store.read(move |sql| stored_database(sql, &name)).await
    }

    async fn create_database(&self, mut database: Database) -> Result<()> {
        database.name = database.name.to_lowercase();
        database
            .location
            .get_or_insert(default_database_location(&self.warehouse, &database.name)?);
        database.owner.get_or_insert_with(|| self.user().to_owned());
        let create = move |sql: &Transaction<'_>| {
            let row = [&database.name, &json(&database)?];
            let created = sql.change("INSERT OR IGNORE INTO databases VALUES (?, ?)", row)?;
            created.then_some(()).ok_or_else(|| database_exists(&database.name))
        };
        self.store.write(create).await
    }

    async fn alter_database(&self, name: &str, parameters: Parameters) -> Result<()> {
        let name = name.to_owned();
        let alter = move |sql: &Transaction<'_>| {
            let database = Database { parameters, ..stored_database(sql, &name)? };
            let row = [json(&database)?, database.name];
            sql.change("UPDATE databases SET body = ? WHERE name = ?", row).map(drop)
        };
        self.store.write(alter).await
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        let remove = move |sql: &Transaction<'_>| {
            let name = stored_database(sql, &name)?.name;
            if name == "default" {
                return Err(Error::invalid("schema `default` cannot be dropped"));
            } else if !table_names(sql, &name)?.is_empty() {
                return Err(Error::invalid(format!("schema `{name}` is not empty")));
            }
            sql.change("DELETE FROM databases WHERE name = ?", [name]).map(drop)
        };
        self.store.write(remove).await
    }

    async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        let database = database.to_owned();
        self.store.read(move |sql| table_names(sql, &stored_database(sql, &database)?.name)).await
    }

    async fn list_views(&self, database: &str) -> Result<Vec<String>> {
        let database = database.to_owned();
        let query = "SELECT name FROM tables
                     WHERE db = ? AND body ->> 'table_type' = 'View' ORDER BY name";
        self.store.read(move |sql| sql.texts(query, [stored_database(sql, &database)?.name])).await
    }

    async fn get_table(&self, name: &TableName) -> Result<Table> {
        let name = name.clone();
        self.store.read(move |sql| stored_table(sql, &name)).await
    }

    async fn get_tables(&self, database: &str, names: &[String]) -> Result<Vec<Table>> {
        let (database, names) = (database.to_owned(), json(&names)?);
        let query = "SELECT body FROM tables
                     WHERE db = ? AND name IN (SELECT lower(value) FROM json_each(?))";
        let get = move |sql: &Transaction<'_>| {
            sql.bodies(query, [stored_database(sql, &database)?.name, names])
        };
        self.store.read(get).await
    }

    async fn create_table(&self, mut table: Table) -> Result<()> {
        check_name("table", &table.name)?;
        rules::normalize(&mut table);
        table.owner.get_or_insert_with(|| self.user().to_owned());
        table.create_time = rules::now();
        let create = move |sql: &Transaction<'_>| {
            let parent = stored_database(sql, &table.database)?.location;
            if table.storage.location.is_none() && table.table_type != TableType::View {
                table.storage.location = parent.map(|parent| child(&parent, &table.name));
            }
            let row = [&table.database, &table.name, &json(&table)?];
            let created = sql.change("INSERT OR IGNORE INTO tables VALUES (?, ?, ?)", row)?;
            created.then_some(()).ok_or_else(|| table_exists(&table.table_name()))
        };
        self.store.write(create).await
    }

    async fn alter_table(&self, mut table: Table, expected: Option<(&str, &str)>) -> Result<()> {
        rules::normalize(&mut table);
        let expected = expected.map(|(key, value)| (key.to_owned(), value.to_owned()));
        let alter = move |sql: &Transaction<'_>| {
            let name = table.table_name();
            let stored = stored_table(sql, &name)?;
            if let Some((key, value)) = expected
                && stored.parameter(&key) != Some(&value)
            {
                let message = format!("table `{name}`: another writer has changed its `{key}`");
                return Err(Error::conflict(message));
            }
            let keys = |table: &Table| -> Vec<String> {
                table.partition_keys.iter().map(|key| key.name.clone()).collect()
            };
            if keys(&stored) != keys(&table) {
                return Err(Error::invalid(format!(
                    "table `{name}`: partition keys cannot change"
                )));
            }
            table.create_time = stored.create_time;
            let row = [json(&table)?, name.schema, name.table];
            sql.change("UPDATE tables SET body = ? WHERE db = ? AND name = ?", row).map(drop)
        };
        self.store.write(alter).await
    }

    async fn rename_table(&self, from: &TableName, mut renamed: Table) -> Result<()> {
        check_name("table", &renamed.name)?;
        rules::normalize(&mut renamed);
        let from = from.clone();
        self.store.write(move |sql| rename::rename(sql, &from, renamed)).await
    }

    async fn drop_table(&self, name: &TableName, delete_data: bool) -> Result<()> {
        let name = name.clone();
        let remove = move |sql: &Transaction<'_>| {
            let table = stored_table(sql, &name)?;
            let key = [&table.database, &table.name];
            let partitions =
                sql.bodies("SELECT body FROM partitions WHERE db = ? AND tbl = ?", key)?;
            sql.change("DELETE FROM tables WHERE db = ? AND name = ?", key)?;
            Ok(rules::owned_folders(table, partitions))
        };
        let folders = self.store.write(remove).await?;
        if delete_data {
            for folder in folders {
                self.delete_folder(&folder).await;
            }
        }
        Ok(())
    }

    async fn list_partition_names(&self, table: &TableName) -> Result<Vec<String>> {
        let key = [table.schema.to_lowercase(), table.table.to_lowercase()];
        let query = "SELECT name FROM partitions WHERE db = ? AND tbl = ? ORDER BY name";
        self.store.read(move |sql| sql.texts(query, key)).await
    }

    async fn get_partitions(&self, table: &TableName, names: &[String]) -> Result<Vec<Partition>> {
        let (table, names) = (table.clone(), json(&names)?);
        let query = "SELECT body FROM partitions
                     WHERE db = ? AND tbl = ? AND name IN (SELECT value FROM json_each(?))";
        let get = move |sql: &Transaction<'_>| {
            let table = stored_table(sql, &table)?;
            sql.bodies(query, [table.database, table.name, names])
        };
        self.store.read(get).await
    }

    async fn add_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()> {
        let table = table.clone();
        let add = move |sql: &Transaction<'_>| {
            let table = stored_table(sql, &table)?;
            partitions.into_iter().try_for_each(|mut partition| {
                let name = rules::complete(&table, &mut partition)?;
                let row = [&table.database, &table.name, &name, &json(&partition)?];
                sql.change("INSERT OR IGNORE INTO partitions VALUES (?, ?, ?, ?)", row).map(drop)
            })
        };
        self.store.write(add).await
    }

    async fn alter_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()> {
        let name = table.clone();
        let update = "UPDATE partitions SET body = ? WHERE db = ? AND tbl = ? AND name = ?";
        let alter = move |sql: &Transaction<'_>| {
            let table = stored_table(sql, &name)?;
            partitions.into_iter().try_for_each(|mut partition| {
                let part = rules::name_of(&table, &partition)?;
                rules::note_change(&mut partition.parameters);
                let row = [&json(&partition)?, &table.database, &table.name, &part];
                let missing =
                    || Error::invalid(format!("table `{name}` has no partition `{part}`"));
                sql.change(update, row)?.then_some(()).ok_or_else(missing)
            })
        };
        self.store.write(alter).await
    }

    async fn drop_partitions(
        &self,
        table: &TableName,
        names: &[String],
        files: Disposal,
    ) -> Result<()> {
        let (table, names) = (table.clone(), json(&names)?);
        let delete = "DELETE FROM partitions
                      WHERE db = ? AND tbl = ? AND name IN (SELECT value FROM json_each(?))
                      RETURNING body";
        let remove = move |sql: &Transaction<'_>| {
            let table = stored_table(sql, &table)?;
            let mut dropped: Vec<Partition> =
                sql.bodies(delete, [&table.database, &table.name, &names])?;
            dropped.retain(|_| files != Disposal::Keep && table.owns_files());
            Ok(dropped)
        };
        for partition in self.store.write(remove).await? {
            if let Some(folder) = &partition.storage.location {
                self.delete_folder(folder).await;
            }
        }
        Ok(())
    }

    async fn lock_table(&self, table: &TableName) -> Result<Box<dyn TableLock>> {
        let timeout = self.settings.lock_timeout;
        let lock = FileLock::acquire(self.locks.clone(), lock_name(table)?, timeout).await;
        Ok(Box::new(lock.context(|| format!("the lock on table `{table}`"))?))
    }

    async fn close(&self) {
        self.store.close_if_idle();
    }
}

fn stored_database(sql: &Transaction<'_>, name: &str) -> Result<Database> {
    let mut found = sql.bodies("SELECT body FROM databases WHERE name = lower(?)", [name])?;
    found.pop().ok_or_else(|| no_database(name))
}

fn stored_table(sql: &Transaction<'_>, name: &TableName) -> Result<Table> {
    let query = "SELECT body FROM tables WHERE db = lower(?) AND name = lower(?)";
    sql.bodies(query, [&name.schema, &name.table])?.pop().ok_or_else(|| no_table(name))
}

fn table_names(sql: &Transaction<'_>, database: &str) -> Result<Vec<String>> {
    sql.texts("SELECT name FROM tables WHERE db = ? ORDER BY name", [database])
}

fn file_failure(error: std::io::Error) -> Error {
    let denied = error.kind() == std::io::ErrorKind::PermissionDenied;
    let kind = if denied { ErrorKind::Denied } else { ErrorKind::Failed };
    Error::wrap(kind, error).context("embedded metastore")
}
