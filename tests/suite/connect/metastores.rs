//! Newer metastores, frames and TLS.

use lakeway_core::Properties;
use lakeway_tests::server;

use super::{endless_web_server, write_both_kinds};

const FRAMED: &str = "hive.metastore.thrift.framed.transport.enabled";
const TLS: &str = "hive.metastore.use.SSL";
const TRUST_STORE: &str = "hive.metastore.truststore.path";

fn at(name: &str) -> Properties {
    Properties::from([("metastore.uris", server(name))])
}

fn trusting(file: &str) -> Properties {
    let store = format!("{}/{file}", server("CERTIFICATES"));
    at("METASTORE_TLS").with(TLS, "true").with(TRUST_STORE, store)
}

async fn failure(properties: &Properties) -> String {
    let list = async { lakeway_metastore::open(properties)?.list_databases().await };
    list.await.map_or_else(|error| error.to_string(), |_| "no error".into())
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn hive_3_takes_writes_in_frames() {
    write_both_kinds(at("METASTORE_FRAMED").with(FRAMED, "true")).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn hive_4_takes_writes_over_tls() {
    write_both_kinds(trusting("ca.pem")).await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_java_trust_store_serves_too() {
    let metastore = lakeway_metastore::open(&trusting("ca.jks")).unwrap();
    assert!(metastore.list_databases().await.unwrap().contains(&"default".into()));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_wrong_transport_is_explained() {
    let by_address = server("METASTORE_TLS").replace("localhost", "127.0.0.1");
    let secure = Properties::from([("hive-conf-dir", server("SECURE_CONF"))]);
    let mut wrong = Vec::new();
    for (properties, words) in [
        (at("METASTORE_FRAMED"), FRAMED),
        (at("METASTORE_3").with(FRAMED, "true").with("metastore.timeout-ms", "300"), FRAMED),
        (at("METASTORE_TLS"), "it needs TLS"),
        (at("METASTORE_TLS").with(TLS, "true"), "UnknownIssuer"),
        (trusting("ca.pem").with("metastore.uris", by_address), "not valid for name"),
        (trusting("server.p12"), "no certificates in PEM or JKS"),
        (trusting("missing"), "trust store"),
        (secure.clone().with("hive.metastore.sasl.enabled", "false"), "it needs Kerberos"),
        (secure.with("hive.metastore.kerberos.principal", "other/_HOST"), "not found in Kerberos"),
        (at("METASTORE_4").with("hive.metastore.client.transport.mode", "http"), "not supported"),
    ] {
        let error = failure(&properties).await;
        wrong.extend((!error.contains(words)).then(|| format!("{words}: {error}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test]
async fn a_web_server_is_no_metastore_on_any_transport() {
    let web = Properties::from([("uri", format!("thrift://{}", endless_web_server().await))]);
    for (key, words) in [(FRAMED, "it is a web server"), (TLS, "it does not speak TLS")] {
        let error = failure(&web.clone().with(key, "true")).await;
        assert!(error.contains(words), "{error}");
    }
}
