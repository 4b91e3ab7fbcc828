//! Basic and OAuth2 authentication, and TLS, which only the stand-in is set up for.

use std::time::Duration;

use lakeway::{ErrorKind, Gravitino, Properties, Result};
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{server, unique};

use super::{Session, kind};

pub(super) type Settings<'a> = &'a [(&'a str, &'a str)];

/// `settings` are keys under `spark.sql.gravitino.`.
pub(super) async fn connect(
    metalake: &Metalake,
    uri: &str,
    settings: Settings<'_>,
) -> Result<Session> {
    let all = [&[("uri", uri), ("metalake", &metalake.name)], settings].concat();
    let conf: Properties =
        all.iter().map(|(key, value)| (format!("spark.sql.gravitino.{key}"), *value)).collect();
    Session::start(Gravitino::from_conf(&conf)?.unwrap(), &unique("s")).await
}

pub(super) async fn basic(metalake: &Metalake, password: &str) -> Result<Session> {
    let settings =
        [("authType", "basic"), ("basic.username", "admin"), ("basic.password", password)];
    connect(metalake, &format!("{}/basic", metalake.uri), &settings).await
}

pub(super) async fn oauth2(metalake: &Metalake, credential: &str) -> Result<Session> {
    let (tls, authority) = (server("STANDIN_TLS"), server("STANDIN_CA"));
    let settings = [
        ("authType", "oauth2"),
        ("oauth2.serverUri", &tls),
        ("oauth2.tokenPath", "/oauth2/token"),
        ("oauth2.credential", credential),
        ("oauth2.scope", "lake"),
        ("tls.caFile", &authority),
    ];
    connect(metalake, &format!("{tls}/oauth"), &settings).await
}

async fn metalake() -> Metalake {
    let metalake = Metalake::at(server("STANDIN")).await;
    metalake.add_hive("hive", &[]).await;
    metalake
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_password_is_checked() {
    let metalake = metalake().await;
    basic(&metalake, "secret-of-admin").await.unwrap().rows("SHOW SCHEMAS IN hive").await;
    assert_eq!(kind(basic(&metalake, "wrong").await), Some(ErrorKind::Denied));
    let simple = connect(&metalake, &format!("{}/basic", metalake.uri), &[]).await;
    assert_eq!(kind(simple), Some(ErrorKind::Denied));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_token_is_renewed() {
    let metalake = metalake().await;
    let session = oauth2(&metalake, "admin:secret-of-admin").await.unwrap();
    session.rows("CREATE SCHEMA hive.$s").await;
    // The stand-in's tokens last three seconds.
    tokio::time::sleep(Duration::from_secs(4)).await;
    session.rows("CREATE TABLE hive.$s.t STORED AS PARQUET AS SELECT 1 AS id").await;
    assert_eq!(metalake.owner(&session.expand("hive.$s.t")).await.unwrap(), "admin");

    let error = oauth2(&metalake, "admin:wrong").await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Denied);
    assert!(error.to_string().contains("invalid_client"), "{error}");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_private_authority_has_to_be_named() {
    let (metalake, tls, authority) =
        (metalake().await, server("STANDIN_TLS"), server("STANDIN_CA"));
    connect(&metalake, &tls, &[("tls.caFile", &authority)]).await.unwrap();
    let other_name = tls.replace("127.0.0.1", "localhost");
    let no_pem = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for (uri, file, words) in [
        (&tls, "", "invalid peer certificate"),
        (&other_name, &authority, "invalid peer certificate"),
        (&tls, no_pem, "holds no PEM certificate"),
        (&tls, "absent.pem", "CA file absent.pem"),
    ] {
        let error = connect(&metalake, uri, &[("tls.caFile", file)]).await.err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}
