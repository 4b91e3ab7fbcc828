//! A database's schemas and tables.

use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use lakeway_core::{
    Catalog, CatalogFactory, Error, ErrorKind, LakeCatalog, Properties, Result, Rows, SchemaSpec,
    Table, TableName, TableSpec,
};
use lakeway_database::{Database, PROPERTY_KEYS};

use crate::connection::lookup;
use crate::table::{Backend, JdbcTable};
use crate::vendor::{MySql, Postgres, Vendor};

const URL: &str = "jdbc-url";

fn property_keys() -> Vec<&'static str> {
    [&[URL][..], PROPERTY_KEYS].concat()
}

/// Opens the catalogs of one provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum JdbcFactory {
    /// `jdbc-mysql`, which serves TiDB too.
    MySql,
    /// `jdbc-postgresql`.
    Postgres,
}

impl JdbcFactory {
    fn provider(self) -> &'static str {
        match self {
            Self::MySql => "jdbc-mysql",
            Self::Postgres => "jdbc-postgresql",
        }
    }
}

impl CatalogFactory for JdbcFactory {
    fn property_keys(&self) -> Option<Vec<&'static str>> {
        Some(property_keys())
    }

    fn open(&self, properties: &Properties) -> Result<Arc<dyn Catalog>> {
        let catalog = JdbcCatalog::open(properties)?;
        if catalog.kind != *self {
            let (asked, found) = (self.provider(), catalog.kind.provider());
            return Err(Error::invalid(format!(
                "this `{URL}` needs the provider `{found}`, not `{asked}`"
            )));
        }
        Ok(Arc::new(catalog))
    }
}

/// The databases of a MySQL server, or the schemas of a PostgreSQL database.
#[derive(Debug)]
pub struct JdbcCatalog {
    kind: JdbcFactory,
    pub(crate) backend: Backend,
}

impl JdbcCatalog {
    /// Checks `jdbc-url` and the properties beside it. It does not connect.
    pub fn open(properties: &Properties) -> Result<Self> {
        properties.check_keys(&property_keys())?;
        let database = Database::open(properties, URL)?;
        let (kind, vendor): (_, Arc<dyn Vendor>) = match &database {
            Database::MySql(pool) => {
                (JdbcFactory::MySql, Arc::new(MySql::new(&pool.value_options())?))
            }
            Database::Postgres(_) => (JdbcFactory::Postgres, Arc::new(Postgres)),
        };
        Ok(Self { kind, backend: Backend { database, vendor, properties: properties.clone() } })
    }

    /// The catalog as DataFusion takes it, to register under `name`.
    pub fn into_provider(self, name: &str) -> Arc<LakeCatalog> {
        Arc::new(LakeCatalog::new(name, self.kind.provider(), Arc::new(self)))
    }

    /// Its name as the database spells it, and its comment.
    async fn schema(&self, name: &str) -> Result<[String; 2]> {
        choose("schema", name, lookup(&self.backend.database, self.backend.vendor.schemas()).await?)
    }

    async fn tables(&self, schema: &str) -> Result<(String, Vec<[String; 2]>)> {
        let Backend { database, vendor, .. } = &self.backend;
        let [schema, _] = self.schema(schema).await?;
        let tables = lookup(database, &vendor.tables(&vendor.text(&schema)?)).await?;
        Ok((schema, tables))
    }

    async fn table(&self, name: &TableName) -> Result<JdbcTable> {
        if let Some(table) = JdbcTable::load(&self.backend, name.clone()).await? {
            return Ok(table);
        }
        let listed = self.tables(&name.schema).await.and_then(|(schema, tables)| {
            let [table, _] = choose("table", &name.table, tables)?;
            Ok(TableName::new(schema, table))
        });
        match listed {
            Ok(spelled) => {
                if let Some(table) = JdbcTable::load(&self.backend, spelled).await? {
                    return Ok(table);
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => self.check_hidden(name).await?,
            Err(error) => return Err(error),
        }
        Err(Error::not_found(format!("table `{name}` does not exist")))
    }

    /// MySQL lists only what the user has some right to.
    async fn check_hidden(&self, name: &TableName) -> Result<()> {
        let probe = format!("SELECT 1 FROM {} LIMIT 0", self.backend.vendor.table_name(name));
        match lookup::<0>(&self.backend.database, &probe).await {
            Err(error) if matches!(error.kind(), ErrorKind::Denied | ErrorKind::Unreachable) => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}

/// The row that starts with `name`; or else the only one that does in another case.
fn choose(what: &str, name: &str, mut rows: Vec<[String; 2]>) -> Result<[String; 2]> {
    let has_exact = rows.iter().any(|[listed, _]| listed == name);
    rows.retain(|[listed, _]| {
        if has_exact { listed == name } else { listed.to_lowercase() == name.to_lowercase() }
    });
    rows.into_iter().exactly_one().map_err(|others| {
        match others.map(|[listed, _]| listed).join("`, `") {
            none if none.is_empty() => Error::not_found(format!("{what} `{name}` does not exist")),
            several => {
                Error::invalid(format!("{what} `{name}` could be any of `{several}`; quote one"))
            }
        }
    })
}

fn no_ddl() -> Error {
    Error::unsupported(
        "a SQL database's schemas and tables are created and dropped in the database",
    )
}

#[async_trait]
impl Catalog for JdbcCatalog {
    async fn list_schemas(&self) -> Result<Vec<String>> {
        let schemas = lookup::<1>(&self.backend.database, self.backend.vendor.schemas()).await?;
        Ok(schemas.into_iter().map(|[name]| name).collect())
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        let [_, comment] = self.schema(schema).await?;
        Ok(SchemaSpec {
            comment: Some(comment).filter(|it| !it.is_empty()),
            ..SchemaSpec::default()
        })
    }

    async fn create_schema(&self, _: &str, _: SchemaSpec) -> Result<()> {
        Err(no_ddl())
    }

    async fn drop_schema(&self, _: &str) -> Result<()> {
        Err(no_ddl())
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        Ok(self.tables(schema).await?.1.into_iter().map(|[name, _]| name).collect())
    }

    async fn list_views(&self, schema: &str) -> Result<Vec<String>> {
        let tables = self.tables(schema).await?.1.into_iter();
        Ok(tables.filter_map(|[name, is_view]| (is_view == "1").then_some(name)).collect())
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        let provider = Some(self.kind.provider().to_owned());
        Ok(TableSpec { provider, ..self.table(name).await?.describe() })
    }

    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        Ok(Arc::new(self.table(name).await?))
    }

    async fn create_table(&self, _: &TableName, _: TableSpec, _: Option<Rows>) -> Result<u64> {
        Err(no_ddl())
    }

    async fn drop_table(&self, _: &TableName, _: bool) -> Result<()> {
        Err(no_ddl())
    }

    async fn close(&self) {
        self.backend.database.close().await;
    }
}
