//! The examples that need no server print what they should.

#![allow(dead_code, reason = "each example has a `main`")]

#[path = "../../examples/cluster.rs"]
mod cluster;
#[path = "../../examples/hive.rs"]
mod hive;
#[path = "../../examples/iceberg.rs"]
mod iceberg;
#[path = "../../examples/migration.rs"]
mod migration;
#[path = "../../examples/provider.rs"]
mod provider;

#[tokio::test]
async fn each_prints_its_result() {
    let mut out = Vec::new();
    hive::run(None, &mut out).unwrap();
    iceberg::run(&mut out).await.unwrap();
    migration::run(&mut out).await.unwrap();
    provider::run(&mut out).await.unwrap();
    cluster::run(&mut out).await.unwrap();
    let text = String::from_utf8(out).unwrap().replace(' ', "");
    for expected in [
        "default:[]\n",
        "|bolt|10|\n|nut|7|\n|washer|7|\n+",
        "|bolt|10|\n|nut|5|\n+",
        "trial:1rows\nvisits:2rows\nvisits_backup_:3rows\n",
        "|/home|",
        "ClusterExec",
        "|2|25|\n|3|25|\n+",
    ] {
        assert!(text.contains(expected), "{expected}\n{text}");
    }
}
