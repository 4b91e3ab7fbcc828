//! A JDBC URL and the properties beside it, checked. No error repeats the URL: it can hold a password.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use lakeway_core::{Error, Properties, Result, unknown_key};
use url::{Host, Url};

pub(crate) const USER: &str = "jdbc-user";
pub(crate) const PASSWORD: &str = "jdbc-password";
const DATABASE: &str = "jdbc-database";
const POOL_SIZE: &str = "jdbc.pool.max-size";

/// The properties that [`Database::open`](crate::Database::open) reads besides the URL.
/// `jdbc-driver` names a Java class, for Gravitino and Spark; here the URL chooses the driver.
pub const PROPERTY_KEYS: &[&str] = &[USER, PASSWORD, DATABASE, POOL_SIZE, "jdbc-driver"];

const DEFAULT_POOL_SIZE: usize = 16;
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_CALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Options that only tune a Java driver, or ask for what is done here anyway.
const TUNING: &str = "allowMultiQueries allowPublicKeyRetrieval autoReconnect binaryTransfer \
    cachePrepStmts characterEncoding characterSetResults defaultFetchSize defaultRowFetchSize \
    failOverReadOnly loggerLevel maxReconnects nullCatalogMeansCurrent nullDatabaseMeansCurrent \
    prepStmtCacheSize prepStmtCacheSqlLimit prepareThreshold rewriteBatchedInserts \
    rewriteBatchedStatements tcpKeepAlive useCompression useCursorFetch useInformationSchema \
    useServerPrepStmts useUnicode";

/// Options that change what a column's values mean. See [`Pool::value_options`](crate::Pool).
const VALUE_OPTIONS: &str = "connectionTimeZone serverTimezone stringtype tinyInt1isBit \
    useLegacyDatetimeCode yearIsDateType zeroDateTimeBehavior";

const CONNECTION_OPTIONS: &str = "ApplicationName connectTimeout currentSchema loginTimeout \
    password requireSSL socketTimeout ssl sslcert sslkey sslmode sslrootcert user useSSL \
    verifyServerCertificate";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Server {
    MySql,
    Postgres,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tls {
    Off,
    IfOffered,
    Required,
    VerifyAuthority,
    VerifyHost,
}

/// How to reach one database.
#[derive(Debug, Clone)]
pub struct Settings {
    pub(crate) server: Server,
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) database: Option<String>,
    pub(crate) tls: Tls,
    pub(crate) connect_timeout: Duration,
    pub(crate) call_timeout: Duration,
    pub(crate) pool_size: usize,
    /// The URL's options, under the spellings listed above.
    pub(crate) options: Properties,
    /// The user and the password, and what renews them.
    pub(crate) login: Properties,
}

impl Settings {
    pub(crate) fn new(properties: &Properties, url_key: &str) -> Result<Self> {
        let text = properties.get(url_key).ok_or_else(|| malformed("is not set"))?;
        let url = Url::parse(text.strip_prefix("jdbc:").unwrap_or(text))
            .map_err(|_| malformed("is not a URL of one host"))?;
        let (server, default_port) = match url.scheme() {
            "mysql" | "mariadb" => (Server::MySql, 3306),
            "postgresql" => (Server::Postgres, 5432),
            _ => return Err(malformed("names neither MySQL nor PostgreSQL")),
        };
        if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
            return Err(malformed("takes no `@` or `#`; use `jdbc-user` and `jdbc-password`"));
        }
        let host = match url.host() {
            Some(Host::Ipv6(address)) => address.to_string(),
            Some(host) if !host.to_string().contains(',') => host.to_string(),
            _ => return Err(malformed("is not a URL of one host")),
        };
        let options = options(&url)?;
        let mut login = properties.only(&[USER, PASSWORD]);
        for (key, option) in [(USER, "user"), (PASSWORD, "password")] {
            if let (None, Some(value)) = (login.get(key), verbatim(&options, option)) {
                login.set(key, value);
            }
        }
        // The two Java drivers count in different units. For both, 0 means no limit.
        let unit = match server {
            Server::MySql => Duration::from_millis,
            Server::Postgres => Duration::from_secs,
        };
        let timeout = |key| -> Result<_> {
            Ok(options.parse::<u32>(key)?.filter(|n| *n > 0).map(|n| unit(n.into())))
        };
        let pool_size = properties.parse::<NonZero<u16>>(POOL_SIZE)?;
        Ok(Self {
            server,
            host,
            port: url.port().unwrap_or(default_port),
            database: database(&url, properties)?,
            tls: tls(&options)?,
            connect_timeout: (timeout("loginTimeout")?.or(timeout("connectTimeout")?))
                .unwrap_or(DEFAULT_CONNECT_TIMEOUT),
            call_timeout: timeout("socketTimeout")?.unwrap_or(DEFAULT_CALL_TIMEOUT),
            pool_size: pool_size.map_or(DEFAULT_POOL_SIZE, |size| size.get().into()),
            options,
            login,
        })
    }

    pub(crate) fn value_options(&self) -> Properties {
        self.options.only(&VALUE_OPTIONS.split(' ').collect::<Vec<_>>())
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let server = match self.server {
            Server::MySql => "MySQL",
            Server::Postgres => "PostgreSQL",
        };
        write!(f, "{server} at {}:{}", self.host, self.port)
    }
}

/// A value with the spaces around it, which can be part of a password.
pub(crate) fn verbatim<'a>(properties: &'a Properties, key: &str) -> Option<&'a str> {
    properties.iter().find_map(|(name, value)| (name == key).then_some(value))
}

fn malformed(problem: &str) -> Error {
    Error::invalid(format!(
        "it {problem}; write `jdbc:mysql://host:3306/name` or `jdbc:postgresql://host:5432/name`"
    ))
}

fn options(url: &Url) -> Result<Properties> {
    let known =
        || [CONNECTION_OPTIONS, VALUE_OPTIONS, TUNING].into_iter().flat_map(|all| all.split(' '));
    let has_password = url.query_pairs().any(|(key, _)| key.eq_ignore_ascii_case("password"));
    let option = |(key, value): (std::borrow::Cow<str>, _)| {
        match known().find(|name| name.eq_ignore_ascii_case(&key)) {
            Some(name) => Ok((name, value)),
            None if key.contains("KeyStore") => Err(Error::unsupported(
                "Java key stores cannot be read; name PEM files in `sslrootcert`, `sslcert` and `sslkey`",
            )),
            // It may be the tail of a password that holds an ampersand.
            None if has_password => Err(Error::invalid(
                "it has an unknown option; move the password to `jdbc-password` to see which",
            )),
            None => Err(unknown_key("option", &key, known())),
        }
    };
    url.query_pairs().map(option).collect()
}

fn database(url: &Url, properties: &Properties) -> Result<Option<String>> {
    let path = url.path().trim_matches('/');
    if path.contains([';', '&', '=', '@']) {
        return Err(malformed("has options that do not follow a `?`"));
    }
    let in_url = url::form_urlencoded::parse(path.as_bytes()).next().map(|(name, _)| name);
    match (in_url.as_deref(), properties.get(DATABASE)) {
        (Some(one), Some(other)) if one != other => Err(Error::invalid(format!(
            "it names the database `{one}`, but `{DATABASE}` is `{other}`"
        ))),
        (one, other) => Ok(one.or(other).map(str::to_owned)),
    }
}

/// `sslmode` in the words of any of the drivers, or else their older switches.
fn tls(options: &Properties) -> Result<Tls> {
    if let Some(mode) = options.get("sslmode") {
        return Ok(match mode.to_ascii_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" => Tls::Off,
            "allow" | "prefer" | "preferred" => Tls::IfOffered,
            "require" | "required" | "trust" => Tls::Required,
            "verify-ca" => Tls::VerifyAuthority,
            "verify-full" | "verify-identity" => Tls::VerifyHost,
            _ => {
                let modes = ["disable", "prefer", "require", "verify-ca", "verify-full"];
                return Err(unknown_key("`sslmode`", mode, modes));
            }
        });
    }
    let switch = |key| options.parse::<bool>(key);
    // PostgreSQL's driver takes a bare `ssl` for `ssl=true`.
    Ok(if switch("ssl")?.unwrap_or(verbatim(options, "ssl").is_some()) {
        Tls::VerifyHost
    } else if switch("useSSL")? == Some(false) {
        Tls::Off
    } else if switch("verifyServerCertificate")? == Some(true) {
        Tls::VerifyAuthority
    } else if switch("requireSSL")?.or(switch("useSSL")?) == Some(true) {
        Tls::Required
    } else {
        Tls::IfOffered
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(url: &str) -> Result<Settings> {
        Settings::new(&Properties::from([("url", url)]), "url")
    }

    #[test]
    fn each_drivers_words_and_units_are_understood() {
        let mysql = settings("jdbc:mysql://[::1]/a%20b?useSSL=false&socketTimeout=1500").unwrap();
        assert_eq!((mysql.host.as_str(), mysql.port), ("::1", 3306));
        assert_eq!((mysql.database.as_deref(), mysql.tls), (Some("a b"), Tls::Off));
        assert_eq!(mysql.call_timeout, Duration::from_millis(1500));
        let postgres = settings("jdbc:postgresql://db:6432/?ssl&socketTimeout=2&user=me").unwrap();
        assert_eq!((postgres.database, postgres.tls), (None, Tls::VerifyHost));
        assert_eq!(postgres.call_timeout, Duration::from_secs(2));
        assert_eq!(postgres.login.get(USER), Some("me"));
        let strict = settings("jdbc:mysql://db?sslMode=VERIFY_CA&useSSL=false&tinyInt1isBit=false");
        let strict = strict.unwrap();
        assert_eq!(strict.tls, Tls::VerifyAuthority);
        assert_eq!(strict.value_options(), Properties::from([("tinyInt1isBit", "false")]));
    }

    #[test]
    fn no_refusal_repeats_a_password() {
        for url in [
            "jdbc:oracle:thin:me/hunter2@db",
            "jdbc:mysql://me:hunter2@db/a",
            "jdbc:mysql://me:1/hunter2@db/a",
            "jdbc:mysql://db/a;password=hunter2",
            "jdbc:mysql://db/a?password=x&hunter2",
            "jdbc:mysql://db/a?password=x#hunter2",
            "jdbc:postgresql://a:1,b:2/a?password=hunter2",
            "jdbc:postgresql://a,b/a?password=hunter2",
            "jdbc:mysql://db/a?trustCertificateKeyStorePassword=hunter2",
        ] {
            let message = settings(url).unwrap_err().to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
        let accepted = settings("jdbc:mysql://db/a?password=hunter2").unwrap();
        assert!(!format!("{accepted} {accepted:?}").contains("hunter2"));
    }

    #[test]
    fn a_misspelt_option_names_the_nearest() {
        let error = settings("jdbc:postgresql://db/a?sslmod=require").unwrap_err();
        assert_eq!(error.to_string(), "unknown option `sslmod`; did you mean `sslmode`?");
    }
}
