//! Connections to MySQL and PostgreSQL from JDBC URLs: a lazy pool, a deadline on every call, and
//! errors that tell absent, denied and unreachable apart and hold no secret.
//!
//! ```no_run
//! use lakeway_core::Properties;
//! use lakeway_database::Database;
//!
//! # async fn count() -> lakeway_core::Result<()> {
//! let properties = Properties::from([
//!     ("jdbc-url", "jdbc:postgresql://127.0.0.1:5432/shop"),
//!     ("jdbc-user", "reader"),
//! ]);
//! if let Database::Postgres(pool) = Database::open(&properties, "jdbc-url")? {
//!     let mut lease = pool.acquire().await?;
//!     let query = sqlx::query_scalar("SELECT count(*) FROM orders");
//!     let orders: i64 = pool.answer(query.fetch_one(&mut *lease)).await?;
//!     lease.release();
//! }
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod driver;
mod errors;
mod pool;
mod settings;

pub use driver::Driver;
use lakeway_core::{Properties, Result, ResultExt};
pub use pool::{Lease, Pool};
pub use settings::PROPERTY_KEYS;
use settings::{Server, Settings};

/// The server that a JDBC URL names.
#[derive(Debug, Clone)]
pub enum Database {
    /// MySQL, MariaDB or TiDB.
    MySql(Pool<sqlx::MySql>),
    /// PostgreSQL.
    Postgres(Pool<sqlx::Postgres>),
}

impl Database {
    /// Checks the URL in the property `url_key`, and the [`PROPERTY_KEYS`]. It does not connect.
    pub fn open(properties: &Properties, url_key: &str) -> Result<Self> {
        let settings = Settings::new(properties, url_key).context(|| format!("`{url_key}`"))?;
        Ok(match settings.server {
            Server::MySql => Self::MySql(Pool::new(settings)),
            Server::Postgres => Self::Postgres(Pool::new(settings)),
        })
    }

    /// Closes the idle connections.
    pub async fn close(&self) {
        match self {
            Self::MySql(pool) => pool.close().await,
            Self::Postgres(pool) => pool.close().await,
        }
    }
}
