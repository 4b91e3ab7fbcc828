//! Files with many blocks: each codec and encoding, ranges of a file, and skipped stripes.

use std::io::Read;

use lakeway_tests::Lake;

use super::{Comparisons, data_files, put};

/// Runs, steps, noise and outliers bring out each of ORC's encodings.
const ROWS: &str = "SELECT id, id div 7 AS runs, -id * id AS steps, xxhash64(id) AS noise,
    IF(id % 100 = 0, id * 1000000007, pmod(hash(id), 50) - 9) AS outliers,
    IF(id % 3 = 0, NULL, concat('kind ', id % 11)) AS few, md5(string(id)) AS many,
    IF(id % 5 = 0, NULL, id % 2 = 0) AS flag,
    IF(id % 4 = 0, NULL, named_struct('a', IF(id % 6 = 1, NULL, id), 'b', sequence(0, id % 3))) AS nested
    FROM range(0, 12000, 1, 1)";

/// Makes every scan split its files into many ranges.
const SPLIT: [&str; 2] = [
    "SET datafusion.execution.target_partitions = 13",
    "SET datafusion.optimizer.repartition_file_min_size = 1",
];

async fn check(cases: Vec<(String, Vec<String>)>) {
    let lake = Lake::shared().await;
    lake.run(&SPLIT).await;
    let mut expected = Vec::new();
    for (number, (format, settings)) in cases.iter().enumerate() {
        let create = format!("CREATE TABLE t{number} {format} AS {ROWS}");
        lake.spark(&settings.iter().chain([&create]).map(String::as_str).collect::<Vec<_>>()).await;
        if expected.is_empty() {
            expected = lake.spark(&[ROWS]).await;
        }
        let rows = lake.rows(&format!("SELECT * FROM t{number}")).await;
        assert!(rows == expected, "{format} {settings:?}: {} rows", rows.len());
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn orc() {
    let case = |(codec, version)| {
        let options = format!(
            "compression '{codec}', 'orc.write.format' '{version}', 'orc.stripe.row.count' 5000, \
             'orc.compress.size' 70000"
        );
        (format!("USING orc OPTIONS ({options})"), Vec::new())
    };
    let codecs = ["none", "snappy", "lzo", "lz4", "zstd"].map(|codec| (codec, "0.12"));
    check(codecs.into_iter().chain([("zlib", "0.11")]).map(case).collect()).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn text_and_avro() {
    let compressed = |setting: String| vec!["SET hive.exec.compress.output=true".into(), setting];
    let mut cases = vec![("STORED AS textfile".into(), vec![]), ("STORED AS avro".into(), vec![])];
    for codec in ["Gzip", "BZip2", "Default", "Snappy", "Lz4"] {
        let class = format!("org.apache.hadoop.io.compress.{codec}Codec");
        let setting = format!("SET mapreduce.output.fileoutputformat.compress.codec={class}");
        cases.push(("STORED AS textfile".into(), compressed(setting)));
    }
    for codec in ["deflate", "snappy", "bzip2"] {
        cases.push(("STORED AS avro".into(), compressed(format!("SET avro.output.codec={codec}"))));
    }
    check(cases).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_filter_skips_stripes_and_loses_no_row() {
    let (lake, mut comparisons) = (Lake::shared().await, Comparisons::default());
    lake.spark(&["CREATE TABLE t USING orc OPTIONS ('orc.stripe.row.count' 1024) AS SELECT id,
        lpad(id, 5, '0') AS text, date_add(DATE '2000-01-01', int(id)) AS day,
        CAST(id / 100 AS decimal(9,2)) AS money, IF(id < 5000, id, NULL) AS early
        FROM range(0, 6000, 1, 1)"])
        .await;
    for filter in
        ["id = 1024", "text < '00003'", "day = DATE '2010-01-01'", "money > 59.9", "early IS NULL"]
    {
        let query = format!("SELECT id FROM t WHERE {filter}");
        comparisons.check(&lake, filter, &[], &query).await;
        let plan = lake.rows(&format!("EXPLAIN ANALYZE {query}")).await.concat();
        assert!(plan.contains("stripes_skipped=") && !plan.contains("stripes_skipped=0"), "{plan}");
    }
    comparisons.finish();
}

#[tokio::test]
async fn ranges_of_a_text_file_share_out_its_lines() {
    let lake = Lake::embedded().await;
    lake.run(&SPLIT).await;
    lake.run(&[
        "CREATE TABLE t (n int) STORED AS textfile TBLPROPERTIES ('skip.header.line.count' = '1')",
    ])
    .await;
    for count in [1_usize, 2, 5, 6, 9, 13, 40] {
        let lines = (0..count).map(|n| format!("{n}{}", ["\r\n", "\n", "\r"][n % 3]));
        put(&lake, "t", "file", format!("header\r\n{}7", lines.collect::<String>()));
        let expected = format!("{}|{}", count + 1, (0..count).sum::<usize>() + 7);
        assert_eq!(lake.rows("SELECT count(*), sum(n) FROM t").await, [expected]);
    }
    assert_eq!(data_files(&lake, "t").len(), 1);
}

#[tokio::test]
async fn compressed_text_may_be_many_streams_in_a_row() {
    let lake = Lake::embedded().await;
    lake.run(&["CREATE TABLE t (n int) STORED AS textfile"]).await;
    let line = &b"1\n"[..];
    let encoders: [(&str, Box<dyn Read>); 4] = [
        ("zst", Box::new(zstd::stream::read::Encoder::new(line, 1).unwrap())),
        ("bz2", Box::new(bzip2::read::BzEncoder::new(line, bzip2::Compression::fast()))),
        ("gz", Box::new(flate2::read::GzEncoder::new(line, flate2::Compression::fast()))),
        ("deflate", Box::new(flate2::read::ZlibEncoder::new(line, flate2::Compression::fast()))),
    ];
    for (extension, mut encoder) in encoders {
        let mut stream = Vec::new();
        encoder.read_to_end(&mut stream).unwrap();
        put(&lake, "t", &format!("file.{extension}"), stream.repeat(3));
    }
    assert_eq!(lake.rows("SELECT sum(n) FROM t").await, ["12"]);
}
