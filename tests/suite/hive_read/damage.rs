//! Truncated and corrupt files give an error with their path, and no decoder panics.

use std::fs;

use lakeway::datafusion::prelude::SessionContext;
use lakeway_tests::Lake;

use super::{data_files, folder};
use crate::fuzz::{DECODER_PANIC, Fuzzer};

const ROWS: &str =
    "SELECT id, xxhash64(id) % 1000 AS n, concat('k', id % 3) AS few, hex(id) AS many,
    IF(id % 4 = 0, NULL, id / 3) AS f, CAST(id AS decimal(20,2)) AS m, timestamp_seconds(id) AS at,
    date_from_unix_date(int(id)) AS day, id % 2 = 0 AS flag $nested FROM range(0, 40, 1, 1)";
const NESTED: &str = ", map('k', array(named_struct('a', id, 'b', 'x'))) AS deep";

async fn error_of(ctx: &SessionContext, table: &str) -> Option<String> {
    let rows = async { ctx.table(table).await?.collect().await };
    rows.await.err().map(|error| error.to_string())
}

/// Each case is a format, the writer's settings, and whether the format shows a cut.
async fn check(cases: &[(&str, &[&str], bool)]) {
    let lake = Lake::shared().await;
    for (number, &(format, settings, shows_cuts)) in cases.iter().enumerate() {
        let table = format!("t{number}");
        let rows = ROWS.replace("$nested", if format.contains("csv") { "" } else { NESTED });
        lake.spark(&[settings, &[&format!("CREATE TABLE {table} {format} AS {rows}")]].concat())
            .await;
        assert_eq!(error_of(&lake.ctx, &table).await, None);
        let [file] = &data_files(&lake, &table)[..] else { panic!("{format}: not one file") };
        let (original, name) = (fs::read(file).unwrap(), file.file_name().unwrap().display());
        fs::remove_file(file).unwrap();

        let cuts = [1, 3, original.len() / 2, original.len() - 9, original.len() - 1];
        let cuts = cuts.map(|length| (original[..length].to_vec(), shows_cuts));
        let mut fuzzer = Fuzzer::new(format, 60);
        let changes =
            std::iter::from_fn(|| fuzzer.goes_on().then(|| (fuzzer.bytes(&original), false)));
        for (round, (bytes, must_fail)) in cuts.into_iter().chain(changes).enumerate() {
            let path = folder(&lake, &table).join(format!("{round}-{name}"));
            fs::write(&path, bytes).unwrap();
            match error_of(&lake.ctx, &table).await {
                None => assert!(!must_fail, "{format} {settings:?}: cut {round} was not noticed"),
                Some(error) => {
                    assert!(error.contains(path.to_str().unwrap()), "{format}: {error}");
                    // Only Parquet's reader, which is not Lakeway's, may panic.
                    assert!(
                        !error.contains(DECODER_PANIC) || format.contains("parquet"),
                        "{format}: {error}"
                    );
                }
            }
            fs::remove_file(path).unwrap();
        }
    }
}

const COMPRESS: &str = "SET hive.exec.compress.output=true";

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn binary_files() {
    check(&[
        ("USING parquet OPTIONS (compression 'none')", &[], true),
        ("USING orc OPTIONS (compression 'none')", &[], true),
        ("USING orc OPTIONS (compression 'none', 'orc.write.format' '0.11')", &[], true),
        ("USING orc OPTIONS (compression 'lzo')", &[], true),
        ("USING orc OPTIONS (compression 'snappy')", &[], true),
        ("STORED AS avro", &[], true),
        ("STORED AS avro", &[COMPRESS, "SET avro.output.codec=deflate"], true),
    ])
    .await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn text_files() {
    check(&[
        ("ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '0'", &[], false),
        ("USING csv OPTIONS (quoteAll true)", &[], false),
        ("USING json", &[], false),
        ("USING json OPTIONS (compression 'gzip')", &[], true),
        ("USING json OPTIONS (compression 'bzip2')", &[], true),
        ("USING json OPTIONS (compression 'deflate')", &[], true),
        ("USING json OPTIONS (compression 'lz4')", &[], true),
    ])
    .await;
}
