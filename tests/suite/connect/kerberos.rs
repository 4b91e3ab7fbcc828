//! A metastore and HDFS behind Kerberos. The tests' own ticket comes from a client keytab.

use std::process::Command;
use std::time::Duration;

use lakeway_core::{ErrorKind, Properties, Result};
use lakeway_storage::Storage;
use lakeway_tests::{server, unique};

use super::{storage_contract, write_both_kinds};

fn secure_cluster() -> Properties {
    Properties::from([("hadoop-conf-dir", server("SECURE_CONF"))])
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn tables_are_written_at_each_level_of_protection() {
    for level in ["authentication", "integrity", "privacy"] {
        let properties = secure_cluster().with("hadoop.rpc.protection", level);
        write_both_kinds(properties.with("warehouse", "hdfs://secure/warehouse")).await;
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn encrypted_hdfs_keeps_the_contract() {
    storage_contract(&Storage::new(&secure_cluster()).unwrap(), "/contract").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_ticket_names_the_user() {
    let properties =
        secure_cluster().with("hive.metastore.kerberos.principal", "hive/_HOST@LAKEWAY.TEST");
    let metastore = lakeway_metastore::open(&properties).unwrap();
    assert_eq!(metastore.user(), "analyst");
    metastore.list_databases().await.unwrap();

    let storage = Storage::new(&properties).unwrap();
    let denied = storage.list(&storage.locate("/private").unwrap()).await.unwrap_err();
    assert_eq!(denied.kind(), ErrorKind::Denied, "{denied}");
    assert!(denied.to_string().contains("user=analyst"), "{denied}");

    let path = format!("/{}/f", unique("t"));
    storage.write(&storage.locate(&path).unwrap(), "x").await.unwrap();
    storage.trash(vec![storage.locate(&path).unwrap()]).await.unwrap();
    let kept = storage.locate(&format!("/user/analyst/.Trash/Current{path}")).unwrap();
    assert_eq!(storage.read(&kept).await.unwrap(), "x");
}

/// The ticket cache is the whole process's, so this runs itself again with one of its own.
#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_renewed_ticket_is_picked_up() {
    const KEYTAB: &str = "LAKEWAY_TEST_OWN_KEYTAB";
    const LIFETIME: Duration = Duration::from_secs(8);
    let Ok(keytab) = std::env::var(KEYTAB) else {
        let folder = tempfile::tempdir().unwrap();
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "a_renewed_ticket_is_picked_up"])
            .env(KEYTAB, std::env::var("KRB5_CLIENT_KTNAME").unwrap())
            .env("KRB5_CLIENT_KTNAME", folder.path().join("none"))
            .env("KRB5CCNAME", folder.path().join("tickets"))
            .env("HADOOP_CONF_DIR", server("SECURE_CONF"))
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        return assert!(printed.contains("1 passed"), "{printed}");
    };
    let kinit = |lifetime: Duration| {
        let arguments = ["-l", &format!("{}s", lifetime.as_secs()), "-kt", &keytab, "analyst"];
        assert!(Command::new(server("KINIT")).args(arguments).status().unwrap().success());
    };
    let metastore = lakeway_metastore::open(&Properties::new()).unwrap();
    let storage = Storage::new(&Properties::new()).unwrap();
    let call_both = async || {
        let kind = |outcome: Result<()>| outcome.err().map(|error| error.kind());
        let listed = storage.list(&storage.locate("/nothing").unwrap()).await;
        [kind(metastore.list_databases().await.map(drop)), kind(listed.map(drop))]
    };
    assert_eq!(call_both().await, [Some(ErrorKind::Denied); 2], "no ticket");
    kinit(LIFETIME);
    assert_eq!(call_both().await, [None; 2], "a short ticket");

    tokio::time::sleep(LIFETIME + Duration::from_secs(2)).await;
    assert_eq!(call_both().await, [None; 2], "open connections outlive their ticket");
    metastore.close().await;
    storage.close();
    assert_eq!(call_both().await, [Some(ErrorKind::Denied); 2], "an expired ticket");
    kinit(Duration::from_secs(600));
    assert_eq!(call_both().await, [None; 2], "a new ticket");
}
