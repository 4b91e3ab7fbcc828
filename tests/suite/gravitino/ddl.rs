//! DDL through Gravitino, as its Python client and Spark see it.

use lakeway::{Catalog, Column, ColumnChange, ErrorKind, TableChange, TableName};
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{server, spark, unique};
use tokio::process::Command;

use super::{Session, kind};

/// The lines that `tests/servers/gravitino_client.py` prints.
async fn python(metalake: &Metalake, command: &str, table: &str) -> Vec<String> {
    let output = Command::new(server("GRAVITINO_PYTHON"))
        .args([
            "-B",
            "-m",
            "servers.gravitino_client",
            command,
            &metalake.uri,
            &metalake.name,
            table,
        ])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env("no_proxy", "*")
        .output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).lines().map(str::to_owned).collect()
}

fn assert_has(lines: &[String], expected: &[&str]) {
    let missing: Vec<_> =
        expected.iter().filter(|line| !lines.iter().any(|l| l == **line)).collect();
    assert!(missing.is_empty(), "{missing:#?} are not in {lines:#?}");
}

/// A user who may create schemas and tables, and has no other right to any table.
async fn creator(metalake: &Metalake, schema: &str) -> Session {
    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA CREATE_SCHEMA CREATE_TABLE", "").await;
    Session::of(metalake, "ann", schema).await
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_python_client_sees_lakeways_tables() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let ann = creator(&metalake, &unique("s")).await;
    let columns = "id tinyint COMMENT 'the key', region varchar(9), price decimal(9,2), at timestamp, tags map<string,array<int>>";
    let rest = "COMMENT 'sales' TBLPROPERTIES ('team' = 'a')";
    ann.run(&[
        "CREATE SCHEMA hive.$s COMMENT 'mine'",
        &format!("CREATE TABLE hive.$s.h ({columns}) STORED AS PARQUET PARTITIONED BY (region) {rest}"),
        &format!("CREATE TABLE lake.$s.i ({columns}, n bigint NOT NULL) PARTITIONED BY (days(at), bucket(4, n), truncate(2, region)) {rest}"),
    ])
    .await;
    let common = [
        "column price decimal(9,2) True None",
        "column tags map<string, list<integer>> True None",
        "comment sales",
        "property team a",
    ];
    let hive = python(&metalake, "describe", &ann.expand("hive.$s.h")).await;
    assert_has(&hive, &common);
    assert_has(
        &hive,
        &[
            "column id byte True the key",
            "column region varchar(9) True None",
            "column at timestamp True None",
            "partition identity region",
            "property table-type MANAGED_TABLE",
        ],
    );
    let iceberg = python(&metalake, "describe", &ann.expand("lake.$s.i")).await;
    assert_has(&iceberg, &common);
    assert_has(
        &iceberg,
        &[
            "column id integer True the key",
            "column at timestamp_tz(6) True None",
            "column n long False None",
            "partition day at",
            "partition bucket n",
            "partition truncate region",
        ],
    );
    for name in ["hive.$s", "hive.$s.h", "lake.$s.i"] {
        assert_eq!(metalake.owner(&ann.expand(name)).await.unwrap(), "ann");
    }

    ann.refuses("DROP SCHEMA hive.$s", "not empty").await;
    ann.refuses("DROP TABLE hive.$s.i", "Iceberg").await;
    ann.refuses(
        "CREATE TABLE hive.$s.x (a int) TBLPROPERTIES ('gravitino.identifier' = 'x')",
        "Gravitino's own",
    )
    .await;
    ann.run(&[
        "CREATE TABLE IF NOT EXISTS lake.$s.i (id int)",
        "DROP TABLE lake.$s.i PURGE",
        "DROP TABLE IF EXISTS hive.$s.i",
        "DROP SCHEMA hive.$s CASCADE",
    ])
    .await;
    assert!(!spark::run(&["SHOW SCHEMAS"]).await.contains(&ann.schema));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn lakeway_uses_the_python_clients_tables() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let admin = Session::admin(&metalake, "hive").await;
    for (catalog, table, time, partitioning) in [
        ("hive", "h", "timestamp", &["region"][..]),
        ("lake", "i", "timestamp_ntz", &["region", "days(at)"]),
    ] {
        let full = admin.expand(&format!("{catalog}.$s.{table}"));
        python(&metalake, "create", &full).await;
        let name = TableName::new(&admin.schema, table);
        let spec = admin.catalog(catalog).describe_table(&name).await.unwrap();
        let types: Vec<_> = spec.columns.iter().map(|column| &column.type_name).collect();
        assert_eq!(types, ["bigint", "decimal(9,2)", time, "array<string>", "string"]);
        assert_eq!(spec.columns[0].comment.as_deref(), Some("the key"));
        assert_eq!(
            spec.partitioning.iter().map(ToString::to_string).collect::<Vec<_>>(),
            partitioning
        );
        assert_eq!(
            (spec.comment.as_deref(), &*spec.properties["team"]),
            (Some("from Python"), "python")
        );
        assert!(!spec.properties.contains_key("gravitino.identifier"));

        admin
            .rows(&format!(
                "INSERT INTO {full} SELECT 1, 2.5, '2024-01-02 03:04:05', make_array('a'), 'eu'"
            ))
            .await;
        let seen = spark::run(&[&format!("SELECT * FROM {name}")]).await;
        assert_eq!(seen, ["1|2.50|2024-01-02 03:04:05|[a]|eu"]);
        assert_eq!(admin.rows(&format!("SELECT * FROM {full}")).await, seen);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_table_from_a_query_appears_whole_and_is_its_creators() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let admin = Session::admin(&metalake, "hive").await;
    let ann = creator(&metalake, &admin.schema).await;
    let failing = "SELECT CAST(column1 AS int) AS id FROM (VALUES ('1'), ('x'))";
    ann.refuses(&format!("CREATE TABLE lake.$s.t AS {failing}"), "'x'").await;
    ann.refuses(&format!("CREATE TABLE hive.$s.t STORED AS PARQUET AS {failing}"), "'x'").await;
    assert_eq!(spark::run(&[&ann.expand("SHOW TABLES IN $s")]).await, [""; 0]);

    ann.rows("CREATE TABLE lake.$s.t PARTITIONED BY (id) AS SELECT 7 AS id, 'a' AS name").await;
    assert_eq!(metalake.owner(&ann.expand("lake.$s.t")).await.unwrap(), "ann");
    assert_eq!(ann.rows("SELECT * FROM lake.$s.t").await, ["7|a"]);
    assert_eq!(spark::run(&[&ann.expand("SELECT * FROM ice.$s.t")]).await, ["7|a"]);
    let again = ann.try_rows("CREATE TABLE lake.$s.t AS SELECT 8 AS id").await;
    assert_eq!(kind(again), Some(ErrorKind::AlreadyExists));
    assert_eq!(admin.tables("lake").await, ["t"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn every_kind_of_new_table_is_its_creators() {
    let metalake = Metalake::empty().await;
    metalake.add_hive("both", &[("lakeway.hybrid", "true")]).await;
    let admin = Session::admin(&metalake, "both").await;
    let (ann, folder) = (creator(&metalake, &admin.schema).await, tempfile::tempdir().unwrap());
    let external = format!("STORED AS PARQUET LOCATION '{}'", folder.path().display());
    for (table, clauses, row) in [
        ("managed", "STORED AS PARQUET PARTITIONED BY (day)", "7|a"),
        ("outside", &external, "a|7"),
        ("ice", "USING iceberg PARTITIONED BY (day)", "a|7"),
    ] {
        let name = ann.expand(&format!("both.$s.{table}"));
        let create = format!(
            "CREATE TABLE {name} {clauses} AS SELECT 'a' AS day, CAST(column1 AS tinyint) AS id FROM"
        );
        ann.refuses(&format!("{create} (VALUES ('7'), ('x'))"), "'x'").await;
        ann.rows(&format!("{create} (VALUES ('7'))")).await;
        assert_eq!(metalake.owner(&name).await.unwrap(), "ann");
        assert_eq!(ann.rows(&format!("SELECT * FROM {name}")).await, [row]);
        assert_eq!(spark::run(&[&ann.expand(&format!("SELECT * FROM $s.{table}"))]).await, [row]);
    }
    assert_eq!(admin.tables("both").await, ["ice", "managed", "outside"]);

    let managed =
        admin.catalog("both").describe_schema(&ann.schema).await.unwrap().location.unwrap();
    let folders = || {
        let entries = std::fs::read_dir(managed.trim_start_matches("file:")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("managed")).collect::<Vec<_>>()
    };
    assert!(
        matches!(&folders()[..], [only] if only.ends_with("_data")),
        "it was moved: {:?}",
        folders()
    );
    ann.rows("DROP TABLE both.$s.managed").await;
    assert_eq!(folders(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn changes_go_through_the_server_or_to_the_backend() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let admin = Session::admin(&metalake, "hive").await;
    let ann = creator(&metalake, &admin.schema).await;
    ann.rows("CREATE TABLE lake.$s.t (id int, old string, gone int)").await;
    let (name, renamed) = (TableName::new(&ann.schema, "t"), TableName::new(&ann.schema, "u"));
    let column = |name: &str, change| TableChange::Column(vec![name.into()], change);
    let set =
        |key: &str, value: &str| TableChange::SetProperties([(key.into(), value.into())].into());
    let added = Column::new("day", "date");
    for changes in [
        vec![
            column("ID", ColumnChange::SetType("bigint".into())),
            column("old", ColumnChange::Rename("new".into())),
            column("gone", ColumnChange::Drop { if_exists: false }),
            TableChange::AddColumn { parent: Vec::new(), column: added, position: None },
            set("comment", "changed"),
        ],
        vec![set("write.distribution-mode", "range")],
        vec![TableChange::Rename(renamed)],
    ] {
        ann.catalog("lake").alter_table(&name, changes).await.unwrap();
    }
    let seen = python(&metalake, "describe", &ann.expand("lake.$s.u")).await;
    let columns =
        ["column id long True None", "column new string True None", "column day date True None"];
    assert_eq!(seen[..4], [&columns[..], &["comment changed"]].concat());
    assert_has(&seen, &["property write.distribution-mode range"]);
    assert_eq!(metalake.owner(&ann.expand("lake.$s.u")).await.unwrap(), "ann");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_column_of_an_unknown_type_spares_the_others() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let admin = Session::admin(&metalake, "hive").await;
    let create = "CREATE TABLE $s.t (id int, span interval day) USING parquet";
    spark::run(&[
        &admin.expand(create),
        &admin.expand("INSERT INTO $s.t VALUES (1, INTERVAL '1' DAY)"),
    ])
    .await;
    assert_eq!(admin.rows("SELECT id FROM hive.$s.t").await, ["1"]);
    admin.refuses("SELECT span FROM hive.$s.t", "span").await;
}
