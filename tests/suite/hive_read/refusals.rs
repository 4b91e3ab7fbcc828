//! Tables that are more than their files.

use lakeway::hive::HiveCatalog;
use lakeway::{Catalog, ErrorKind, TableName};
use lakeway_metastore::{FieldSchema, Table};
use lakeway_tests::Lake;

use super::put;

#[tokio::test]
async fn they_are_listed_and_refused_by_name() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE model (id int) STORED AS orc"]).await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let model = metastore.get_table(&TableName::new(&lake.schema, "model")).await.unwrap();
    let hive = HiveCatalog::open(&lake.properties).unwrap();
    let cases = [
        ("transactional", "TRUE", "transactional (ACID)"),
        ("spark.sql.sources.provider", "DELTA", "Delta Lake"),
        ("spark.sql.sources.provider", "hudi", "Hudi"),
        ("spark.sql.sources.provider", "jdbc", "using jdbc"),
        ("table_type", "paimon", "Paimon"),
        ("table_type", "iceberg", "`hybrid`"),
        ("storage_handler", "org.example.HBaseStorageHandler", "HBaseStorageHandler"),
        ("input", "org.apache.hudi.hadoop.HoodieParquetInputFormat", "Hudi"),
        ("input", "org.apache.hadoop.hive.ql.io.SymlinkTextInputFormat", "SymlinkTextInputFormat"),
        ("input", "org.apache.hadoop.hive.ql.io.RCFileInputFormat", "RCFileInputFormat"),
    ];
    for (number, (key, value, words)) in cases.into_iter().enumerate() {
        let mut table = Table { name: format!("t{number}"), ..model.clone() };
        match key {
            "input" => table.storage.input_format = Some(value.into()),
            _ => drop(table.parameters.insert(key.into(), value.into())),
        }
        let name = table.table_name();
        metastore.create_table(table).await.unwrap();
        let error = hive.load_table(&name).await.unwrap_err();
        assert!(
            error.to_string().contains(words) && error.to_string().contains(&name.table),
            "{error}"
        );
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
    assert_eq!(lake.rows("SHOW TABLES").await.len(), cases.len() + 1);
}

#[tokio::test]
async fn a_union_fails_only_the_queries_that_use_it() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (id int) STORED AS textfile"]).await;
    let metastore = lakeway_metastore::open(&lake.properties).unwrap();
    let mut table = metastore.get_table(&TableName::new(&lake.schema, "t")).await.unwrap();
    table.storage.columns.insert(0, FieldSchema::new("u", "uniontype<int,string>"));
    metastore.alter_table(table, None).await.unwrap();
    put(&lake, "t", "file", "0\x025\x017\n");
    assert_eq!(lake.rows("SELECT id FROM t").await, ["7"]);
    lake.refuses("SELECT id FROM t WHERE u IS NULL", "uniontype").await;
}
