//! What the sweep deletes, and each thing that it must keep.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use lakeway::hive::HiveCatalog;
use lakeway::hybrid::HybridCatalog;
use lakeway::iceberg::IcebergCatalog;
use lakeway::policy::{Expired, Fate, Sweep};
use lakeway_tests::Lake;
use serde_json::json;

use super::{admin, path, under};

const ROW: &str = "AS SELECT 1 AS id";

fn in_days(days: u64) -> SystemTime {
    SystemTime::now() + Duration::from_hours(24 * days)
}

fn sweep(lake: &Lake, days: u64) -> Sweep {
    Sweep::new(&lake.ctx).with_clock(move || in_days(days))
}

async fn apply(lake: &Lake, days: u64) -> Vec<Expired> {
    let sweep = sweep(lake, days);
    sweep.apply(sweep.list().await.unwrap()).await.unwrap()
}

/// Asserts each one's name, and that its fate has these words.
#[track_caller]
fn assert_fates(found: &[Expired], expected: &[(&str, &str)]) {
    let name = |it: &Expired| {
        let values = it.partition.iter().map(|(_, value)| format!("/{value}"));
        it.table.table.clone().unwrap() + &values.collect::<String>()
    };
    let names: Vec<_> = expected.iter().map(|(name, _)| *name).collect();
    assert_eq!(found.iter().map(name).collect::<Vec<_>>(), names, "{found:#?}");
    for (expired, (_, words)) in found.iter().zip(expected) {
        assert!(format!("{:?}", expired.fate).contains(words), "no `{words}` in {expired:#?}");
    }
}

fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        entries.flat_map(|it| if it.is_dir() { files(it) } else { vec![it] }).collect();
    all.sort();
    all
}

fn folder(lake: &Lake, table: &str) -> String {
    path(lake, &format!("warehouse/shop.db/{table}"))
}

/// As another engine would in five days, telling the metastore nothing.
fn write_later(folder: &str) {
    let (old, new) = (files(folder).remove(0), Path::new(folder).join("late.parquet"));
    fs::copy(old, &new).unwrap();
    File::options().write(true).open(new).unwrap().set_modified(in_days(5)).unwrap();
}

#[tokio::test]
async fn what_has_expired_is_listed_and_only_then_deleted() {
    let lake = admin().await;
    lake.run(&[
        &format!("CREATE TABLE ice USING iceberg LIFECYCLE 7 {ROW}"),
        &format!("CREATE TABLE hive STORED AS parquet LIFECYCLE 7 {ROW}"),
        &format!("CREATE TABLE parts STORED AS parquet PARTITIONED BY (p) LIFECYCLE 7 {ROW}, 2 AS p"),
        &format!(
            "CREATE TABLE purged STORED AS parquet LOCATION '{}' LIFECYCLE 7 TBLPROPERTIES ('external.table.purge' = 'true') {ROW}",
            folder(&lake, "outside")
        ),
        &format!("CREATE TABLE young LIFECYCLE 9 {ROW}"),
        &format!("CREATE TABLE immortal {ROW}"),
        "CREATE VIEW v TBLPROPERTIES ('lakeway.lifecycle-days' = '1') AS SELECT * FROM immortal",
    ])
    .await;
    let before = files(folder(&lake, ""));
    assert_eq!(sweep(&lake, 6).list().await.unwrap(), []);
    let listed = sweep(&lake, 8).list().await.unwrap();
    let all = |fate| ["hive", "ice", "parts", "purged"].map(|name| (name, fate));
    assert_fates(&listed, &all("Due"));
    let size: u64 = files(folder(&lake, "ice")).iter().map(|it| it.metadata().unwrap().len()).sum();
    assert_eq!((listed[1].bytes, listed[1].age.unwrap().as_secs() / 86_400), (Some(size), 8));
    assert_eq!(files(folder(&lake, "")), before);

    assert_fates(&sweep(&lake, 8).apply(listed).await.unwrap(), &all("Deleted"));
    let left = [files(folder(&lake, "immortal")), files(folder(&lake, "young"))].concat();
    assert_eq!(files(folder(&lake, "")), left);
    assert_eq!(lake.rows("SHOW TABLES").await.len(), 3);
}

#[tokio::test]
async fn files_that_are_not_a_tables_own_or_not_only_its_own_stay() {
    let (lake, far) = (admin().await, admin().await);
    let other = HybridCatalog::open(&far.properties).unwrap().into_provider("other");
    lake.ctx.register_catalog("other", other);
    let hive = |name| format!("CREATE TABLE {name} STORED AS parquet LIFECYCLE 1 {ROW}");
    lake.run(&[
        &format!("CREATE TABLE external STORED AS parquet LOCATION '{}' LIFECYCLE 1 {ROW}", path(&lake, "x")),
        &format!("CREATE TABLE no_gc LIFECYCLE 1 TBLPROPERTIES ('gc.enabled' = 'false') {ROW}"),
        &hive("snapshotted"),
        "CALL system.snapshot('snapshotted', 'its_snapshot', properties => map('lakeway.lifecycle-days', '99'))",
        &hive("added"),
        "CREATE TABLE adopter (id bigint) LIFECYCLE 1",
        "CALL system.add_files('adopter', 'lake.shop.added')",
        &hive("migrated"),
        "CALL system.migrate('migrated')",
        &hive("nesting"),
        &format!("CREATE TABLE other.shop.nested (id bigint) STORED AS parquet LOCATION '{}'", folder(&lake, "nesting/in")),
        &hive("lent"),
        "CREATE TABLE borrower (id bigint) PARTITIONED BY (p int) STORED AS parquet",
        &format!("ALTER TABLE borrower ADD PARTITION (p = 1) LOCATION '{}'", folder(&lake, "lent")),
        &format!("CREATE TABLE registered LIFECYCLE 1 {ROW}"),
    ])
    .await;
    let mut metadata = files(folder(&lake, "registered"));
    metadata.retain(|file| file.to_string_lossy().ends_with(".metadata.json"));
    let metadata = metadata.pop().unwrap();
    lake.run(&[&format!(
        "CALL other.system.register_table('shop.registered', '{}')",
        metadata.display()
    )])
    .await;

    let before =
        (files(path(&lake, "x")), files(folder(&lake, "")), lake.rows("SHOW TABLES").await);
    assert_fates(
        &apply(&lake, 2).await,
        &[
            ("added", "with `lake.shop.adopter`"),
            ("adopter", "is not its folder"),
            ("external", "without `external.table.purge`"),
            ("lent", "with `lake.shop.borrower`"),
            ("migrated", "Kept"),
            ("migrated_backup_", "Kept"),
            ("nesting", "with `other.shop.nested`"),
            ("no_gc", "`gc.enabled` is false"),
            ("registered", "with `other.shop.registered`"),
            ("snapshotted", "with `lake.shop.its_snapshot`"),
            ("registered", "with `lake.shop.registered`"),
        ],
    );
    assert_eq!(
        (files(path(&lake, "x")), files(folder(&lake, "")), lake.rows("SHOW TABLES").await),
        before
    );
}

#[tokio::test]
async fn partitions_expire_one_by_one() {
    let lake = admin().await;
    let at = |name: &str| folder(&lake, &format!("t/p={name}"));
    lake.run(&[
        "CREATE TABLE t (id int) PARTITIONED BY (p string) STORED AS parquet LIFECYCLE 7",
        "INSERT INTO t VALUES (1, 'fresh'), (2, 'it''s/old'), (3, NULL), (4, 'lent'), (5, 'twice')",
        &format!("ALTER TABLE t ADD PARTITION (p = 'alias') LOCATION '{}'", at("twice")),
        &format!("ALTER TABLE t ADD PARTITION (p = 'away') LOCATION '{}'", path(&lake, "away")),
        &format!("CREATE TABLE borrower (id int) STORED AS parquet LOCATION '{}'", at("lent")),
    ])
    .await;
    write_later(&at("fresh"));
    assert_fates(
        &apply(&lake, 8).await,
        &[
            ("t/__HIVE_DEFAULT_PARTITION__", "Deleted"),
            ("t/alias", "not in its usual folder"),
            ("t/away", "not in its usual folder"),
            ("t/it's/old", "Deleted"),
            ("t/lent", "with `lake.shop.borrower`"),
            ("t/twice", "shares its folder with another partition"),
        ],
    );
    assert_eq!(
        lake.rows("SELECT * FROM t").await,
        ["1|fresh", "1|fresh", "4|lent", "5|alias", "5|twice"]
    );
    assert_eq!(files(folder(&lake, "t")).len(), 4);
}

#[tokio::test]
async fn each_table_is_checked_again_just_before_its_drop() {
    let lake = admin().await;
    let names = ["adopted", "copied", "extended", "gone", "unset", "untouched", "written"];
    for name in names {
        lake.run(&[&format!("CREATE TABLE {name} STORED AS parquet LIFECYCLE 7 {ROW}")]).await;
    }
    lake.run(&["CREATE TABLE adopter (id bigint)"]).await;
    let listed = sweep(&lake, 8).list().await.unwrap();
    assert_fates(&listed, &names.map(|name| (name, "Due")));
    write_later(&folder(&lake, "written"));
    lake.run(&[
        "CALL system.add_files('adopter', 'lake.shop.adopted')",
        "CALL system.snapshot('copied', 'copy')",
        "ALTER TABLE extended SET LIFECYCLE 30",
        "DROP TABLE gone",
        "ALTER TABLE unset UNSET TBLPROPERTIES ('lakeway.lifecycle-days')",
    ])
    .await;
    let fates = ["adopter", "shop.copy", "changed", "changed", "changed", "Deleted", "changed"];
    let expected: Vec<_> = names.into_iter().zip(fates).collect();
    assert_fates(&sweep(&lake, 8).apply(listed).await.unwrap(), &expected);
}

#[tokio::test]
async fn in_doubt_it_keeps() {
    let lake = admin().await;
    lake.run(&[
        &format!("CREATE TABLE old STORED AS parquet LIFECYCLE 1 {ROW}"),
        &format!("CREATE TABLE broken {ROW}"),
    ])
    .await;
    let catalog = HybridCatalog::open(&lake.properties).unwrap();
    let spec = lakeway::TableSpec {
        properties: [(lakeway::Lifecycle::PROPERTY.into(), "soon".into())].into(),
        ..lakeway::TableSpec::new(vec![lakeway::Column::new("id", "int")])
    };
    lakeway::Catalog::create_table(&catalog, &lakeway::TableName::new("shop", "odd"), spec, None)
        .await
        .unwrap();
    // A metadata file that this process has never read, and so has not cached.
    let (metastore, name) = (
        lakeway_metastore::open(&lake.properties).unwrap(),
        lakeway::TableName::new("shop", "broken"),
    );
    let mut record = metastore.get_table(&name).await.unwrap();
    record.parameters.insert("metadata_location".into(), path(&lake, "lost.metadata.json"));
    metastore.alter_table(record, None).await.unwrap();

    let doubts = [
        ("broken", "no such file"),
        ("odd", "not `soon`"),
        ("old", "`lake.shop.broken` may use its files"),
    ];
    assert_fates(&apply(&lake, 2).await, &doubts);

    lake.run(&["DROP TABLE broken", "DROP TABLE odd"]).await;
    let listed = sweep(&lake, 2).list().await.unwrap();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    lake.run(&[
        "SET spark.sql.catalog.down=hive",
        &format!("SET spark.sql.catalog.down.uri=thrift://{closed}"),
    ])
    .await;
    assert_fates(&sweep(&lake, 2).apply(listed).await.unwrap(), &[("old", "catalog `down`")]);
    assert_eq!(lake.rows("SELECT * FROM old").await, ["1"]);
}

#[tokio::test]
async fn catalogs_on_one_metastore_show_one_table() {
    let lake = admin().await;
    lake.run(&[
        &format!("CREATE TABLE hive STORED AS parquet LIFECYCLE 1 {ROW}"),
        &format!("CREATE TABLE ice LIFECYCLE 1 {ROW}"),
    ])
    .await;
    lake.ctx.register_catalog("a", HiveCatalog::open(&lake.properties).unwrap().into_provider("a"));
    lake.ctx
        .register_catalog("b", IcebergCatalog::open(&lake.properties).unwrap().into_provider("b"));
    assert_fates(&apply(&lake, 2).await, &[("hive", "Deleted"), ("ice", "Deleted")]);
}

#[tokio::test]
async fn a_guarded_sweep_drops_what_its_user_may_and_minds_tables_that_it_cannot_see() {
    let admin = admin().await;
    for name in ["mine", "lent", "readable", "unseen"] {
        admin.run(&[&format!("CREATE TABLE {name} STORED AS parquet LIFECYCLE 1 {ROW}")]).await;
    }
    admin.run(&["CREATE SCHEMA hr", "CALL system.snapshot('lent', 'hr.copy')"]).await;
    let grant = |table, allow| json!({ "user": "ann", "on": format!("lake.shop.{table}"), "allow": ["select", allow] });
    let grants = [grant("mine", "drop"), grant("lent", "drop"), grant("readable", "select")];
    let log = path(&admin, "audit.jsonl");
    let user = under(&admin, json!({ "grants": grants, "audit-log": log })).await;
    let found = apply(&user, 2).await;
    assert_fates(
        &found,
        &[("lent", "shares files"), ("mine", "Deleted"), ("readable", "may not drop")],
    );
    assert!(matches!(found[2].fate, Fate::Kept(_)));
    assert!(fs::read_to_string(log).unwrap().contains(r#""outputs":["lake.shop.mine"]"#));
}
