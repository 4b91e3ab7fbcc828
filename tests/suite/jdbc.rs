//! MySQL and PostgreSQL catalogs, on real servers.

mod pushdown;
mod types;

use futures::StreamExt;
use lakeway::datafusion::prelude::SessionContext;
use lakeway::{ErrorKind, LakeCatalog, Properties, ProviderRegistry};
use lakeway_database::Database;
use lakeway_tests::{Lake, cells, server, unique};
use sqlx::AssertSqlSafe;

const SERVERS: [&str; 2] = ["MYSQL", "POSTGRES"];

/// A session whose current schema is a new one, in the catalog `db`.
struct Fixture {
    lake: Lake,
    schema: String,
    properties: Properties,
}

fn register(ctx: &SessionContext, name: &str, properties: &Properties) {
    lakeway::add_providers(ctx);
    let is_mysql = properties.get("jdbc-url").unwrap().contains("mysql");
    let provider = if is_mysql { "jdbc-mysql" } else { "jdbc-postgresql" };
    let catalog = ProviderRegistry::of(ctx).get(provider).unwrap().open(properties).unwrap();
    ctx.register_catalog(name, std::sync::Arc::new(LakeCatalog::new(name, provider, catalog)));
}

impl Fixture {
    async fn new(name: &str, options: &str, setup: &str) -> Self {
        let properties = Properties::from([
            ("jdbc-url", format!("{}{options}", server(name))),
            ("jdbc-user", server(&format!("{name}_USER"))),
            ("jdbc-password", server(&format!("{name}_PASSWORD"))),
        ]);
        let fixture = Self { lake: Lake::embedded().await, schema: unique("s"), properties };
        fixture.direct(&format!("CREATE SCHEMA {}", fixture.schema), false).await;
        fixture.direct(setup, true).await;
        register(&fixture.lake.ctx, "db", &fixture.properties);
        fixture.lake.run(&[&format!("USE db.{}", fixture.schema)]).await;
        fixture
    }

    /// Runs the database's own SQL.
    async fn direct(&self, sql: &str, in_schema: bool) {
        let script = |choose: &str| {
            let start =
                if in_schema { format!("{choose} {};", self.schema) } else { String::new() };
            sqlx::raw_sql(AssertSqlSafe(start + sql))
        };
        match Database::open(&self.properties, "jdbc-url").unwrap() {
            Database::MySql(pool) => {
                script("USE").execute(&mut *pool.acquire().await.unwrap()).await.unwrap();
            }
            Database::Postgres(pool) => {
                let mut lease = pool.acquire().await.unwrap();
                script("SET search_path =").execute(&mut *lease).await.unwrap();
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn names_are_listed_quoted_and_matched_without_case() {
    for (name, odd) in SERVERS.into_iter().zip(["`Odd``\"; --`", "\"Odd`\"\"; --\""]) {
        let setup = format!(
            "CREATE TABLE {odd} ({odd} int NOT NULL); CREATE VIEW seen AS SELECT 1 AS one;
             CREATE TABLE t (n int); INSERT INTO {odd} VALUES (7)"
        );
        let Fixture { lake, schema, .. } = Fixture::new(name, "", &setup).await;
        assert!(lake.rows("SHOW SCHEMAS IN db").await.contains(&schema));
        let tables = lake.rows("SHOW TABLES").await;
        assert!(tables.len() == 3 && tables[0].contains("Odd`\"; --"), "{tables:?}");
        assert_eq!(lake.rows("SHOW VIEWS").await.len(), 1);
        assert!(lake.rows("DESCRIBE t").await[0].starts_with("n|int"));
        let (spelled, lower) = ("`Odd``\"; --`", "`odd``\"; --`");
        lake.run(&[&format!("INSERT INTO {lower} VALUES (8)")]).await;
        let sql =
            format!("SELECT * FROM `{}`.{lower}, seen WHERE {spelled} > 7", schema.to_uppercase());
        assert_eq!(lake.rows(&sql).await, ["8|1"]);
        assert_eq!(
            lake.refuses("SELECT * FROM `a'b`", "does not exist").await.kind(),
            ErrorKind::NotFound
        );
        lake.refuses("DROP TABLE t", "in the database").await;
        lake.refuses("DELETE FROM t", "DELETE").await;
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn an_insert_commits_whole_or_not_at_all() {
    for name in SERVERS {
        let setup =
            "CREATE TABLE t (id serial PRIMARY KEY, n int UNIQUE, s varchar(60) DEFAULT 'unsaid')";
        let Fixture { lake, .. } = Fixture::new(name, "", setup).await;
        let many = "SELECT value AS n, repeat('x', 50) AS s FROM range(20000)";
        let late_twin = format!("INSERT INTO t (n, s) SELECT n % 19999, s FROM ({many})");
        lake.refuses(&late_twin, "table `").await;
        lake.refuses(
            &format!("INSERT INTO t (n, s) SELECT n - 20000 * (1 / (19999 - n)), s FROM ({many})"),
            "zero",
        )
        .await;
        lake.refuses("INSERT INTO t (s) VALUES (repeat('x', 61))", "too long").await;
        assert_eq!(lake.rows("SELECT count(*) FROM t").await, ["0"]);

        assert_eq!(lake.rows(&format!("INSERT INTO t (n, s) {many}")).await, ["20000"]);
        lake.run(&[
            "INSERT INTO t (n) SELECT -1 - n FROM t",
            "INSERT INTO t (n, s) VALUES (NULL, NULL)",
        ])
        .await;
        lake.ctx.sql("INSERT INTO t (n) VALUES (50000)").await.unwrap().collect().await.unwrap();
        let groups = lake.rows("SELECT left(s, 6), count(DISTINCT id) FROM t GROUP BY 1").await;
        assert_eq!(groups, ["NULL|1", "unsaid|20001", "xxxxxx|20000"]);
    }
    let Fixture { lake, .. } =
        Fixture::new("MYSQL", "", "CREATE TABLE t (n int) ENGINE=MyISAM").await;
    lake.refuses("INSERT INTO t VALUES (1)", "no transactions").await;
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn rows_stream_and_a_dropped_query_frees_its_connection() {
    let setup = "CREATE TABLE d (n int); CREATE VIEW endless AS SELECT a.n FROM d a, d b";
    for name in SERVERS {
        let Fixture { lake, schema, properties } = Fixture::new(name, "", setup).await;
        lake.run(&["INSERT INTO d SELECT * FROM range(30000)"]).await;
        register(&lake.ctx, "one", &properties.with("jdbc.pool.max-size", "1"));
        let frame = lake.ctx.sql(&format!("SELECT * FROM one.{schema}.endless")).await.unwrap();
        let first = frame.execute_stream().await.unwrap().next().await.unwrap().unwrap();
        assert!(!cells(&[first]).is_empty());
        assert_eq!(lake.rows(&format!("SELECT count(*) FROM one.{schema}.d")).await, ["30000"]);
    }
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn absent_denied_and_unreachable_differ() {
    for (name, with) in SERVERS.into_iter().zip(["IDENTIFIED BY", "PASSWORD"]) {
        let user = &unique("u")[..20];
        let setup = format!("CREATE TABLE t (n int); CREATE USER {user} {with} 'hunter2'");
        let Fixture { lake, schema, properties } = Fixture::new(name, "", &setup).await;
        let url = properties.get("jdbc-url").unwrap().to_owned();
        let stranger = properties.clone().with("jdbc-user", user).with("jdbc-password", "hunter2");
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let scheme = url.split("//").next().unwrap();
        let server = if name == "MYSQL" { url.trim_end_matches("lakeway") } else { &url };
        for (properties, table, kind) in [
            (properties.clone(), "absent", ErrorKind::NotFound),
            (stranger.clone().with("jdbc-url", server), "t", ErrorKind::Denied),
            (properties.with("jdbc-password", "hunter2"), "t", ErrorKind::Denied),
            (
                stranger.with("jdbc-url", format!("{scheme}//{closed}/x")),
                "t",
                ErrorKind::Unreachable,
            ),
        ] {
            register(&lake.ctx, "other", &properties);
            let error = lake.refuses(&format!("SELECT * FROM other.{schema}.{table}"), table).await;
            assert_eq!(error.kind(), kind, "{error}");
            assert!(!format!("{error:?} {:?}", lake.ctx.catalog("other")).contains("hunter2"));
        }
    }
}
