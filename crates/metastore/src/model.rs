//! What a metastore stores. Every field of Hive 2.3's objects is here, so that altering one keeps
//! what the caller did not change.

use std::collections::BTreeMap;

use lakeway_core::TableName;
use serde::{Deserialize, Serialize};

/// Free-form settings of a database, table, partition or SerDe.
pub type Parameters = BTreeMap<String, String>;

/// A database, which DataFusion calls a schema.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Database {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Where its tables go by default.
    pub location: Option<String>,
    /// `DBPROPERTIES`.
    pub parameters: Parameters,
    /// The user who owns it.
    pub owner: Option<String>,
}

/// A table or a view.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    /// The database that it is in.
    pub database: String,
    /// Its name.
    pub name: String,
    /// Managed, external or a view. A table is external only if its parameter `EXTERNAL` is `TRUE`
    /// too: see [`Table::set_external`].
    pub table_type: TableType,
    /// The user who owns it.
    pub owner: Option<String>,
    /// Seconds since 1970, set by the metastore.
    pub create_time: i32,
    /// Seconds since 1970, or 0.
    pub last_access_time: i32,
    /// Kept for other engines.
    pub retention: i32,
    /// Its data columns, folder and format.
    pub storage: StorageDescriptor,
    /// The columns that partition it, which are not among the data columns.
    pub partition_keys: Vec<FieldSchema>,
    /// `TBLPROPERTIES`.
    pub parameters: Parameters,
    /// A view's query as it was typed.
    pub view_original_text: Option<String>,
    /// A view's query with its names in full.
    pub view_expanded_text: Option<String>,
    /// Whether Hive may answer queries from this materialized view.
    pub rewrite_enabled: bool,
}

impl Table {
    /// A managed table with no column.
    pub fn new(name: &TableName) -> Self {
        Self { database: name.schema.clone(), name: name.table.clone(), ..Self::default() }
    }

    /// Its name with its database's.
    pub fn table_name(&self) -> TableName {
        TableName::new(&self.database, &self.name)
    }

    /// The value of a parameter.
    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.parameters.get(key).map(String::as_str)
    }

    /// Makes it external, in both of the places where a metastore looks.
    pub fn set_external(&mut self) {
        self.table_type = TableType::External;
        self.parameters.insert("EXTERNAL".into(), "TRUE".into());
    }

    /// Whether its files outlive it. Either sign counts, since the wrong answer deletes data.
    pub fn is_external(&self) -> bool {
        self.table_type == TableType::External
            || self.parameter("EXTERNAL").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// Whether Hive deletes its files with it: it is managed, or has `external.table.purge`, which
    /// metastores before Hive 4 may ignore.
    pub fn owns_files(&self) -> bool {
        if self.is_external() {
            self.parameter("external.table.purge").is_some_and(|v| v.eq_ignore_ascii_case("true"))
        } else {
            self.table_type == TableType::Managed
        }
    }

    /// Whether it is an Iceberg table, whose files only its metadata can tell.
    pub fn is_iceberg(&self) -> bool {
        self.parameter("table_type").is_some_and(|value| value.eq_ignore_ascii_case("iceberg"))
    }
}

/// The kinds of [`Table`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableType {
    /// `MANAGED_TABLE`: dropping it deletes its files.
    #[default]
    Managed,
    /// `EXTERNAL_TABLE`.
    External,
    /// `VIRTUAL_VIEW`.
    View,
    /// Any other, such as `MATERIALIZED_VIEW`, as the metastore spells it.
    Other(String),
}

/// Where and how the rows of a table or a partition are stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StorageDescriptor {
    /// The columns in the files.
    pub columns: Vec<FieldSchema>,
    /// The folder, as a literal path: never percent-decode it.
    pub location: Option<String>,
    /// The Java class that reads the files.
    pub input_format: Option<String>,
    /// The Java class that writes the files.
    pub output_format: Option<String>,
    /// What turns records into rows.
    pub serde: SerDe,
    /// Kept for other engines.
    pub compressed: bool,
    /// The number of buckets, or -1.
    pub bucket_count: i32,
    /// `CLUSTERED BY`.
    pub bucket_columns: Vec<String>,
    /// `SORTED BY`.
    pub sort_columns: Vec<SortColumn>,
    /// `SKEWED BY`.
    pub skew: Skew,
    /// `STORED AS DIRECTORIES`: skewed values have folders of their own.
    pub stored_as_subdirectories: bool,
    /// Kept for other engines.
    pub parameters: Parameters,
}

impl Default for StorageDescriptor {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            location: None,
            input_format: None,
            output_format: None,
            serde: SerDe::default(),
            compressed: false,
            bucket_count: -1,
            bucket_columns: Vec::new(),
            sort_columns: Vec::new(),
            skew: Skew::default(),
            stored_as_subdirectories: false,
            parameters: Parameters::new(),
        }
    }
}

/// A column.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldSchema {
    /// Its name.
    pub name: String,
    /// Its type as Hive spells it.
    pub type_name: String,
    /// What it holds.
    pub comment: Option<String>,
}

impl FieldSchema {
    /// A column with no comment.
    pub fn new(name: impl Into<String>, type_name: impl Into<String>) -> Self {
        Self { name: name.into(), type_name: type_name.into(), comment: None }
    }
}

/// A serializer and deserializer of rows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SerDe {
    /// Kept for other engines.
    pub name: Option<String>,
    /// Its Java class.
    pub library: Option<String>,
    /// `SERDEPROPERTIES`.
    pub parameters: Parameters,
}

/// One item of `SORTED BY`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortColumn {
    /// The column.
    pub name: String,
    /// Whether small values come first.
    pub ascending: bool,
}

/// `SKEWED BY`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skew {
    /// The columns.
    pub columns: Vec<String>,
    /// Their frequent values.
    pub values: Vec<Vec<String>>,
    /// The values that have a folder of their own, and that folder.
    pub locations: Vec<(Vec<String>, String)>,
}

/// One partition of a table.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partition {
    /// A value for each partition key, unescaped. [`NULL_PARTITION`](crate::NULL_PARTITION) is NULL.
    pub values: Vec<String>,
    /// Its own columns, folder and format. Without a location, it gets the usual folder.
    pub storage: StorageDescriptor,
    /// Statistics and the like.
    pub parameters: Parameters,
    /// Seconds since 1970, set by the metastore.
    pub create_time: i32,
    /// Seconds since 1970, or 0.
    pub last_access_time: i32,
}
