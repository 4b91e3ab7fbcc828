//! Files whose columns are not quite their table's.

use lakeway_tests::Lake;

use super::{Comparisons, folder};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn columns_match_by_name_without_case() {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    for format in ["parquet", "orc"] {
        let files = folder(&lake, &format!("{format}_files"));
        let setup = [
            format!(
                "CREATE TABLE {format}_files USING {format} AS SELECT 'x' AS Dropped, 7 AS ID, \
                 named_struct('B', 'b', 'A', 1) AS Pair, array(named_struct('N', 2)) AS List"
            ),
            format!(
                "CREATE TABLE {format} (list array<struct<n:int,added:int>>, id bigint, added string, \
                 pair struct<a:int,b:string>) STORED AS {format} LOCATION '{}'",
                files.display()
            ),
        ];
        comparisons
            .check(&lake, format, &[&setup[0], &setup[1]], &format!("SELECT * FROM {format}"))
            .await;
    }
    comparisons.finish();
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn old_files_have_no_names_or_no_annotations() {
    let lake = Lake::shared().await;
    let at = |table| format!("LOCATION '{}'", folder(&lake, table).display());
    lake.spark(&[
        "CREATE TABLE numbered USING orc AS SELECT 1 AS _col0, 'a' AS _col1",
        &format!(
            "CREATE TABLE named (id int, name string, added int) STORED AS orc {}",
            at("numbered")
        ),
        "CREATE TABLE bytes USING parquet AS SELECT CAST('北京' AS binary) AS city",
        &format!("CREATE TABLE strings (city string) STORED AS parquet {}", at("bytes")),
        &format!("CREATE TABLE wrong (city int) STORED AS parquet {}", at("bytes")),
    ])
    .await;
    assert_eq!(lake.agree("SELECT * FROM named WHERE name = 'a'").await, ["1|a|NULL"]);
    assert_eq!(lake.agree("SELECT * FROM strings").await, ["北京"]);
    lake.refuses("SELECT * FROM wrong", "column `city`: the file has Binary, not Int32").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_avro_schema_overrides_the_columns() {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    let record =
        |fields: &str| format!(r#"{{"type": "record", "name": "row", "fields": [{fields}]}}"#);
    let old =
        record(r#"{"name": "id", "type": "int"}, {"name": "old", "type": ["string", "null"]}"#);
    let new = record(
        r#"{"name": "New", "type": ["string", "null"], "aliases": ["old"]}, {"name": "id", "type": "long"},
           {"name": "level", "type": "string", "default": "low"}"#,
    );
    let file = lake.folder.path().join("schema.avsc");
    std::fs::write(&file, &new).unwrap();
    let table = |name: &str, key: &str, value: &str| {
        let location = folder(&lake, "files");
        format!(
            "CREATE TABLE {name} STORED AS avro LOCATION '{}' TBLPROPERTIES ('avro.schema.{key}' = '{value}')",
            location.display()
        )
    };
    lake.spark(&[&table("old", "literal", &old), "INSERT INTO old VALUES (1, 'a'), (2, NULL)"])
        .await;
    for (key, value) in [("literal", new), ("url", format!("file://{}", file.display()))] {
        let query = format!("SELECT new, id, level FROM {key}_table");
        comparisons
            .check(&lake, key, &[&table(&format!("{key}_table"), key, &value)], &query)
            .await;
    }
    comparisons.finish();

    std::fs::write(&file, record(r#"{"name": "id", "type": "double"}"#)).unwrap();
    assert_eq!(lake.rows("SELECT * FROM url_table").await, ["1.0", "2.0"]);
}
