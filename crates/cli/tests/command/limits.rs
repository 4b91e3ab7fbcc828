//! What is too large or too deep is refused, under a cap on memory.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::{Folder, assert_refused};

/// Each thread's stack counts against the cap, so their number is fixed too.
fn refuses_within(mebibytes: usize, folder: &Folder, args: &[&str], words: &str) {
    let cap =
        format!("ulimit -d {}; export TOKIO_WORKER_THREADS=2 RUST_BACKTRACE=0", mebibytes << 10);
    assert_refused(&folder.run_after(&cap, args), words);
}

fn refuses(folder: &Folder, args: &[&str], words: &str) {
    refuses_within(768, folder, args, words);
}

/// For the limits of 256 MiB: a buffer doubles, and the allocator takes a gibibyte at a time.
const ROOMY: usize = 3072;

fn nested(open: &str, middle: &str, close: &str, depth: usize) -> String {
    format!("{}{middle}{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn statements() {
    let folder = Folder::new();
    let view = |n| format!("CREATE TEMP VIEW v{n} AS SELECT * FROM v{};", n - 1);
    let views: String = (1..40).map(view).collect();
    for (sql, words) in [
        (format!("SELECT '{}'", "x".repeat(16 << 20)), "at most 16 MiB"),
        (format!("SELECT {}", "(".repeat(12 << 20)), "chains more than 1020"),
        (format!("SELECT {}1", "1+".repeat(6 << 20)), "chains more than 1020"),
        (format!("SELECT {}", nested("(", "1", ")", 500)), "more than 51 levels"),
        (format!("CREATE TABLE t (c {})", nested("array<", "int", ">", 65)), "64 "),
        (format!("CREATE TEMP VIEW v0 AS SELECT 1; {views}"), "32 "),
    ] {
        folder.write("a.sql", sql);
        for dialect in ["lakeway.dialect=datafusion", "lakeway.dialect=spark"] {
            refuses(&folder, &["--conf", dialect, "-f", "a.sql"], words);
        }
    }
}

#[test]
fn config_and_site_files() {
    let folder = Folder::new();
    folder.write("deep.toml", format!("a = {}", "[".repeat(100_000)));
    refuses(&folder, &["--config", "deep.toml"], "deep.toml: line 1");

    let entity = |n| format!("<!ENTITY e{n} '{}'>", format!("&e{};", n - 1).repeat(10));
    let entities: String = (1..10).map(entity).collect();
    let args = ["--conf", "spark.sql.catalog.spark_catalog.hive-conf-dir=.", "-c", "SHOW TABLES"];
    for (site, words) in [
        (" ".repeat(17 << 20), "larger than 16 MiB"),
        ("<a>".repeat(100_000), "hive-site.xml"),
        (format!("<!DOCTYPE c [<!ENTITY e0 'x'>{entities}]><c>&e9;</c>"), "hive-site.xml"),
        ("<c><include href='hive-site.xml'/></c>".into(), "more than 64 files"),
    ] {
        folder.write("hive-site.xml", site);
        refuses(&folder, &args, words);
    }
}

#[test]
fn data_files() {
    let folder = Folder::new();
    folder.csv(&[], "CREATE TABLE j (n int) USING json; CREATE TABLE t (n int) STORED AS textfile");
    folder.write("warehouse/j/deep", format!(r#"{{"n":{}}}"#, nested("[", "", "]", 1 << 20)));
    refuses(&folder, &["-c", "SELECT * FROM j"], "warehouse/j/deep");

    // A line of 4 GiB that takes no room on the disk.
    folder.write("warehouse/t/long", "");
    let file = std::fs::File::options().write(true).open(folder.0.path().join("warehouse/t/long"));
    file.unwrap().set_len(4 << 30).unwrap();
    let one_reader = "datafusion.execution.target_partitions=1";
    refuses_within(
        ROOMY,
        &folder,
        &["--conf", one_reader, "-c", "SELECT * FROM t"],
        "more than 256 MiB",
    );
}

/// The address of a web server whose every page is endless.
fn web_server() -> String {
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in socket.incoming().flatten() {
            _ = client.read(&mut [0; 4096]);
            _ = client.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n<html>");
            while client.write_all(&[b' '; 1 << 16]).is_ok() {}
        }
    });
    address
}

#[test]
fn a_web_server_in_place_of_a_metastore_or_a_catalog() {
    let (folder, address) = (Folder::new(), web_server());
    let hive = format!("provider = 'hive'\nuri = 'thrift://{address}'");
    let framed = format!("{hive}\n'hive.metastore.thrift.framed.transport.enabled' = true");
    let args = ["--config", "lake.toml", "-c", "SHOW SCHEMAS"];
    for catalog in [hive, framed] {
        folder.write("lake.toml", format!("[catalogs.lake]\n{catalog}"));
        refuses(&folder, &args, "it is a web server");
    }
    let rest = format!("provider = 'iceberg'\ncatalog-backend = 'rest'\nuri = 'http://{address}'");
    folder.write("lake.toml", format!("[catalogs.lake]\n{rest}"));
    refuses_within(ROOMY, &folder, &args, "over 256 MiB");
}
