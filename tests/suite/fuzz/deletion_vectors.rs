//! Deletion vectors whose checksum is right and whose bitmap is not.

use std::fs;

use lakeway::ErrorKind;
use lakeway_tests::Lake;

use super::Fuzzer;
use crate::backends::{Backend, beside};

/// After the file's magic and the blob's length.
const BODY: usize = 8;

#[tokio::test]
async fn a_mutated_bitmap_deletes_no_more_rows_than_its_manifest_counts() {
    let lake = Backend::Folder.lake().await;
    lake.run(&[
        "CREATE TABLE t TBLPROPERTIES ('format-version'='3', 'write.delete.mode'='merge-on-read') \
         AS SELECT value AS id FROM range(400)",
        "DELETE FROM t WHERE id % 40 < 10",
    ])
    .await;
    let file = lake.rows("SELECT file_path FROM t.delete_files").await.concat();
    let file = file.strip_prefix("file:").unwrap();
    let mut content = fs::read(file).unwrap();
    let end = BODY + u32::from_be_bytes(content[BODY - 4..BODY].try_into().unwrap()) as usize;
    let original = content[BODY..end].to_vec();

    let mut fuzzer = Fuzzer::new("deletion vectors", 200);
    // A vector that was read is cached, for catalogs with the same storage settings.
    let fresh = |n: usize| -> Lake { beside(&lake, &[("s3-region", &format!("r{n}"))]) };
    let mut reader = fresh(0);
    while fuzzer.goes_on() {
        let (body, mut checksum) = (fuzzer.bytes(&original), flate2::Crc::new());
        checksum.update(&body);
        content.splice(BODY..end + 4, body.into_iter().chain(checksum.sum().to_be_bytes()));
        fs::write(file, &content).unwrap();
        let rows = reader.try_rows("SELECT id FROM t").await.inspect_err(|error| {
            assert!(
                error.kind() == ErrorKind::Corrupt && error.to_string().contains(file),
                "{error}"
            );
        });
        if let Some(rows) = fuzzer.note(rows) {
            assert!((300..=400).contains(&rows.len()), "{} rows", rows.len());
            reader = fresh(fuzzer.inputs);
        }
    }
    fuzzer.finish();
}
