//! The guarded platform, with MySQL as the catalog `tidb`.

use lakeway::Properties;
use lakeway::sql::split_script;
use lakeway_database::Database;
use lakeway_tests::server;
use serde_json::{Value, json};

use super::{admin, denies, path, session};

const CRM: &str = "
    DROP DATABASE IF EXISTS tidb_crm; CREATE DATABASE tidb_crm;
    CREATE TABLE tidb_crm.customers (id bigint, name varchar(20));
    CREATE TABLE tidb_crm.salaries (id bigint);
    INSERT INTO tidb_crm.customers VALUES (1, 'Ada'), (2, 'Bo')";

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn the_guarded_platform_does_what_its_comments_say() {
    let mysql = Properties::from([
        ("jdbc-url", server("MYSQL")),
        ("jdbc-user", server("MYSQL_USER")),
        ("jdbc-password", server("MYSQL_PASSWORD")),
    ]);
    let Database::MySql(pool) = Database::open(&mysql, "jdbc-url").unwrap() else {
        panic!("not MySQL")
    };
    sqlx::raw_sql(CRM).execute(&mut *pool.acquire().await.unwrap()).await.unwrap();

    let admin = admin().await;
    let (user, log) = (session(&admin.properties).await, path(&admin, "audit.jsonl"));
    user.run(&["SET spark.sql.catalog.tidb=jdbc-mysql", "USE lake"]).await;
    for (key, value) in mysql.iter() {
        user.run(&[&format!("SET spark.sql.catalog.tidb.{key}={value}")]).await;
    }
    let policy = json!({
        "require-lifecycle": true,
        "table-name-pattern": "^[a-z][a-z0-9_]*$",
        "ctas": { "prefix": "tdl_", "lifecycle-days": 7 },
        "routes": [{ "schema-prefix": "tidb", "catalog": "tidb" }],
        "grants": [
            { "user": "analyst", "on": "lake.shop.*", "allow": ["create", "select"] },
            { "user": "analyst", "on": "tidb.tidb_crm.customers", "allow": ["select"] },
        ],
        "audit-log": log,
    });
    let policy: lakeway::policy::Policy = serde_json::from_value(policy).unwrap();
    policy.install(&user.ctx, "analyst").unwrap();

    let expected: [Result<&[&str], &str>; 8] = [
        Err("needs a lifecycle"),
        Err("a name must match"),
        Ok(&[]),
        Err("must begin with tdl_"),
        Ok(&["1"]),
        Ok(&["Ada"]),
        Ok(&["tidb_crm.customers"]),
        Err("may not read `tidb.tidb_crm.salaries`"),
    ];
    let script = split_script(include_str!("../../scenarios/3-guarded-platform.sql"));
    assert_eq!(script.len(), expected.len());
    for (statement, expected) in script.iter().zip(expected) {
        if statement.text.contains("JOIN") {
            admin.run(&["INSERT INTO events VALUES (1)"]).await;
        }
        match expected {
            Ok(rows) => assert_eq!(user.rows(statement.text).await, rows),
            Err(words) => {
                denies(&user, statement.text, words).await;
            }
        }
    }
    for (table, days) in [("events", 30), ("tdl_scratch", 7)] {
        let shown =
            admin.rows(&format!("SHOW TBLPROPERTIES {table} ('lakeway.lifecycle-days')")).await;
        assert_eq!(shown, [format!("lakeway.lifecycle-days|{days}")]);
    }
    let log = std::fs::read_to_string(log).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.len(), script.len());
    assert_eq!(lines[5]["inputs"], json!(["lake.shop.events", "tidb.tidb_crm.customers"]));
}
