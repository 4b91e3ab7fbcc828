//! Connections from JDBC URLs.

use lakeway_core::ErrorKind::{Denied, Invalid, NotFound, Unreachable};
use lakeway_core::{Properties, Result};
use lakeway_database::Database;
use lakeway_tests::proxy::{Fault, Proxy};
use sqlx::{AssertSqlSafe, Executor};

use super::login;

pub(super) async fn execute(database: &Database, statement: &str) -> Result<()> {
    let statement = AssertSqlSafe(statement.to_owned());
    match database {
        Database::MySql(pool) => {
            let mut lease = pool.acquire().await?;
            pool.answer(lease.execute(statement)).await.map(|_| lease.release())
        }
        Database::Postgres(pool) => {
            let mut lease = pool.acquire().await?;
            pool.answer(lease.execute(statement)).await.map(|_| lease.release())
        }
    }
}

async fn tells_failures_apart(login: Properties, verified: &str, short_deadline: &str) {
    let uri = login.get("uri").unwrap();
    let open = |key, value: &str| Database::open(&login.clone().with(key, value), "uri").unwrap();
    let proxy = Proxy::to(uri).await;
    for (database, statement, kind) in [
        (open("uri", uri), "SELECT * FROM no_such_table", NotFound),
        (open("uri", uri), "SELEKT", Invalid),
        (open("jdbc-password", "hunter2"), "SELECT 1", Denied),
        (open("uri", &format!("{uri}_missing")), "SELECT 1", Invalid),
        (open("uri", &format!("{uri}?{verified}")), "SELECT 1", Invalid),
    ] {
        let error = execute(&database, statement).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        let shown = format!("{error} {error:?} {database:?}");
        assert!(!shown.contains("hunter2") && !shown.contains(login.get("jdbc-password").unwrap()));
    }

    let database = open("uri", &format!("{}?{short_deadline}", proxy.url));
    assert_eq!(proxy.calls(), 0);
    execute(&database, "SELECT 1").await.unwrap();
    let connected = proxy.calls();
    execute(&database, "SELECT 1").await.unwrap();
    assert_eq!(proxy.calls() - connected, 2, "a ping and the statement");
    proxy.inject(Fault::LoseRequest, 0);
    execute(&database, "SELECT 1").await.expect("a dead connection is replaced");
    for fault in [Fault::Hang, Fault::Outage] {
        proxy.inject(fault, 1);
        assert_eq!(execute(&database, "SELECT 1").await.unwrap_err().kind(), Unreachable);
        assert!(proxy.heal().await);
        execute(&database, "SELECT 1").await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn postgres_failures_are_told_apart() {
    tells_failures_apart(login("POSTGRES"), "sslmode=require", "socketTimeout=3").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn mysql_failures_are_told_apart() {
    tells_failures_apart(login("MYSQL"), "sslMode=VERIFY_CA", "useSSL=false&socketTimeout=3000")
        .await;
    let mut login = login("MYSQL");
    login.set("uri", format!("{}?sslMode=REQUIRED", login.get("uri").unwrap()));
    let Database::MySql(pool) = Database::open(&login, "uri").unwrap() else { panic!() };
    let status = sqlx::query_as("SHOW SESSION STATUS LIKE 'Ssl_version'");
    let (_, version): (String, String) =
        status.fetch_one(&mut *pool.acquire().await.unwrap()).await.unwrap();
    assert!(version.starts_with("TLS"), "{version}");
}
