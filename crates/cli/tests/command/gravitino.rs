//! The command on a Gravitino metalake.

use lakeway_tests::gravitino::Metalake;
use lakeway_tests::{s3_properties, server, spark, unique};

use crate::{Folder, text};

const PLUGIN: &str =
    "spark.plugins=org.apache.gravitino.spark.connector.plugin.GravitinoSparkPlugin";

/// `--conf` before each of `settings`, which are keys under `spark.sql.gravitino.`.
fn conf(metalake: &Metalake, uri: &str, settings: &[&str]) -> Vec<String> {
    let own = [format!("uri={uri}"), format!("metalake={}", metalake.name)];
    let all = own.iter().map(String::as_str).chain(settings.iter().copied());
    all.flat_map(|pair| ["--conf".to_owned(), format!("spark.sql.gravitino.{pair}")]).collect()
}

fn with<'a>(conf: &'a [String], more: &[&'a str]) -> Vec<&'a str> {
    conf.iter().map(String::as_str).chain(more.iter().copied()).collect()
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn a_spark_sql_launch_line_joins_sparks_tables_and_spark_reads_the_result() {
    let (metalake, schema) = (Metalake::with_hive_and_iceberg().await, unique("s"));
    spark::run(&[
        &format!("CREATE SCHEMA {schema}"),
        &format!("USE {schema}"),
        "CREATE TABLE clicks (user_id bigint) PARTITIONED BY (page string) STORED AS PARQUET",
        "INSERT INTO clicks VALUES (1, '/a'), (2, '/a'), (2, '/b'), (3, '/c')",
        "CREATE TABLE orders (user_id bigint, cents int) USING iceberg",
        "INSERT INTO orders VALUES (1, 10), (2, 200), (4, 3000)",
        "CREATE TABLE revenue (page string, cents bigint) USING iceberg",
    ])
    .await;
    let conf = conf(&metalake, &metalake.uri, &["enableIcebergSupport=true"]);
    let warehouse = format!("spark.sql.warehouse.dir=file:{}", server("WAREHOUSE"));
    let args = with(&conf, &["--conf", PLUGIN, "--conf", &warehouse]);
    let join = format!(
        "SELECT page, sum(cents) AS cents FROM hive.{schema}.clicks JOIN lake.{schema}.orders \
         USING (user_id) GROUP BY page ORDER BY page"
    );
    let folder = Folder::new();
    assert_eq!(folder.csv(&args, &join), "page,cents\n/a,210\n/b,200\n");
    folder.csv(&args, &format!("USE lake; USE {schema}; INSERT INTO revenue {join}"));
    assert_eq!(
        spark::run(&[&format!("SELECT * FROM ice.{schema}.revenue")]).await,
        ["/a|210", "/b|200"]
    );

    metalake.add_user("ann").await;
    metalake.grant("ann", "USE_CATALOG USE_SCHEMA", "").await;
    folder.refuses(&with(&conf, &["--user", "ann", "-c", &join]), "user `ann` is denied");
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn each_catalog_is_listed_as_usable_or_with_the_reason() {
    let metalake = Metalake::with_hive_and_iceberg().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    metalake.add_hive("down", &[("metastore.uris", &format!("thrift://{closed}"))]).await;
    metalake.add_hive("off", &[]).await;
    metalake.disable_catalog("off").await;
    let conf = conf(&metalake, &metalake.uri, &[]);
    let listed = Folder::new().output(&with(&conf, &["--format", "csv", "catalogs"]));
    let lines: Vec<&str> = listed.lines().skip(1).collect();
    assert!(
        lines[0].starts_with("down,hive,false,") && lines[0].contains(&closed.to_string()),
        "{listed}"
    );
    assert_eq!(
        lines[1..],
        [
            "hive,hive,true,",
            "lake,lakehouse-iceberg,true,",
            "off,hive,false,it is disabled in Gravitino"
        ]
    );
}

#[tokio::test]
#[ignore = "needs servers: use tests/run"]
async fn no_secret_is_in_any_output_or_trace() {
    let (metalake, s3) = (Metalake::at(server("STANDIN")).await, s3_properties());
    let keys: Vec<_> = s3.iter().collect();
    metalake.add_iceberg("lake", &keys).await;
    metalake.add_hive("hive", &[&keys[..], &[("credential-providers", "aws-irsa")]].concat()).await;
    metalake
        .add_hive("wrong", &[&keys[..], &[("s3-secret-access-key", "secret-of-s3")]].concat())
        .await;
    let token_server = format!("oauth2.serverUri={}", metalake.uri);
    let oauth2 =
        ["authType=oauth2", &token_server, "oauth2.tokenPath=oauth2/token", "oauth2.scope=a"];
    let basic = ["authType=basic", "basic.username=admin"];
    let script = "CREATE SCHEMA hive.$s LOCATION 's3a://lake/$s';
        CREATE TABLE hive.$s.h STORED AS PARQUET AS SELECT 1 AS id;
        CREATE TABLE lake.$s.i (id bigint); INSERT INTO lake.$s.i SELECT * FROM hive.$s.h;
        EXPLAIN VERBOSE INSERT INTO hive.$s.h SELECT * FROM lake.$s.i;
        EXPLAIN ANALYZE SELECT * FROM lake.$s.i JOIN hive.$s.h USING (id);
        DESCRIBE EXTENDED lake.$s.i; SHOW CATALOGS; SHOW ALL; SET; SELECT * FROM wrong.$s.h";
    for (variant, settings, last_words) in [
        ("basic", [&basic[..], &["basic.password=secret-of-admin"]].concat(), "access was denied"),
        ("basic", [&basic[..], &["basic.password=secret-of-nobody"]].concat(), "is denied"),
        (
            "oauth",
            [&oauth2[..], &["oauth2.credential=admin:secret-of-admin"]].concat(),
            "access was denied",
        ),
        (
            "oauth",
            [&oauth2[..], &["oauth2.credential=admin:secret-of-nobody"]].concat(),
            "invalid_client",
        ),
    ] {
        let conf = conf(&metalake, &format!("{}/{variant}", metalake.uri), &settings);
        let (folder, script) = (Folder::new(), script.replace("$s", &unique("s")));
        let output = folder
            .command(&with(&conf, &["-c", &script]))
            .env("LAKEWAY_LOG", "trace")
            .output()
            .unwrap();
        let shown = text(&output.stdout) + &text(&output.stderr);
        let last = shown.lines().rfind(|line| line.starts_with("error")).unwrap_or_default();
        assert!(last.contains(last_words) && shown.contains("TRACE"), "{last}");
        // The last two begin a Basic header of `admin:secret-of`, and a session token of MinIO's.
        for secret in [
            "secret-of-",
            "secret-token",
            &server("S3_SECRET_KEY"),
            "YWRtaW46c2VjcmV0LW9m",
            "eyJhbGci",
        ] {
            assert_eq!(shown.lines().find(|line| line.contains(secret)), None);
        }
    }
}
