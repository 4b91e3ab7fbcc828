//! Iceberg tables in a Hive metastore, committed under the protocol of Java's `HiveCatalog`.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use iceberg::TableUpdate;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, SchemaSpec, TableName};
use lakeway_metastore::{Metastore, Table, TableLock, default_table_location};
use lakeway_storage::{Location, Storage, Uncommitted};

use super::Backend;
use super::hive_entry::{METADATA_LOCATION, point_to};
use crate::definition::Definition;
use crate::state::TableState;

/// How long to wait before each look at a commit whose reply was lost.
const STATUS_CHECKS: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];

#[derive(Debug)]
pub(crate) struct HiveBackend {
    pub(crate) metastore: Arc<dyn Metastore>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) warehouse: Option<Location>,
}

impl HiveBackend {
    async fn entry(&self, name: &TableName) -> Result<Table> {
        let entry = self.metastore.get_table(name).await?;
        let other = || Error::not_found(format!("table `{name}` is not an Iceberg table"));
        Some(entry).filter(Table::is_iceberg).ok_or_else(other)
    }

    /// Points the metastore at `next`, if it still points at `base`.
    async fn swap(
        &self,
        name: &TableName,
        base: &TableState,
        next: &TableState,
        lock: Option<&dyn TableLock>,
    ) -> Result<()> {
        let previous = base.metadata_file.as_deref();
        let mut entry = match previous {
            Some(_) => self.entry(name).await?,
            None => Table::new(name),
        };
        if entry.parameter(METADATA_LOCATION) != previous {
            return Err(Error::conflict("another writer committed first"));
        }
        point_to(&mut entry, base, next);
        if let Some(lock) = lock {
            lock.ensure_held().await?;
        }
        let sent = match previous {
            Some(previous) => {
                self.metastore.alter_table(entry, Some((METADATA_LOCATION, previous))).await
            }
            None => self.metastore.create_table(entry).await,
        };
        let Err(error) = sent else { return Ok(()) };
        // A server that retries a call within itself can refuse what it has already done.
        let is_refusal = !matches!(error.kind(), ErrorKind::Unreachable | ErrorKind::Failed);
        for wait in STATUS_CHECKS {
            tokio::time::sleep(wait).await;
            match self.has_landed(name, next).await {
                Ok(true) => return Ok(()),
                Ok(false) if is_refusal => return Err(error),
                Ok(false) | Err(_) => {}
            }
        }
        Err(error.with_kind(ErrorKind::CommitUnknown).context(
            "the commit may or may not have happened; look at the table before writing again",
        ))
    }

    async fn has_landed(&self, name: &TableName, next: &TableState) -> Result<bool> {
        let Some(current) = self.load(name).await.if_found()? else { return Ok(false) };
        let earlier = current.metadata.metadata_log().iter().map(|log| &log.metadata_file);
        Ok(earlier
            .chain(&current.metadata_file)
            .any(|file| Some(file) == next.metadata_file.as_ref()))
    }
}

#[async_trait]
impl Backend for HiveBackend {
    fn address(&self) -> Option<String> {
        Some(self.metastore.address())
    }

    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.metastore.list_databases().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        lakeway_metastore::describe_schema(&*self.metastore, schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        lakeway_metastore::create_schema(&*self.metastore, self.warehouse.as_ref(), schema, spec)
            .await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.metastore.drop_database(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        let names = self.metastore.list_tables(schema).await?;
        let tables = self.metastore.get_tables(schema, &names).await?;
        let mut names: Vec<_> =
            tables.into_iter().filter(Table::is_iceberg).map(|t| t.name).collect();
        names.sort();
        Ok(names)
    }

    async fn exists(&self, name: &TableName) -> Result<bool> {
        Ok(self.entry(name).await.if_found()?.is_some())
    }

    async fn load(&self, name: &TableName) -> Result<TableState> {
        let entry = self.entry(name).await?;
        let read = async {
            let missing = || Error::corrupt(format!("the metastore has no `{METADATA_LOCATION}`"));
            let file = entry.parameter(METADATA_LOCATION).ok_or_else(missing)?;
            TableState::read(&self.storage, file).await
        };
        read.await.context(|| format!("table `{name}`"))
    }

    async fn stage(&self, name: &TableName, definition: Definition) -> Result<TableState> {
        if self.metastore.get_table(name).await.if_found()?.is_some() {
            return Err(Error::already_exists(format!("table `{name}` already exists")));
        }
        let warehouse = self.warehouse.as_ref().map(Location::to_string);
        let usual = default_table_location(&*self.metastore, warehouse.as_deref(), name).await?;
        definition.stage(&usual, &self.storage)
    }

    async fn commit(
        &self,
        name: &TableName,
        base: &TableState,
        updates: Vec<TableUpdate>,
    ) -> Result<TableState> {
        // All writers of a table must agree on this, so the stored value decides.
        let needs_lock = base.property("engine.hive.lock-enabled")?.unwrap_or(true);
        let written = Uncommitted::new(Arc::clone(&base.storage));
        let next = base.write_next(updates, &written).await?;
        let swap = async {
            let lock = if needs_lock { Some(self.metastore.lock_table(name).await?) } else { None };
            let outcome = self.swap(name, base, &next, lock.as_deref()).await;
            if let Some(lock) = lock {
                lock.release().await;
            }
            outcome
        };
        written.settle(swap).await?;
        Ok(next)
    }

    async fn register(&self, name: &TableName, state: &TableState) -> Result<()> {
        if self.metastore.get_table(name).await.if_found()?.is_some() {
            return Err(Error::already_exists(format!("table `{name}` already exists")));
        }
        let before = TableState { metadata_file: None, ..state.clone() };
        self.swap(name, &before, state, None).await
    }

    async fn rename(&self, from: &TableName, to: &TableName) -> Result<()> {
        // The whole entry is written back, so a commit must not come in between.
        let lock = self.metastore.lock_table(from).await?;
        let rename = async {
            let entry = self.entry(from).await?;
            let renamed = Table { database: to.schema.clone(), name: to.table.clone(), ..entry };
            self.metastore.rename_table(from, renamed).await
        };
        let outcome = rename.await;
        lock.release().await;
        outcome
    }

    async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.entry(name).await?;
        self.metastore.drop_table(name, false).await
    }

    async fn close(&self) {
        self.metastore.close().await;
        self.storage.close();
    }
}
