//! The rows of text files.

use std::fs;

use lakeway_tests::Lake;

use super::Fuzzer;
use crate::hive_read::{folder, put};

const FLAT: &str = "n bigint, f double, m decimal(9,2), flag boolean, day date, at timestamp, \
                    raw binary, s string";
const NESTED: &str = ", deep map<string,array<struct<a:tinyint,b:string>>>";

const PIECES: [&str; 24] = [
    ",", "\"", "\\", "\\N", "\x02", "\x03", "\x04", "\x05", "\r", " ", ".", "-", "+", "e", "9",
    "0", ":", "T", "[", "]", "{", "}", "\\ud800", "null",
];

const VALUES: &str = "-12,1.5e3,1234567.89,true,2024-02-29,2024-01-02 03:04:05.678,YWI=";
const JSON: &str = r#"{"n":-12,"f":1.5e3,"m":1234567.89,"flag":true,"day":"2024-02-29","at":"2024-01-02 03:04:05.678","raw":"YWI=","s":"a\"\u5317","deep":{"k":[{"a":1,"b":"x"}]}}"#;

/// Reads files of `lines` mutations of `seed`. A file that is read has a row for each line.
async fn check(name: &str, nested: &str, format: &str, seed: &str, lines: usize) {
    let lake = Lake::embedded().await;
    lake.run(&[&format!("CREATE TABLE t ({FLAT}{nested}) {format}")]).await;
    let read = async |file: String, content: &[u8]| {
        put(&lake, "t", &file, content);
        let rows = async { lake.ctx.table("t").await?.collect().await }.await;
        fs::remove_file(folder(&lake, "t").join(&file)).unwrap();
        rows.inspect_err(|error| assert!(error.to_string().contains(&file), "{error}"))
    };
    let whole = read("seed".into(), seed.as_bytes()).await.unwrap();
    assert!(whole[0].columns().iter().all(|column| column.null_count() == 0), "{whole:?}");

    let mut fuzzer = Fuzzer::new(name, if lines == 1 { 200 } else { 10 * lines });
    while fuzzer.goes_on() {
        let content: Vec<_> = (0..lines).map(|_| fuzzer.splice(seed.as_bytes(), &PIECES)).collect();
        let content = content.join(&b'\n');
        let rows = read(format!("file-{}", fuzzer.inputs), &content).await;
        if let Some(batches) = fuzzer.note(rows) {
            let all = content.split(|byte| b"\r\n".contains(byte));
            let filled = all.clone().filter(|line| line.iter().any(|&byte| byte > b' ')).count();
            let rows = batches.iter().map(|batch| batch.num_rows()).sum();
            assert!((filled..=all.count()).contains(&rows), "{rows} rows of {filled} lines");
        }
    }
    fuzzer.finish();
}

#[tokio::test]
async fn delimited() {
    let format = r"ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\'";
    check("delimited", NESTED, format, &format!("{VALUES},a\\,北,k\x031\x05x"), 200).await;
}

#[tokio::test]
async fn hives_csv() {
    let format = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'";
    check("Hive's CSV", "", format, &format!(r#"{VALUES},"a,\"北""#), 200).await;
}

#[tokio::test]
async fn sparks_csv() {
    check("Spark's CSV", "", "USING csv", &format!(r#"{VALUES},"a,\"北""#), 200).await;
}

// One bad line of JSON fails its file, and would hide those after it.
#[tokio::test]
async fn hives_json() {
    let format = "ROW FORMAT SERDE 'org.apache.hive.hcatalog.data.JsonSerDe'";
    check("Hive's JSON", NESTED, format, JSON, 1).await;
}

#[tokio::test]
async fn sparks_json() {
    check("Spark's JSON", NESTED, "USING json", JSON, 1).await;
}
