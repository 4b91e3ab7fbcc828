//! What Lakeway's crates share: the async [`Catalog`] trait, the specs that it exchanges, errors,
//! the [`ProviderRegistry`], and [`LakeCatalog`], the one bridge to DataFusion's `CatalogProvider`.
//!
//! ```
//! use lakeway_core::{Column, TableSpec};
//!
//! let spec = TableSpec::new(vec![Column::new("tags", "array<string>")]);
//! assert!(spec.arrow_schema()?.field(0).data_type().is_nested());
//! # Ok::<(), lakeway_core::Error>(())
//! ```

mod bridge;
mod catalog;
mod error;
pub mod io;
mod properties;
mod registry;
pub mod spark;
mod spec;
pub mod types;

pub use bridge::LakeCatalog;
pub use catalog::{Catalog, Rows};
pub use error::{Error, ErrorKind, Result, ResultExt};
pub use properties::{Properties, is_secret_key, unknown_key};
pub use registry::{CatalogFactory, ProviderRegistry};
pub use spec::{Column, PartitionField, SchemaSpec, TableName, TableSpec, Transform};
