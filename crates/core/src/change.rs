//! What `ALTER` can ask of a schema or a table.

use std::collections::BTreeMap;

use crate::{Column, PartitionField, PartitionValues, SortField, TableName};

/// A change to a schema.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SchemaChange {
    /// Adds or replaces these properties.
    SetProperties(BTreeMap<String, String>),
    /// Removes these properties.
    RemoveProperties(Vec<String>),
}

/// The names from a column down to a field inside it, in any case. A list has an `element`, and a
/// map a `key` and a `value`.
pub type FieldPath = Vec<String>;

/// A change to a table, or to a view's name or properties.
#[derive(Debug, Clone, PartialEq)]
pub enum TableChange {
    /// Gives it another name in the same catalog. It comes alone.
    Rename(TableName),
    /// Adds or replaces these properties. `comment` is the table's comment.
    SetProperties(BTreeMap<String, String>),
    /// Removes these properties, if it has them.
    RemoveProperties(Vec<String>),
    /// Adds a column, or a field to a struct.
    AddColumn {
        /// The struct; empty for a column.
        parent: FieldPath,
        /// What to add.
        column: Column,
        /// Where; by default, last.
        position: Option<Position>,
    },
    /// Changes or drops a column or a field.
    Column(FieldPath, ColumnChange),
    /// Partitions new files by one more field, under this name or the usual one.
    AddPartitionField(PartitionField, Option<String>),
    /// Stops partitioning new files by a field. An identity can also stand for a field's name.
    DropPartitionField(PartitionField),
    /// `WRITE ORDERED BY`; no fields for `WRITE UNORDERED`.
    SetWriteOrder(Vec<SortField>),
    /// Creates or replaces a branch or a tag.
    SetRef(RefSpec),
    /// Drops a branch or a tag.
    DropRef {
        /// Which of the two it must be.
        kind: RefKind,
        /// Its name.
        name: String,
        /// `IF EXISTS`.
        if_exists: bool,
    },
    /// Registers a Hive partition.
    AddPartition {
        /// A value for each partition column.
        values: PartitionValues,
        /// Its folder, if not the usual one.
        location: Option<String>,
        /// `IF NOT EXISTS`.
        if_not_exists: bool,
    },
    /// Drops the Hive partitions that have these values.
    DropPartition {
        /// Values for some partition columns.
        values: PartitionValues,
        /// `IF EXISTS`.
        if_exists: bool,
        /// Keeps deleted files out of the trash.
        purge: bool,
    },
    /// `MSCK REPAIR TABLE`.
    RepairPartitions {
        /// Registers folders that are named as partitions.
        add: bool,
        /// Forgets partitions whose folder is gone.
        drop: bool,
    },
}

/// A change to one column or field.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnChange {
    /// Drops it.
    Drop {
        /// `IF EXISTS`.
        if_exists: bool,
    },
    /// Gives it this name.
    Rename(String),
    /// Widens it to this type, as Spark spells it.
    SetType(String),
    /// Gives it this comment.
    SetComment(String),
    /// `DROP NOT NULL` or `SET NOT NULL`.
    SetNullable(bool),
    /// Moves it among its siblings.
    Move(Position),
}

/// A place among sibling columns.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Position {
    /// Before all.
    First,
    /// After the one of this name.
    After(String),
}

/// The two kinds of name for a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RefKind {
    /// One that moves with writes.
    Branch,
    /// One that stays.
    Tag,
}

/// `CREATE BRANCH`, `REPLACE TAG` and their kin.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RefSpec {
    /// Branch or tag.
    pub kind: RefKind,
    /// Its name.
    pub name: String,
    /// Whether it may be new.
    pub create: bool,
    /// Whether it may exist.
    pub replace: bool,
    /// `IF NOT EXISTS`.
    pub if_not_exists: bool,
    /// `AS OF VERSION`; by default, the current snapshot.
    pub snapshot_id: Option<i64>,
    /// `RETAIN`: how long the name itself is kept.
    pub max_ref_age_ms: Option<i64>,
    /// `WITH SNAPSHOT RETENTION n SNAPSHOTS`.
    pub min_snapshots_to_keep: Option<i32>,
    /// `WITH SNAPSHOT RETENTION n DAYS`.
    pub max_snapshot_age_ms: Option<i64>,
}
