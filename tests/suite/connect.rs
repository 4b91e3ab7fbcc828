//! Reaching metastores and storage: versions, transports, Kerberos, HDFS and the site files.

mod cloud;
mod hdfs;
mod kerberos;
mod metastores;
pub(crate) mod relay;
mod scenario;

use bytes::Bytes;
use lakeway_core::{ErrorKind, Properties};
use lakeway_storage::{Location, Storage};
use lakeway_tests::{Lake, server, unique};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// Held by a test that uses fixed names in the shared metastore's `default` schema.
pub(crate) static DEFAULT_SCHEMA: Mutex<()> = Mutex::const_new(());

/// The site files of the cluster without Kerberos: HDFS `plain`, and metastore 3.1.
fn plain_cluster() -> Properties {
    Properties::from([("hadoop-conf-dir", server("HADOOP_CONF"))])
}

/// Writes, overwrites and drops a Hive table and an Iceberg table.
async fn write_both_kinds(properties: Properties) {
    let lake = Lake::open(properties).await;
    for (table, kind) in [("h", "STORED AS PARQUET"), ("i", "USING iceberg")] {
        let (create, insert) = ("CREATE TABLE", format!("INSERT INTO {table} VALUES"));
        lake.run(&[
            &format!("{create} {table} (id bigint, day string) {kind} PARTITIONED BY (day)"),
            &format!("{insert} (1, 'a'), (2, 'b/c')"),
            &format!("{insert} (3, 'a')"),
        ])
        .await;
        let all = format!("SELECT * FROM {table}");
        assert_eq!(lake.rows(&all).await, ["1|a", "2|b/c", "3|a"], "{table}");
        lake.run(&[&format!("INSERT OVERWRITE {table} SELECT id * 10, day FROM {table}")]).await;
        assert_eq!(lake.rows(&all).await, ["10|a", "20|b/c", "30|a"], "{table}");
        lake.run(&[&format!("DROP TABLE {table}")]).await;
    }
    assert_eq!(lake.rows("SHOW TABLES").await, [""; 0]);
}

/// What every store must do, in a new folder under `root`.
async fn storage_contract(storage: &Storage, root: &str) {
    let folder = storage.locate(root).unwrap().join(&unique("t")).unwrap();
    let at = |name| folder.join(name).unwrap();
    let names = async || {
        let files = storage.list(&folder).await.unwrap();
        let mut names: Vec<_> =
            files.iter().map(|file| file.location.relative_to(&folder).unwrap()).collect();
        names.sort();
        names
    };
    assert_eq!(names().await, [""; 0]);
    assert_eq!(storage.read(&at("f")).await.unwrap_err().kind(), ErrorKind::Corrupt);

    let odd = at("k=a%2Fb 北京/f");
    storage.write(&odd, "old").await.unwrap();
    storage.write(&odd, "").await.unwrap();
    assert_eq!(storage.read(&odd).await.unwrap(), "");

    let contested = at("v1");
    let tries = (0..4).map(|writer| storage.create_new(&contested, writer.to_string()));
    let outcomes = futures::future::join_all(tries).await;
    let lost: Vec<_> = outcomes.iter().filter_map(|one| Some(one.as_ref().err()?.kind())).collect();
    assert_eq!(lost, [ErrorKind::AlreadyExists; 3], "{outcomes:?}");
    let winner = outcomes.iter().position(Result::is_ok).unwrap();
    assert_eq!(storage.read(&contested).await.unwrap(), winner.to_string());

    // Several blocks of HDFS, and several parts of an upload.
    let large: Bytes = (0..=250).collect::<Vec<u8>>().repeat(45_000).into();
    let disk = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&disk, &large).unwrap();
    let local = Location::parse(disk.path().to_str().unwrap()).unwrap();
    storage.rename(&local, &at("large")).await.unwrap();
    storage.rename(&at("large"), &at("moved/large")).await.unwrap();
    let ranges = [0..3, 4_194_300..4_194_310, 11_294_990..11_295_000];
    let store = storage.store(&folder).unwrap();
    let pieces = store.get_ranges(at("moved/large").path(), &ranges).await.unwrap();
    assert_eq!(pieces, ranges.map(|range| large.slice(range.start as usize..range.end as usize)));
    assert!(storage.read(&at("moved/large")).await.unwrap() == large);

    assert_eq!(names().await, ["k=a%2Fb 北京/f", "moved/large", "v1"]);
    assert_eq!(storage.list_folders(&folder).await.unwrap(), [at("k=a%2Fb 北京"), at("moved")]);
    let age = |(_, time): &(_, i64)| (chrono::Utc::now().timestamp_millis() - time).abs();
    assert!(storage.list_with_times(&folder).await.unwrap().iter().all(|file| age(file) < 600_000));
    storage.delete(vec![odd, at("missing")]).await.unwrap();
    storage.trash(vec![contested, at("missing")]).await.unwrap();
    assert_eq!(names().await, ["moved/large"]);
    storage.delete_folder(&folder).await.unwrap();
    assert_eq!(names().await, [""; 0]);
}

/// The address of a web server whose page never ends.
async fn endless_web_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            tokio::spawn(async move {
                socket.read_u8().await.ok();
                socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.ok();
                while socket.write_all(&[b'x'; 4096]).await.is_ok() {}
            });
        }
    });
    address
}
