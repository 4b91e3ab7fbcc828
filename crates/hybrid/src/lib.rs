//! Iceberg tables beside those of another catalog, as in Iceberg's `SparkSessionCatalog`.
//!
//! ```
//! use lakeway_core::{Catalog, Column, Properties, TableName, TableSpec};
//! use lakeway_hybrid::HybridCatalog;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let warehouse = folder.path().to_string_lossy();
//! let catalog = HybridCatalog::open(&Properties::from([("warehouse", warehouse)]))?;
//! for provider in ["hive", "iceberg"] {
//!     let columns = TableSpec::new(vec![Column::new("id", "bigint")]);
//!     let spec = TableSpec { provider: Some(provider.into()), ..columns };
//!     catalog.create_table(&TableName::new("default", provider), spec, None).await?;
//! }
//! assert_eq!(catalog.list_tables("default").await?, ["hive", "iceberg"]);
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod catalog;
mod inventory;
mod open;

pub use catalog::HybridCatalog;
pub use open::HybridFactory;
