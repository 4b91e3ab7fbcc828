//! The Thrift client when servers restart, hang, lose replies, or are something else.

use std::time::Duration;

use lakeway_core::ErrorKind::{Conflict, Unreachable};
use lakeway_core::Properties;
use lakeway_tests::proxy::{Fault, Proxy};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::{Fixture, kind, server_uri};
use crate::connect::relay::within;

async fn proxied() -> (Proxy, Fixture) {
    let proxy = Proxy::to(&server_uri()).await;
    let fixture = Fixture::at(&proxy.url).await;
    (proxy, fixture)
}

#[tokio::test]
async fn a_web_server_is_named_as_one() {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let uri = format!("thrift://localhost:{}", socket.local_addr().unwrap().port());
    // Like many real ones, it says nothing until it has a whole line.
    tokio::spawn(async move {
        let mut stream = BufReader::new(socket.accept().await.unwrap().0);
        stream.read_until(b'\n', &mut Vec::new()).await.unwrap();
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        std::future::pending::<()>().await;
    });
    let metastore = lakeway_metastore::open(&Properties::from([("uri", &uri)])).unwrap();
    let error = metastore.list_databases().await.unwrap_err();
    assert_eq!(error.kind(), Unreachable);
    assert!(
        error.to_string().contains(&uri) && error.to_string().contains("web server"),
        "{error}"
    );
}

#[tokio::test]
async fn a_silent_server_meets_the_deadline() {
    let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let uri = format!("thrift://{}", socket.local_addr().unwrap());
    let properties = Properties::from([("uri", uri.as_str()), ("metastore.timeout-ms", "50")]);
    let error = lakeway_metastore::open(&properties).unwrap().list_databases().await.unwrap_err();
    assert!(error.to_string().contains("no answer within 50ms"), "{error}");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn one_connection_serves_call_after_call() {
    let (proxy, f) = proxied().await;
    f.create(f.table("t")).await;
    assert!(f.metastore.get_table(&f.name("absent")).await.is_err());
    f.metastore.list_tables(&f.database).await.unwrap();
    assert_eq!(proxy.calls_of("set_ugi"), 1);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_restart_goes_unnoticed() {
    let (proxy, f) = proxied().await;
    proxy.restart().await;
    f.metastore.create_table(f.table("t")).await.unwrap();
    proxy.restart().await;
    assert_eq!(f.metastore.list_tables(&f.database).await.unwrap(), ["t"]);
    assert_eq!(proxy.calls_of("create_table"), 1);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_next_server_takes_over() {
    let (first, second) = (Proxy::to(&server_uri()).await, Proxy::to(&server_uri()).await);
    let f = Fixture::at(&format!("{},{}", first.url, second.url)).await;
    first.stop().await;
    f.create(f.table("t")).await;
    assert_eq!(second.calls_of("create_table"), 1);

    second.stop().await;
    let error = f.metastore.list_databases().await.unwrap_err();
    assert_eq!(error.kind(), Unreachable);
    assert!(
        [&first.url, &second.url].iter().all(|uri| error.to_string().contains(*uri)),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_read_that_hangs_moves_to_the_next_server() {
    let (first, second) = (Proxy::to(&server_uri()).await, Proxy::to(&server_uri()).await);
    let f = Fixture::at(&format!("{},{}", first.url, second.url)).await;
    first.inject_into("get_database", Fault::Hang, usize::MAX);
    f.client_with("metastore.timeout-ms", "5000").get_database(&f.database).await.unwrap();
    assert_eq!(second.calls_of("get_database"), 1);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_read_is_repeated_and_a_change_is_not() {
    let (proxy, f) = proxied().await;
    proxy.inject_into("create_table", Fault::LoseReply, 1);
    assert_eq!(kind(f.metastore.create_table(f.table("t")).await), Unreachable);
    assert_eq!(proxy.calls_of("create_table"), 1);

    proxy.inject_into("get_table_req", Fault::LoseReply, 2);
    f.metastore.get_table(&f.name("t")).await.unwrap();
    proxy.inject_into("get_table_req", Fault::LoseReply, usize::MAX);
    assert_eq!(kind(f.metastore.get_table(&f.name("t")).await), Unreachable);
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_old_server_gets_the_old_calls() {
    let (proxy, f) = proxied().await;
    proxy.inject_into("get_table_req", Fault::UnknownMethod, usize::MAX);
    proxy.inject_into("get_table_objects_by_name_req", Fault::UnknownMethod, usize::MAX);
    let table = f.create(f.table("t")).await;
    assert_eq!(f.metastore.get_tables(&f.database, &["t".into()]).await.unwrap(), [table]);
    assert_eq!((proxy.calls_of("get_table"), proxy.calls_of("get_table_objects_by_name")), (1, 1));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_lock_whose_reply_was_lost_is_found() {
    let (proxy, f) = proxied().await;
    let (name, impatient) = (f.name("t"), f.client_with("metastore.lock-timeout-ms", "50"));
    proxy.inject_into("lock", Fault::LoseReply, 1);
    let lock = f.metastore.lock_table(&name).await.unwrap();
    assert_eq!(proxy.calls_of("lock"), 1);

    // The search must not take the holder's lock for its own.
    proxy.inject_into("lock", Fault::LoseReply, 1);
    assert_eq!(kind(impatient.lock_table(&name).await), Conflict);
    proxy.inject_into("lock", Fault::LoseRequest, 1);
    assert_eq!(kind(impatient.lock_table(&name).await), Unreachable);

    proxy.inject_into("unlock", Fault::LoseRequest, 1);
    lock.release().await;
    impatient.lock_table(&name).await.unwrap().release().await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_lock_that_an_outage_left_is_released_when_the_server_is_back() {
    let (proxy, f) = proxied().await;
    let (name, next) = (f.name("t"), f.client_with("metastore.lock-timeout-ms", "60000"));
    let lock = f.metastore.lock_table(&name).await.unwrap();
    proxy.inject_into("unlock", Fault::LoseRequest, 10);
    lock.release().await;
    next.lock_table(&name).await.unwrap().release().await;

    proxy.inject_into("lock", Fault::LoseReply, 1);
    proxy.inject_into("show_locks", Fault::LoseRequest, 20);
    assert_eq!(kind(f.metastore.lock_table(&name).await), Unreachable);
    next.lock_table(&name).await.unwrap().release().await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_held_lock_is_kept_alive() {
    let (proxy, f) = proxied().await;
    let metastore = f.client_with("metastore.lock-heartbeat-ms", "20");
    proxy.inject_into("heartbeat", Fault::LoseRequest, 4);
    let lock = metastore.lock_table(&f.name("t")).await.unwrap();
    within(Duration::from_secs(120), "heartbeats go on", || proxy.calls_of("heartbeat") >= 6).await;
    lock.ensure_held().await.unwrap();
    lock.release().await;
}
