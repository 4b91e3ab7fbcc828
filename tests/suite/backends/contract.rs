//! What every backend does alike.

use lakeway::iceberg::IcebergCatalog;
use lakeway_core::ErrorKind::{self, AlreadyExists, Invalid, NotFound, Unsupported};
use lakeway_core::{
    Catalog, Column, Properties, Result, SchemaChange, SchemaSpec, TableChange, TableName,
    TableSpec, View,
};
use lakeway_tests::Lake;

use super::{Backend, beside, on_each};

on_each!(keeps_the_contract: hive => Hive, postgres => Postgres, mysql => MySql, rest => Rest, hdfs => Hdfs, s3 => S3);

#[tokio::test]
async fn sqlite() {
    keeps_the_contract(Backend::Sqlite).await;
}

#[tokio::test]
async fn folder() {
    keeps_the_contract(Backend::Folder).await;
}

async fn keeps_the_contract(backend: Backend) {
    let lake = backend.lake().await;
    let catalog = IcebergCatalog::open(&lake.properties).unwrap();
    schemas(backend, &lake, &catalog).await;
    tables(backend, &lake, &catalog).await;
    definitions(&lake).await;
    if backend != Backend::Hive {
        names(&lake, &catalog).await;
    }
    views(backend, &lake, &catalog).await;

    let schema = &lake.schema;
    assert_eq!(kind(catalog.drop_schema(schema).await), Invalid);
    lake.run(&[&format!("DROP SCHEMA {schema} CASCADE")]).await;
    assert_eq!(kind(catalog.describe_schema(schema).await), NotFound);
    catalog.close().await;
}

#[track_caller]
fn kind<T: std::fmt::Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

fn one_column() -> TableSpec {
    TableSpec::new(vec![Column::new("id", "int")])
}

async fn schemas(backend: Backend, lake: &Lake, catalog: &IcebergCatalog) {
    let (schema, absent) = (&lake.schema, format!("{}_absent", lake.schema));
    assert!(catalog.list_schemas().await.unwrap().contains(schema));
    assert_eq!(
        kind(catalog.create_schema(&schema.to_uppercase(), SchemaSpec::default()).await),
        AlreadyExists
    );
    assert_eq!(kind(catalog.describe_schema(&absent).await), NotFound);
    assert_eq!(kind(catalog.list_tables(&absent).await), NotFound);
    assert_eq!(kind(catalog.drop_schema(&absent).await), NotFound);
    assert_eq!(
        kind(catalog.create_table(&TableName::new(&absent, "t"), one_column(), None).await),
        NotFound
    );

    let set =
        |key: &str, value: &str| SchemaChange::SetProperties([(key.into(), value.into())].into());
    if backend.is_hadoop() {
        return assert_eq!(kind(catalog.alter_schema(schema, set("a", "1")).await), Unsupported);
    }
    let removal = SchemaChange::RemoveProperties(vec!["b".into(), "c".into()]);
    for change in [set("a", "1"), set("b", "2"), set("a", "it's ?"), set("comment", "why"), removal]
    {
        catalog.alter_schema(schema, change).await.unwrap();
    }
    let spec = catalog.describe_schema(schema).await.unwrap();
    assert_eq!(spec.properties, [("a".into(), "it's ?".into())].into());
    assert_eq!(spec.comment.as_deref(), Some("why"));
    assert_eq!(kind(catalog.alter_schema(&absent, set("a", "1")).await), NotFound);
}

async fn tables(backend: Backend, lake: &Lake, catalog: &IcebergCatalog) {
    let name = |table| TableName::new(&lake.schema, table);
    lake.run(&[
        "CREATE TABLE t PARTITIONED BY (bucket(2, id)) AS SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v(id, s)",
        "INSERT INTO t VALUES (3, 'c')",
        "UPDATE t SET s = 'z' WHERE id = 1",
        "DELETE FROM t WHERE id = 2",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM t").await, ["1|z", "3|c"]);
    assert_eq!(kind(catalog.create_table(&name("T"), one_column(), None).await), AlreadyExists);
    assert_eq!(kind(catalog.load_table(&name("absent")).await), NotFound);
    assert_eq!(kind(catalog.drop_table(&name("absent"), false).await), NotFound);
    lake.refuses("CREATE TABLE failed AS SELECT 1 / (id - 3) AS x FROM t", "ivide by zero").await;
    assert_eq!(catalog.list_tables(&lake.schema).await.unwrap(), ["t"]);

    let (first, second) = (name("raced"), name("raced"));
    let create = |name| catalog.create_table(name, one_column(), None);
    let (first, second) = tokio::join!(create(&first), create(&second));
    let lost: Vec<_> =
        [first, second].into_iter().filter_map(|one| Some(one.err()?.kind())).collect();
    assert_eq!(lost, [AlreadyExists]);

    let newest = "SELECT file FROM t.metadata_log_entries ORDER BY file DESC LIMIT 1";
    let register = format!(
        "CALL system.register_table(table => '{}.twin', metadata_file => '{}')",
        lake.schema,
        lake.rows(newest).await[0]
    );
    lake.run(&[&register, "INSERT INTO twin VALUES (4, 'd')"]).await;
    lake.refuses(&register, "already exists").await;
    assert_eq!(lake.rows("SELECT id FROM twin").await, ["1", "3", "4"]);
    lake.run(&["DROP TABLE twin"]).await;
    assert_eq!(lake.rows("SELECT id FROM t").await, ["1", "3"]);

    let rename = async |to| catalog.alter_table(&name("t"), vec![TableChange::Rename(to)]).await;
    assert_eq!(kind(rename(name("raced")).await), AlreadyExists);
    assert_eq!(kind(rename(TableName::new("absent_schema", "t")).await), NotFound);
    if backend.is_hadoop() {
        assert_eq!(kind(rename(name("u")).await), Unsupported);
    } else {
        rename(name("u")).await.unwrap();
        assert_eq!(lake.rows("SELECT id FROM u").await, ["1", "3"]);
        lake.run(&["ALTER TABLE u RENAME TO t"]).await;
    }
    lake.run(&["DROP TABLE raced PURGE"]).await;
    assert_eq!(catalog.list_tables(&lake.schema).await.unwrap(), ["t"]);
}

/// Going back to an earlier schema, spec or order adds nothing, which a server must be told.
async fn definitions(lake: &Lake) {
    let rules = [("table-default.format-version", "1"), ("table-override.kept", "catalog's")];
    beside(lake, &rules).run(&["CREATE TABLE d (id INT) TBLPROPERTIES ('kept'='own')"]).await;
    let properties = lake.rows("SHOW TBLPROPERTIES d").await;
    assert!(
        ["format-version|1", "kept|catalog's"]
            .iter()
            .all(|p| properties.contains(&(*p).to_owned())),
        "{properties:?}"
    );
    lake.run(&[
        "INSERT INTO d VALUES (1)",
        "ALTER TABLE d SET TBLPROPERTIES ('format-version'='3', 'write.metadata.compression-codec'='gzip')",
        "ALTER TABLE d ADD COLUMNS (a INT, b STRUCT<x: INT>)",
        "ALTER TABLE d ADD PARTITION FIELD a",
        "ALTER TABLE d WRITE ORDERED BY id",
        "INSERT INTO d (id, a) VALUES (2, 2)",
        "ALTER TABLE d CREATE TAG two",
        "ALTER TABLE d DROP PARTITION FIELD a",
        "ALTER TABLE d WRITE UNORDERED",
        "ALTER TABLE d RENAME COLUMN id TO other",
        "ALTER TABLE d RENAME COLUMN other TO id",
        "CREATE OR REPLACE TABLE d PARTITIONED BY (s) AS SELECT 3 AS id, 'x' AS s",
        "CREATE OR REPLACE TABLE d PARTITIONED BY (s) AS SELECT 4 AS id, 'y' AS s",
    ])
    .await;
    assert_eq!(lake.rows("SELECT * FROM d").await, ["4|y"]);
    assert_eq!(lake.rows("SELECT id FROM d VERSION AS OF 'two'").await, ["1", "2"]);
    let expire = format!(
        "CALL system.expire_snapshots('{}.d', TIMESTAMP '2100-01-01 00:00:00')",
        lake.schema
    );
    lake.run(&["ALTER TABLE d DROP TAG two", &expire]).await;
    assert_eq!(lake.rows("SELECT count(*) FROM d.snapshots").await, ["1"]);
    lake.run(&["DROP TABLE d PURGE"]).await;
}

async fn names(lake: &Lake, catalog: &IcebergCatalog) {
    let (nested, odd) = (format!("{}.In ner", lake.schema), "It's 50%+湖?");
    catalog.create_schema(&nested, SchemaSpec::default()).await.unwrap();
    assert!(catalog.list_schemas().await.unwrap().contains(&nested));
    catalog
        .create_table(&TableName::new(nested.to_lowercase(), odd), one_column(), None)
        .await
        .unwrap();
    assert_eq!(catalog.list_tables(&nested.to_uppercase()).await.unwrap(), [odd]);
    assert_eq!(catalog.list_tables(&lake.schema).await.unwrap(), ["t"]);
    let table = format!("`{nested}`.`{odd}`").to_lowercase();
    lake.run(&[&format!("INSERT INTO {table} VALUES (1)")]).await;
    assert_eq!(lake.rows(&format!("SELECT * FROM {table}")).await, ["1"]);
    let climbing = TableName::new(&nested, "..");
    assert_eq!(kind(catalog.create_table(&climbing, one_column(), None).await), Invalid);
    assert_eq!(kind(catalog.drop_schema(&nested).await), Invalid);
    lake.run(&[&format!("DROP TABLE {table}")]).await;
    catalog.drop_schema(&nested).await.unwrap();
}

async fn views(backend: Backend, lake: &Lake, catalog: &IcebergCatalog) {
    let name = |table| TableName::new(&lake.schema, table);
    let view = |sql: &str| View {
        sql: sql.into(),
        dialect: "datafusion".into(),
        default_schema: Some(lake.schema.clone()),
        settings: vec![("spark.sql.ansi.enabled".into(), "true".into())],
        ..View::default()
    };
    let spec =
        |sql| TableSpec { view: Some(view(sql)), comment: Some("why".into()), ..one_column() };
    let created = catalog.create_table(&name("v"), spec("SELECT 1"), None).await;
    if backend.is_hadoop() {
        return assert_eq!(kind(created), Unsupported);
    }
    created.unwrap();
    assert_eq!(catalog.describe_table(&name("V")).await.unwrap().view, Some(view("SELECT 1")));
    assert_eq!(catalog.list_tables(&lake.schema).await.unwrap(), ["t", "v"]);
    assert_eq!(catalog.list_views(&lake.schema).await.unwrap(), ["v"]);
    assert_eq!(kind(catalog.create_table(&name("v"), one_column(), None).await), AlreadyExists);
    assert_eq!(kind(catalog.create_table(&name("t"), spec("SELECT 1"), None).await), AlreadyExists);
    assert_eq!(kind(catalog.replace_table(&name("t"), spec("SELECT 1"), None).await), Invalid);
    assert_eq!(kind(catalog.replace_table(&name("v"), one_column(), None).await), Invalid);

    let wider =
        TableSpec { columns: vec![Column::new("id", "bigint")], ..spec("SELECT id FROM t") };
    catalog.replace_table(&name("v"), wider.clone(), None).await.unwrap();
    let set = TableChange::SetProperties([("a".into(), "1".into())].into());
    for change in [set, TableChange::Rename(name("w"))] {
        catalog.alter_table(&name("v"), vec![change]).await.unwrap();
    }
    let stored = catalog.describe_table(&name("w")).await.unwrap();
    assert_eq!((&stored.columns, &stored.comment), (&wider.columns, &wider.comment));
    assert_eq!(stored.properties["a"], "1");
    assert_eq!(catalog.load_table(&name("w")).await.unwrap().view(), wider.view.as_ref());
    catalog.drop_table(&name("w"), false).await.unwrap();
    assert_eq!(catalog.list_views(&lake.schema).await.unwrap(), [""; 0]);
}

#[test]
fn bad_settings_name_what_to_change() {
    for (settings, words) in [
        ("catalog-backend=glue", "known: hive, jdbc, rest, hadoop"),
        ("catalog-backend=hadoop", "needs `warehouse`"),
        ("catalog-backend=rest", "needs `uri`"),
        ("uri=http://127.0.0.1 token=hunter2", "needs `catalog-backend=rest`"),
        ("catalog-backend=REST uri=http://me:hunter2@127.0.0.1", "no user, password"),
        (
            "catalog-backend=rest uri=http://127.0.0.1 rest.auth.type=sigv4",
            "unknown rest.auth.type",
        ),
        ("catalog-backend=rest uri=http://127.0.0.1 header.A=hunter2\u{7f}", "not an HTTP header"),
        ("catalog-backend=jdbc warehouse=/w uri=jdbc:oracle:me/hunter2@db", "neither MySQL"),
        ("catalog-backend=jdbc warehouse=/w uri=jdbc:sqlite::memory:", "must name a file"),
    ] {
        let properties: Properties =
            settings.split(' ').map(|pair| pair.split_once('=').unwrap()).collect();
        let message = IcebergCatalog::open(&properties).unwrap_err().to_string();
        assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
    }
}

#[tokio::test]
async fn a_name_cannot_lead_out_of_the_warehouse() {
    for lake in [Backend::Sqlite.lake().await, Backend::Folder.lake().await, Lake::embedded().await]
    {
        let entries = || lake.folder.path().read_dir().unwrap().count();
        lake.run(&["CREATE TABLE t (id int) USING iceberg"]).await;
        let before = entries();
        for name in ["`..`", "`.`", "`../../x`", "`a/../../../x`"] {
            for sql in [
                format!("CREATE SCHEMA {name}"),
                format!("CREATE TABLE {name} (id int) USING iceberg"),
                format!("DROP TABLE {name} PURGE"),
                format!("DROP SCHEMA {name} CASCADE"),
            ] {
                let kind = kind(lake.try_rows(&sql).await);
                assert!(matches!(kind, Invalid | NotFound), "{sql}: {kind:?}");
            }
        }
        assert_eq!(
            (entries(), lake.rows("SELECT count(*) FROM t").await),
            (before, vec!["0".into()])
        );
    }
}
