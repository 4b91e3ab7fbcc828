//! Iceberg's catalog backends, each shared with Spark.

mod contract;
mod database;
mod gateway;
mod hadoop;
mod jdbc;
pub(crate) mod process;
mod rest;
mod spark;
mod writers;

use lakeway::datafusion::prelude::SessionContext;
use lakeway::iceberg::IcebergCatalog;
use lakeway_core::{ErrorKind, Properties};
use lakeway_database::Database;
use lakeway_tests::{Lake, s3_properties, server, unique};
use tempfile::TempDir;

/// Keeps the catalogs' SQL tables out of other tests' sight.
const DATABASE: &str = "iceberg_catalogs";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backend {
    Hive,
    Postgres,
    MySql,
    Sqlite,
    Rest,
    Folder,
    Hdfs,
    S3,
}

/// A test for each backend named, which passes it to `$check`.
macro_rules! on_each {
    ($check:ident: $($name:ident => $backend:ident),+) => {$(
        #[tokio::test]
        #[ignore = "needs servers: use tests/run"]
        async fn $name() {
            $check($crate::backends::Backend::$backend).await;
        }
    )+};
}
pub(crate) use on_each;

impl Backend {
    /// Under names that Spark's catalogs take too, where there are such.
    pub(crate) async fn properties(self, folder: &TempDir) -> Properties {
        let local = format!("file:{}/warehouse", folder.path().display());
        let of = |backend: &str, uri: String| {
            Properties::from([("catalog-backend", backend), ("uri", &uri), ("warehouse", &local)])
        };
        let hadoop = |warehouse: String| {
            Properties::from([("catalog-backend", "hadoop"), ("warehouse", &warehouse)])
        };
        let properties = match self {
            Self::Hive => of("hive", server("METASTORE")),
            Self::Postgres | Self::MySql => {
                let login = login(if self == Self::MySql { "MYSQL" } else { "POSTGRES" });
                create_database(&login).await;
                let uri = login.get("uri").unwrap().replace("/lakeway", &format!("/{DATABASE}"));
                let options =
                    if self == Self::MySql { "nullDatabaseMeansCurrent=true" } else { "ssl=false" };
                of("jdbc", format!("{uri}?{options}"))
                    .with("jdbc.user", login.get("jdbc-user").unwrap())
                    .with("jdbc.password", login.get("jdbc-password").unwrap())
                    .with("jdbc.schema-version", "V1")
            }
            Self::Sqlite => {
                of("jdbc", format!("jdbc:sqlite:{}/catalog.db", folder.path().display()))
            }
            Self::Rest => {
                Properties::from([("catalog-backend", "rest"), ("uri", &server("ICEBERG_REST"))])
            }
            Self::Folder => hadoop(local.clone()),
            Self::Hdfs => hadoop(format!("{}/{}", server("HDFS"), unique("warehouse"))),
            Self::S3 => {
                let mut properties = hadoop(format!("s3a://lake/{}", unique("warehouse")));
                properties.extend(s3_properties().iter());
                properties
            }
        };
        properties.with("catalog-backend-name", unique("c"))
    }

    pub(crate) fn is_hadoop(self) -> bool {
        matches!(self, Self::Folder | Self::Hdfs | Self::S3)
    }

    /// A session in a new schema of such a catalog.
    pub(crate) async fn lake(self) -> Lake {
        let folder = TempDir::new().unwrap();
        let properties = self.properties(&folder).await;
        Lake { folder, ..in_new_schema(properties).await }
    }
}

/// The way to a test database server.
fn login(name: &str) -> Properties {
    Properties::from([
        ("uri", server(name)),
        ("jdbc-user", server(&format!("{name}_USER"))),
        ("jdbc-password", server(&format!("{name}_PASSWORD"))),
    ])
}

async fn create_database(login: &Properties) {
    let database = Database::open(login, "uri").unwrap();
    if let Err(error) = database::execute(&database, &format!("CREATE DATABASE {DATABASE}")).await {
        assert_eq!(error.kind(), ErrorKind::AlreadyExists, "{error}");
    }
}

/// A session that has just registered the catalog, under its `catalog-backend-name`.
fn session(properties: Properties, schema: &str) -> Lake {
    let (ctx, name) = (SessionContext::new(), properties.get("catalog-backend-name").unwrap());
    ctx.register_catalog(name, IcebergCatalog::open(&properties).unwrap().into_provider(name));
    let state = ctx.state_ref();
    let mut state = state.write();
    let defaults = &mut state.config_mut().options_mut().catalog;
    (defaults.default_catalog, defaults.default_schema) = (name.into(), schema.into());
    Lake { ctx, schema: schema.into(), properties, folder: TempDir::new().unwrap() }
}

async fn in_new_schema(properties: Properties) -> Lake {
    let lake = session(properties, &unique("s"));
    lake.run(&[&format!("CREATE SCHEMA {}", lake.schema)]).await;
    lake
}

/// Another session in the schema of `lake`, with these properties changed.
pub(crate) fn beside(lake: &Lake, changes: &[(&str, &str)]) -> Lake {
    let mut properties = lake.properties.clone();
    properties.extend(changes.iter().copied());
    session(properties, &lake.schema)
}

/// Runs `statements` in Spark, in the catalog and schema of `lake`.
async fn try_spark(lake: &Lake, statements: &[&str]) -> Result<Vec<String>, String> {
    let name = lake.properties.get("catalog-backend-name").unwrap();
    let settings = lake.properties.iter().filter(|(key, _)| !key.starts_with("s3-"));
    let settings =
        settings.map(|(key, value)| (if key == "catalog-backend" { "type" } else { key }, value));
    // Hadoop's file systems have the test S3 server's keys.
    let fixed = [("io-impl", "org.apache.iceberg.hadoop.HadoopFileIO"), ("cache-enabled", "false")];
    let set = |(key, value)| format!("SET `spark.sql.catalog.{name}.{key}`=`{value}`");
    let mut all: Vec<_> = settings.chain(fixed).map(set).collect();
    all.push(format!("SET spark.sql.catalog.{name}=org.apache.iceberg.spark.SparkCatalog"));
    all.push(format!("USE {name}.{}", lake.schema).trim_end_matches('.').to_owned());
    let all: Vec<_> = all.iter().map(String::as_str).chain(statements.iter().copied()).collect();
    lakeway_tests::spark::try_run(&all).await
}

async fn in_spark(lake: &Lake, statements: &[&str]) -> Vec<String> {
    try_spark(lake, statements)
        .await
        .unwrap_or_else(|error| panic!("Spark: {statements:?}: {error}"))
}
