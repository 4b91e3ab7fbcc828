//! [`Settings`] in the terms of each of `sqlx`'s drivers.

use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use sqlx::{Connection, Executor, MySql, Postgres};

use crate::settings::{Settings, Tls};

/// [`MySql`] or [`Postgres`]. A session of either has the time zone UTC, and speaks UTF-8.
pub trait Driver: sqlx::Database {
    #[doc(hidden)]
    fn prepare(connection: &mut Self::Connection) -> impl Future<Output = sqlx::Result<()>> + Send;

    #[doc(hidden)]
    fn options(
        settings: &Settings,
        user: &str,
        password: &str,
    ) -> <Self::Connection as Connection>::Options;
}

/// Calls `set` if there is a `value`.
fn with<T>(options: T, value: Option<&str>, set: impl FnOnce(T, &str) -> T) -> T {
    match value {
        Some(value) => set(options, value),
        None => options,
    }
}

impl Driver for MySql {
    /// A server can be set to hold every change until a `COMMIT`.
    async fn prepare(connection: &mut Self::Connection) -> sqlx::Result<()> {
        connection.execute("SET autocommit = 1").await.map(drop)
    }

    fn options(settings: &Settings, user: &str, password: &str) -> MySqlConnectOptions {
        let given = |key| settings.options.get(key);
        let mut options = MySqlConnectOptions::new()
            .host(&settings.host)
            .port(settings.port)
            .username(user)
            .ssl_mode(match settings.tls {
                Tls::Off => MySqlSslMode::Disabled,
                Tls::IfOffered => MySqlSslMode::Preferred,
                Tls::Required => MySqlSslMode::Required,
                Tls::VerifyAuthority => MySqlSslMode::VerifyCa,
                Tls::VerifyHost => MySqlSslMode::VerifyIdentity,
            });
        options = with(options, Some(password).filter(|p| !p.is_empty()), |o, p| o.password(p));
        options = with(options, settings.database.as_deref(), |o, name| o.database(name));
        options = with(options, given("sslrootcert"), |o, file| o.ssl_ca(file));
        options = with(options, given("sslcert"), |o, file| o.ssl_client_cert(file));
        with(options, given("sslkey"), |o, file| o.ssl_client_key(file))
    }
}

impl Driver for Postgres {
    async fn prepare(_: &mut Self::Connection) -> sqlx::Result<()> {
        Ok(())
    }

    fn options(settings: &Settings, user: &str, password: &str) -> PgConnectOptions {
        let given = |key| settings.options.get(key);
        // Each of these is set even when it is empty, or the driver would take it from `PG*`.
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(&settings.host)
            .port(settings.port)
            .username(user)
            .password(password)
            .database(settings.database.as_deref().unwrap_or(user))
            .application_name(given("ApplicationName").unwrap_or("lakeway"))
            .ssl_mode(match settings.tls {
                Tls::Off => PgSslMode::Disable,
                Tls::IfOffered => PgSslMode::Prefer,
                Tls::Required => PgSslMode::Require,
                Tls::VerifyAuthority => PgSslMode::VerifyCa,
                Tls::VerifyHost => PgSslMode::VerifyFull,
            });
        options =
            with(options, given("currentSchema"), |o, path| o.options([("search_path", path)]));
        options = with(options, given("sslrootcert"), |o, file| o.ssl_root_cert(file));
        options = with(options, given("sslcert"), |o, file| o.ssl_client_cert(file));
        with(options, given("sslkey"), |o, file| o.ssl_client_key(file))
    }
}
