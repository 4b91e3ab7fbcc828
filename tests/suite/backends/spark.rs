//! Spark and Lakeway take turns in one catalog.

use lakeway::iceberg::IcebergCatalog;
use lakeway_core::{Catalog, TableName};

use super::{Backend, in_spark, on_each};

on_each!(shares_tables_and_views: hive => Hive, postgres => Postgres, mysql => MySql, sqlite => Sqlite, rest => Rest, folder => Folder, s3 => S3);

async fn shares_tables_and_views(backend: Backend) {
    let lake = backend.lake().await;
    let has_views = !backend.is_hadoop();
    lake.run(&["CREATE TABLE ours PARTITIONED BY (id) AS SELECT 1 AS id"]).await;
    let mut statements = vec![
        "CREATE TABLE Theirs USING iceberg TBLPROPERTIES ('write.metadata.compression-codec'='gzip') AS SELECT 10 AS id",
        "INSERT INTO ours VALUES (2)",
    ];
    if has_views {
        lake.run(&["CREATE VIEW our_view (n) AS SELECT id * 100 FROM ours"]).await;
        lake.run(&["CREATE VIEW replaced AS SELECT 0 AS n"]).await;
        statements.push("CREATE VIEW their_view (n COMMENT 'why') AS SELECT id * 100 FROM Theirs");
        statements.push("CREATE OR REPLACE VIEW replaced AS SELECT 7 AS n");
    }
    in_spark(&lake, &statements).await;
    lake.run(&["INSERT INTO theirs VALUES (20)", "INSERT INTO ours VALUES (3)"]).await;

    let mut sources = vec!["ours", "Theirs"];
    let mut expected = vec!["1", "2", "3", "10", "20"];
    if has_views {
        let catalog = IcebergCatalog::open(&lake.properties).unwrap();
        let spec = catalog.describe_table(&TableName::new(&lake.schema, "their_view")).await;
        let (view, column) =
            spec.map(|spec| (spec.view.unwrap(), spec.columns[0].clone())).unwrap();
        assert_eq!([view.sql, view.dialect], ["SELECT id * 100 FROM Theirs", "spark"]);
        assert_eq!(view.default_schema.as_ref(), Some(&lake.schema));
        assert_eq!((column.name.as_str(), column.comment.as_deref()), ("n", Some("why")));
        lake.run(&["CREATE OR REPLACE VIEW their_view AS SELECT -id AS n FROM Theirs"]).await;
        sources.extend(["our_view", "their_view", "replaced"]);
        expected.extend(["100", "200", "300", "-10", "-20", "7"]);
    }
    let query: Vec<_> = sources.iter().map(|name| format!("SELECT * FROM {name}")).collect();
    let query = query.join(" UNION ALL ");
    expected.sort_unstable();
    assert_eq!(lake.rows(&query).await, expected);
    assert_eq!(in_spark(&lake, &[&query]).await, expected);
}
