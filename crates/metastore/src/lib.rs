//! The Hive metastore behind one trait, [`Metastore`]: a Thrift client for a real one, and an
//! embedded one in a SQLite file that several processes can share.
//!
//! ```
//! use lakeway_core::Properties;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let warehouse = folder.path().to_string_lossy();
//! // With `metastore.uris`, this would be a Thrift client.
//! let metastore = lakeway_metastore::open(&Properties::from([("warehouse", warehouse)]))?;
//! assert_eq!(metastore.list_databases().await?, ["default"]);
//! # Ok(())
//! # }
//! ```

// The types of nested futures go deeper than the default allows for.
#![recursion_limit = "512"]

mod config;
mod embedded;
mod lock;
mod metastore;
mod model;
mod names;
mod once;
mod schemas;
mod thrift;

pub use config::{PROPERTY_KEYS, open};
pub use metastore::{
    Disposal, Metastore, TableLock, default_database_location, default_table_location,
};
pub use model::{
    Database, FieldSchema, Parameters, Partition, SerDe, Skew, SortColumn, StorageDescriptor,
    Table, TableType,
};
pub use names::{NULL_PARTITION, check_name, partition_name, partition_values};
pub use once::fetching_once;
pub use schemas::{alter_schema, create_schema, describe_schema};
