//! Spark's, Iceberg's and Hadoop's spellings of catalog properties.

use crate::{Properties, is_known_key};

const HADOOP: &str = "spark.hadoop.";
const ENDPOINT: &str = "s3-endpoint";
const KEY_ID: &str = "s3-access-key-id";
const GCS_KEY_FILE: &str = "gcs-service-account-file";

/// For each store, the properties that together say who the caller is.
const CREDENTIALS: [&[&str]; 3] = [
    &[KEY_ID, "s3-secret-access-key", "s3-session-token"],
    &[GCS_KEY_FILE, "gcs-token"],
    &["azure-storage-account-key", "adls-sas-token", "fs.azure.account.key."],
];

/// Each other spelling, with the property that it stands for.
pub const SPELLINGS: [(&str, &str); 27] = [
    ("type", "catalog-backend"),
    ("hive.metastore.uris", "uri"),
    ("s3.endpoint", ENDPOINT),
    ("s3.region", "s3-region"),
    ("client.region", "s3-region"),
    ("s3.access-key-id", KEY_ID),
    ("s3.secret-access-key", "s3-secret-access-key"),
    ("s3.session-token", "s3-session-token"),
    ("s3.path-style-access", "s3-path-style-access"),
    ("fs.s3a.endpoint", ENDPOINT),
    ("fs.s3a.endpoint.region", "s3-region"),
    ("fs.s3a.access.key", KEY_ID),
    ("fs.s3a.secret.key", "s3-secret-access-key"),
    ("fs.s3a.session.token", "s3-session-token"),
    ("fs.s3a.path.style.access", "s3-path-style-access"),
    ("s3.sse.type", "s3-sse-type"),
    ("s3.sse.key", "s3-sse-key"),
    ("fs.s3a.encryption.algorithm", "s3-sse-type"),
    ("fs.s3a.encryption.key", "s3-sse-key"),
    ("fs.s3a.server-side-encryption-algorithm", "s3-sse-type"),
    ("fs.s3a.server-side-encryption.key", "s3-sse-key"),
    ("gcs.oauth2.token", "gcs-token"),
    ("gcs.service.host", "gcs-endpoint"),
    ("fs.gs.auth.service.account.json.keyfile", GCS_KEY_FILE),
    ("fs.gs.storage.root.url", "gcs-endpoint"),
    ("adls.auth.shared-key.account.name", "azure-storage-account-name"),
    ("adls.auth.shared-key.account.key", "azure-storage-account-key"),
];

/// Storage properties that keep Hadoop's names. One that ends in `.` is a prefix.
pub const FILE_SYSTEM_KEYS: &[&str] = &[
    "dfs.block.size",
    "dfs.blocksize",
    "dfs.client.block.write.replace-datanode-on-failure.",
    "dfs.client.failover.",
    "dfs.data.transfer.protection",
    "dfs.ha.namenodes.",
    "dfs.namenode.rpc-address.",
    "dfs.nameservices",
    "dfs.replication",
    "dfs.user.home.dir.prefix",
    "fs.azure.account.key.",
    "fs.default.name",
    "fs.defaultFS",
    "fs.permissions.umask-mode",
    "fs.trash.interval",
    "fs.viewfs.mounttable.",
    "hadoop.security.authentication",
];

/// Metastore properties that keep Hive's and Hadoop's names.
pub const METASTORE_KEYS: &[&str] = &[
    "hadoop.rpc.protection",
    "hive.metastore.client.auth.mode",
    "hive.metastore.client.transport.mode",
    "hive.metastore.kerberos.principal",
    "hive.metastore.sasl.enabled",
    "hive.metastore.thrift.compact.protocol.enabled",
    "hive.metastore.thrift.framed.transport.enabled",
    "hive.metastore.truststore.password",
    "hive.metastore.truststore.path",
    "hive.metastore.use.SSL",
];

/// Whether an S3A endpoint that has no scheme is reached over TLS.
pub const S3A_TLS: &str = "spark.hadoop.fs.s3a.connection.ssl.enabled";

/// The property that a key of `spark.sql.catalog.<name>.*` stands for: itself, if it has no other
/// spelling.
pub fn property_name(key: &str) -> &str {
    let bare = key.strip_prefix("hadoop.").unwrap_or(key);
    let respelt = SPELLINGS.iter().find(|(spelling, _)| *spelling == bare);
    respelt.map(|(_, property)| *property).or_else(|| shared_property(bare)).unwrap_or(key)
}

/// Whether [`shared_storage`] reads `key`, which begins with `spark.hadoop.`.
pub fn is_shared_key(key: &str) -> bool {
    key == S3A_TLS || key.strip_prefix(HADOOP).and_then(shared_property).is_some()
}

/// The properties that `spark.hadoop.*` in `conf` gives every catalog: how to reach storage, and how
/// to talk to a metastore.
pub fn shared_storage(conf: &Properties) -> Properties {
    let hadoop = conf.iter().filter_map(|(key, value)| Some((key.strip_prefix(HADOOP)?, value)));
    from_hadoop(&hadoop.collect())
}

/// The catalog properties among Hadoop's settings.
pub fn from_hadoop(hadoop: &Properties) -> Properties {
    let mut shared: Properties = hadoop
        .iter()
        .filter_map(|(key, _)| Some((shared_property(key)?, hadoop.get(key)?)))
        .collect();
    if let Some(host) = shared.get(ENDPOINT).filter(|endpoint| !endpoint.contains("://")) {
        let tls = hadoop.get(&S3A_TLS[HADOOP.len()..]);
        let plain = tls.is_some_and(|tls| tls.eq_ignore_ascii_case("false"));
        shared.set(ENDPOINT, format!("{}://{host}", if plain { "http" } else { "https" }));
    }
    shared
}

fn shared_property(key: &str) -> Option<&str> {
    if is_known_key(key, FILE_SYSTEM_KEYS) || is_known_key(key, METASTORE_KEYS) {
        return Some(key);
    }
    let found = SPELLINGS.iter().find(|(spelling, _)| *spelling == key && key.starts_with("fs."));
    found.map(|(_, property)| *property)
}

/// Fills what a catalog's `own` properties lack from [`shared_storage`], as far as it `takes` them.
/// Its own credentials are never mixed with the shared ones.
pub fn inherit_storage(own: &mut Properties, shared: &Properties, takes: impl Fn(&str) -> bool) {
    let has = |keys: &[&str]| own.only(keys).iter().any(|(_, value)| !value.trim().is_empty());
    let settled: Vec<&str> =
        CREDENTIALS.into_iter().filter(|keys| has(keys)).flatten().copied().collect();
    for (key, value) in shared.iter() {
        if takes(key) && own.get(key).is_none() && !is_known_key(key, &settled) {
            own.set(key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hadoops_keys_are_shared_under_their_own_names() {
        let conf = Properties::from([
            ("spark.hadoop.dfs.ha.namenodes.prod", "a,b"),
            ("spark.hadoop.fs.s3a.access.key", "id"),
            ("spark.hadoop.hive.metastore.sasl.enabled", "true"),
            ("spark.hadoop.mapreduce.job.name", "x"),
        ]);
        let shared = shared_storage(&conf);
        assert_eq!(
            shared.iter().map(|(key, _)| key).collect::<Vec<_>>(),
            ["dfs.ha.namenodes.prod", "hive.metastore.sasl.enabled", KEY_ID]
        );
        assert_eq!(conf.iter().filter(|(key, _)| is_shared_key(key)).count(), 3);
        assert_eq!(property_name("hadoop.fs.defaultFS"), "fs.defaultFS");
        assert_eq!(property_name("hadoop.rpc.protection"), "hadoop.rpc.protection");
    }
}
