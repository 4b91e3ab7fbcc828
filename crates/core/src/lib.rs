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

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod bridge;
mod catalog;
mod change;
mod error;
mod guard;
mod inventory;
pub mod io;
mod lifecycle;
pub mod portable;
mod procedure;
mod properties;
mod registered;
mod registry;
mod renewal;
pub mod spark;
mod spec;
mod table;
pub mod types;
mod view;

pub use bridge::LakeCatalog;
pub use catalog::{Catalog, Rows};
pub use change::{ColumnChange, FieldPath, Position, RefKind, RefSpec, SchemaChange, TableChange};
pub use error::{Error, ErrorKind, Result, ResultExt};
pub use guard::{Action, Guard, GuardedCatalog, Object, guard_table};
pub use inventory::{Holding, Holdings, Inventory};
pub use lifecycle::Lifecycle;
pub use procedure::{Procedure, Source};
pub use properties::{Properties, is_known_key, is_secret_key, nearest_key, unknown_key};
pub use registered::RegisteredCatalogs;
pub use registry::{CatalogFactory, ProviderRegistry};
pub use renewal::{CredentialSource, Credentials, Renewal};
pub use spec::{
    Column, PartitionField, RowFormat, SchemaSpec, SortField, TableName, TableSpec, Transform,
};
pub use table::{
    AsOf, EditKind, FILE_COLUMN, Overwrite, POSITION_COLUMN, PartitionValues, RowEdit, SourceFile,
    Table,
};
pub use view::{StoredView, View};
