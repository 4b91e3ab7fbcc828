//! The same rows as on one machine.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;

use lakeway::LakeSql;
use lakeway::ballista::Cluster;
use lakeway::datafusion::arrow::datatypes::DataType;
use lakeway::datafusion::logical_expr::{Volatility, create_udf};
use lakeway_benches::tpch;
use lakeway_tests::{Lake, cells, server, slt};

use super::{Nodes, on_cluster, plan};

/// Compares in order if `sql` ends in an `ORDER BY`.
async fn agree(local: &Lake, remote: &Lake, sql: &str) -> usize {
    let rows = on_cluster(remote, sql).await;
    assert_eq!(rows, local.rows(sql).await, "the cluster, then one machine: {sql}");
    if sql.rsplit(')').next().unwrap().contains("ORDER BY") {
        let in_order = async |lake: &Lake| {
            cells(&lake.ctx.lake_sql(sql).await.unwrap().collect().await.unwrap())
        };
        assert_eq!(in_order(remote).await, in_order(local).await, "{sql}");
    }
    rows.len()
}

#[tokio::test]
async fn the_sql_files_pass() {
    let nodes = Nodes::start().await;
    for file in slt::files() {
        let (ctx, folder) = slt::session().await;
        Cluster::connect(&nodes.url).await.unwrap().install(&ctx);
        slt::run_file(&ctx, &folder, &file).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tpch_agrees_over_every_format_and_with_deletes() {
    const SCALE: f64 = 0.01;
    let (nodes, local) = (Nodes::start().await, Lake::embedded().await);
    tpch::register(&local.ctx, SCALE).unwrap();
    let deleting =
        "USING iceberg TBLPROPERTIES ('write.delete.mode'='merge-on-read', 'format-version'";
    for (table, format) in [
        ("region", "STORED AS TEXTFILE"),
        ("nation", "STORED AS ORC"),
        ("supplier", "STORED AS TEXTFILE"),
        ("customer", "STORED AS PARQUET PARTITIONED BY (c_mktsegment)"),
        ("part", "USING iceberg PARTITIONED BY (bucket(5, p_partkey))"),
        ("partsupp", "STORED AS PARQUET"),
        ("orders", &format!("{deleting}='2')")),
        ("lineitem", &format!("{deleting}='3')")),
    ] {
        let rows = format!("SELECT * FROM datafusion.public.{table}");
        local.run(&[&format!("CREATE TABLE {table} {format} AS {rows}")]).await;
    }
    local
        .run(&[
            "DELETE FROM orders WHERE o_orderkey % 13 = 0",
            "DELETE FROM lineitem WHERE l_partkey % 17 = 0",
        ])
        .await;
    let remote = nodes.beside(&local).await;
    // Joins are broadcast at first, and then shuffled.
    for threshold in [1 << 20, 0] {
        let set = "SET datafusion.optimizer.hash_join_single_partition_threshold";
        remote.run(&[&format!("{set} = {threshold}"), &format!("{set}_rows = {threshold}")]).await;
        let mut rows = 0;
        for query in 1..=22 {
            rows += agree(&local, &remote, &tpch::query(query, SCALE).unwrap()).await;
        }
        assert!(rows > 500, "{rows}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn plans_that_share_state_between_partitions_agree() {
    let (nodes, local) = (Nodes::start().await, Lake::embedded().await);
    local
        .run(&[
            "CREATE TABLE big USING iceberg PARTITIONED BY (p) AS SELECT value AS id, value % 7 AS p, nullif(value % 50, 3) AS k, 'v' || value AS s FROM range(600)",
            "CREATE TABLE few USING iceberg PARTITIONED BY (p) AS SELECT value * 9 AS k, value % 3 AS p FROM range(12)",
            "CREATE TABLE one STORED AS ORC AS SELECT value * 20 AS k FROM range(40)",
            "CREATE TABLE none (k bigint) USING iceberg",
        ])
        .await;
    let remote = nodes.beside(&local).await;
    let mut queries: Vec<String> = [
        "SELECT id FROM big ORDER BY s DESC LIMIT 5 OFFSET 3",
        "SELECT count(*) FROM (SELECT * FROM big WHERE id % 2 = 0 LIMIT 11)",
        "SELECT count(*) FROM (SELECT p FROM few WHERE k % 2 = 0 LIMIT 2) f JOIN (SELECT DISTINCT p FROM big) USING (p)",
        "SELECT id FROM big WHERE k NOT IN (SELECT k FROM few)",
        "SELECT k FROM few WHERE k NOT IN (SELECT k FROM big)",
        "SELECT k FROM few WHERE p = 0 OR EXISTS (SELECT 1 FROM big WHERE big.k = few.k)",
        "SELECT id FROM big WHERE id > (SELECT max(k) * 6 FROM few WHERE k < (SELECT avg(id) FROM big))",
        "SELECT id, rank() OVER (PARTITION BY k ORDER BY id), sum(id) OVER (ORDER BY id) FROM big",
        "SELECT k, rank() OVER (PARTITION BY k ORDER BY k) FROM (SELECT * FROM big ORDER BY k, id LIMIT 99)",
        "SELECT p, k, count(DISTINCT s), array_agg(id ORDER BY id) FROM big GROUP BY ROLLUP (p, k)",
        "SELECT k FROM few UNION ALL SELECT 1 UNION ALL SELECT k FROM none UNION ALL SELECT max(k) + 1 FROM big WHERE id % 2 = 0",
        "SELECT k FROM big INTERSECT SELECT k FROM few EXCEPT SELECT k FROM one",
        "SELECT * FROM few, one",
        "SELECT k, value, column2 FROM few JOIN range(30) ON k = value JOIN (VALUES (9, 'a'), (18, 'b')) ON k = column1",
        "SELECT unnest([k, p]), named_struct('a', k) FROM few",
        "SELECT b.k, count(*) FROM big b JOIN few f ON b.k = f.k GROUP BY b.k",
    ]
    .map(String::from)
    .into();
    for kind in ["LEFT", "RIGHT", "FULL", "LEFT SEMI", "LEFT ANTI"] {
        for (left, right) in [("few", "big"), ("few", "one")] {
            for on in ["l.k = r.k", "l.k < r.k AND l.k + 3 > r.k"] {
                let join = format!("{left} l {kind} JOIN {right} r ON {on}");
                queries.push(format!("SELECT count(*), count(l.k), sum(l.p) FROM {join}"));
            }
        }
    }
    for sql in queries {
        agree(&local, &remote, &sql).await;
    }
    remote.refuses("SELECT k, (SELECT k FROM one) AS o FROM few", "more than one row").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn functions_keep_their_meaning_or_run_locally() {
    let (nodes, local) = (Nodes::start().await, Lake::embedded().await);
    local
        .run(&["CREATE TABLE t STORED AS TEXTFILE AS SELECT value AS n, '2020-03-0' || (value + 1) || ' 10:00:00' AS s, TIMESTAMP '2020-01-01 00:00:00' AS at FROM range(5)"])
        .await;
    let remote = nodes.beside(&local).await;
    let both = async |sql| {
        local.run(&[sql]).await;
        remote.run(&[sql]).await;
    };
    both("SET TIME ZONE 'Asia/Shanghai'").await;
    agree(&local, &remote, "SELECT to_timestamp(s), to_unixtime(s), at, array_has([n], 1) FROM t")
        .await;
    both("SET lakeway.dialect = spark").await;
    let spark = "SELECT n / 2, n DIV 2, ceil(n / 3), hash(s), date_format(s, 'MMM d'), hour(at), CAST(s AS date), split(s, '-')[1], sha2(s, 256) FROM t";
    agree(&local, &remote, spark).await;
    both("SET lakeway.dialect = datafusion").await;

    // Executors have a function of this name, which is another.
    let same = Arc::new(|args: &[_]| Ok(Clone::clone(&args[0])));
    let number = DataType::Int64;
    remote.ctx.register_udf(create_udf(
        "abs",
        vec![number.clone()],
        number,
        Volatility::Immutable,
        same,
    ));
    let sql = "SELECT min(abs(n - 9)) FROM t";
    assert!(plan(&remote, sql).await.contains("runs locally, since the function `abs`"));
    assert_eq!(remote.rows(sql).await, ["-9"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn writes_leave_the_same_tables() {
    let (nodes, local, remote) =
        (Nodes::start().await, Lake::embedded().await, Lake::embedded().await);
    nodes.join(&remote).await;
    let copy = "SELECT id, s, d, p FROM source";
    let mut tables = Vec::new();
    for lake in [&local, &remote] {
        lake.run(&["CREATE TABLE source USING iceberg PARTITIONED BY (bucket(5, id)) AS SELECT value AS id, 's' || value AS s, CAST(CASE value WHEN 7 THEN 'NaN' ELSE value END AS double) AS d, nullif(value % 3, 0) AS p FROM range(300)"]).await;
        for (table, format) in [
            ("text", "STORED AS TEXTFILE PARTITIONED BY (p)"),
            ("orc", "STORED AS ORC"),
            ("parquet", "STORED AS PARQUET PARTITIONED BY (p)"),
            ("ice", "USING iceberg PARTITIONED BY (p, truncate(100, id))"),
        ] {
            lake.run(&[
                &format!("CREATE TABLE {table} {format} AS {copy}"),
                &format!(
                    "INSERT INTO {table} SELECT CAST(id AS int), s, d, p FROM source WHERE id < 9"
                ),
                &format!("INSERT INTO {table} {copy} WHERE id % 2 = 5"),
            ])
            .await;
        }
        lake.run(&[
            &format!("INSERT OVERWRITE text {copy} WHERE p = 1 AND id < 50"),
            "ALTER TABLE ice RENAME COLUMN s TO label",
            "ALTER TABLE ice ADD COLUMN extra int",
            "DELETE FROM ice WHERE id % 5 = 0",
            "UPDATE ice SET extra = id WHERE id IN (SELECT id FROM text WHERE p = 1)",
            "MERGE INTO ice USING source s ON ice.id = s.id + 200 WHEN MATCHED THEN UPDATE SET label = s.s WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id + 200)",
            "CREATE TABLE narrow (s varchar(2)) STORED AS ORC",
        ])
        .await;
        let error = lake.refuses("INSERT INTO narrow SELECT s FROM source", "too long").await;
        let mut rows = vec![vec![format!(
            "{:?}: {}",
            error.kind(),
            error.to_string().replace(&lake.schema, "")
        )]];
        for table in ["text", "orc", "parquet", "ice", "narrow"] {
            rows.push(lake.rows(&format!("SELECT * FROM {table}")).await);
        }
        // Answered from the bounds and counts that the executors sent.
        rows.push(lake.rows("SELECT min(id), max(id), count(p), count(*) FROM ice").await);
        rows.push(lake.rows("SELECT id FROM ice WHERE d > 1000").await);
        tables.push(rows);
    }
    assert_eq!(tables[0], tables[1]);
    assert_eq!(tables[1][2].len(), 309);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs servers: use tests/run"]
async fn spark_agrees_on_its_tables_with_deletes_and_changed_schemas() {
    let (nodes, lake) = (Nodes::start().await, Lake::shared().await);
    nodes.join(&lake).await;
    let formats = ["parquet", "orc", "avro"];
    for t in formats {
        lake.spark(&[
            &format!("CREATE TABLE {t} (id int, k string, gone int, p int) USING iceberg PARTITIONED BY (p) TBLPROPERTIES ('write.format.default'='{t}', 'write.delete.mode'='merge-on-read')"),
            &format!("INSERT INTO {t} SELECT id, concat('k', id % 10), 1, id % 4 FROM range(200)"),
            &format!("DELETE FROM {t} WHERE id % 9 = 0"),
            &format!("INSERT INTO {t} (k, p) VALUES ('k1', 1)"),
        ])
        .await;
    }
    // This turns each table's last insert into equality deletes.
    let mut java = Command::new(server("JAVA"))
        .args(["-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", &server("CLASSPATH")])
        .args([format!("{}/EqualityDeletes.java", server("PEERS")), server("METASTORE")])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let lines = formats.map(|t| format!("{}.{t} k\n", lake.schema)).concat();
    java.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    assert!(java.wait().unwrap().success());
    for t in formats {
        lake.spark(&[
            &format!("ALTER TABLE {t} DROP COLUMN gone"),
            &format!("ALTER TABLE {t} RENAME COLUMN id TO gone"),
            &format!("ALTER TABLE {t} ALTER COLUMN gone TYPE bigint"),
            &format!("ALTER TABLE {t} ADD COLUMN id int"),
        ])
        .await;
        let sql = format!("SELECT gone, id, p FROM {t}");
        let rows = on_cluster(&lake, &sql).await;
        assert_eq!(rows, lake.spark(&[&sql]).await);
        assert_eq!(rows.len(), (0..200).filter(|id| id % 9 != 0 && id % 20 != 1).count());
    }
    lake.run(&["CREATE TABLE copy USING iceberg PARTITIONED BY (p) AS SELECT * FROM orc"]).await;
    assert_eq!(lake.agree("SELECT * FROM copy WHERE gone > 190").await.len(), 8);
}
