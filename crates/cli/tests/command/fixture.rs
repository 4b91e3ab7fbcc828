//! A warehouse that version 0.1 wrote, which every later version must read and write.
//!
//! Metadata holds absolute paths. Those of the fixture start at `/proc/self/cwd`, which on Linux is
//! whatever folder the command runs in.

use std::path::Path;

use crate::{Folder, files_in};

const WAREHOUSE: [&str; 2] = ["--warehouse", "/proc/self/cwd/warehouse"];

fn copy_of(version: &str) -> Folder {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(version);
    let folder = Folder::new();
    for file in files_in(&fixture) {
        let name = file.strip_prefix(&fixture).unwrap().to_str().unwrap();
        folder.write(name, std::fs::read(&file).unwrap());
    }
    folder
}

/// Each query gives these rows, in any order.
fn check(folder: &Folder, answers: &[(&str, &str)]) {
    for (query, expected) in answers {
        let printed = folder.csv(&WAREHOUSE, &format!("USE shop; {query}"));
        let mut rows: Vec<_> = printed.lines().skip(1).collect();
        rows.sort_unstable();
        assert_eq!(rows.join(" "), *expected, "{query}");
    }
}

#[test]
fn the_warehouse_of_version_0_1_is_read_whole() {
    let tables =
        ["clicks", "notes", "orders", "spend", "stock"].map(|name| format!("shop,{name},false"));
    check(
        &copy_of("0.1"),
        &[
            ("SHOW SCHEMAS", "default shop"),
            ("SHOW TABLES", &tables.join(" ")),
            ("SELECT * FROM clicks", "1,a/b 2,北京 3,"),
            ("SELECT * FROM notes", "1,[x] 2,[]"),
            (
                "SELECT * FROM orders",
                "1,10.50,2024-01-01, 3,30.00,2024-02-01, 4,40.00,2024-02-02,new",
            ),
            ("SELECT id, cents FROM orders VERSION AS OF 'first'", "1,10.50 2,20.00 3,30.00"),
            ("SELECT * FROM stock", "bolt,1 washer,3"),
            ("SELECT file_format FROM orders.delete_files", "PARQUET"),
            ("SELECT file_format FROM stock.delete_files", "PUFFIN"),
            ("SELECT * FROM spend", "a/b,10.50"),
            ("SHOW PARTITIONS clicks", "page=__HIVE_DEFAULT_PARTITION__ page=a%2Fb page=北京"),
        ],
    );
}

#[test]
fn the_warehouse_of_version_0_1_takes_writes() {
    let folder = copy_of("0.1");
    let script = "USE shop;
        INSERT INTO clicks VALUES (4, 'a/b'), (5, 'c'); ALTER TABLE clicks DROP PARTITION (page = '北京');
        INSERT OVERWRITE notes VALUES (3, ['y']); ALTER TABLE notes RENAME TO memos;
        UPDATE orders SET amount = 1 WHERE id = 1; CALL system.rewrite_data_files('shop.orders');
        DELETE FROM stock WHERE part = 'bolt'; INSERT INTO stock VALUES ('pin', 9);
        CREATE TABLE kept USING iceberg AS SELECT * FROM spend; DROP VIEW spend";
    folder.csv(&WAREHOUSE, script);
    check(
        &folder,
        &[
            ("SELECT * FROM clicks", "1,a/b 3, 4,a/b 5,c"),
            ("SELECT * FROM memos", "3,[y]"),
            ("SELECT id, amount FROM orders", "1,1.00 3,30.00 4,40.00"),
            ("SELECT * FROM stock", "pin,9 washer,3"),
            ("SELECT * FROM kept", "a/b,41.00"),
        ],
    );
}
