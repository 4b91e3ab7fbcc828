//! The metastores: one contract for both, then what can go wrong with each.

mod contract;
mod embedded;
mod faults;

use std::sync::Arc;

use lakeway_core::{ErrorKind, Properties, Result, TableName};
use lakeway_metastore::{Database, FieldSchema, Metastore, Table};
use tempfile::TempDir;

/// A metastore with a database that no other test uses.
struct Fixture {
    metastore: Arc<dyn Metastore>,
    properties: Properties,
    database: String,
    folder: TempDir,
}

impl Fixture {
    async fn embedded() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self::new(Properties::from([("warehouse", folder.path().to_str().unwrap())]), folder).await
    }

    async fn thrift() -> Self {
        Self::at(&server_uri()).await
    }

    async fn at(uris: &str) -> Self {
        Self::new(Properties::from([("metastore.uris", uris)]), tempfile::tempdir().unwrap()).await
    }

    async fn new(properties: Properties, folder: TempDir) -> Self {
        let metastore = lakeway_metastore::open(&properties).unwrap();
        let name = lakeway_tests::unique("m");
        let location = Some(format!("file:{}/db", folder.path().display()));
        let database = Database { name: name.clone(), location, ..Database::default() };
        metastore.create_database(database).await.unwrap();
        Self { metastore, properties, database: name, folder }
    }

    /// Another client of the same metastore, with one more setting.
    fn client_with(&self, key: &str, value: &str) -> Arc<dyn Metastore> {
        lakeway_metastore::open(&self.properties.clone().with(key, value)).unwrap()
    }

    fn name(&self, table: &str) -> TableName {
        TableName::new(&self.database, table)
    }

    fn table(&self, name: &str) -> Table {
        let mut table = Table::new(&self.name(name));
        table.storage.columns = vec![FieldSchema::new("id", "bigint")];
        table
    }

    async fn create(&self, table: Table) -> Table {
        let name = table.table_name();
        self.metastore.create_table(table).await.unwrap();
        self.metastore.get_table(&name).await.unwrap()
    }
}

fn server_uri() -> String {
    lakeway_tests::server("METASTORE")
}

#[track_caller]
fn kind<T: std::fmt::Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}
