//! MySQL and PostgreSQL catalogs, beside the lake's.

use lakeway_tests::gravitino::Metalake;
use lakeway_tests::server;

use super::Session;

const DATABASES: [&str; 2] = ["my", "pg"];

/// With the catalogs `hive`, `lake`, `my` and `pg`, and the test's schema in each.
async fn four_catalogs() -> (Metalake, Session) {
    let metalake = Metalake::with_hive_and_iceberg().await;
    for (name, provider, variable, driver) in [
        ("my", "jdbc-mysql", "MYSQL", "com.mysql.cj.jdbc.Driver"),
        ("pg", "jdbc-postgresql", "POSTGRES", "org.postgresql.Driver"),
    ] {
        let [url, user, password] =
            ["", "_USER", "_PASSWORD"].map(|end| server(&format!("{variable}{end}")));
        let properties = [
            ("jdbc-url", url.as_str()),
            ("jdbc-user", &user),
            ("jdbc-password", &password),
            ("jdbc-driver", driver),
            ("jdbc-database", "lakeway"),
            ("jdbc.pool.min-size", "2"),
        ];
        metalake.add(name, "relational", provider, &properties).await;
    }
    let admin = Session::admin(&metalake, "hive").await;
    admin.run(&["CREATE SCHEMA my.$s", "CREATE SCHEMA pg.$s"]).await;
    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA", "").await;
    (metalake, admin)
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn one_query_joins_hive_iceberg_mysql_and_postgresql() {
    let (metalake, admin) = four_catalogs().await;
    admin
        .run(&[
            "CREATE TABLE hive.$s.clicks (id bigint, page string) STORED AS PARQUET",
            "CREATE TABLE lake.$s.orders (id bigint, cents int)",
            "CREATE TABLE my.$s.users (id bigint, name varchar(9))",
            "CREATE TABLE pg.$s.accounts (id bigint, balance decimal(9,2))",
            "INSERT INTO hive.$s.clicks VALUES (1, '/a'), (2, '/b'), (3, '/c')",
            "INSERT INTO lake.$s.orders VALUES (1, 10), (2, 20)",
            "INSERT INTO my.$s.users VALUES (1, 'Ann'), (2, '北京'), (4, 'Dan')",
            "INSERT INTO pg.$s.accounts VALUES (1, 1.5), (2, NULL), (3, 3)",
        ])
        .await;
    let join =
        "SELECT page, cents, name, balance FROM hive.$s.clicks c JOIN lake.$s.orders o ON o.id = c.id
         JOIN my.$s.users u ON u.id = c.id JOIN pg.$s.accounts a ON a.id = c.id";
    let ann = Session::of(&metalake, "ann", &admin.schema).await;
    for catalog in ["hive", "lake", "my", "pg"] {
        ann.is_denied(&[join]).await;
        metalake.grant("ann", "SELECT_TABLE", catalog).await;
    }
    assert_eq!(ann.rows(join).await, ["/a|10|Ann|1.50", "/b|20|北京|NULL"]);
    ann.is_denied(&[
        "INSERT INTO my.$s.users VALUES (5, 'x')",
        "INSERT INTO pg.$s.accounts VALUES (5, 5)",
    ])
    .await;

    let mut shown = ann.rows(&format!("EXPLAIN VERBOSE {join}")).await.concat();
    shown += &format!(
        "{:?}",
        ann.ctx.sql(&ann.expand(join)).await.unwrap().create_physical_plan().await.unwrap()
    );
    assert!(!shown.contains(&server("MYSQL_PASSWORD")));
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_databases_tables_are_made_and_guarded_by_gravitino() {
    let (metalake, admin) = four_catalogs().await;
    metalake.grant("ann", "CREATE_TABLE", "").await;
    let ann = Session::of(&metalake, "ann", &admin.schema).await;
    for catalog in DATABASES {
        let create =
            format!("CREATE TABLE {catalog}.$s.t AS SELECT CAST(column1 AS int) AS id FROM");
        ann.refuses(&format!("{create} (VALUES ('7'), ('x'))"), "'x'").await;
        ann.rows(&format!("{create} (VALUES ('7'))")).await;
        assert_eq!(admin.tables(catalog).await, ["t"]);
        assert_eq!(ann.rows(&format!("SELECT * FROM {catalog}.$s.`T`")).await, ["7"]);
        ann.rows(&format!("DROP TABLE {catalog}.$s.t")).await;

        admin.rows(&format!("CREATE TABLE {catalog}.$s.private (id int)")).await;
        metalake.grant("ann", "SELECT_TABLE", catalog).await;
        metalake.grant("ann", "!SELECT_TABLE", &ann.expand(&format!("{catalog}.$s.private"))).await;
        ann.is_denied(&[&format!("SELECT * FROM {catalog}.$s.private")]).await;
        ann.refuses(&format!("SELECT * FROM {catalog}.$s.`PRIVATE`"), "PRIVATE").await;
        admin.rows(&format!("DROP SCHEMA {catalog}.$s CASCADE")).await;
    }
}
