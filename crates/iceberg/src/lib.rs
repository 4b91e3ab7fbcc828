//! Apache Iceberg tables in DataFusion, to read and write.
//!
//! ```
//! use datafusion::prelude::SessionContext;
//! use lakeway_core::{Catalog, Column, Properties, TableName, TableSpec};
//! use lakeway_iceberg::IcebergCatalog;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let warehouse = folder.path().to_string_lossy();
//! // With `uri`, the tables would be those of a Hive metastore.
//! let catalog = IcebergCatalog::open(&Properties::from([("warehouse", warehouse)]))?;
//! let spec = TableSpec::new(vec![Column::new("id", "bigint")]);
//! catalog.create_table(&TableName::new("default", "orders"), spec, None).await?;
//!
//! let ctx = SessionContext::new();
//! ctx.register_catalog("lake", catalog.into_provider("lake"));
//! ctx.sql("INSERT INTO lake.default.orders VALUES (1), (2)").await?.collect().await?;
//! assert_eq!(ctx.table("lake.default.orders").await?.count().await?, 2);
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod alter;
mod backend;
mod catalog;
mod commit;
mod config;
mod definition;
mod deletes;
mod edit;
mod error;
mod inspect;
mod inventory;
mod lifecycle;
mod manifest;
mod names;
mod procedure;
mod reachable;
mod scan;
mod schema;
mod state;
mod table;
mod transform;
mod values;
mod view;
mod write;

pub use catalog::{IcebergCatalog, IcebergFactory};
pub use deletes::DeleteList;
pub use table::open_metadata_file;
pub use write::SpecPartitioner;
