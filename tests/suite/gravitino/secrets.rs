//! Secrets in each form that servers give them, and their renewal.

use std::time::Duration;

use lakeway::datafusion::physical_plan::collect;
use lakeway::{ErrorKind, Gravitino};
use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{s3_properties, server, unique};

use super::authentication::{basic, oauth2};
use super::{Session, kind};

/// A metalake whose catalog `hive` has the keys of S3, and a table `t` there.
async fn on_s3(uri: String, more: &[(&str, &str)]) -> (Metalake, Session) {
    let (metalake, s3) = (Metalake::at(uri).await, s3_properties());
    metalake.add_hive("hive", &[&s3.iter().collect::<Vec<_>>(), more].concat()).await;
    let session = Session::of(&metalake, "admin", &unique("s")).await;
    session
        .run(&[
            "CREATE SCHEMA hive.$s LOCATION 's3a://lake/$s'",
            "CREATE TABLE hive.$s.t (id int)",
            "INSERT INTO hive.$s.t VALUES (1)",
        ])
        .await;
    (metalake, session)
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn plain_hidden_and_masked_keys_all_work_and_can_be_rotated() {
    for variant in ["/v1.1", "", "/masked"] {
        let (metalake, session) = on_s3(server("STANDIN") + variant, &[]).await;
        assert_eq!(session.rows("SELECT * FROM hive.$s.t").await, ["1"]);
        metalake.set_property("hive", "s3-secret-access-key", "wrong").await;
        let rows = session.try_rows("SELECT * FROM hive.$s.t").await;
        assert!(rows.is_err(), "{variant}: {rows:?}");
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_query_outlives_the_keys_that_it_was_planned_with() {
    let expiring = [("credential-providers", "aws-irsa"), ("s3-token-expire-in-secs", "6")];
    let (metalake, admin) = on_s3(server("STANDIN"), &expiring).await;
    // Planning reads a small file whole.
    let large = "INSERT INTO hive.$s.t SELECT 2 * CAST(random() * 1e9 AS int) FROM range(1500000)";
    admin.run(&[large]).await;
    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA SELECT_TABLE", "").await;
    let ann = Session::of(&metalake, "ann", &admin.schema).await;
    let plan = async |session: &Session| {
        let frame =
            session.ctx.sql(&session.expand("SELECT id FROM hive.$s.t WHERE id % 2 = 1")).await;
        frame.unwrap().create_physical_plan().await.unwrap()
    };
    let (renewed, revoked) = (plan(&admin).await, plan(&ann).await);
    metalake.revoke("ann", "USE_CATALOG", "").await;
    tokio::time::sleep(Duration::from_secs(7)).await;

    assert_eq!(collect(renewed, admin.ctx.task_ctx()).await.unwrap()[0].num_rows(), 1);
    assert_eq!(kind(collect(revoked, ann.ctx.task_ctx()).await), Some(ErrorKind::Denied));
}

/// The command's tests look through its logs.
#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn debug_output_and_errors_hold_no_secret() {
    let (metalake, admin) = on_s3(server("STANDIN"), &[]).await;
    let mut shown = format!("{:?}", Gravitino::new("http://a:secret-of-url@127.0.0.1", "m"));
    for session in [
        basic(&metalake, "secret-of-admin").await,
        oauth2(&metalake, "admin:secret-of-admin").await,
        basic(&metalake, "secret-of-nobody").await,
        oauth2(&metalake, "admin:secret-of-nobody").await,
    ] {
        let session = match session {
            Ok(session) => session,
            Err(error) => {
                shown += &format!("{error:?}");
                continue;
            }
        };
        let name = admin.expand("hive.$s.t");
        let table = session.ctx.table_provider(&name).await.unwrap();
        let frame =
            session.ctx.sql(&format!("INSERT INTO {name} SELECT * FROM {name}")).await.unwrap();
        shown += &format!("{:?} {table:?} {frame:?} {:?}", session.plugin, session.ctx.state());
        shown += &format!("{:?}", frame.create_physical_plan().await.unwrap());
    }
    assert!(shown.contains("Gravitino(") && shown.contains("invalid_client"));
    for secret in ["secret-of-", "secret-token", &server("S3_SECRET_KEY"), &server("S3_ACCESS_KEY")]
    {
        assert!(!shown.contains(secret), "{secret}");
    }
}
