//! Hive tables in DataFusion: the tables and views of a Hive metastore, Spark's own included, to
//! query, write and alter. A table that cannot be read correctly is refused by name.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lakeway_core::{Catalog, Column, Properties, TableName, TableSpec};
//! use lakeway_hive::HiveCatalog;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let warehouse = folder.path().to_string_lossy();
//! // Add `metastore.uris` to use a real metastore.
//! let hive = HiveCatalog::open(&Properties::from([("warehouse", warehouse)]))?;
//! let spec = TableSpec::new(vec![Column::new("page", "string")]);
//! hive.create_table(&TableName::new("default", "visits"), spec, None).await?;
//!
//! let ctx = SessionContext::new();
//! ctx.register_catalog("hive", hive.into_provider("hive"));
//! ctx.sql("INSERT INTO hive.default.visits VALUES ('home')").await?.collect().await?;
//! assert_eq!(ctx.table("hive.default.visits").await?.count().await?, 1);
//! # Ok(())
//! # }
//! ```

// The futures of a write nest deeply.
#![recursion_limit = "256"]

mod alter;
mod catalog;
mod columns;
mod create;
mod definition;
mod describe;
mod drop;
mod format;
mod inventory;
mod partition;
mod replace;
mod scan;
mod selection;
mod sized;
mod spark;
mod statistics;
mod table;
mod view;
mod write;

pub use catalog::{HiveCatalog, HiveFactory};
pub use write::HivePartitioner;
