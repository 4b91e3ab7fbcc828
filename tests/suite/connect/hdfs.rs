//! HDFS, with a standby name node listed first.

use lakeway_core::ErrorKind::{Denied, Invalid, Unreachable, Unsupported};
use lakeway_core::Properties;
use lakeway_storage::{Location, Storage, hadoop_user};
use lakeway_tests::proxy::{Fault, Proxy};
use lakeway_tests::{Lake, s3_properties, server, unique};
use object_store::ObjectStoreExt;

use super::{endless_web_server, plain_cluster, storage_contract, write_both_kinds};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_name_service_keeps_the_contract() {
    storage_contract(&Storage::new(&plain_cluster()).unwrap(), "hdfs://plain/contract").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn s3_keeps_the_contract() {
    storage_contract(&Storage::new(&s3_properties()).unwrap(), "s3a://lake/contract").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn site_files_alone_lead_to_the_metastore_and_hdfs() {
    write_both_kinds(plain_cluster().with("warehouse", "hdfs://plain/warehouse")).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn spark_and_lakeway_read_each_others_files() {
    let properties = Properties::from([
        ("metastore.uris", server("METASTORE")),
        ("warehouse", format!("{}/warehouse", server("HDFS"))),
    ]);
    let lake = Lake::open(properties).await;
    lake.spark(&["CREATE TABLE t STORED AS PARQUET AS SELECT id FROM range(3)"]).await;
    lake.run(&["INSERT INTO t VALUES (7)"]).await;
    assert_eq!(lake.agree("SELECT * FROM t").await, ["0", "1", "2", "7"]);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn paths_without_a_cluster_are_on_the_default_one() {
    let storage = Storage::new(&plain_cluster()).unwrap();
    let path = format!("/{}/f", unique("t"));
    let file = storage.locate(&path).unwrap();
    assert_eq!(file.to_string(), format!("hdfs://plain{path}"));
    assert_eq!(storage.locate("file:/a").unwrap().to_string(), "file:/a");
    storage.write(&file, "x").await.unwrap();

    let hostless = Location::parse(&format!("hdfs:{path}")).unwrap();
    let by_port = Location::parse(&format!("{}{path}", server("HDFS"))).unwrap();
    storage.rename(&hostless, &file).await.unwrap();
    assert_eq!(storage.rename(&by_port, &file).await.unwrap_err().kind(), Unsupported);
    assert_eq!(storage.read(&hostless).await.unwrap(), "x");

    let local = Storage::new(&plain_cluster().with("fs.defaultFS", "file:///")).unwrap();
    assert_eq!(local.read(&hostless).await.unwrap_err().kind(), Invalid);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_trash_keeps_each_version() {
    // Homes of its own, since a trash that exists changes what other tests do.
    let homes = format!("/{}", unique("homes"));
    let properties = plain_cluster().with("dfs.user.home.dir.prefix", &homes);
    let trash = format!("{homes}/{}/.Trash/Current/data", hadoop_user());
    for (interval, kept) in [("", 0), ("60", 1), ("60", 2), ("0", 2), ("", 3)] {
        let storage =
            Storage::new(&properties.clone().with("fs.trash.interval", interval)).unwrap();
        let file = storage.locate(&format!("/data{homes}/f")).unwrap();
        storage.write(&file, "x").await.unwrap();
        storage.trash(vec![file.clone()]).await.unwrap();
        assert!(storage.read(&file).await.is_err());
        assert_eq!(storage.list(&storage.locate(&trash).unwrap()).await.unwrap().len(), kept);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_abandoned_upload_leaves_nothing() {
    let storage = Storage::new(&plain_cluster()).unwrap();
    let folder = storage.locate(&format!("/{}", unique("t"))).unwrap();
    let store = storage.store(&folder).unwrap();
    let mut upload = store.put_multipart(folder.join("f").unwrap().path()).await.unwrap();
    upload.put_part("x".into()).await.unwrap();
    assert_eq!(storage.list(&folder).await.unwrap().len(), 1);
    upload.abort().await.unwrap();
    assert_eq!(storage.list(&folder).await.unwrap(), []);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_next_name_node_takes_over() {
    let active = server("HDFS").replace("hdfs://", "");
    let proxy = Proxy::to(&server("HDFS")).await;
    let properties = Properties::from([
        ("dfs.ha.namenodes.two", "a,b"),
        ("dfs.namenode.rpc-address.two.a", &proxy.url.replace("hdfs://", "")),
        ("dfs.namenode.rpc-address.two.b", &active),
    ]);
    let storage = Storage::new(&properties).unwrap();
    let file = Location::parse(&format!("hdfs://two/{}", unique("f"))).unwrap();
    storage.write(&file, "before").await.unwrap();
    proxy.inject(Fault::Hang, 0);
    let die_before_answering = async move {
        proxy.struck().await;
        drop(proxy);
    };
    tokio::join!(storage.write(&file, "after"), die_before_answering).0.unwrap();
    assert_eq!(storage.read(&file).await.unwrap(), "after");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_secure_cluster_refuses_a_client_without_kerberos() {
    let properties = Properties::from([
        ("hadoop-conf-dir", server("SECURE_CONF")),
        ("hadoop.security.authentication", "simple".into()),
    ]);
    let storage = Storage::new(&properties).unwrap();
    let error = storage.list(&storage.locate("/a").unwrap()).await.unwrap_err();
    assert!(matches!(error.kind(), Denied | Unreachable), "{error}");
    assert!(error.to_string().to_lowercase().contains("kerberos"), "{error}");
}

#[tokio::test]
async fn a_web_server_is_no_name_node() {
    let folder = Location::parse(&format!("hdfs://{}/a", endless_web_server().await)).unwrap();
    let error = Storage::new(&Properties::new()).unwrap().list(&folder).await.unwrap_err();
    assert_eq!(error.kind(), Unreachable);
    assert!(error.to_string().contains("it is a web server"), "{error}");
}
