//! Descriptions of schemas and tables, the same for every provider.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use datafusion::arrow::datatypes::{Field, Schema};

use crate::types::{parse_type, type_name};
use crate::{Error, Result, ResultExt, View};

/// A table's name within its catalog.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableName {
    /// The schema, which Hive calls a database.
    pub schema: String,
    /// The table.
    pub table: String,
}

impl TableName {
    /// The name `schema.table`.
    pub fn new(schema: impl Into<String>, table: impl Into<String>) -> Self {
        Self { schema: schema.into(), table: table.into() }
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table)
    }
}

/// A schema to create, or one that exists.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SchemaSpec {
    /// What it is for.
    pub comment: Option<String>,
    /// Where its tables go by default.
    pub location: Option<String>,
    /// `DBPROPERTIES`.
    pub properties: BTreeMap<String, String>,
}

/// A table to create, or one that exists.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TableSpec {
    /// Every column, those that partition the table included.
    pub columns: Vec<Column>,
    /// `PARTITIONED BY`.
    pub partitioning: Vec<PartitionField>,
    /// `USING`, in lower case: `iceberg`, `hive`, `parquet`.
    pub provider: Option<String>,
    /// `STORED AS`, in lower case. It implies the provider `hive`.
    pub stored_as: Option<String>,
    /// `CREATE EXTERNAL TABLE`.
    pub external: bool,
    /// What it holds.
    pub comment: Option<String>,
    /// Its folder.
    pub location: Option<String>,
    /// `TBLPROPERTIES`.
    pub properties: BTreeMap<String, String>,
    /// How a Hive table's rows are encoded, where `stored_as` does not say it all.
    pub row_format: RowFormat,
    /// The order of the rows in new files.
    pub write_order: Vec<SortField>,
    /// The query, if this is a view.
    pub view: Option<View>,
}

/// `ROW FORMAT`, and `STORED AS INPUTFORMAT ... OUTPUTFORMAT ...`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RowFormat {
    /// The SerDe's class.
    pub serde: Option<String>,
    /// `SERDEPROPERTIES`, what `DELIMITED` sets under Hive's keys, or a Spark table's `OPTIONS`.
    pub properties: BTreeMap<String, String>,
    /// The input format's class.
    pub input_format: Option<String>,
    /// The output format's class.
    pub output_format: Option<String>,
}

/// One item of `WRITE ORDERED BY`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SortField {
    /// What is compared.
    pub term: PartitionField,
    /// `DESC`.
    pub descending: bool,
    /// `NULLS FIRST`, which is Spark's default for `ASC`.
    pub nulls_first: bool,
}

impl TableSpec {
    /// An unpartitioned table in the catalog's default format.
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    /// The columns as Arrow fields. Fails on a table with no column, or two of one name.
    pub fn arrow_schema(&self) -> Result<Schema> {
        if self.columns.is_empty() {
            return Err(Error::invalid("a table needs at least one column"));
        }
        let mut seen = std::collections::HashSet::new();
        if let Some(twin) = self.columns.iter().find(|c| !seen.insert(c.name.to_lowercase())) {
            return Err(Error::invalid(format!("column `{}` is named twice", twin.name)));
        }
        Ok(Schema::new(self.columns.iter().map(Column::field).collect::<Result<Vec<_>>>()?))
    }

    /// The position of the column called `name`, in any case.
    pub fn column_index(&self, name: &str) -> Result<usize> {
        let wanted = name.to_lowercase();
        let found = self.columns.iter().position(|column| column.name.to_lowercase() == wanted);
        found.ok_or_else(|| Error::invalid(format!("the table has no column `{name}`")))
    }
}

/// One column of a [`TableSpec`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: String,
    /// Its type as Spark spells it, such as `map<string,decimal(9,2)>`. Text, so that a table can be
    /// described even when a type cannot be read.
    pub type_name: String,
    /// Whether it takes NULL.
    pub nullable: bool,
    /// What it holds.
    pub comment: Option<String>,
}

impl Column {
    /// A nullable column.
    pub fn new(name: impl Into<String>, type_name: impl Into<String>) -> Self {
        Self { name: name.into(), type_name: type_name.into(), nullable: true, comment: None }
    }

    /// A nullable column that can hold every value of `field`, as `CREATE TABLE ... AS` needs.
    pub fn holding(field: &Field) -> Result<Self> {
        let name = field.name();
        Ok(Self::new(name, type_name(field.data_type()).context(|| format!("column `{name}`"))?))
    }

    /// The column as an Arrow field.
    pub fn field(&self) -> Result<Field> {
        let data_type =
            parse_type(&self.type_name).context(|| format!("column `{}`", self.name))?;
        Ok(Field::new(&self.name, data_type, self.nullable))
    }
}

/// One item of `PARTITIONED BY`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionField {
    /// The column that it is computed from, or the dotted path of a field in a struct.
    pub column: String,
    /// How it is computed.
    pub transform: Transform,
}

impl PartitionField {
    /// Partitioning by the column's own value.
    pub fn identity(column: impl Into<String>) -> Self {
        Self { column: column.into(), transform: Transform::Identity }
    }
}

impl Display for PartitionField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let column = &self.column;
        match self.transform {
            Transform::Identity => f.write_str(column),
            Transform::Year => write!(f, "years({column})"),
            Transform::Month => write!(f, "months({column})"),
            Transform::Day => write!(f, "days({column})"),
            Transform::Hour => write!(f, "hours({column})"),
            Transform::Bucket(count) => write!(f, "bucket({count}, {column})"),
            Transform::Truncate(width) => write!(f, "truncate({width}, {column})"),
        }
    }
}

/// Iceberg's partition transforms. Hive tables have only the identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transform {
    /// The value itself.
    Identity,
    /// Years since 1970.
    Year,
    /// Months since 1970.
    Month,
    /// Days since 1970.
    Day,
    /// Hours since 1970.
    Hour,
    /// A hash, into this many buckets.
    Bucket(u32),
    /// The value cut to this width.
    Truncate(u32),
}
