//! What a user may read, write and see, by every route.

use lakeway::datafusion::dataframe::DataFrameWriteOptions;
use lakeway::datafusion::execution::SessionStateBuilder;
use lakeway::datafusion::logical_expr::dml::InsertOp;
use lakeway::datafusion::physical_plan::empty::EmptyExec;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::{
    AsOf, Catalog, ErrorKind, Gravitino, Overwrite, Procedure, Table, TableChange, TableName,
};
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{server, spark};

use super::{Session, kind};

const DENIED: Option<ErrorKind> = Some(ErrorKind::Denied);
const TABLES: [&str; 2] = ["hive.$s.h", "lake.$s.i"];

/// A table in each catalog, their owner, and `ann`, who may use the schema and nothing in it.
async fn two_tables() -> (Metalake, Session, Session) {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let admin = Session::admin(&metalake, "hive").await;
    admin
        .run(&[
            "CREATE TABLE hive.$s.h STORED AS PARQUET AS SELECT 1 AS id",
            "CREATE TABLE lake.$s.i (id bigint)",
            "INSERT INTO lake.$s.i VALUES (1)",
        ])
        .await;
    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA", "").await;
    let ann = Session::of(&metalake, "ann", &admin.schema).await;
    (metalake, admin, ann)
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn grants_decide_each_statement() {
    let (metalake, admin, ann) = two_tables().await;
    for table in TABLES.map(|table| ann.expand(table)) {
        let (select, insert) =
            (format!("SELECT * FROM {table}"), format!("INSERT INTO {table} VALUES (2)"));
        let catalog = &table[..4];
        ann.is_denied(&[
            &select,
            &insert,
            &format!("DESCRIBE {table}"),
            &format!("EXPLAIN {select}"),
        ])
        .await;
        assert_eq!(kind(ann.ctx.sql(&select).await), DENIED);
        assert_eq!(kind(ann.ctx.table(&table).await), DENIED);
        assert_eq!(ann.tables(catalog).await, [""; 0]);

        metalake.grant("ann", "SELECT_TABLE", &table).await;
        assert_eq!(ann.rows(&select).await, ["1"]);
        assert_eq!(ann.tables(catalog).await, [&table[table.len() - 1..]]);
        ann.is_denied(&[
            &insert,
            &format!("INSERT OVERWRITE {table} VALUES (2)"),
            &format!("DROP TABLE {table}"),
            &format!("CREATE TABLE {table}2 (id int)"),
            &format!("CREATE TABLE {table}2 AS {select}"),
            &format!("CREATE SCHEMA {catalog}.$s_2"),
            &format!("DROP SCHEMA {catalog}.$s CASCADE"),
        ])
        .await;
        assert_eq!(kind(ann.ctx.sql(&insert).await.unwrap().collect().await), DENIED);
        let kept = ann.ctx.table(&table).await.unwrap();
        assert_eq!(
            kind(kept.clone().write_table(&table, DataFrameWriteOptions::new()).await),
            DENIED
        );

        metalake.grant("ann", "MODIFY_TABLE", &table).await;
        ann.rows(&insert).await;
        let planned_insert = ann.ctx.sql(&insert).await.unwrap();

        metalake.revoke("ann", "SELECT_TABLE MODIFY_TABLE", &table).await;
        ann.is_denied(&[&select]).await;
        assert_eq!(kind(kept.count().await), DENIED);
        assert_eq!(kind(planned_insert.collect().await), DENIED);
        assert_eq!(admin.rows(&select).await, ["1", "2"]);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn every_method_of_a_catalog_and_a_table_asks() {
    let (metalake, _, ann) = two_tables().await;
    metalake.grant("ann", "SELECT_TABLE", "lake").await;
    let (catalog, state) = (ann.catalog("lake"), ann.ctx.state());
    let (name, new) = (TableName::new(&ann.schema, "i"), TableName::new(&ann.schema, "new"));
    let (table, spec) =
        (catalog.load_table(&name).await.unwrap(), catalog.describe_table(&name).await.unwrap());
    let rows = || std::sync::Arc::new(EmptyExec::new(table.schema()));
    let property =
        |key: &str| vec![TableChange::SetProperties([(key.into(), "none".into())].into())];
    let register = Procedure::RegisterTable { metadata_file: server("WAREHOUSE") };
    let writes = [
        kind(table.insert_into(&state, rows(), InsertOp::Append).await),
        kind(table.overwrite(rows(), Overwrite::default()).await),
        kind(Table::truncate(&*table, &Vec::new()).await),
        kind(table.delete_from(&state, Vec::new()).await),
        kind(catalog.replace_table(&name, spec.clone(), None).await),
        kind(catalog.replace_table(&new, spec, None).await),
        kind(catalog.alter_table(&name, property("through.the.server")).await),
        kind(catalog.alter_table(&name, property("write.distribution-mode")).await),
        kind(catalog.alter_table(&name, vec![TableChange::Rename(new.clone())]).await),
        kind(catalog.analyze_table(&name, &Vec::new(), None).await),
        kind(catalog.call(&name, Procedure::RollbackToSnapshot { snapshot_id: 1 }, &state).await),
        kind(catalog.call(&new, register, &state).await),
    ];
    assert_eq!(writes, [DENIED; 12]);

    metalake.revoke("ann", "SELECT_TABLE", "lake").await;
    let reads = [
        kind(table.scan(&state, None, &[], None).await),
        kind(table.as_of(&AsOf::Version("main".into())).await),
        kind(table.part("snapshots").await),
        kind(table.partition_names(&Vec::new()).await),
        kind(table.data_files().await),
    ];
    assert_eq!(reads, [DENIED; 5]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_denial_holds_in_every_spelling() {
    let (metalake, _, ann) = two_tables().await;
    metalake.grant("ann", "SELECT_TABLE", "").await;
    for table in TABLES {
        metalake.grant("ann", "!SELECT_TABLE", &ann.expand(table)).await;
    }
    let upper = ann.schema.to_uppercase();
    ann.is_denied(&[
        "SELECT * FROM lake.$s.`I`",
        "SELECT * FROM hive.$s.`H`",
        &format!("SELECT * FROM lake.`{upper}`.i"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn listings_show_what_the_user_may_see() {
    let (metalake, admin, _) = two_tables().await;
    metalake.add_hive("both", &[("lakeway.hybrid", "true")]).await;
    spark::run(&[&admin.expand("CREATE VIEW $s.v AS SELECT * FROM $s.h")]).await;
    admin.plugin.refresh().await.unwrap();
    assert_eq!(admin.tables("both").await, ["h", "i", "v"]);

    metalake.add_user("bob").await;
    metalake.grant("bob", "USE_CATALOG", "both").await;
    let bob = Session::of(&metalake, "bob", &admin.schema).await;
    assert_eq!(bob.rows("SHOW CATALOGS").await, ["both", "datafusion"]);
    assert_eq!(bob.rows("SHOW SCHEMAS IN both").await, [""; 0]);
    bob.is_denied(&["SHOW TABLES IN both.$s", "SHOW TABLES IN both.absent"]).await;

    metalake.grant("bob", "USE_SCHEMA", &bob.expand("both.$s")).await;
    metalake.grant("bob", "SELECT_TABLE", &bob.expand("both.$s.i")).await;
    assert_eq!(bob.rows("SHOW SCHEMAS IN both").await, [bob.schema.as_str()]);
    assert_eq!(bob.tables("both").await, ["i"]);
    assert_eq!(bob.rows("SELECT * FROM both.$s.i").await, ["1"]);
    bob.is_denied(&["SELECT * FROM both.$s.v", "SELECT * FROM both.$s.absent"]).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn users_of_one_process_share_no_decision() {
    let (metalake, admin, _) = two_tables().await;
    let shared = Gravitino::new(&metalake.uri, &metalake.name);
    let session = |user| Session::start(shared.clone().with_user(user), &admin.schema);
    let (owner, ann) = (session("admin").await.unwrap(), session("ann").await.unwrap());
    assert_eq!(owner.rows("SELECT * FROM lake.$s.i").await, ["1"]);
    ann.is_denied(&["SELECT * FROM lake.$s.i"]).await;

    // A session that is made from another has that one's catalogs, and so its user.
    let copy = SessionStateBuilder::new_from_existing(owner.ctx.state()).build();
    let again = shared.clone().with_user("ann").register(&SessionContext::from(copy)).await;
    assert_eq!(kind(again), Some(ErrorKind::AlreadyExists));

    ann.plugin.shutdown().await;
    assert_eq!(owner.rows("SELECT * FROM lake.$s.i").await, ["1"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_server_that_ignores_the_privilege_is_asked_another_way() {
    let metalake = Metalake::at(format!("{}/v1.1", server("STANDIN"))).await;
    metalake.add_hive("hive", &[]).await;
    let admin = Session::admin(&metalake, "hive").await;
    admin.run(&["CREATE TABLE hive.$s.t (id int)", "INSERT INTO hive.$s.t VALUES (1)"]).await;
    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA SELECT_TABLE", "").await;
    let ann = Session::of(&metalake, "ann", &admin.schema).await;
    ann.is_denied(&["INSERT INTO hive.$s.t VALUES (2)"]).await;
    assert_eq!(ann.rows("SELECT * FROM hive.$s.t").await, ["1"]);
}
