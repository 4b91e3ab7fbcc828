//! What a catalog knows of its tables' files, for those who must decide whose a file is.

use async_trait::async_trait;

use crate::{Catalog, Result, TableName};

/// A catalog whose tables are files, with no access checks before it.
#[async_trait]
pub trait Inventory: Catalog {
    /// Equal for two catalogs only if a name stands for the same table in both.
    fn address(&self) -> Option<String>;

    /// Folders and files that together hold everything that a table reads, in any of its versions.
    /// Fails if that cannot be told.
    async fn places(&self, name: &TableName) -> Result<Vec<String>>;

    /// What dropping a table, or one of its partitions, would delete.
    async fn holdings(&self, name: &TableName) -> Result<Holdings>;
}

/// The files of a table.
#[derive(Debug, Clone, Default)]
pub struct Holdings {
    /// All of them.
    pub table: Holding,
    /// Those of each partition that can be dropped alone, by its columns and values.
    pub partitions: Vec<(Vec<(String, String)>, Holding)>,
}

/// The files of a table or of a partition.
#[derive(Debug, Clone, Default)]
pub struct Holding {
    /// The folders and files that hold them.
    pub places: Vec<String>,
    /// When any engine last changed them or their definition, in milliseconds since 1970.
    pub written: i64,
    /// Their size.
    pub bytes: u64,
    /// Why they are not for it to delete, if they are not.
    pub reason_to_keep: Option<String>,
}

impl Holding {
    /// Adds a file of this size, which was written then.
    pub fn add(&mut self, bytes: u64, written: i64) {
        self.bytes += bytes;
        self.written = self.written.max(written);
    }
}
