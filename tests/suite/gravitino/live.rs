//! Catalogs that come, change and go, and what is left after a shutdown.

use std::net::TcpListener;

use lakeway::ErrorKind;
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::server;

use super::authentication::connect;
use super::{Session, kind};
use crate::connect::relay::{Relay, eventually};

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn catalogs_follow_the_server() {
    let metalake = Metalake::empty().await;
    let session = connect(&metalake, &metalake.uri, &[("refreshIntervalMs", "200")]).await.unwrap();
    let has = |name| session.ctx.catalog(name).is_some();
    metalake.add_hive("first", &[]).await;
    metalake.add_hive("Second", &[]).await;
    eventually("new catalogs appear", || has("first") && has("second")).await;
    session.run(&["CREATE SCHEMA first.$s", "CREATE TABLE first.$s.t (id int)"]).await;
    assert_eq!(session.rows("SELECT count(*) FROM second.$s.t").await, ["0"]);

    let relay = Relay::to(&server("METASTORE")).await;
    metalake.set_property("first", "metastore.uris", &relay.address).await;
    session.rows("SELECT * FROM first.$s.t").await;
    eventually("the new address is in use", || relay.connections() > 0).await;

    let kept = |name| session.ctx.table(session.expand(name));
    let kept = [kept("first.$s.t").await.unwrap(), kept("second.$s.t").await.unwrap()];
    metalake.disable_catalog("first").await;
    metalake.drop_catalog("Second").await;
    for table in kept {
        table.collect().await.unwrap_err();
    }
    eventually("they go", || !has("first") && !has("second") && !has("Second")).await;
    assert!(session.plugin.skipped()[0].reason.contains("disabled"));
    eventually("their connections close", || relay.connections() == 0).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn registering_200_catalogs_opens_no_backend() {
    let backend = TcpListener::bind("127.0.0.1:0").unwrap();
    backend.set_nonblocking(true).unwrap();
    let (metalake, uri) =
        (Metalake::empty().await, format!("thrift://{}", backend.local_addr().unwrap()));
    for number in 0..100 {
        metalake.add_hive(&format!("h{number}"), &[("metastore.uris", &uri)]).await;
        metalake.add_iceberg(&format!("i{number}"), &[("uri", &uri)]).await;
    }
    let session = Session::of(&metalake, "admin", "").await;
    assert_eq!(session.rows("SHOW CATALOGS").await.len(), 201);
    assert_eq!(backend.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_shutdown_leaves_no_connection() {
    let metalake = Metalake::empty().await;
    let (gravitino, metastore) =
        (Relay::to(&metalake.uri).await, Relay::to(&server("METASTORE")).await);
    metalake.add_hive("hive", &[("metastore.uris", &metastore.address)]).await;
    let session =
        connect(&metalake, &gravitino.address, &[("refreshIntervalMs", "50")]).await.unwrap();
    session
        .run(&[
            "CREATE SCHEMA hive.$s",
            "CREATE TABLE hive.$s.t (id int)",
            "INSERT INTO hive.$s.t VALUES (1)",
        ])
        .await;
    let kept = session.ctx.table(session.expand("hive.$s.t")).await.unwrap();
    assert!(gravitino.connections() > 0 && metastore.connections() > 0);

    session.plugin.shutdown().await;
    session.refuses("SELECT * FROM hive.$s.t", "shut down").await;
    kept.clone().collect().await.unwrap_err();
    eventually("all close", || gravitino.connections() + metastore.connections() == 0).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn no_answer_from_gravitino_stops_a_statement() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let relay = Relay::to(&metalake.uri).await;
    let session = connect(&metalake, &relay.address, &[]).await.unwrap();
    session.run(&["CREATE SCHEMA hive.$s", "CREATE TABLE hive.$s.t (id int)"]).await;
    let kept = session.ctx.table(session.expand("hive.$s.t")).await.unwrap();
    relay.go_away();
    assert_eq!(kind(kept.collect().await), Some(ErrorKind::Unreachable));
    let dropped = session.try_rows("DROP TABLE IF EXISTS hive.$s.t").await;
    assert_eq!(kind(dropped), Some(ErrorKind::Unreachable));
}
