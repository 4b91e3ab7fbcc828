//! The client of a real Hive metastore.

mod calls;
mod client;
mod connection;
mod convert;
mod errors;
mod lock;
pub(crate) mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use hive_metastore as hms;
use lakeway_core::{Error, ErrorKind, Result, ResultExt, TableName};
use pilota::FastStr;

use self::client::Client;
pub(crate) use self::connection::Address;
use self::convert::each;
use self::lock::ThriftLock;
use crate::config::Settings;
use crate::lock::lock_name;
use crate::metastore::{
    COMMENT, LAST_DDL_TIME, database_exists, no_database, no_table, table_exists,
};
use crate::{Database, Disposal, Metastore, Parameters, Partition, Table, TableLock, check_name};

/// Hive's own `hive.metastore.batch.retrieve.max`.
const BATCH_SIZE: usize = 300;
const CONCURRENT_BATCHES: usize = 4;

/// In the error of a server whose database fails the query that checks an expected parameter.
const FAILED_COMPARISON: &str = r#"SQL query "update "TABLE_PARAMS" set "PARAM_VALUE"=? where"#;

/// Without it, Hive 3 will not even describe an insert-only transactional table.
const INSERT_ONLY_TABLES: i32 = 2;

#[derive(Debug)]
pub(crate) struct ThriftMetastore {
    client: Arc<Client>,
}

impl ThriftMetastore {
    pub(crate) fn new(servers: Vec<Address>, settings: Settings) -> Self {
        Self { client: Arc::new(Client::new(servers, settings)) }
    }

    async fn get_table_batch(&self, database: &str, names: Vec<FastStr>) -> Result<Vec<Table>> {
        let request = hms::GetTablesRequest {
            db_name: wire(database),
            tbl_names: Some(names.clone()),
            capabilities: capabilities(),
        };
        let tables = match self.client.get_table_objects_by_name_req(request).await {
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.client.get_table_objects_by_name(wire(database), names).await
            }
            result => result.map(|result| result.tables),
        };
        Ok(about_database(tables, database)?.into_iter().map(convert::table).collect())
    }

    async fn replace_table(
        &self,
        name: &TableName,
        mut table: Table,
        expected: Option<(&str, &str)>,
    ) -> Result<()> {
        table.parameters.remove(LAST_DDL_TIME);
        let result = self.client.alter_table_with_environment_context(
            wire(&name.schema),
            wire(&name.table),
            convert::wire_table(table),
            alter_context(expected),
        );
        match self.explain(result.await, name).await {
            Err(error) if error.to_string().contains(FAILED_COMPARISON) => {
                Err(Error::unsupported(format!(
                    "table `{name}` is unchanged, since the metastore cannot check for other writers; \
                 with a Derby database that needs Hive 4.1: {error}"
                )))
            }
            outcome => outcome,
        }
    }

    /// Several calls report a missing table in words that differ between versions, so ask.
    async fn explain<T>(&self, result: Result<T>, name: &TableName) -> Result<T> {
        if let Err(error) = &result
            && matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Failed)
            && matches!(self.get_table(name).await.if_found(), Ok(None))
        {
            return Err(no_table(name));
        }
        about_table(result, name)
    }
}

#[async_trait]
impl Metastore for ThriftMetastore {
    fn address(&self) -> String {
        let mut servers: Vec<_> = self.client.servers.iter().map(ToString::to_string).collect();
        servers.sort();
        servers.join(",")
    }

    fn user(&self) -> &str {
        &self.client.settings.user
    }

    async fn list_databases(&self) -> Result<Vec<String>> {
        self.client.get_all_databases().await.map(sorted)
    }

    async fn get_database(&self, name: &str) -> Result<Database> {
        about_database(self.client.get_database(wire(name)).await, name).map(convert::database)
    }

    async fn create_database(&self, mut database: Database) -> Result<()> {
        check_name("schema", &database.name)?;
        database.owner.get_or_insert_with(|| self.user().to_owned());
        let name = database.name.clone();
        about_database(self.client.create_database(convert::wire_database(database)).await, &name)
    }

    async fn alter_database(&self, name: &str, parameters: Parameters) -> Result<()> {
        let mut stored = about_database(self.client.get_database(wire(name)).await, name)?;
        stored.description =
            parameters.get(COMMENT).cloned().map(Into::into).or(stored.description);
        stored.parameters = convert::wire_parameters(parameters);
        about_database(self.client.alter_database(wire(name), stored).await, name)
    }

    async fn drop_database(&self, name: &str) -> Result<()> {
        if name.eq_ignore_ascii_case("default") {
            return Err(Error::invalid("schema `default` cannot be dropped"));
        }
        // The server fails with a null pointer on a missing database.
        self.get_database(name).await?;
        // The server would delete the whole folder, with any external table's files that are in it.
        let (delete_data, cascade) = (false, false);
        about_database(self.client.drop_database(wire(name), delete_data, cascade).await, name)
    }

    async fn list_tables(&self, database: &str) -> Result<Vec<String>> {
        // The server lists nothing for a missing database.
        self.get_database(database).await?;
        about_database(self.client.get_all_tables(wire(database)).await, database).map(sorted)
    }

    async fn list_views(&self, database: &str) -> Result<Vec<String>> {
        self.get_database(database).await?;
        let views =
            self.client.get_tables_by_type(wire(database), "*".into(), convert::VIEW.into());
        about_database(views.await, database).map(sorted)
    }

    async fn get_table(&self, name: &TableName) -> Result<Table> {
        let (database, table) = (wire(&name.schema), wire(&name.table));
        let request = hms::GetTableRequest {
            db_name: database.clone(),
            tbl_name: table.clone(),
            capabilities: capabilities(),
        };
        let fetch = async {
            let found = match self.client.get_table_req(request).await {
                Err(error) if error.kind() == ErrorKind::Unsupported => {
                    self.client.get_table(database, table).await
                }
                result => result.map(|result| result.table),
            };
            about_table(found, name).map(convert::table)
        };
        crate::once::table(self, name, fetch).await
    }

    async fn get_tables(&self, database: &str, names: &[String]) -> Result<Vec<Table>> {
        let tables = in_batches(names, |batch| self.get_table_batch(database, batch)).await;
        // Depending on its version, the server finds nothing in a missing database, or fails.
        if tables.as_ref().map_or_else(|error| error.kind() == ErrorKind::Failed, Vec::is_empty) {
            self.get_database(database).await?;
        }
        tables
    }

    async fn create_table(&self, mut table: Table) -> Result<()> {
        check_name("table", &table.name)?;
        table.owner.get_or_insert_with(|| self.user().to_owned());
        let name = table.table_name();
        let result = self.client.create_table(convert::wire_table(table)).await;
        if let Err(error) = &result
            && matches!(error.kind(), ErrorKind::Invalid | ErrorKind::NotFound)
            && matches!(self.get_database(&name.schema).await.if_found(), Ok(None))
        {
            return Err(no_database(&name.schema));
        }
        about_table(result, &name)
    }

    async fn alter_table(&self, table: Table, expected: Option<(&str, &str)>) -> Result<()> {
        self.replace_table(&table.table_name(), table, expected).await
    }

    async fn rename_table(&self, from: &TableName, mut renamed: Table) -> Result<()> {
        check_name("table", &renamed.name)?;
        // The server reports each of these as an invalid operation.
        self.get_table(from).await?;
        renamed.database = self.get_database(&renamed.database).await?.name;
        renamed.name = renamed.name.to_lowercase();
        let to = renamed.table_name();
        if self.get_table(&to).await.if_found()?.is_some() {
            return Err(table_exists(&to));
        }
        self.replace_table(from, renamed, None).await
    }

    async fn drop_table(&self, name: &TableName, delete_data: bool) -> Result<()> {
        let result = self.client.drop_table(wire(&name.schema), wire(&name.table), delete_data);
        about_table(result.await, name)
    }

    async fn purge_table(&self, name: &TableName) -> Result<()> {
        let (database, table) = (wire(&name.schema), wire(&name.table));
        let result =
            self.client.drop_table_with_environment_context(database, table, true, purge_context());
        about_table(result.await, name)
    }

    async fn list_partition_names(&self, table: &TableName) -> Result<Vec<String>> {
        let names = self.client.get_partition_names(wire(&table.schema), wire(&table.table), -1);
        self.explain(names.await, table).await.map(sorted)
    }

    async fn get_partitions(&self, table: &TableName, names: &[String]) -> Result<Vec<Partition>> {
        let (database, name) = (wire(&table.schema), wire(&table.table));
        let fetch =
            |batch| self.client.get_partitions_by_names(database.clone(), name.clone(), batch);
        let partitions = self.explain(in_batches(names, fetch).await, table).await?;
        // Some servers find nothing in a missing table.
        if partitions.is_empty() && !names.is_empty() {
            self.get_table(table).await?;
        }
        Ok(partitions.into_iter().map(convert::partition).collect())
    }

    async fn add_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let request = hms::AddPartitionsRequest {
            db_name: wire(&table.schema),
            tbl_name: wire(&table.table),
            parts: partitions.into_iter().map(|p| convert::wire_partition(table, p)).collect(),
            if_not_exists: true,
            need_result: Some(false),
            cat_name: None,
        };
        self.explain(self.client.add_partitions_req(request).await, table).await.map(drop)
    }

    async fn alter_partitions(&self, table: &TableName, partitions: Vec<Partition>) -> Result<()> {
        if partitions.is_empty() {
            return Ok(());
        }
        let to_wire = |mut partition: Partition| {
            partition.parameters.remove(LAST_DDL_TIME);
            convert::wire_partition(table, partition)
        };
        let result = self.client.alter_partitions_with_environment_context(
            wire(&table.schema),
            wire(&table.table),
            partitions.into_iter().map(to_wire).collect(),
            alter_context(None),
        );
        self.explain(result.await, table).await
    }

    async fn drop_partitions(
        &self,
        table: &TableName,
        names: &[String],
        files: Disposal,
    ) -> Result<()> {
        for batch in names.chunks(BATCH_SIZE) {
            let request = hms::DropPartitionsRequest {
                db_name: wire(&table.schema),
                tbl_name: wire(&table.table),
                parts: hms::RequestPartsSpec::Names(each(batch.to_vec())),
                delete_data: Some(files != Disposal::Keep),
                environment_context: (files == Disposal::Purge).then(purge_context),
                if_exists: Some(true),
                need_result: Some(false),
                ..Default::default()
            };
            self.explain(self.client.drop_partitions_req(request).await, table).await?;
        }
        Ok(())
    }

    async fn lock_table(&self, table: &TableName) -> Result<Box<dyn TableLock>> {
        let lock = ThriftLock::acquire(Arc::clone(&self.client), lock_name(table)?).await;
        Ok(Box::new(lock.context(|| format!("the lock on table `{table}`"))?))
    }

    async fn close(&self) {
        self.client.close_idle();
    }
}

/// A database's or table's name as the server stores it.
fn wire(name: &str) -> FastStr {
    name.to_lowercase().into()
}

fn sorted(mut names: Vec<FastStr>) -> Vec<String> {
    names.sort_unstable();
    each(names)
}

fn capabilities() -> Option<hms::ClientCapabilities> {
    Some(hms::ClientCapabilities { values: vec![INSERT_ONLY_TABLES.into()] })
}

fn purge_context() -> hms::EnvironmentContext {
    let properties = convert::wire_parameters([("ifPurge".into(), "TRUE".into())].into());
    hms::EnvironmentContext { properties }
}

fn alter_context(expected: Option<(&str, &str)>) -> hms::EnvironmentContext {
    let mut properties = Parameters::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]);
    if let Some((key, value)) = expected {
        properties.insert("expected_parameter_key".into(), key.into());
        properties.insert("expected_parameter_value".into(), value.into());
    }
    hms::EnvironmentContext { properties: convert::wire_parameters(properties) }
}

async fn in_batches<T, F>(names: &[String], fetch: impl Fn(Vec<FastStr>) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<Vec<T>>>,
{
    let calls: Vec<F> = names.chunks(BATCH_SIZE).map(|batch| fetch(each(batch.to_vec()))).collect();
    stream::iter(calls).buffered(CONCURRENT_BATCHES).try_concat().await
}

fn about_database<T>(result: Result<T>, name: &str) -> Result<T> {
    result.map_err(|error| match error.kind() {
        ErrorKind::NotFound => no_database(name),
        ErrorKind::AlreadyExists => database_exists(name),
        _ => error.context(format!("schema `{name}`")),
    })
}

fn about_table<T>(result: Result<T>, name: &TableName) -> Result<T> {
    result.map_err(|error| match error.kind() {
        ErrorKind::NotFound => no_table(name),
        ErrorKind::AlreadyExists => table_exists(name),
        _ => error.context(format!("table `{name}`")),
    })
}
