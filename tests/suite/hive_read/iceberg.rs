//! Iceberg tables in ORC and Avro, whose columns are found by id.

use lakeway_tests::Lake;

use super::Comparisons;

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn renamed_columns_and_deleted_rows() {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    lake.run(&[
        "SET datafusion.execution.target_partitions = 5",
        "SET datafusion.optimizer.repartition_file_min_size = 1",
    ])
    .await;
    for format in ["orc", "avro"] {
        let setup = [
            "CREATE TABLE t_$f USING iceberg PARTITIONED BY (k) TBLPROPERTIES ('write.format.default' = '$f',
               'write.delete.mode' = 'merge-on-read', 'write.orc.stripe-size-bytes' = '1000') AS
             SELECT int(id) AS id, id % 2 AS k,
               date_add(DATE '1000-01-01', int(id)) AS day, timestamp_micros(id * 1234567 - 5000000) AS at,
               TIMESTAMP_NTZ '1500-01-02 03:04:05.678901' AS wall, CAST(id / 8 AS decimal(9,3)) AS money,
               binary('x') AS bytes, float(id) AS f, map(id, array(named_struct('x', id, 'y', 'z'))) AS deep,
               concat('a', id) AS a, concat('b', id) AS b
             FROM range(0, 12000, 1, 1)",
            "ALTER TABLE t_$f DROP COLUMN a",
            "ALTER TABLE t_$f RENAME COLUMN b TO a",
            "ALTER TABLE t_$f ADD COLUMN b string",
            "ALTER TABLE t_$f ALTER COLUMN id TYPE bigint",
            "DELETE FROM t_$f WHERE id % 7 > 0",
        ]
        .map(|sql| sql.replace("$f", format));
        let setup: Vec<&str> = setup.iter().map(String::as_str).collect();
        comparisons.check(&lake, format, &setup, &format!("SELECT * FROM t_{format}")).await;
        comparisons
            .check(&lake, format, &[], &format!("SELECT a FROM t_{format} WHERE id > 11000"))
            .await;
    }
    comparisons.finish();
}
