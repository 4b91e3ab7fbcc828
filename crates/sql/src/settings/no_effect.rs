//! Spark's keys that tune a cluster or a JVM, and change no result.
//!
//! They are accepted so that a launch line works unchanged. A key that could change rows, or who
//! may see them, is not here.

/// A trailing dot stands for every key below it.
const SESSION_KEYS: [&str; 42] = [
    "hive.exec.dynamic.partition",
    "hive.exec.dynamic.partition.mode",
    "hive.exec.max.dynamic.partitions",
    "hive.exec.max.dynamic.partitions.pernode",
    "spark.app.",
    "spark.cores.max",
    "spark.default.parallelism",
    "spark.driver.",
    "spark.dynamicAllocation.",
    "spark.eventLog.",
    "spark.executor.",
    "spark.executorEnv.",
    "spark.hadoop.fs.s3.impl",
    "spark.hadoop.fs.s3a.connection.maximum",
    "spark.hadoop.fs.s3a.fast.upload",
    "spark.hadoop.fs.s3a.impl",
    "spark.hadoop.fs.s3a.threads.max",
    "spark.hadoop.hive.exec.dynamic.partition",
    "spark.hadoop.hive.exec.dynamic.partition.mode",
    "spark.history.",
    "spark.jars",
    "spark.jars.",
    "spark.kryoserializer.",
    "spark.kubernetes.",
    "spark.local.dir",
    "spark.master",
    "spark.memory.",
    "spark.network.",
    "spark.serializer",
    "spark.shuffle.",
    "spark.speculation",
    "spark.sql.adaptive.",
    "spark.sql.autoBroadcastJoinThreshold",
    "spark.sql.broadcastTimeout",
    "spark.sql.catalogImplementation",
    "spark.sql.cbo.",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.hive.metastore.",
    "spark.sql.shuffle.partitions",
    "spark.submit.",
    "spark.ui.",
    "spark.yarn.",
];

/// Whether `value` lists only classes from `packages`.
fn only_from(value: &str, packages: &[&str]) -> bool {
    let mut classes = value.split(',').map(str::trim).filter(|class| !class.is_empty());
    classes.all(|class| packages.iter().any(|package| class.starts_with(package)))
}

pub(super) fn in_session(key: &str, value: &str) -> bool {
    match key {
        "spark.sql.extensions" => {
            only_from(value, &["org.apache.iceberg.", "org.apache.gravitino."])
        }
        "spark.hadoop.fs.s3a.aws.credentials.provider" => only_from(
            value,
            &[
                "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
                "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider",
            ],
        ),
        // Lakeway does as Spark does by default.
        "spark.sql.hive.convertMetastoreOrc" | "spark.sql.hive.convertMetastoreParquet" => {
            value.eq_ignore_ascii_case("true")
        }
        "spark.sql.storeAssignmentPolicy" => value.eq_ignore_ascii_case("ansi"),
        _ => SESSION_KEYS
            .iter()
            .any(|known| key == *known || (known.ends_with('.') && key.starts_with(known))),
    }
}

/// For a key below `spark.sql.catalog.<name>.`.
pub(super) fn in_catalog(key: &str, value: &str) -> bool {
    match key {
        "io-impl" => only_from(value, &["org.apache.iceberg."]),
        _ => ["cache-enabled", "cache.expiration-interval-ms", "clients"].contains(&key),
    }
}

pub(super) fn notice(key: &str) {
    tracing::warn!("`{key}` has no effect in Lakeway");
}
