//! Where tables keep their files: [`Location`]s in any of their spellings, and the [`Storage`]
//! through which one catalog reaches them with its own credentials.
//!
//! ```
//! use lakeway_storage::Location;
//!
//! let table = Location::parse("s3a://lake/sales/")?;
//! assert_eq!(table.join("day=1%2F2")?.to_string(), "s3a://lake/sales/day=1%2F2");
//! assert_eq!(table, Location::parse("s3://lake/sales")?);
//! # Ok::<(), lakeway_core::Error>(())
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod cloud;
mod error;
mod hdfs;
mod http;
mod local;
mod location;
mod s3;
mod site;
mod storage;
mod stores;
mod uncommitted;

pub use error::storage_error;
pub use location::Location;
pub use site::{SITE_METASTORE, hadoop_user, with_site_files};
pub use storage::{FileInfo, Storage};
pub use stores::{PROPERTY_KEYS, count_keys, join_keys};
pub use uncommitted::Uncommitted;
