//! Writes that are interrupted, killed, throttled or out of space.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::time::Duration;

use lakeway_tests::proxy::{Fault, Proxy, is_change};
use lakeway_tests::{Lake, s3_properties, server};

use crate::{ENDLESS, Folder, assert_refused, files_in, text};

/// Both send their rows to storage soon after they get them.
const KINDS: [&str; 2] = [
    "USING iceberg TBLPROPERTIES ('write.parquet.compression-codec' = 'uncompressed', \
     'write.parquet.row-group-size-bytes' = '100000')",
    "STORED AS textfile",
];

fn interrupt_when(mut child: Child, is_ready: impl Fn() -> bool) {
    while !is_ready() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let kill = Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status();
    assert!(kill.unwrap().success());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &*text(&output.stderr)), (Some(130), "cancelled\n"));
}

#[test]
fn ctrl_c_cancels_a_write_and_leaves_no_table() {
    let folder = Folder::new();
    let script = format!("SELECT 1; CREATE TABLE t AS {ENDLESS} WHERE value % 1000 = 0; SELECT 2");
    let mut child = folder.start(&["--format", "ndjson", "-c", &script]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    interrupt_when(child, || folder.has("warehouse"));
    assert!(lines.next().is_none());
    assert_eq!(folder.csv(&[], "SHOW TABLES"), "namespace,tableName,isTemporary\n");
}

/// Asserts that `mishap`, which is given an endless write, leaves the table's rows and files alone.
fn leaves_no_trace(mishap: impl Fn(&Folder, &str, &dyn Fn() -> bool)) {
    for kind in KINDS {
        let folder = Folder::new();
        folder.csv(&[], &format!("CREATE TABLE t {kind} AS SELECT 'old' AS s"));
        let files = || files_in(&folder.0.path().join("warehouse/t"));
        let before = files();
        let rows = "INSERT OVERWRITE t SELECT concat(value, repeat('x', 1000))";
        let write = ENDLESS.replace("SELECT *", rows);
        mishap(&folder, &write, &|| files() != before);
        assert_eq!(files(), before, "{kind}");
        let next = "INSERT INTO t VALUES ('new'); SELECT * FROM t ORDER BY s";
        assert_eq!(folder.csv(&[], next), "count\n1\ns\nnew\nold\n");
    }
}

#[test]
fn ctrl_c_removes_the_files_that_a_write_had_begun() {
    leaves_no_trace(|folder, write, has_begun| {
        interrupt_when(folder.start(&["-c", write]), has_begun)
    });
}

#[test]
fn a_disk_that_takes_no_more_fails_the_write_and_keeps_the_table() {
    leaves_no_trace(|folder, write, _| {
        let write = write.replace("1000000000000000", "2000");
        assert_refused(
            &folder.run_after("trap '' XFSZ; ulimit -f 256", &["-c", &write]),
            "too large",
        );
    });
}

#[cfg(target_os = "linux")]
#[test]
fn results_that_do_not_fit_on_the_disk_are_an_error() {
    assert_refused(
        &Folder::new().run_after("exec >/dev/full", &["-c", "SELECT 1"]),
        "No space left",
    );
}

/// Runs `sql` in the catalog and schema of `lake`, with `key` leading to `proxy`.
fn command_behind(
    folder: &Folder,
    lake: &Lake,
    (key, proxy): (&str, &Proxy),
    sql: &str,
) -> tokio::process::Command {
    let properties = lake.properties.clone().with(key, &proxy.url);
    let lines: String =
        properties.iter().map(|(key, value)| format!("'{key}' = '{value}'\n")).collect();
    folder.write("lake.toml", format!("[catalogs.lake]\nprovider = 'hybrid'\n{lines}"));
    let script = format!("USE {}; {sql}", lake.schema);
    let mut command =
        tokio::process::Command::from(folder.command(&["--config", "lake.toml", "-c", &script]));
    command.kill_on_drop(true);
    command
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_store_without_tls_is_reached_from_a_machine_without_certificates() {
    let (folder, lake, proxy) =
        (Folder::new(), Lake::on_s3().await, Proxy::to(&server("S3_ENDPOINT")).await);
    let sql = "CREATE TABLE t AS SELECT 1 AS id";
    let mut command = command_behind(&folder, &lake, ("s3-endpoint", &proxy), sql);
    command.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", "");
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    assert_eq!(lake.rows("SELECT * FROM t").await, ["1"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_store_that_says_slow_down_is_waited_for_and_a_full_one_is_named() {
    const SLOW_DOWN: &str =
        "HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    const FULL: &str =
        "HTTP/1.1 507 Insufficient Storage\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";
    let (folder, lake, proxy) =
        (Folder::new(), Lake::on_s3().await, Proxy::to(&server("S3_ENDPOINT")).await);
    proxy.only(is_change);
    for kind in KINDS {
        lake.run(&[&format!("CREATE TABLE t (id int) {kind}")]).await;
        let insert = || {
            command_behind(&folder, &lake, ("s3-endpoint", &proxy), "INSERT INTO t VALUES (1)")
                .spawn()
                .unwrap()
        };
        proxy.inject(Fault::Lockout(SLOW_DOWN), 0);
        let writer = insert();
        proxy.struck().await;
        // The store stays busy for several tries.
        tokio::time::sleep(Duration::from_secs(1)).await;
        proxy.heal().await;
        let output = writer.wait_with_output().await.unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));

        proxy.inject(Fault::Lockout(FULL), 0);
        let output = insert().wait_with_output().await.unwrap();
        let error = text(&output.stderr);
        assert!(!output.status.success() && error.contains("no space is left"), "{error}");
        proxy.heal().await;
        assert_eq!(lake.rows("SELECT * FROM t").await, ["1"]);
        lake.run(&["DROP TABLE t PURGE"]).await;
    }
}

/// Kills a Hive overwrite just after each call that `proxy` counts. Returns how many there were.
async fn kill_at_each_call(key: &str, proxy: Proxy) -> usize {
    let properties = s3_properties()
        .with("metastore.uris", server("METASTORE"))
        .with("warehouse", "s3a://lake/warehouse")
        // A dead writer's lock is removed after ten of these.
        .with("metastore.lock-heartbeat-ms", "200");
    let (folder, lake) = (Folder::new(), Lake::open(properties).await);
    let (old, new) = (["1|1", "2|2"], ["3|1", "4|3"]);
    lake.run(&["CREATE TABLE t (id int, k int) USING parquet PARTITIONED BY (k)"]).await;
    let mut outcomes = [0, 0];
    for call in 0.. {
        lake.run(&["INSERT OVERWRITE t VALUES (1, 1), (2, 2)"]).await;
        proxy.inject(Fault::Hang, call);
        let mut writer = command_behind(
            &folder,
            &lake,
            (key, &proxy),
            "INSERT OVERWRITE t VALUES (3, 1), (4, 3)",
        )
        .spawn()
        .unwrap();
        let status = tokio::select! {
            () = proxy.struck() => None,
            status = writer.wait() => Some(status.unwrap()),
        };
        if status.is_none() {
            writer.kill().await.unwrap();
        }
        proxy.restart().await;
        proxy.heal().await;
        let rows = lake.rows("SELECT * FROM t").await;
        if let Some(status) = status {
            assert!(status.success() && rows == new, "{status}: {rows:?}");
            break;
        }
        assert!(rows == old || rows == new, "call {call}: {rows:?}");
        outcomes[usize::from(rows == new)] += 1;
        lake.run(&["INSERT INTO t VALUES (9, 3)"]).await;
        assert_eq!(lake.rows("SELECT * FROM t WHERE id < 9").await, rows, "call {call}");
    }
    println!("{key}: kills that left the old rows, and the new: {outcomes:?}");
    assert!(!outcomes.contains(&0));
    outcomes.iter().sum()
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_hive_writer_is_killed_at_each_change_to_storage() {
    let proxy = Proxy::to(&server("S3_ENDPOINT")).await;
    proxy.only(is_change);
    assert!(kill_at_each_call("s3-endpoint", proxy).await >= 8);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_hive_writer_is_killed_at_each_call_to_the_metastore() {
    assert!(kill_at_each_call("metastore.uris", Proxy::to(&server("METASTORE")).await).await >= 8);
}
