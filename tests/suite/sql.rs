//! The statements of `lake_sql`: the files in `tests/slt`, and what they cannot express.

mod groups;
mod joins;
mod limits;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::hybrid::HybridCatalog;
use lakeway::{
    Catalog, LakeCatalog, LakeSql, Properties, Result, Rows, SchemaSpec, Table, TableName,
    TableSpec,
};
use lakeway_tests::slt::{self, cells, rows, session};
use tempfile::TempDir;

macro_rules! files {
    ($($name:ident),*) => {
        $(#[tokio::test]
        async fn $name() {
            let (ctx, folder) = session().await;
            slt::run_file(&ctx, &folder, stringify!($name)).await;
        })*

        #[test]
        fn every_file_is_run() {
            assert_eq!(slt::files().len(), [$(stringify!($name)),*].len());
        }
    };
}

files!(names, refusals, schemas, settings, tables, time_zone, views);

#[tokio::test]
async fn a_write_runs_once_and_a_query_when_collected() {
    let (ctx, _folder) = session().await;
    ctx.lake_sql("CREATE TABLE t (id int)").await.unwrap();
    drop(ctx.lake_sql("INSERT INTO t VALUES (0)").await.unwrap());
    let insert = ctx.lake_sql("INSERT INTO t VALUES (1), (2)").await.unwrap();
    for frame in [insert.clone(), insert] {
        assert_eq!(cells(&frame.collect().await.unwrap()), [["2"]]);
    }
    assert_eq!(rows(&ctx, "SELECT count(*) FROM t").await.unwrap(), [["3"]]);

    let failing = ctx.lake_sql("SELECT 1 / id FROM t").await.unwrap();
    assert!(failing.collect().await.is_err());
}

#[tokio::test]
async fn show_has_sparks_columns() {
    let (ctx, _folder) = session().await;
    ctx.lake_sql("CREATE TABLE t (id int)").await.unwrap();
    for (sql, expected) in [
        ("SHOW CATALOGS", "catalog"),
        ("SHOW DATABASES", "namespace"),
        ("SHOW TABLES", "namespace tableName isTemporary"),
        ("SHOW VIEWS", "namespace viewName isTemporary"),
        ("SHOW COLUMNS FROM t", "col_name"),
        ("SHOW TBLPROPERTIES t", "key value"),
        ("DESCRIBE t", "col_name data_type comment"),
        ("DESCRIBE DATABASE default", "info_name info_value"),
        ("SET", "key value"),
    ] {
        let frame = ctx.lake_sql(sql).await.unwrap();
        let names: Vec<_> = frame.schema().fields().iter().map(|field| &**field.name()).collect();
        assert_eq!(names.join(" "), expected, "{sql}");
    }
}

#[tokio::test]
async fn describe_extended_gives_each_clause_back_and_no_secret() {
    let (ctx, folder) = session().await;
    let location = format!("file:{}/t", folder.path().display());
    for (format, provider) in [("USING iceberg", "iceberg"), ("STORED AS PARQUET", "hive")] {
        let create = format!(
            "CREATE EXTERNAL TABLE {provider} (id int) {format} COMMENT 'why' \
             LOCATION '{location}{provider}' TBLPROPERTIES ('team' = 'web', 'token' = 'hunter2')"
        );
        ctx.lake_sql(&create).await.unwrap();
        let rows = rows(&ctx, &format!("DESCRIBE EXTENDED {provider}")).await.unwrap();
        let value = |label: &str| &rows.iter().find(|row| row[0] == label).unwrap()[1];
        assert_eq!([value("Provider"), value("Comment")], [provider, "why"]);
        assert_eq!(*value("Location"), format!("{location}{provider}"));
        assert!(value("Table Properties").contains("team=web"));
        assert!(!rows.concat().concat().contains("hunter2"));
    }
}

#[tokio::test]
async fn a_broken_catalog_harms_only_statements_that_use_it() {
    let (ctx, _folder) = session().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    ctx.lake_sql("SET spark.sql.catalog.down=hive").await.unwrap();
    ctx.lake_sql(&format!("SET spark.sql.catalog.down.uri=thrift://{closed}")).await.unwrap();
    ctx.lake_sql("USE down").await.unwrap();
    ctx.lake_sql("CREATE TABLE spark_catalog.t AS SELECT * FROM range(3)").await.unwrap();
    for sql in ["SHOW TABLES", "SELECT * FROM t", "DROP TABLE IF EXISTS t"] {
        let error = rows(&ctx, sql).await.unwrap_err();
        assert_eq!(error.kind(), lakeway::ErrorKind::Unreachable, "{error}");
        assert!(error.to_string().starts_with("catalog `down`: "), "{error}");
    }
}

#[tokio::test]
async fn views_nested_too_deep_are_refused() {
    let ctx = SessionContext::new();
    ctx.lake_sql("CREATE TEMP VIEW v0 AS SELECT 1 AS id").await.unwrap();
    let create =
        |level: usize| format!("CREATE TEMP VIEW v{level} AS SELECT * FROM v{}", level - 1);
    for level in 1..32 {
        ctx.lake_sql(&create(level)).await.unwrap();
    }
    assert_eq!(rows(&ctx, "SELECT * FROM v31").await.unwrap(), [["1"]]);
    assert!(rows(&ctx, &create(32)).await.unwrap_err().to_string().contains("32 deep"));
}

#[tokio::test]
async fn a_table_is_loaded_once_however_it_is_named() {
    let folder = TempDir::new().unwrap();
    let properties = Properties::from([("warehouse", folder.path().to_str().unwrap())]);
    let inner = HybridCatalog::open(&properties).unwrap();
    let counting = Arc::new(CountingLoads { inner, loads: AtomicUsize::new(0) });
    let ctx = SessionContext::new();
    ctx.register_catalog("c", Arc::new(LakeCatalog::new("c", "counting", counting.clone())));
    for sql in
        ["USE c", "CREATE TABLE t AS SELECT 1 AS id", "CREATE TEMP VIEW v AS SELECT * FROM t"]
    {
        ctx.lake_sql(sql).await.unwrap();
    }
    counting.loads.store(0, Ordering::Relaxed);
    let insert = "INSERT INTO t SELECT v.id FROM v, T x, default.t y, C.t z, c.default.t, range(2)";
    assert_eq!(rows(&ctx, insert).await.unwrap(), [["2"]]);
    assert_eq!(counting.loads.load(Ordering::Relaxed), 1);
}

#[derive(Debug)]
struct CountingLoads {
    inner: HybridCatalog,
    loads: AtomicUsize,
}

#[async_trait]
impl Catalog for CountingLoads {
    async fn load_table(&self, name: &TableName) -> Result<Arc<dyn Table>> {
        self.loads.fetch_add(1, Ordering::Relaxed);
        self.inner.load_table(name).await
    }

    async fn list_schemas(&self) -> Result<Vec<String>> {
        self.inner.list_schemas().await
    }

    async fn describe_schema(&self, schema: &str) -> Result<SchemaSpec> {
        self.inner.describe_schema(schema).await
    }

    async fn create_schema(&self, schema: &str, spec: SchemaSpec) -> Result<()> {
        self.inner.create_schema(schema, spec).await
    }

    async fn drop_schema(&self, schema: &str) -> Result<()> {
        self.inner.drop_schema(schema).await
    }

    async fn list_tables(&self, schema: &str) -> Result<Vec<String>> {
        self.inner.list_tables(schema).await
    }

    async fn describe_table(&self, name: &TableName) -> Result<TableSpec> {
        self.inner.describe_table(name).await
    }

    async fn create_table(
        &self,
        name: &TableName,
        spec: TableSpec,
        rows: Option<Rows>,
    ) -> Result<u64> {
        self.inner.create_table(name, spec, rows).await
    }

    async fn drop_table(&self, name: &TableName, purge: bool) -> Result<()> {
        self.inner.drop_table(name, purge).await
    }
}
