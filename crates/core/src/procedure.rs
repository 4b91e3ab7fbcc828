//! The procedures of `CALL catalog.system.*`, with Spark's arguments.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Table, TableSpec};

/// A table whose files an Iceberg table adopts, from any catalog.
#[derive(Debug, Clone)]
pub struct Source {
    /// Its description.
    pub spec: TableSpec,
    /// The table.
    pub table: Arc<dyn Table>,
}

/// A procedure, without its `table` argument. Times are in milliseconds since 1970.
#[derive(Debug, Clone)]
pub enum Procedure {
    /// Replaces a Hive table with an Iceberg table on the same files.
    Migrate {
        /// For the new table.
        properties: BTreeMap<String, String>,
        /// Whether the Hive table's entry goes. Its files stay.
        drop_backup: bool,
        /// The Hive table's new name, in the same schema.
        backup_table_name: Option<String>,
    },
    /// Creates an Iceberg table that reads another table's files, and never deletes them.
    Snapshot {
        /// `source_table`.
        source: Source,
        /// The new table's folder.
        location: Option<String>,
        /// For the new table.
        properties: BTreeMap<String, String>,
    },
    /// Adds another table's files.
    AddFiles {
        /// `source_table`.
        source: Source,
        /// Only files of partitions with these values.
        partition_filter: BTreeMap<String, String>,
        /// Refuses a file that the table already has.
        check_duplicate_files: bool,
    },
    /// Enters an existing Iceberg table in this catalog.
    RegisterTable {
        /// Its current metadata file.
        metadata_file: String,
    },
    /// Makes an ancestor of the current snapshot current.
    RollbackToSnapshot {
        /// The ancestor.
        snapshot_id: i64,
    },
    /// Forgets old snapshots, and deletes the files that only they use.
    ExpireSnapshots {
        /// Only those made before this.
        older_than: Option<i64>,
        /// How many of each branch stay, however old.
        retain_last: Option<i32>,
        /// These go too.
        snapshot_ids: Vec<i64>,
    },
    /// Compacts data files, and applies their deletes.
    RewriteDataFiles {
        /// `binpack` or `sort`.
        strategy: Option<String>,
        /// For `sort`, in place of the table's order.
        sort_order: Vec<crate::SortField>,
        /// Such as `min-input-files`.
        options: BTreeMap<String, String>,
        /// `where`, as SQL: only files that may hold such rows.
        filter: Option<String>,
    },
    /// Deletes the files in a table's folder that its metadata does not name.
    RemoveOrphanFiles {
        /// Only those written before this; by default, three days ago.
        older_than: Option<i64>,
        /// The folder to search, if not the table's.
        location: Option<String>,
        /// Only lists them.
        dry_run: bool,
    },
}
