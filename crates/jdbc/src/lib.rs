//! MySQL, TiDB and PostgreSQL tables in DataFusion: listing, streamed reads, and `INSERT` in one
//! transaction. A filter goes to the database only where that gives DataFusion's answer.
//!
//! ```no_run
//! use datafusion::prelude::SessionContext;
//! use lakeway_core::Properties;
//! use lakeway_jdbc::JdbcCatalog;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> datafusion::error::Result<()> {
//! let properties = Properties::from([
//!     ("jdbc-url", "jdbc:postgresql://127.0.0.1:5432/shop"),
//!     ("jdbc-user", "reader"),
//! ]);
//! let ctx = SessionContext::new();
//! ctx.register_catalog("shop", JdbcCatalog::open(&properties)?.into_provider("shop"));
//! ctx.sql("SELECT count(*) FROM shop.public.orders").await?.show().await?;
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod catalog;
mod column;
mod connection;
mod filter;
mod insert;
mod scan;
mod table;
mod vendor;

pub use catalog::{JdbcCatalog, JdbcFactory};
pub use scan::{JdbcScan, Select};
