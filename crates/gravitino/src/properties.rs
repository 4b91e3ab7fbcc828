//! From what the server and the user say about a catalog to what its factory is given.

use lakeway_core::spark::{FILE_SYSTEM_KEYS, METASTORE_KEYS, inherit_storage, property_name};
use lakeway_core::{Error, Properties, Result, is_known_key, unknown_key};

use crate::api::{Credential, IN_USE};

const HYBRID: &str = "lakeway.hybrid";

/// Marks a property for the engine, in Spark's spelling.
const ENGINE_PREFIX: &str = "spark.bypass.";
/// Marks a property for the server's own client. It still tells what the backend demands.
const SERVER_PREFIX: &str = "gravitino.bypass.";

/// What some servers show in place of a secret.
const MASK: &str = "******";

const ADDRESS_KEYS: [&str; 2] = ["metastore.uris", "uri"];
const SESSION_TOKEN: &str = "s3-session-token";

/// The properties of one catalog, before its factory is known.
pub(crate) struct CatalogProperties {
    server: Properties,
    overrides: Properties,
    shared_storage: Properties,
}

impl CatalogProperties {
    pub(crate) fn new(
        server: Properties,
        overrides: Properties,
        shared_storage: Properties,
    ) -> Self {
        Self { server, overrides, shared_storage }
    }

    pub(crate) fn hybrid(&self) -> Result<bool> {
        Ok(self.overrides.parse(HYBRID)?.or(self.server.parse(HYBRID)?).unwrap_or(false))
    }

    /// The properties for a factory that takes the `declared` keys, or any. In rising precedence:
    /// the shared storage settings, `gravitino.bypass.*`, `spark.bypass.*`, the catalog's own, the
    /// user's, `credentials`.
    pub(crate) fn resolve(
        &self,
        declared: Option<&[&str]>,
        credentials: &[Credential],
    ) -> Result<Properties> {
        let takes = |key: &str| declared.is_none_or(|keys| is_known_key(key, keys));
        // A prefix that the factory takes does not make another spelling its own.
        let is_named = |key: &str| declared.is_none_or(|keys| keys.contains(&key));
        let respelt = |key| if is_named(key) { key } else { property_name(key) };
        let for_engine = self
            .server
            .iter()
            .filter_map(|(key, value)| Some((respelt(key.strip_prefix(ENGINE_PREFIX)?), value)));
        let of_backend = |key| backend_setting(key).filter(|key| takes(key));
        let for_all = self.server.iter().filter_map(|(key, value)| Some((of_backend(key)?, value)));
        let own = self.server.iter();
        let own =
            own.filter(|(key, _)| !key.starts_with(ENGINE_PREFIX) && of_backend(key).is_none());

        let mut resolved = Properties::new();
        for (key, value) in for_all.chain(for_engine).chain(own) {
            if !takes(key) {
                check_can_drop(key, value)?;
            } else if ![IN_USE, HYBRID].contains(&key) && !key.starts_with(SERVER_PREFIX) {
                replace(&mut resolved, key, value);
            }
        }
        for (key, value) in self.overrides.iter().filter(|(key, _)| *key != HYBRID) {
            if !takes(respelt(key)) {
                return Err(unknown_key("property", key, declared.unwrap_or_default().to_vec()));
            }
            replace(&mut resolved, respelt(key), value);
        }
        for credential in credentials {
            apply(&mut resolved, credential, takes)?;
        }
        if declared.is_some() {
            inherit_storage(&mut resolved, &self.shared_storage, takes);
        }
        if let Some((key, _)) = resolved.iter().find(|(_, value)| value.trim() == MASK) {
            return Err(Error::denied(format!(
                "Gravitino masks `{key}` and vends no credential in its place; \
                 set `spark.sql.catalog.<name>.{key}`"
            )));
        }
        Ok(resolved)
    }
}

/// The key within a `gravitino.bypass.*` one, if it says how any client reaches the backend. A trust
/// store is a file on the server's machine.
fn backend_setting(key: &str) -> Option<&str> {
    let is_shared =
        |key: &&str| is_known_key(key, METASTORE_KEYS) || is_known_key(key, FILE_SYSTEM_KEYS);
    key.strip_prefix(SERVER_PREFIX).filter(is_shared).filter(|key| !key.contains("truststore"))
}

/// Sets `key`, and takes out its other spelling, which would otherwise compete with it.
fn replace(properties: &mut Properties, key: &str, value: &str) {
    if ADDRESS_KEYS.contains(&key) {
        ADDRESS_KEYS.iter().for_each(|spelling| _ = properties.remove(spelling));
    }
    properties.set(key, value);
}

/// A credential is used whole or not at all. One for a store that the factory lacks is left out.
fn apply(
    properties: &mut Properties,
    credential: &Credential,
    takes: impl Fn(&str) -> bool,
) -> Result<()> {
    let vended = || credential.properties.iter();
    if vended().all(|(key, _)| takes(key)) {
        if vended().any(|(key, _)| key.starts_with("s3-")) {
            // A token belongs to the keys that are being replaced.
            properties.remove(SESSION_TOKEN);
        }
        properties.extend(vended());
    } else if vended().any(|(key, _)| takes(key)) {
        let kind = &credential.kind;
        return Err(Error::unsupported(format!(
            "Gravitino's `{kind}` credential is not supported"
        )));
    }
    Ok(())
}

/// Refuses a setting without which Lakeway would reach other tables, as someone else, or store
/// files with less protection. The rest tunes the server, and can go.
fn check_can_drop(key: &str, value: &str) -> Result<()> {
    let name = key.strip_prefix(SERVER_PREFIX).unwrap_or(key);
    let value = value.trim().to_lowercase();
    let feature = match name {
        _ if value.is_empty() => return Ok(()),
        "hadoop.security.authentication" if value != "simple" => "Kerberos",
        "hive.metastore.sasl.enabled" if value != "false" => "SASL to the metastore",
        "hive.metastore.use.SSL" if value != "false" => "TLS to the metastore",
        "default.catalog" | "metastore.catalog.default" if value != "hive" => {
            "a metastore catalog other than `hive`"
        }
        "io-impl" if !value.starts_with("org.apache.iceberg.") => "a custom FileIO",
        "s3-sse-type"
        | "s3.sse.type"
        | "fs.s3a.encryption.algorithm"
        | "fs.s3a.server-side-encryption-algorithm"
            if value != "none" =>
        {
            "S3 encryption chosen by the client"
        }
        "encryption.kms-impl" | "encryption.kms-type" => "table encryption",
        "s3.acl" | "fs.s3a.acl.default" => "an ACL on new files",
        "client.assume-role.arn" | "fs.s3a.assumed.role.arn" => "an assumed role",
        _ if name.starts_with("table-default.") || name.starts_with("table-override.") => {
            "a table property set by the catalog"
        }
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!(
        "its Gravitino property `{key}` asks for {feature}, which is not supported"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "s3-access-key-id";
    const SECRET: &str = "s3-secret-access-key";
    const DECLARED: [&str; 7] =
        ["metastore.uris", "uri", "warehouse", "s3-endpoint", "s3-region", KEY, SECRET];

    type Pairs<'a> = &'a [(&'a str, &'a str)];

    fn map(pairs: Pairs) -> Properties {
        pairs.iter().copied().collect()
    }

    fn resolve(server: Pairs, overrides: Pairs, vended: Pairs) -> Result<Properties> {
        let credential =
            Credential { kind: "s3-token".to_owned(), properties: map(vended), expires: 0 };
        CatalogProperties::new(map(server), map(overrides), map(&[]))
            .resolve(Some(&DECLARED), &[credential])
    }

    #[test]
    fn each_layer_beats_those_below_in_any_spelling() {
        let resolved = resolve(
            &[
                ("spark.bypass.s3.endpoint", "bypass"),
                ("spark.bypass.warehouse", "bypass"),
                ("warehouse", "own"),
                ("metastore.uris", "own"),
                ("s3-region", "own"),
                ("client.pool-size", "3"),
                (IN_USE, "true"),
            ],
            &[("uri", "user"), ("client.region", "user"), (KEY, "user"), (HYBRID, "true")],
            &[(KEY, "vended"), (SECRET, "vended")],
        );
        let expected = [
            ("s3-endpoint", "bypass"),
            ("warehouse", "own"),
            ("uri", "user"),
            ("s3-region", "user"),
            (KEY, "vended"),
            (SECRET, "vended"),
        ];
        assert_eq!(resolved.unwrap(), map(&expected));
    }

    #[test]
    fn shared_storage_settings_fill_gaps_only() {
        let shared = map(&[("s3-region", "shared"), ("s3-endpoint", "shared")]);
        let properties = CatalogProperties::new(map(&[("s3-region", "own")]), map(&[]), shared);
        let expected = map(&[("s3-region", "own"), ("s3-endpoint", "shared")]);
        assert_eq!(properties.resolve(Some(&DECLARED), &[]).unwrap(), expected);
    }

    #[test]
    fn a_mask_is_replaced_or_refused() {
        let masked = [(SECRET, MASK)];
        assert_eq!(resolve(&masked, &[], &[(SECRET, "a")]).unwrap().get(SECRET), Some("a"));
        assert_eq!(resolve(&masked, &[(SECRET, "b")], &[]).unwrap().get(SECRET), Some("b"));
        for vended in [&[][..], &masked] {
            let message = resolve(&masked, &[], vended).unwrap_err().to_string();
            assert!(message.contains("masks `s3-secret-access-key`"), "{message}");
        }
    }

    #[test]
    fn a_credential_is_not_used_in_part() {
        let error = resolve(&[], &[], &[(KEY, "a"), (SECRET, "b"), (SESSION_TOKEN, "c")]);
        assert!(error.unwrap_err().to_string().contains("`s3-token` credential"));
        assert_eq!(resolve(&[], &[], &[("azure-storage-account-key", "a")]).unwrap(), map(&[]));
    }

    #[test]
    fn a_misspelt_override_is_refused() {
        let error = resolve(&[], &[("warehose", "x")], &[]).unwrap_err();
        assert_eq!(error.to_string(), "unknown property `warehose`; did you mean `warehouse`?");
    }

    #[test]
    fn settings_that_matter_are_refused_unless_they_say_the_default() {
        for (key, demanding, default) in [
            ("gravitino.bypass.hive.metastore.sasl.enabled", "true", "false"),
            ("gravitino.bypass.s3.sse.type", "kms", "none"),
            ("default.catalog", "spark", "hive"),
            ("io-impl", "com.example.Io", "org.apache.iceberg.aws.s3.S3FileIO"),
        ] {
            let message = resolve(&[(key, demanding)], &[], &[]).unwrap_err().to_string();
            assert!(message.contains(key.trim_start_matches(ENGINE_PREFIX)), "{message}");
            assert_eq!(resolve(&[(key, default)], &[], &[]).unwrap(), map(&[]));
        }
    }

    #[test]
    fn the_servers_way_to_a_backend_is_taken_and_its_own_login_is_not() {
        let server = [
            ("gravitino.bypass.hive.metastore.sasl.enabled", "true"),
            ("gravitino.bypass.hive.metastore.truststore.path", "/the/servers"),
            ("gravitino.bypass.hadoop.rpc.protection", "integrity"),
            ("spark.bypass.hadoop.rpc.protection", "privacy"),
            ("kerberos.principal", "gravitino@EXAMPLE"),
        ];
        let properties = CatalogProperties::new(map(&server), map(&[]), map(&[]));
        let expected =
            [("hive.metastore.sasl.enabled", "true"), ("hadoop.rpc.protection", "privacy")];
        assert_eq!(properties.resolve(Some(METASTORE_KEYS), &[]).unwrap(), map(&expected));
    }

    #[test]
    fn a_factory_that_declares_nothing_gets_all_but_the_servers_own() {
        let server = [("colour", "red"), (IN_USE, "true"), ("gravitino.bypass.retries", "3")];
        let resolved =
            CatalogProperties::new(map(&server), map(&[]), map(&[(KEY, "a")])).resolve(None, &[]);
        assert_eq!(resolved.unwrap(), map(&[("colour", "red")]));
    }
}
