//! PyIceberg and DuckDB read what Lakeway wrote.

use std::collections::BTreeMap;

use lakeway_tests::{Lake, server};

use super::{MODES, metadata_file, mode};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn pyiceberg_and_duckdb_agree() {
    let (lake, mut files, mut expected) = (Lake::embedded().await, Vec::new(), Vec::new());
    for (number, (version, write_mode)) in
        [(1, "copy-on-write")].into_iter().chain(MODES).enumerate()
    {
        let t = format!("t{number}");
        let columns = "id bigint, s string, m decimal(9,2), day date";
        lake.run(&[
            &format!("CREATE TABLE {t} ({columns}) PARTITIONED BY (bucket(2, id), months(day)) {}", mode(version, write_mode)),
            &format!("INSERT INTO {t} SELECT value, 's' || value, value * 1.25, DATE '2024-01-01' + value::int FROM range(60)"),
            &format!("DELETE FROM {t} WHERE id % 5 = 0"),
            &format!("ALTER TABLE {t} RENAME COLUMN s TO name"),
            &format!("ALTER TABLE {t} ADD COLUMN extra int"),
            &format!("UPDATE {t} SET extra = 1, name = NULL WHERE id % 7 = 0"),
            &format!("MERGE INTO {t} t USING range(55, 65) s ON id = value WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id) VALUES (value)"),
        ])
        .await;
        files.push(metadata_file(&lake, &t).await);
        expected.push(lake.rows(&format!("SELECT * FROM {t}")).await);
    }
    let mut python = tokio::process::Command::new(server("PYTHON"));
    python.arg(format!("{}/read.py", server("PEERS"))).args(&files).env("HOME", lake.folder.path());
    let output = python.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tables: Vec<BTreeMap<String, Vec<String>>> =
        serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(tables.len(), expected.len());
    for (number, (engines, expected)) in tables.iter().zip(expected).enumerate() {
        assert_eq!(expected.len(), 50);
        assert_eq!([&engines["PyIceberg"], &engines["DuckDB"]], [&expected; 2], "t{number}");
    }
}
