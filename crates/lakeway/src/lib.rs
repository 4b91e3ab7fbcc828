//! A company's whole lake in Apache DataFusion: one dependency, with a Cargo feature for each
//! provider (`hive`, `iceberg`, `hybrid`, `jdbc`), `gravitino` and `policy`, all on by default.
//! The feature `ballista` adds a cluster.
//!
//! `Gravitino::new(uri, metalake).register(&ctx)` brings in every catalog of a metalake, for plain
//! SQL and DataFrames. [`LakeSql::lake_sql`] adds the statements that DataFusion lacks. A catalog
//! also works alone, here with no server:
//!
//! ```
//! # #[cfg(feature = "hybrid")]
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use lakeway::datafusion::prelude::SessionContext;
//! use lakeway::hybrid::HybridCatalog;
//! use lakeway::{LakeSql, Properties};
//!
//! let folder = tempfile::tempdir()?;
//! let properties = Properties::from([("warehouse", folder.path().to_string_lossy())]);
//! let ctx = SessionContext::new();
//! ctx.register_catalog("lake", HybridCatalog::open(&properties)?.into_provider("lake"));
//!
//! ctx.lake_sql("CREATE TABLE lake.default.t USING iceberg AS SELECT 1 AS id").await?;
//! assert_eq!(ctx.table("lake.default.t").await?.count().await?, 1);
//! # Ok(())
//! # }
//! # #[cfg(not(feature = "hybrid"))]
//! # fn main() {}
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod lake_sql;
#[cfg(feature = "gravitino")]
mod metalake;
mod providers;

pub use datafusion;
pub use lake_sql::LakeSql;
#[cfg(feature = "ballista")]
pub use lakeway_ballista as ballista;
pub use lakeway_core::*;
#[cfg(feature = "gravitino")]
pub use lakeway_gravitino as gravitino;
#[cfg(feature = "hive")]
pub use lakeway_hive as hive;
#[cfg(feature = "hybrid")]
pub use lakeway_hybrid as hybrid;
#[cfg(feature = "iceberg")]
pub use lakeway_iceberg as iceberg;
#[cfg(feature = "jdbc")]
pub use lakeway_jdbc as jdbc;
#[cfg(feature = "policy")]
pub use lakeway_policy as policy;
pub use lakeway_sql as sql;
#[cfg(feature = "gravitino")]
pub use metalake::Gravitino;
pub use providers::add_providers;
