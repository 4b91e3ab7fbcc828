//! Which server to ask, as whom, and the Spark connector's keys for saying so.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use datafusion::prelude::SessionContext;
use lakeway_core::{Error, Properties, Result, spark, unknown_key};

use crate::api::{CatalogInfo, in_use};
use crate::properties::CatalogProperties;
use crate::shared::Shared;
use crate::{Auth, Plugin};

const PREFIX: &str = "spark.sql.gravitino.";
const CATALOG_PREFIX: &str = "spark.sql.catalog.";
const SPARK_PLUGIN: &str = "org.apache.gravitino.spark.connector.plugin.GravitinoSparkPlugin";

const URI: &str = "spark.sql.gravitino.uri";
const METALAKE: &str = "spark.sql.gravitino.metalake";
const ENABLE_ICEBERG: &str = "spark.sql.gravitino.enableIcebergSupport";
const ENABLE_PAIMON: &str = "spark.sql.gravitino.enablePaimonSupport";
const AUTH_TYPE: &str = "spark.sql.gravitino.authType";
const CONNECT_TIMEOUT: &str = "spark.sql.gravitino.client.connectionTimeoutMs";
const CALL_TIMEOUT: &str = "spark.sql.gravitino.client.socketTimeoutMs";
const USER: &str = "spark.sql.gravitino.basic.username";
const PASSWORD: &str = "spark.sql.gravitino.basic.password";
const TOKEN_SERVER: &str = "spark.sql.gravitino.oauth2.serverUri";
const TOKEN_PATH: &str = "spark.sql.gravitino.oauth2.tokenPath";
const CREDENTIAL: &str = "spark.sql.gravitino.oauth2.credential";
const SCOPE: &str = "spark.sql.gravitino.oauth2.scope";
const CA_FILE: &str = "spark.sql.gravitino.tls.caFile";
const REFRESH_INTERVAL: &str = "spark.sql.gravitino.refreshIntervalMs";
const KEYS: [&str; 15] = [
    URI,
    METALAKE,
    ENABLE_ICEBERG,
    ENABLE_PAIMON,
    AUTH_TYPE,
    CONNECT_TIMEOUT,
    CALL_TIMEOUT,
    USER,
    PASSWORD,
    TOKEN_SERVER,
    TOKEN_PATH,
    CREDENTIAL,
    SCOPE,
    CA_FILE,
    REFRESH_INTERVAL,
];

/// A metalake on a Gravitino server. Nothing is checked or sent until [`register`](Self::register).
///
/// Clones share connections, so a process that serves many users registers a clone for each.
#[derive(Clone)]
pub struct Gravitino {
    pub(crate) uri: String,
    pub(crate) metalake: String,
    pub(crate) user: Option<String>,
    pub(crate) auth: Auth,
    pub(crate) ca_file: Option<PathBuf>,
    iceberg: bool,
    paimon: bool,
    pub(crate) refresh_interval: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Duration,
    /// By catalog name, in lower case.
    overrides: BTreeMap<String, Properties>,
    /// What `spark.hadoop.fs.s3a.*` gives every catalog.
    shared_storage: Properties,
    /// Catalogs that the configuration itself defines, in lower case.
    pub(crate) reserved_names: BTreeSet<String>,
    pub(crate) shared: Arc<Shared>,
}

impl Gravitino {
    /// The metalake of that name on the server at `uri`, such as `http://127.0.0.1:8090`.
    pub fn new(uri: impl Into<String>, metalake: impl Into<String>) -> Self {
        Self {
            uri: uri.into(),
            metalake: metalake.into(),
            user: None,
            auth: Auth::Simple,
            ca_file: None,
            refresh_interval: Duration::from_secs(10),
            iceberg: true,
            paimon: true,
            connect_timeout: Duration::from_secs(10),
            call_timeout: Duration::from_secs(60),
            overrides: BTreeMap::new(),
            shared_storage: Properties::new(),
            reserved_names: BTreeSet::new(),
            shared: Arc::default(),
        }
    }

    /// Reads the Spark connector's settings: `spark.sql.gravitino.*`, where an unknown key is an
    /// error, `spark.sql.catalog.<name>.*` and `spark.hadoop.fs.s3a.*`. Gives `None` if `conf` does
    /// not ask for Gravitino.
    pub fn from_conf(conf: &Properties) -> Result<Option<Self>> {
        let keys: Vec<&str> =
            conf.iter().map(|(key, _)| key).filter(|key| key.starts_with(PREFIX)).collect();
        let plugins = conf.get("spark.plugins").unwrap_or_default();
        if keys.is_empty() && !plugins.split(',').any(|plugin| plugin.trim() == SPARK_PLUGIN) {
            return Ok(None);
        }
        keys.into_iter().try_for_each(check_key)?;

        let timeout = |key| -> Result<_> {
            let millis = conf.parse::<NonZero<u32>>(key)?;
            Ok(millis.map(|millis| Duration::from_millis(millis.get().into())))
        };
        let mut this = Self::new(required(conf, URI)?, required(conf, METALAKE)?);
        this.auth = read_auth(conf)?;
        this.ca_file = conf.get(CA_FILE).map(PathBuf::from);
        this.refresh_interval = timeout(REFRESH_INTERVAL)?.unwrap_or(this.refresh_interval);
        this.iceberg = conf.parse(ENABLE_ICEBERG)?.unwrap_or(this.iceberg);
        this.paimon = conf.parse(ENABLE_PAIMON)?.unwrap_or(this.paimon);
        this.connect_timeout = timeout(CONNECT_TIMEOUT)?.unwrap_or(this.connect_timeout);
        this.call_timeout = timeout(CALL_TIMEOUT)?.unwrap_or(this.call_timeout);
        this.shared_storage = spark::shared_storage(conf);
        for (key, value) in conf.iter() {
            let Some(key) = key.strip_prefix(CATALOG_PREFIX) else { continue };
            match key.split_once('.') {
                Some((catalog, key)) => this = this.with_catalog_property(catalog, key, value),
                None => _ = this.reserved_names.insert(key.to_lowercase()),
            }
        }
        Ok(Some(this))
    }

    /// The name that Gravitino is told under simple authentication; by default, the operating
    /// system's user.
    #[must_use]
    pub fn with_user(mut self, name: impl Into<String>) -> Self {
        self.user = Some(name.into());
        self
    }

    /// How to prove who the user is; by default, [`Auth::Simple`].
    #[must_use]
    pub fn with_auth(mut self, auth: Auth) -> Self {
        self.auth = auth;
        self
    }

    /// Also trusts the authorities in this PEM file, for Gravitino and its token server.
    #[must_use]
    pub fn with_ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.ca_file = Some(path.into());
        self
    }

    /// Adds to, or replaces, what the server says about one catalog.
    #[must_use]
    pub fn with_catalog_property(mut self, catalog: &str, key: &str, value: &str) -> Self {
        self.overrides.entry(catalog.to_lowercase()).or_default().set(key, value);
        self
    }

    /// Checks the server and the metalake, and registers each relational catalog under its name.
    /// No catalog's backend is touched until a statement uses it.
    pub async fn register(&self, ctx: &SessionContext) -> Result<Plugin> {
        Plugin::start(self, ctx).await
    }

    /// The provider that opens a catalog, and its properties; or why it cannot be used.
    pub(crate) fn plan(
        &self,
        name: &str,
        info: &CatalogInfo,
    ) -> Result<(String, CatalogProperties)> {
        if !in_use(&info.properties) {
            return Err(Error::invalid("it is disabled in Gravitino"));
        }
        let properties = CatalogProperties::new(
            info.properties.clone(),
            self.overrides.get(&name.to_lowercase()).cloned().unwrap_or_default(),
            self.shared_storage.clone(),
        );
        let turned_off = |key| Err(Error::invalid(format!("`{key}` is false")));
        match info.provider().as_str() {
            "" => Err(Error::invalid("it has no provider")),
            "lakehouse-iceberg" if !self.iceberg => turned_off(ENABLE_ICEBERG),
            "lakehouse-paimon" if !self.paimon => turned_off(ENABLE_PAIMON),
            "hive" if properties.hybrid()? && self.iceberg => Ok(("hybrid".to_owned(), properties)),
            listed => Ok((listed.to_owned(), properties)),
        }
    }
}

/// Leaves the address out: until it is checked, it may hold a password.
impl fmt::Debug for Gravitino {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gravitino")
            .field("metalake", &self.metalake)
            .field("user", &self.user)
            .field("auth", &self.auth)
            .finish_non_exhaustive()
    }
}

fn check_key(key: &str) -> Result<()> {
    let name = key.strip_prefix(PREFIX).unwrap_or(key);
    if KEYS.contains(&key) {
        Ok(())
    } else {
        // Without the prefix, whose length would make any key look near.
        let known = KEYS.iter().filter_map(|key| key.strip_prefix(PREFIX));
        Err(unknown_key("setting", name, known).context(format!("`{key}`")))
    }
}

fn required<'a>(conf: &'a Properties, key: &str) -> Result<&'a str> {
    conf.get(key).ok_or_else(|| Error::invalid(format!("Gravitino needs the setting `{key}`")))
}

fn read_auth(conf: &Properties) -> Result<Auth> {
    let kind = conf.get(AUTH_TYPE).unwrap_or("simple").to_lowercase();
    for other in ["basic", "oauth2"].into_iter().filter(|other| *other != kind) {
        if let Some((key, _)) =
            conf.iter().find(|(key, _)| key.starts_with(&format!("{PREFIX}{other}.")))
        {
            return Err(Error::invalid(format!("`{key}` needs `{AUTH_TYPE}={other}`")));
        }
    }
    let text = |key| required(conf, key).map(str::to_owned);
    match kind.as_str() {
        "simple" => Ok(Auth::Simple),
        "basic" => {
            required(conf, PASSWORD)?;
            // Spaces around a password belong to it.
            let password = conf.iter().filter(|(key, _)| *key == PASSWORD).map(|(_, text)| text);
            Ok(Auth::Basic { user: text(USER)?, password: password.collect() })
        }
        "oauth2" => {
            let server = required(conf, TOKEN_SERVER)?.trim_end_matches('/');
            let token_uri =
                format!("{server}/{}", required(conf, TOKEN_PATH)?.trim_start_matches('/'));
            Ok(Auth::OAuth2 { token_uri, credential: text(CREDENTIAL)?, scope: text(SCOPE)? })
        }
        _ => Err(Error::unsupported(format!(
            "`{AUTH_TYPE}={kind}` is not supported; `simple`, `basic` and `oauth2` are"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(more: &[(&str, &str)]) -> Result<Gravitino> {
        let mut conf = Properties::from([(URI, "http://127.0.0.1:8090"), (METALAKE, "test")]);
        conf.extend(more.iter().copied());
        Gravitino::from_conf(&conf).map(Option::unwrap)
    }

    #[test]
    fn other_settings_do_not_ask_for_gravitino() {
        let conf = Properties::from([("spark.sql.catalog.a.uri", "x"), ("spark.plugins", "Other")]);
        assert!(Gravitino::from_conf(&conf).unwrap().is_none());
    }

    #[test]
    fn the_plugin_alone_needs_an_address() {
        let error = Gravitino::from_conf(&Properties::from([("spark.plugins", SPARK_PLUGIN)]));
        assert_eq!(error.unwrap_err().to_string(), format!("Gravitino needs the setting `{URI}`"));
    }

    #[test]
    fn settings_are_read() {
        assert!(read(&[]).unwrap().iceberg);
        let config = read(&[
            (ENABLE_ICEBERG, "FALSE"),
            (AUTH_TYPE, "Simple"),
            (CALL_TIMEOUT, "1500"),
            ("spark.sql.catalog.Lake.s3.endpoint", "http://127.0.0.1:9000"),
            ("spark.sql.catalog.Mine", "org.apache.iceberg.spark.SparkCatalog"),
        ])
        .unwrap();
        assert!(!config.iceberg);
        assert_eq!(config.call_timeout, Duration::from_millis(1500));
        assert_eq!(config.overrides["lake"].get("s3.endpoint"), Some("http://127.0.0.1:9000"));
        assert!(config.reserved_names.contains("mine"));
    }

    #[test]
    fn a_wrong_setting_is_named() {
        for (key, value, expected) in [
            ("spark.sql.gravitino.metalak", "x", "did you mean `metalake`?"),
            ("spark.sql.gravitino.basic.password", "hunter2", "authType=basic"),
            (AUTH_TYPE, "kerberos", "is not supported"),
            (ENABLE_ICEBERG, "yes", "is `yes`"),
            (CONNECT_TIMEOUT, "0", "is `0`"),
            (METALAKE, " ", "needs the setting"),
        ] {
            let message = read(&[(key, value)]).unwrap_err().to_string();
            assert!(message.contains(key) && message.contains(expected), "{message}");
            assert!(!message.contains("hunter2"));
        }
    }

    #[test]
    fn debug_output_holds_no_secret() {
        let config = Gravitino::new("http://me:hunter2@127.0.0.1", "test").with_catalog_property(
            "lake",
            "s3-secret-access-key",
            "hunter2",
        );
        assert!(!format!("{config:?}").contains("hunter2"));
    }
}
