//! Spark's, Iceberg's and Hadoop's spellings of catalog properties.

use crate::Properties;

const HADOOP: &str = "spark.hadoop.";
const ENDPOINT: &str = "s3-endpoint";
const KEY_ID: &str = "s3-access-key-id";
const CREDENTIALS: [&str; 3] = [KEY_ID, "s3-secret-access-key", "s3-session-token"];

/// Each other spelling, with the property that it stands for.
pub const SPELLINGS: [(&str, &str); 15] = [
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
];

/// Whether an S3A endpoint that has no scheme is reached over TLS.
pub const S3A_TLS: &str = "spark.hadoop.fs.s3a.connection.ssl.enabled";

/// The property that a key of `spark.sql.catalog.<name>.*` stands for: itself, if it is not one of
/// [`SPELLINGS`].
pub fn property_name(key: &str) -> &str {
    let bare = key.strip_prefix("hadoop.").unwrap_or(key);
    SPELLINGS.iter().find(|(spelling, _)| *spelling == bare).map_or(key, |(_, property)| property)
}

/// The storage properties that `spark.hadoop.fs.s3a.*` in `conf` gives every catalog.
pub fn shared_storage(conf: &Properties) -> Properties {
    let given = SPELLINGS.iter().filter(|(key, _)| key.starts_with("fs."));
    let mut shared: Properties = given
        .filter_map(|(key, property)| Some((*property, conf.get(&format!("{HADOOP}{key}"))?)))
        .collect();
    if let Some(host) = shared.get(ENDPOINT).filter(|endpoint| !endpoint.contains("://")) {
        let plain = conf.get(S3A_TLS).is_some_and(|tls| tls.eq_ignore_ascii_case("false"));
        shared.set(ENDPOINT, format!("{}://{host}", if plain { "http" } else { "https" }));
    }
    shared
}

/// Fills what a catalog's `own` properties lack from [`shared_storage`], as far as it `takes` them.
/// Its own credentials are never mixed with the shared ones.
pub fn inherit_storage(own: &mut Properties, shared: &Properties, takes: impl Fn(&str) -> bool) {
    let has_credentials = CREDENTIALS.iter().any(|key| own.get(key).is_some());
    for (key, value) in shared.iter() {
        if takes(key) && own.get(key).is_none() && !(has_credentials && CREDENTIALS.contains(&key))
        {
            own.set(key, value);
        }
    }
}
