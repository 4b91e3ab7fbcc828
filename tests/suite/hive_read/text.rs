//! Untidy text files, as people and programs leave them in a table's folder.

use lakeway_tests::Lake;

use super::{Comparisons, put};

const COMMAS: &str = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','";
const OPEN_CSV: &str = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";
const JSON: &str = "ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe'";

/// Each case is a table's columns, its format, and its one file.
async fn check(cases: &[(&str, &str, &[u8])]) {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    for (number, (columns, format, content)) in cases.iter().enumerate() {
        let table = format!("t{number}");
        lake.spark(&[&format!("CREATE TABLE {table} ({columns}) {format}")]).await;
        put(&lake, &table, "file", content);
        let label = format!("({columns}) {format}");
        comparisons.check(&lake, &label, &[], &format!("SELECT * FROM {table}")).await;
    }
    comparisons.finish();
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn delimited() {
    let nested = format!("{COMMAS} COLLECTION ITEMS TERMINATED BY ';' MAP KEYS TERMINATED BY '='");
    let lazy = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe' WITH SERDEPROPERTIES";
    check(&[
        ("a int, b string", COMMAS, b"\xef\xbb\xbf1,x\n2\n\n3,y,extra\r\n\\N,\\N\r,\n4,\"q,r\"\n5,\xff"),
        (
            "n int, t tinyint, f double, d decimal(4,1), b boolean",
            COMMAS,
            b"+1,128,1e2,1.25,TRUE\n 2,-128, 2 , 2 ,1\n3.9,1e1,nan,1000,yes\n-,.5,1.5f,1e2,False\n\
              0x1,007,Infinity,-.05,\n2147483648,5.,.,abc,t\n",
        ),
        (
            "n int, d date, t timestamp",
            COMMAS,
            b"1,2024-1-2,2024-01-02 03:04:05.123456789\n2,2024-02-30,2024-01-02\n\
              3,2024-01-02 03:04:05,2024-01-02T03:04:05\n4,20240102,2024-1-2 3:4:5\n5,,\n",
        ),
        (
            "a array<int>, m map<string,int>, s struct<x:int,y:string>",
            &nested,
            b"1;;x;\\N,k=1;j;k=2;\\N=3;i=4=5,1;a;b\n,,\n\\N,\\N,\\N\n;,;,7\n",
        ),
        ("a string, b string", &format!("{COMMAS} ESCAPED BY '\\\\'"), b"x\\,y,\\\\N\n\\a,z\\\n"),
        ("v varchar(2), b binary", COMMAS, b"abc,aGk=\nab,not base64!\n"),
        (
            "a string, b string",
            &format!("{COMMAS} NULL DEFINED AS 'a' TBLPROPERTIES ('serialization.null.format' = '')"),
            b"a,\n\\N,b\n",
        ),
        (
            "a string, b string",
            &format!("{lazy} ('serialization.format' = '9', 'serialization.last.column.takes.rest' = 'true')"),
            b"a\tb\tc\n",
        ),
        (
            "a string, b string",
            &format!("{lazy} ('field.delim' = '|', 'serialization.encoding' = 'GBK')"),
            b"\xb1\xb1\xbe\xa9|x\n",
        ),
        ("a string", &format!("{lazy} ('serialization.encoding' = 'ISO-8859-1')"), b"caf\xe9\x80\n"),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn csv_and_json() {
    let quoted = b"1,\"a,b\",\"say \"\"hi\"\"\"\n2,\"x\\\"y\",\\N\n3,,\"\"\n4\n\n5, \"p\" ,q,r\n6,a\\b,c\\\\d\n7,x,\"open\n";
    let own = format!(
        "{OPEN_CSV} WITH SERDEPROPERTIES ('separatorChar' = ';', 'quoteChar' = \"'\", 'escapeChar' = '!')"
    );
    check(&[
        ("n int, a string, b string", OPEN_CSV, quoted),
        ("a string, b string", &own, b"'x;y';'it!'s'\n\"a\";b\n"),
        ("n int, a string, b string", "USING csv", quoted),
        (
            "n int, f double, d date, t timestamp, m decimal(6,1)",
            "USING csv",
            b"1,Inf,2024-1-2,2024-01-02T03:04:05+08:00,\"1,000.25\"\n1.5,x,2024-01-02 03:04,2024-01-02,\n\
              3, 2,2024-02-30,2024-01-02 03:04:05.5Z,1e2\n",
        ),
        (
            "n int, s string, a array<int>, r struct<x:double>, t timestamp",
            "USING json",
            br#"{"n": 1, "s": "\u5317\n", "a": [1, null], "r": {"x": 1, "y": 2}, "t": 86400}

{"N": 2, "s": {"k": [1, "a b"]}, "r": null, "t": "2024-01-02T03:04:05.000+01:00", "other": []}
{"n": "3", "s": 4, "a": [], "r": {"x": "NaN"}}"#,
        ),
    ])
    .await;
}

/// Spark lacks the JSON SerDe's jar, and ignores these properties, which Hive follows.
#[tokio::test]
async fn what_only_hive_reads() {
    let lake = Lake::embedded().await;
    let skips = "TBLPROPERTIES ('skip.header.line.count' = '2', 'skip.footer.line.count' = '1')";
    lake.run(&[
        &format!("CREATE TABLE framed (n string) {COMMAS} {skips}"),
        &format!(
            "CREATE TABLE json (id bigint, tags map<int,string>, who struct<name:string>) {JSON}"
        ),
    ])
    .await;
    put(&lake, "framed", "one", "title\nn\n1\n2\ntotal\n");
    put(&lake, "framed", "sub/two", "title\nn\n3\ntotal");
    put(&lake, "framed", "short", "title\n");
    for hidden in ["_SUCCESS", ".one.crc", "_temporary/0/part", "copy._COPYING_"] {
        put(&lake, "framed", hidden, "a\nb\nhidden\nc\n");
    }
    assert_eq!(lake.rows("SELECT * FROM framed").await, ["1", "2", "3"]);

    put(
        &lake,
        "json",
        "file",
        "{\"ID\": 1, \"tags\": {\"7\": \"x\"}, \"Who\": {\"NAME\": \"a\"}}\n{}\n",
    );
    assert_eq!(lake.rows("SELECT * FROM json").await, ["1|{7 -> x}|{a}", "NULL|NULL|NULL"]);
    put(&lake, "json", "broken", "{\"id\": 1}\n{\"id\": \n");
    lake.refuses("SELECT * FROM json", "json/broken: the line at byte 10").await;
}
